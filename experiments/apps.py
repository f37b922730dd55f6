from importlib import import_module

from django.apps import AppConfig


class ExperimentsConfig(AppConfig):
    name = "experiments"

    def ready(self) -> None:
        import_module("experiments.outputs.downloads")
        import_module("experiments.outputs.listings")
        import_module("experiments.people")
        import_module("experiments.sharing.remote_files")
