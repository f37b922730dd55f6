"""Celery tasks that delete expired and unused data."""

from celery import shared_task
from django.core.management import call_command
from django.db import close_old_connections

from experiments.files import code_copies, downloads, uploads
from experiments.models.provenance import Record
from experiments.services import deletion, retention
from portal.api import idempotency


@shared_task(name="housekeeping")
def housekeeping() -> None:
    close_old_connections()
    downloads.remove_old()
    uploads.remove_unused()
    code_copies.remove_unused()
    Record.objects.filter(uses=None).delete()
    idempotency.remove_old()
    deletion.sweep()
    call_command("clearsessions")
    retention.apply()


@shared_task(name=deletion.SWEEP_TASK)
def sweep(account_id: int) -> None:
    """Remove a deleted experiment's data now. If this message is lost, `housekeeping` does."""
    close_old_connections()
    deletion.sweep()
