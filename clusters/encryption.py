"""Encryption at rest, under a key that is not in the database."""

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings

from clusters.errors import LoginRefused


def cipher(keys: str = "") -> MultiFernet:
    """Of several keys, with commas, the first encrypts and all decrypt."""
    return MultiFernet(
        [Fernet(key.strip()) for key in (keys or settings.ENCRYPTION_KEY).split(",")]
    )


def encrypt(secret: str) -> str:
    return cipher().encrypt(secret.encode()).decode()


def decrypt(token: str) -> str:
    try:
        return cipher().decrypt(token).decode()
    except InvalidToken:
        raise LoginRefused(
            "The account's key cannot be decrypted, as the portal's encryption key has changed. "
            "Restore that key, or give the account a new one."
        ) from None
