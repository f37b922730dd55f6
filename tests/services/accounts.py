import threading

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone

from clusters.connections import accounts, pool, workers
from clusters.models import Cluster, Request, Worker
from clusters.worker import requests
from tests.clusters.pages import client_of


@pytest.fixture
def ada(db):
    """An ordinary user. Connections that were opened during the test are closed after it."""
    yield User.objects.create_user("ada")
    pool.close_all()


@pytest.fixture
def ada_client(ada):
    return client_of(ada)


@pytest.fixture
def root(ada):
    return User.objects.create_superuser("root")


@pytest.fixture
def root_client(root):
    return client_of(root)


@pytest.fixture
def account_on(ada):
    """Makes a cluster of a test server, and an account on it whose key the server takes."""

    def make(server, *, user=ada, authorized=True, **fields):
        usual = {
            "name": "site",
            "host": "127.0.0.1",
            "port": server.port,
            "host_keys": "\n".join(server.host_keys),
            "scheduler": "direct",
            "slots": 2,
            "poll_interval": 1,
        }
        account = accounts.create_account(
            user, Cluster.objects.create(**usual | fields), server.user
        )
        if authorized:
            server.authorize(account.public_key)
        return account

    return make


@pytest.fixture
def worker(transactional_db, ada):
    """Serves requests in a thread, as a Celery worker would."""
    stopping = threading.Event()

    def work():
        while not stopping.wait(0.05):
            Worker.objects.update_or_create(
                name=workers.worker_name(), defaults={"seen_at": timezone.now()}
            )
            for request in Request.objects.filter(state=Request.State.WAITING):
                requests.serve(request.pk)
        connection.close()

    thread = threading.Thread(target=work)
    thread.start()
    yield
    stopping.set()
    requests.fail(Request.objects.all(), "The test is over.")
    thread.join()
