import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from clusters import shell, tasks
from clusters.connections import accounts, workers
from clusters.models import Cluster, Lease, Request, Worker
from clusters.worker import requests


@pytest.fixture(autouse=True)
def sent(monkeypatch):
    wake_ups = []
    monkeypatch.setattr(workers, "send", lambda *message: wake_ups.append(message))
    monkeypatch.setattr(requests, "_kinds", {})
    return wake_ups


def local_account(user, name="here"):
    cluster = Cluster.objects.create(name=name, transport="local", scheduler="direct")
    return accounts.create_account(user, cluster, "me")


@pytest.fixture
def mine(root):
    return local_account(root)


def served(request):
    requests.serve(request.pk)
    request.refresh_from_db()
    return request


def ago(**span):
    return timezone.now() - timedelta(**span)


def test_a_repeated_wake_up_serves_once(transactional_db, mine, sent):
    calls = []

    def echo(request):
        calls.append(request.pk)
        result = shell.run(requests.transport(request), f"echo {request.arguments['word']}")
        return {"said": result.stdout.decode()}

    requests.register("echo", echo)
    request = requests.create(mine, "echo", {"word": "hi"})
    [(task, *arguments)] = sent
    assert task == tasks.serve_request.name
    tasks.serve_request(*arguments)
    assert served(request).result == {"said": "hi\n"}
    assert (request.state, calls) == ("done", [request.pk])


def test_a_double_click_makes_one_request(mine):
    first = requests.create(mine, "kind", {"n": 1})
    assert requests.create(mine, "kind", {"n": 1}) == first
    assert requests.create(mine, "kind", {"n": 2}) != first


def test_only_the_holder_serves(mine):
    requests.register("kind", lambda request: {})
    Lease.objects.create(account=mine, holder="another")
    Worker.objects.create(name="another", seen_at=timezone.now())
    request = requests.create(mine, "kind")
    assert served(request).state == "waiting"
    Worker.objects.update(seen_at=ago(minutes=1))
    assert served(request).state == "done"


@pytest.mark.parametrize(
    ("error", "shown"),
    [(requests.RequestError("Too big."), "Too big."), (KeyError("secret"), "The portal failed")],
)
def test_a_failure_is_shown_without_internals(mine, error, shown):
    def failing(request):
        raise error

    requests.register("kind", failing)
    request = served(requests.create(mine, "kind"))
    assert request.state == "failed"
    assert request.error.startswith(shown)
    assert "secret" not in request.error


def test_later_is_not_served_early(mine):
    requests.register(
        "kind", lambda r: requests.CallAgain(60, {"turns": r.result.get("turns", 0) + 1})
    )
    request = served(served(requests.create(mine, "kind")))
    assert (request.state, request.result) == ("waiting", {"turns": 1})
    Request.objects.update(due_at=timezone.now())
    assert served(request).result == {"turns": 2}


def test_an_idle_tick_is_one_query(mine, django_assert_num_queries):
    served(requests.create(mine, "unknown"))
    with django_assert_num_queries(1):
        requests.resend_lost()


def test_a_lost_wake_up_is_sent_again(mine, sent):
    request = requests.create(mine, "kind")
    Request.objects.update(sent_at=ago(seconds=5))
    requests.resend_lost()
    assert sent == [(requests.TASK, mine.pk, request.pk)]
    assert Request.objects.get().sent_at > request.sent_at


@pytest.mark.parametrize(
    ("state", "worker", "is_late", "why"),
    [
        ("waiting", "", True, "No worker"),
        ("serving", "alive", True, "too long"),
        ("asking", "alive", True, "too long"),
        ("serving", "dead", False, "worker stopped"),
    ],
)
def test_every_passing_state_ends(mine, state, worker, is_late, why):
    Worker.objects.create(name="alive", seen_at=timezone.now())
    request = requests.create(mine, "kind")
    deadline = ago(seconds=1) if is_late else request.deadline
    Request.objects.update(state=state, worker=worker, deadline=deadline, sealed_answer="00")
    requests.resend_lost()
    request.refresh_from_db()
    assert (request.state, request.sealed_answer) == ("failed", "")
    assert why in request.error


def test_a_request_that_no_thread_of_its_worker_serves_is_ended(mine):
    requests.register("kind", lambda request: requests.fail_abandoned() or {})
    own, foreign = (requests.create(mine, "other", {"n": n}) for n in (1, 2))
    Request.objects.filter(pk=own.pk).update(state="serving", worker=workers.worker_name())
    Request.objects.filter(pk=foreign.pk).update(state="serving", worker="another")
    served(requests.create(mine, "kind"))
    assert [(it.state, it.error) for it in Request.objects.all()] == [
        ("failed", "This was interrupted. Try again."),
        ("serving", ""),
        ("done", ""),
    ]


def test_a_late_result_does_not_revive_a_request(mine):
    def slow(request):
        requests.fail(Request.objects.all(), "Too late.")
        return {"late": True}

    requests.register("kind", slow)
    request = served(requests.create(mine, "kind"))
    assert (request.state, request.result) == ("failed", {})


def test_a_slow_cluster_leaves_threads_for_others(transactional_db, mine, root, settings):
    settings.CELERY_WORKER_CONCURRENCY = 4
    started, release = threading.Event(), threading.Event()
    requests.register("slow", lambda request: started.set() or {"freed": release.wait(60)})
    requests.register("quick", lambda request: {})
    slow = requests.create(mine, "slow")
    thread = threading.Thread(target=lambda: (requests.serve(slow.pk), connection.close()))
    thread.start()
    started.wait(60)
    same = served(requests.create(mine, "quick"))
    other = served(requests.create(local_account(root, "there"), "quick"))
    release.set()
    thread.join()
    assert (same.state, other.state) == ("waiting", "done")
    assert served(same).state == "done"
