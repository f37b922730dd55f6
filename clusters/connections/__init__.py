"""Logging in to clusters, pooling the connections, and assigning each account to a worker."""
