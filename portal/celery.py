import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")

app = Celery("qboard")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
