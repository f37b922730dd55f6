import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from clusters.connections import workers


@pytest.fixture
def unnamed(settings):
    settings.WORKER_NAME = ""
    workers.worker_name.cache_clear()
    yield
    workers.worker_name.cache_clear()


def test_threads_that_ask_at_once_get_one_name(unnamed, monkeypatch):
    both_inside = threading.Barrier(2)

    def hostname():
        both_inside.wait(60)
        return "node.example.org"

    monkeypatch.setattr(workers.socket, "gethostname", hostname)
    with ThreadPoolExecutor(2) as threads:
        names = set(threads.map(lambda _: workers.worker_name(), range(2)))
    assert names == {workers.worker_name()}
    assert workers.worker_name().startswith("worker-node-example-org-")
