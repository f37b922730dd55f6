from tests.portal.web.conftest import client, visit  # noqa: F401
from tests.portal.web.projects.conftest import experiment, finish  # noqa: F401
