"""Encryption at rest, under a key that is not in the database."""

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from clusters.errors import LoginRefused


def encrypt(secret: str) -> str:
    return Fernet(settings.ENCRYPTION_KEY).encrypt(secret.encode()).decode()


def decrypt(token: str) -> str:
    try:
        return Fernet(settings.ENCRYPTION_KEY).decrypt(token).decode()
    except InvalidToken:
        raise LoginRefused(
            "The account's key cannot be decrypted, as the portal's encryption key has changed. "
            "Restore that key, or give the account a new one."
        ) from None
