import pytest

from clusters.transports.keys import fingerprint, generate_key, import_key, parse_host_keys
from tests.services.sshd import keygen

PRIVATE, PUBLIC = generate_key()


@pytest.mark.service
@pytest.mark.parametrize("form", ["RFC4716", "PEM", "PKCS8"])
def test_an_encrypted_key_with_crlf_is_imported(tmp_path, form):
    path = tmp_path / "key"
    keygen("-t", "ecdsa", "-m", form, "-a", 1, "-N", "sesame", "-f", path)
    text = path.read_text().replace("\n", "\r\n")
    private, public = import_key(text, "sesame")
    assert import_key(private)[1] == public
    assert fingerprint(public) == keygen("-lf", f"{path}.pub").split()[1]
    for passphrase, message in (("", "protected by"), ("other", "is wrong")):
        with pytest.raises(ValueError, match=message):
            import_key(text, passphrase)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PUBLIC, "is a public key"),
        ("PuTTY-User-Key-File-3: ssh-rsa", "PuTTYgen"),
        (PRIVATE.replace("OPENSSH", "DSA"), "DSA"),
        (PRIVATE[:200], "damaged"),
        ("", "not a private key"),
    ],
    ids=["public", "putty", "dsa", "cut", "empty"],
)
def test_what_is_no_usable_key_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        import_key(text)


def test_host_keys_are_read_in_each_usual_form():
    text = f"# a:22 SSH-2.0\r\n{PUBLIC} note\n\n[a]:22,ssh-b {PUBLIC}\nssh-gateway {PUBLIC}"
    assert parse_host_keys(text) == [PUBLIC]
    for bad in (PUBLIC[:-8], f"@revoked a {PUBLIC}", fingerprint(PUBLIC)):
        with pytest.raises(ValueError, match="Line 2"):
            parse_host_keys(f"{PUBLIC}\n{bad}")
