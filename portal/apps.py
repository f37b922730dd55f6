from importlib import import_module

from celery import signals
from django.apps import AppConfig


class PortalConfig(AppConfig):
    name = "portal"

    def ready(self) -> None:
        from portal.monitoring import health

        import_module("portal.celery")
        import_module("portal.users.revocations")
        import_module("portal.users.signals")
        signals.task_success.connect(health.record_tick)
