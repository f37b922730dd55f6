"""Hourly removal of what nobody needs any more."""

from celery import shared_task
from django.core.management import call_command
from django.db import close_old_connections

from experiments import downloads, uploads


@shared_task(name="housekeeping")
def housekeeping() -> None:
    close_old_connections()
    downloads.remove_old()
    uploads.remove_unused()
    call_command("clearsessions")
