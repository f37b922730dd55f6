"""The Django project: settings, URLs, Celery, sign-in and the `serve` supervisor."""
