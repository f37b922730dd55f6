import pytest

from clusters import shell
from clusters.errors import CommandInterrupted
from clusters.models import Cluster
from tests.services import standins


@pytest.fixture
def pbs(account, tmp_path, monkeypatch):
    """The local cluster, behind a stand-in for PBS Pro."""
    site = standins.start("pbspro", tmp_path / "pbs")
    for name, value in site.env.items():
        monkeypatch.setenv(name, value)
    Cluster.objects.update(scheduler="pbspro", slots=None, options=site.options)
    yield site
    site.close()


@pytest.fixture
def commands(monkeypatch):
    """The scripts sent to clusters. `commands.cut(text, after=...)` breaks the next such one."""

    class Commands(list):
        cuts = {}

        def cut(self, text, *, after):
            self.cuts = {text: after}

    sent, real = Commands(), shell.run

    def run(transport, script, **options):
        sent.append(script)
        for text in [text for text in sent.cuts if text in script]:
            if sent.cuts.pop(text):
                real(transport, script, **options)
            raise CommandInterrupted("The connection broke.")
        return real(transport, script, **options)

    monkeypatch.setattr(shell, "run", run)
    return sent
