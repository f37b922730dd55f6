"""Whom to tell of what, and what has been told."""
