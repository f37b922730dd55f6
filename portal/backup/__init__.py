"""Keeping data: backups, upgrades, and the encryption key. docs/backup.md describes them."""
