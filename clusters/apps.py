from importlib import import_module
from pathlib import Path

from django.apps import AppConfig


class ClustersConfig(AppConfig):
    name = "clusters"
    path = str(Path(__file__).parent)  # the package may span several folders: see __init__.py

    def ready(self) -> None:
        import_module("clusters.tasks")
