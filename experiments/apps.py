from importlib import import_module

from django.apps import AppConfig


class ExperimentsConfig(AppConfig):
    name = "experiments"

    def ready(self) -> None:
        import_module("experiments.files.downloads")
        import_module("experiments.files.listings")
        import_module("experiments.services.remote_deletion")
