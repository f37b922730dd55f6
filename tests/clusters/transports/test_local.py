import os
import sys

from clusters import shell
from clusters.transports.local import LocalTransport


def test_commands_get_the_portals_python_but_not_its_secrets(monkeypatch):
    for name in ("QBOARD_SECRET_KEY", "DATABASE_URL", "PGPASSWORD", "CELERY_BROKER_URL"):
        monkeypatch.setenv(name, "hunter2")
    printed = shell.run(LocalTransport(), "env").stdout.decode()
    assert "hunter2" not in printed
    assert f"PATH={os.path.dirname(sys.executable)}:" in printed
