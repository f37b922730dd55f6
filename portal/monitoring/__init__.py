"""Health checks, Prometheus metrics and logging."""
