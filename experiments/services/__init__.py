"""Writes, for pages and the API alike: submitting, controlling, annotating and deleting."""
