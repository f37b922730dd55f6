"""Readers that turn bytes into points, and the store that keeps them."""
