import base64
import json
import random
import subprocess
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offshift_chassis.scrub import MASK, Scrubber

SECRET = 'p@ss "wörd"/+&<>\\9f3k'
LONG = "sk-made-up-" + random.Random(1).randbytes(50).hex()
PEM = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n-----END KEY-----\n"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def streamed(scrubber, chunks):
    """A new stream for each chunk, as after a restart."""
    held, output = "", ""
    for chunk in chunks:
        stream = scrubber.stream(held)
        output += stream.feed(chunk)
        held = stream.held
    return output + scrubber.stream(held).flush()


def in_json(text, **options):
    return json.dumps(text, **options)[1:-1]


@pytest.mark.parametrize(
    "form",
    [
        SECRET,
        quote(SECRET),
        quote(SECRET, safe=""),
        quote_plus(SECRET),
        in_json(SECRET),
        in_json(SECRET, ensure_ascii=False),
        in_json(in_json(SECRET)),
        base64.b64encode(SECRET.encode()).decode(),
        base64.urlsafe_b64encode(f"{SECRET}\n".encode()).decode(),
    ],
)
def test_a_value_is_masked_in_each_encoding_whole_or_a_character_at_a_time(form):
    scrubber = Scrubber([SECRET])
    text, masked = f"before {form} after", f"before {MASK} after"
    assert scrubber.scrub(text) == masked
    assert scrubber.scrub_bytes(b"\xff" + text.encode()) == b"\xff" + masked.encode()
    assert streamed(scrubber, text) == masked


@pytest.mark.parametrize("before", [0, 1, 2, 30, 40, 56])
@pytest.mark.parametrize("secret", [SECRET, LONG])
def test_what_the_base64_command_prints_is_masked_wherever_its_lines_break(secret, before):
    data = b"." * before + secret.encode() + b"...."
    printed = subprocess.run(["base64"], input=data, capture_output=True, check=True).stdout.decode()
    scrubber = Scrubber([secret])
    by_line = streamed(scrubber, printed.splitlines(keepends=True))
    for scrubbed in (scrubber.scrub(printed), by_line, json.loads(scrubber.scrub(json.dumps(printed)))):
        left = scrubbed.replace(MASK, "").replace("\n", "")
        assert len(left) <= (before + 4) * 4 // 3 + 6


def test_each_line_of_a_key_is_masked_alone_and_with_other_line_ends():
    scrubber = Scrubber([PEM])
    assert scrubber.scrub(f"2: {PEM.splitlines()[1]}!") == f"2: {MASK}!"
    assert scrubber.scrub(PEM.replace("\n", "\r\n")).replace(MASK, "").strip() == ""


def test_overlapping_values_leave_nothing_of_either():
    assert Scrubber(["abcdefgh12", "gh12345678"]).scrub("<abcdefgh12345678>") == f"<{MASK}>"


def test_a_stream_holds_back_only_what_could_begin_a_secret():
    stream = Scrubber(["hunter2hunter3"]).stream()
    assert stream.feed("plain text, such\n") == "plain text, such\n"
    assert (stream.feed("a hunt"), stream.held) == ("a ", "hunt")
    assert stream.feed("ed one. hunter2") == "hunted one. "
    assert stream.flush() == "hunter2"


def test_a_stream_of_overlapping_matches_holds_a_bounded_tail():
    stream = Scrubber(["aaaaaaaaaa"]).stream()
    assert {stream.feed("a" * 100).replace(MASK, "") for _ in range(50)} == {""}
    assert len(stream.held) < 20


def test_a_short_value_is_masked_in_text_and_in_json_strings_but_leaves_json_whole():
    scrubber = Scrubber(["1234", "true", "nope"])
    assert scrubber.scrub("pin 1234 is true") == f"pin {MASK} is {MASK}"
    document = {"n": 1234, "ok": True, "text": "pin 1234", "escapes": "\nope \u1234"}
    assert json.loads(scrubber.scrub(json.dumps(document))) == document | {"text": f"pin {MASK}"}


def test_a_long_value_that_is_json_itself_is_masked_and_the_document_stays_valid():
    account = '{"password": "tiny", "pin": 55}'
    scrubbed = Scrubber([account, "123456789012"]).scrub(f'[{account}, 123456789012, "kept"]')
    assert json.loads(scrubbed) == [{MASK: MASK}, MASK, "kept"]


def test_nested_data_has_its_strings_and_keys_scrubbed():
    data = {SECRET: [1, None, {"a": (f"x{SECRET}",)}]}
    assert Scrubber([SECRET]).scrub_json(data) == {MASK: [1, None, {"a": (f"x{MASK}",)}]}


def test_blank_values_mask_nothing_and_a_value_can_be_added_later():
    scrubber = Scrubber(["", " \n"])
    stream = scrubber.stream()
    assert not scrubber
    assert stream.feed(f"a {SECRET}") == f"a {SECRET}"
    scrubber.add(SECRET)
    assert scrubber
    assert stream.feed(f"\ud800 {SECRET} ") == f"\ud800 {MASK} "


def test_a_value_is_found_at_every_offset_of_a_long_text():
    assert Scrubber([LONG]).scrub(f"{LONG}.." * 10_000) == f"{MASK}.." * 10_000


def test_each_of_a_thousand_values_with_one_prefix_is_found():
    chance = random.Random(2)
    values = [f"token_{chance.randbytes(chance.randrange(2, 12)).hex()}" for _ in range(1000)]
    assert Scrubber(values).scrub(" ".join(values)) == " ".join([MASK] * 1000)


ALPHABET = 'ABn1é"\\/\n '
secrets = st.lists(st.text(ALPHABET, min_size=1, max_size=90).filter(str.strip), min_size=1, max_size=3)


@seeded
@given(secrets, st.data())
def test_no_value_survives_however_the_stream_is_cut(values, data):
    text = "".join(data.draw(st.lists(st.sampled_from(values) | st.text(ALPHABET, max_size=20), max_size=8)))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=10)))
    scrubbed = streamed(Scrubber(values), [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)])
    assert not any(value in part for value in values for part in scrubbed.split(MASK))


@seeded
@given(secrets, st.data(), st.booleans())
def test_json_stays_valid_and_its_strings_lose_the_values(values, data, ensure_ascii):
    strings = data.draw(st.lists(st.sampled_from(values) | st.text(ALPHABET, max_size=20), max_size=6))
    document = json.dumps([[f"({text})" for text in strings], 1, True], ensure_ascii=ensure_ascii)
    scrubbed, _, _ = json.loads(Scrubber(values).scrub(document))
    assert len(scrubbed) == len(strings)
    assert not any(value in part for value in values for text in scrubbed for part in text.split(MASK))
