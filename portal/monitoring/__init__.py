"""What an admin watches: health, Prometheus metrics and logs."""
