import multiprocessing

import pytest
from django.test import Client

from portal.users import throttling
from tests.factories.experiments import client_of, session_of
from tests.services import free_port

pytestmark = pytest.mark.django_db

ME = "/api/v1/me/"


def keep_files_in(settings, directory):
    file = settings.CACHES["file"] | {"LOCATION": directory}
    settings.CACHES = settings.CACHES | {"file": file}


def use_redis(settings, url):
    redis = {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": url}
    settings.CACHES = settings.CACHES | {"redis": redis}


@pytest.fixture(autouse=True)
def clock(settings, tmp_path, monkeypatch):
    settings.API_RATE, settings.API_FAILURE_RATE = 3, 2
    keep_files_in(settings, tmp_path / "cache")
    now = [6015]
    monkeypatch.setattr(throttling, "time", lambda: now[0])
    return now


def statuses(api, count, route=ME):
    return [api.get(route).status_code for _ in range(count)]


def test_a_users_tokens_share_an_allowance_that_comes_back(owner, outsider, clock):
    assert statuses(client_of(owner), 3) == [200] * 3
    refused = client_of(owner).get(ME)
    assert (refused.status_code, refused["Retry-After"]) == (429, "45")
    assert "45 seconds" in refused.json()["errors"][0]["message"]
    assert statuses(client_of(outsider), 1) == [200]
    clock[0] += 45
    assert statuses(client_of(owner), 1) == [200]


def test_a_greedy_script_does_not_stop_its_users_pages(owner):
    assert statuses(client_of(owner), 4)[-1] == 429
    assert statuses(session_of(owner), 31) == [200] * 30 + [429]


def test_wrong_tokens_are_throttled_without_locking_out_good_ones(owner):
    wrong = Client(headers={"Authorization": "Bearer wrong"})
    assert statuses(wrong, 3) == [401, 401, 429]
    assert wrong.get(ME)["Retry-After"] == "45"
    assert wrong.get(ME, REMOTE_ADDR="127.0.0.2").status_code == 401
    assert statuses(client_of(owner), 1) == [200]


def _count_many():
    for _ in range(200):
        throttling.count_request("shared", 1)


@pytest.mark.parametrize("store", ["file", pytest.param("redis", marks=pytest.mark.service)])
def test_processes_count_together_and_lose_nothing(request, settings, store, tmp_path):
    if store == "redis":
        use_redis(settings, request.getfixturevalue("redis_url"))
    processes = [multiprocessing.get_context("fork").Process(target=_count_many) for _ in range(3)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert throttling.count_request("shared", 1) == 601
    assert (tmp_path / "cache").exists() == (store == "file")


def test_the_limit_holds_while_redis_is_down(owner, settings):
    use_redis(settings, f"redis://127.0.0.1:{free_port()}/0")
    assert statuses(client_of(owner), 4) == [200, 200, 200, 429]


def test_requests_are_served_when_they_cannot_be_counted(owner, settings, tmp_path):
    (tmp_path / "file").touch()
    keep_files_in(settings, tmp_path / "file" / "cache")
    assert statuses(client_of(owner), 4) == [200] * 4
