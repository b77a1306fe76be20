"""The bus's own certificate authority. Nothing else trusts it, so its certificates can last."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

LIFETIME = timedelta(days=3650)
_AUTHORITY = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "offshift bus authority")])
_SIGNS_CERTIFICATES = x509.KeyUsage(
    key_cert_sign=True,
    crl_sign=True,
    **dict.fromkeys(("digital_signature", "content_commitment", "key_encipherment", "data_encipherment"), False),
    **dict.fromkeys(("key_agreement", "encipher_only", "decipher_only"), False),
)


def new_private_key() -> str:
    key, encoding = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    return key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()


def authority_certificate(authority_key: str) -> str:
    draft = _draft(_AUTHORITY, authority_key).add_extension(x509.BasicConstraints(ca=True, path_length=0), True)
    return _signed(draft.add_extension(_SIGNS_CERTIFICATES, True), authority_key)


def node_certificate(host: str, key: str, authority_key: str) -> str:
    """A node is a client too, of the cluster's other nodes."""
    try:
        name: x509.GeneralName = x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        name = x509.DNSName(host)
    uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
    draft = _draft(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "offshift bus")]), key)
    return _signed(
        draft.add_extension(x509.SubjectAlternativeName([name]), False).add_extension(uses, False), authority_key
    )


def _draft(subject: x509.Name, key: str) -> x509.CertificateBuilder:
    # A day early, for a machine whose clock is behind.
    start, public = datetime.now(UTC) - timedelta(days=1), _read(key).public_key()
    draft = x509.CertificateBuilder(_AUTHORITY, subject, public, x509.random_serial_number())
    draft = draft.not_valid_before(start).not_valid_after(start + LIFETIME)
    return draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(public), False)


def _signed(draft: x509.CertificateBuilder, authority_key: str) -> str:
    key = _read(authority_key)
    draft = draft.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()), False)
    return draft.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def _read(key: str) -> ec.EllipticCurvePrivateKey:
    private = serialization.load_pem_private_key(key.encode(), None)
    assert isinstance(private, ec.EllipticCurvePrivateKey)
    return private
