from tests.portal.web.conftest import client, visit  # noqa: F401
