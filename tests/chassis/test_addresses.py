"""The rules are checked as functions. Nothing here connects, and only `localhost` is looked up."""

import pytest

from offshift_chassis.addresses import AddressRefused, allowed_among, is_listed, resolve_allowed


@pytest.mark.parametrize(
    ("host", "reason"),
    [
        ("127.8.9.1", "loopback"),
        ("[::1]", "loopback"),
        ("10.1.2.3", "private"),
        ("172.31.0.1", "private"),
        ("192.168.1.1", "private"),
        ("fd00:ec2::254", "private"),
        ("168.63.129.16", "private"),
        ("192.0.0.192", "private"),
        ("255.255.255.255", "private"),
        ("169.254.169.254", "link-local"),
        ("fe80::1%lo", "link-local"),
        ("100.100.100.200", "shared"),
        ("224.0.0.1", "multicast"),
        ("ff02::1", "multicast"),
        ("0.0.0.0", "unspecified"),
        ("::", "unspecified"),
        ("::ffff:127.0.0.1", "inside an IPv6"),
        ("2002:7f00:1::", "inside an IPv6"),
        ("::127.0.0.1", "reserved"),
        ("fec0::1", "reserved"),
        ("64:ff9b::10.0.0.1", "private"),
        ("2130706433", "unusual spelling"),
        ("0x7f.1", "unusual spelling"),
        ("0177.0.0.1", "unusual spelling"),
        ("127.1", "unusual spelling"),
        ("localhost", "loopback"),
    ],
)
async def test_an_address_off_the_internet_is_refused_with_its_kind(host, reason):
    with pytest.raises(AddressRefused, match=reason):
        await resolve_allowed(host, 80, ["other.example", "203.0.113.0/24"])


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
async def test_a_public_address_is_allowed(address):
    assert await resolve_allowed(address, 443, []) == [address]


@pytest.mark.parametrize(
    ("host", "entry", "expected"),
    [
        ("Git.Corp.", "git.corp", True),
        ("git.corp", "GIT.corp:8080", True),
        ("git.corp", "git.corp:8081", False),
        ("a.git.corp", "git.corp", False),
        ("10.1.2.3", "10.0.0.0/8", True),
        ("11.1.2.3", "10.0.0.0/8", False),
        ("10.1.2.3", "10.1.2.3:8080", True),
        ("::1", "0::1", True),
        ("::1", "[::1]:8080", True),
        ("::1", "[::1]:1", False),
        ("fd00::5", "fd00::/8", True),
        ("::ffff:10.1.2.3", "10.0.0.0/8", False),
    ],
)
def test_an_entry_names_a_host_a_port_an_address_or_a_network(host, entry, expected):
    assert is_listed(host, 8080, [entry]) is expected


def test_of_a_names_addresses_only_the_allowed_are_returned():
    addresses = ["10.0.0.1", "93.184.216.34", "127.0.0.1"]
    assert allowed_among("mixed.example", 80, addresses, []) == ["93.184.216.34"]
    assert allowed_among("mixed.example", 80, addresses, ["10.0.0.0/8"]) == addresses[:2]
    assert allowed_among("mixed.example", 80, addresses, ["mixed.example"]) == addresses


async def test_a_name_is_allowed_by_the_address_that_it_leads_to():
    assert await resolve_allowed("localhost", 80, ["127.0.0.1"]) == ["127.0.0.1"]
