from importlib import import_module
from pathlib import Path

from django.apps import AppConfig


class ExperimentsConfig(AppConfig):
    name = "experiments"
    path = str(Path(__file__).parent)  # the package may span several folders: see __init__.py

    def ready(self) -> None:
        import_module("experiments.files.downloads")
        import_module("experiments.files.listings")
        import_module("experiments.services.importing.cluster")
        import_module("experiments.services.remote_deletion")
