"""The portal's web side in a thread, on this test's database, for the client commands."""

import json
import threading
from wsgiref.simple_server import WSGIRequestHandler, make_server

from click.testing import CliRunner
from django.core.wsgi import get_wsgi_application
from django.db import connections

from qboard import polling
from qboard.cli import main
from tests.factories.experiments import token_of


class _Quiet(WSGIRequestHandler):
    def log_message(self, *args):
        pass


class Web:
    def __init__(self, user, monkeypatch, home):
        self.monkeypatch, self.port, self.token = monkeypatch, 0, token_of(user)
        self.between = lambda application, *request: application(*request)  # stands for a proxy
        self.start()
        self.url = f"http://localhost:{self.port}"
        monkeypatch.setenv("QBOARD_HOME", str(home))
        monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
        monkeypatch.setenv("QBOARD_URL", self.url)
        monkeypatch.setenv("QBOARD_TOKEN", self.token)

    def start(self):
        def serve():
            self.server.serve_forever(0.01)
            connections.close_all()

        def application(*request):
            return self.between(portal, *request)

        portal = get_wsgi_application()
        self.server = make_server("127.0.0.1", self.port, application, handler_class=_Quiet)
        self.port = self.server.server_port
        self.thread = threading.Thread(target=serve)
        self.thread.start()

    def stop(self):
        self.server.shutdown()
        self.thread.join()
        self.server.server_close()

    def meanwhile(self, steps):
        """Each time the client pauses, the next of these functions is called in its place."""
        steps, self.pauses = iter(steps), []

        def pause(seconds):
            self.pauses.append(seconds)
            next(steps)()

        self.monkeypatch.setattr(polling, "pause", pause)

    def qboard(self, *arguments, meanwhile=(), input=None):
        self.meanwhile(meanwhile)
        return CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)

    def json(self, *arguments, **options):
        result = self.qboard(*arguments, "--json", **options)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)
