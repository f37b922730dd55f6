"""SSH keys, certificates and host keys as text. A ValueError's message is for the user."""

import base64
import hashlib
import re
from datetime import UTC, datetime

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

PrivateKey = ed25519.Ed25519PrivateKey | ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

KEY_TYPES = ("ssh-ed25519", "ssh-rsa", *(f"ecdsa-sha2-nistp{bits}" for bits in (256, 384, 521)))
MAX_KEY_LENGTH = 20_000  # an RSA key of 16,384 bits, the most that OpenSSH allows, takes 13,000
MAX_ROUNDS = 500  # each costs about 10 ms of a web worker; ssh-keygen's default is 16 or 24
LAST_DATE = datetime(9999, 1, 1, tzinfo=UTC)

PUBLIC_LINE = re.compile(r"(?:^|\s)((?:ssh|ecdsa|sk)-\S+)\s+(AAAA\S*)")
PRIVATE_BLOCK = re.compile(r"-----BEGIN ([A-Z ]*)PRIVATE KEY-----(.*?)-----END [A-Z ]*-----", re.S)
SUPPORTED = "Use an Ed25519, ECDSA or RSA key."
DAMAGED = "The private key is damaged or incomplete. Paste the whole file."


def generate_key() -> tuple[str, str]:
    """A new private key, and its line for authorized_keys."""
    return _as_text(ed25519.Ed25519PrivateKey.generate())


def import_key(text: str, passphrase: str = "") -> tuple[str, str]:
    """A user's own OpenSSH or PEM key without its passphrase, and its public line."""
    return _as_text(load_private_key(text, passphrase))


def load_private_key(text: str, passphrase: str = "") -> PrivateKey:
    block = _private_block(text)
    is_openssh = block[1] == "OPENSSH "
    encrypted = _is_encrypted_openssh(block[2]) if is_openssh else "ENCRYPTED" in block[0]
    if encrypted and not passphrase:
        raise ValueError("This key is protected by a passphrase. Enter it too.")
    load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
    try:
        key = load(block[0].encode() + b"\n", passphrase.encode() if encrypted else None)
    except UnsupportedAlgorithm:
        raise ValueError(f"This key's type or cipher is not supported. {SUPPORTED}") from None
    except Exception:  # by format and cipher: ValueError, TypeError, InvalidTag and more
        raise ValueError("The passphrase is wrong." if encrypted else DAMAGED) from None
    if not isinstance(key, PrivateKey):
        raise ValueError(f"SSH does not use this type of key. {SUPPORTED}")
    return key


def check_certificate(certificate: str, public_line: str) -> datetime | None:
    """When a user certificate for this key expires, or None for never. It must be valid now."""
    try:
        found = serialization.load_ssh_public_identity(certificate.strip().encode())
    except (ValueError, UnsupportedAlgorithm):
        found = None
    if not isinstance(found, serialization.SSHCertificate):
        raise ValueError("This is not an SSH certificate. Paste the file that ends in -cert.pub.")
    if found.type is not serialization.SSHCertificateType.USER:
        raise ValueError("This certificate is for a host, not for a user.")
    if _public_line(found.public_key()).split() != public_line.split()[:2]:
        raise ValueError("The certificate was issued for another key.")
    start, end = (
        datetime.fromtimestamp(min(seconds, LAST_DATE.timestamp()), UTC)
        for seconds in (found.valid_after, found.valid_before)
    )
    now = datetime.now(UTC)
    if now < start:
        raise ValueError(f"The certificate is not valid until {start:%Y-%m-%d %H:%M} UTC.")
    if now >= end:
        raise ValueError(f"The certificate expired on {end:%Y-%m-%d %H:%M} UTC. Get a new one.")
    return None if end == LAST_DATE else end


def fingerprint(line: str) -> str:
    """A public key's fingerprint, as `ssh-keygen -l` shows it."""
    digest = hashlib.sha256(base64.b64decode(_public_key(line).split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def parse_host_keys(text: str) -> list[str]:
    """The "type base64" lines for the keys in .pub files, known_hosts or ssh-keyscan's output."""
    keys = []
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if line.startswith("@"):
            raise ValueError(f"Line {number}: a {line.split()[0]} line is not a key to trust.")
        if line and not line.startswith("#"):
            try:
                keys.append(_public_key(line))
            except ValueError as error:
                raise ValueError(f"Line {number}: {error}") from None
    return list(dict.fromkeys(keys))


def _public_key(line: str) -> str:
    found = PUBLIC_LINE.search(line)
    if not found:
        raise ValueError('This is not a public key, which looks like "ssh-ed25519 AAAA...".')
    if found[1] not in KEY_TYPES:
        raise ValueError(f"Keys of type {found[1]} are not supported. {SUPPORTED}")
    try:
        return _public_line(serialization.load_ssh_public_key(" ".join(found.groups()).encode()))
    except (ValueError, NotImplementedError):
        raise ValueError(f"The {found[1]} key is damaged or incomplete.") from None


def _private_block(text: str) -> re.Match[str]:
    if len(text) > MAX_KEY_LENGTH:
        raise ValueError("This is too long to be a private key.")
    if "PuTTY-User-Key-File" in text:
        raise ValueError("This is a PuTTY key. In PuTTYgen, use Conversions > Export OpenSSH key.")
    if block := PRIVATE_BLOCK.search("\n".join(map(str.strip, text.splitlines()))):
        if block[1] == "DSA ":
            raise ValueError(f"DSA keys are no longer safe. {SUPPORTED}")
        return block
    if "PRIVATE KEY" in text:
        raise ValueError(DAMAGED)
    if PUBLIC_LINE.search(text) or "PUBLIC KEY" in text:
        raise ValueError("This is a public key. Paste the private one: the file without .pub.")
    raise ValueError('This is not a private key, which starts with "-----BEGIN".')


def _is_encrypted_openssh(body: str) -> bool:
    """Read the clear header of an OpenSSH private key, refusing keys that cannot be used."""
    try:
        header = paramiko.Message(base64.b64decode(body).removeprefix(b"openssh-key-v1\0"))
    except ValueError:
        raise ValueError(DAMAGED) from None
    cipher, _kdf, options = header.get_binary(), header.get_binary(), header.get_binary()
    _key_count, key_type = header.get_int(), paramiko.Message(header.get_binary()).get_binary()
    if key_type == b"ssh-dss":
        raise ValueError(f"DSA keys are no longer safe. {SUPPORTED}")
    if key_type.startswith(b"sk-"):
        raise ValueError(f"This key works only with its hardware token. {SUPPORTED}")
    if key_type.decode(errors="replace") not in KEY_TYPES:
        raise ValueError(DAMAGED)
    if int.from_bytes(options[-4:]) > MAX_ROUNDS:
        raise ValueError(
            "This key's passphrase takes too long to check. Run `ssh-keygen -p -a 100` on a copy."
        )
    return cipher != b"none"


def _as_text(key: PrivateKey) -> tuple[str, str]:
    try:
        private = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.OpenSSH,
            serialization.NoEncryption(),
        )
    except ValueError:
        raise ValueError(f"SSH does not use this key's curve. {SUPPORTED}") from None
    return private.decode(), _public_line(key.public_key())


def _public_line(key: serialization.SSHPublicKeyTypes) -> str:
    return key.public_bytes(
        serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    ).decode()
