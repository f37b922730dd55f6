"""Backup, restore, upgrade and key rotation. docs/backup.md describes them."""
