"""A cluster's description in use: its set-up, limits, environments and health."""
