"""The portal's web side in a thread, on this test's database, for the client commands."""

import threading
from types import SimpleNamespace
from wsgiref.simple_server import WSGIRequestHandler, make_server

from click.testing import CliRunner
from django.core.wsgi import get_wsgi_application
from django.db import connections

from qboard.cli import following, main
from tests.experiments.board.stored import token_of


class _Quiet(WSGIRequestHandler):
    def log_message(self, *args):
        pass


class Web:
    def __init__(self, user, monkeypatch, home):
        self.monkeypatch, self.port, self.token = monkeypatch, 0, token_of(user)
        self.start()
        self.url = f"http://localhost:{self.port}"
        monkeypatch.setenv("QBOARD_HOME", str(home))
        monkeypatch.setenv("QBOARD_URL", self.url)
        monkeypatch.setenv("QBOARD_TOKEN", self.token)

    def start(self):
        def serve():
            self.server.serve_forever(0.01)
            connections.close_all()

        application = get_wsgi_application()
        self.server = make_server("127.0.0.1", self.port, application, handler_class=_Quiet)
        self.port = self.server.server_port
        self.thread = threading.Thread(target=serve)
        self.thread.start()

    def stop(self):
        self.server.shutdown()
        self.thread.join()
        self.server.server_close()

    def qboard(self, *arguments, meanwhile=()):
        """Run a command. Each time it pauses, the next function of `meanwhile` is called."""
        steps = iter(meanwhile)
        clock = SimpleNamespace(sleep=lambda _: next(steps)(), monotonic=following.time.monotonic)
        self.monkeypatch.setattr(following, "time", clock)
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
