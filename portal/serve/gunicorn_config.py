"""Gunicorn's settings under `qboard serve`."""

workers = 1
worker_class = "gthread"
threads = 12
timeout = 120
graceful_timeout = 5
loglevel = "warning"
limit_request_line = 8190
control_socket_disable = True
