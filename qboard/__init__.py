"""The qboard command and its HTTP client."""
