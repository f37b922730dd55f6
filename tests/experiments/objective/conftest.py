from tests.experiments.views.conftest import client, visit  # noqa: F401
