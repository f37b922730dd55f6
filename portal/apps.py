from importlib import import_module
from pathlib import Path

from celery import signals
from django.apps import AppConfig


class PortalConfig(AppConfig):
    name = "portal"
    path = str(Path(__file__).parent)  # the package may span several folders: see __init__.py

    def ready(self) -> None:
        from portal.monitoring import health

        import_module("portal.celery")
        import_module("portal.users.revocations")
        import_module("portal.users.signals")
        signals.task_success.connect(health.record_tick)
