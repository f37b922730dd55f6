"""API tokens, and requests that must take effect once."""
