import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.utils import timezone

from clusters.models import Cluster
from experiments.models import Experiment, Project, Upload
from experiments.models.api import Receipt
from portal.api import idempotency
from tests.factories.experiments import client_of
from tests.portal.api.test_submitting import archive

pytestmark = pytest.mark.django_db

KEY = {"Idempotency-Key": "3f9c-1"}
FILE = {"name": "a", "cluster": "local", "command": "true"}
CREATIONS = {
    "experiments": (FILE, Experiment.objects.filter(name="a")),
    "clusters": ({"name": "a", "scheduler": "slurm"}, Cluster.objects.filter(name="a")),
    "projects": ({"name": "a"}, Project.objects.filter(name="a")),
}
each_creation = pytest.mark.parametrize("route", CREATIONS)


@pytest.fixture
def api(account):
    return client_of(account.user)


def post(api, route, body=None, headers=KEY):
    body = CREATIONS[route][0] if body is None else body
    return api.post(f"/api/v1/{route}/", body, "application/json", headers=headers)


def count(route):
    return CREATIONS[route][1].all().count()


@each_creation
def test_a_repeat_gets_the_first_reply(api, route):
    first, again = post(api, route), post(api, route)
    assert (first.status_code, again.status_code, count(route)) == (201, 201, 1)
    assert (again.json(), again.get("Location")) == (first.json(), first.get("Location"))
    assert (first.get("Idempotent-Replayed"), again["Idempotent-Replayed"]) == (None, "true")


@each_creation
@pytest.mark.django_db(transaction=True)
def test_repeats_at_the_same_moment_make_one(account, route):
    clients, start = [client_of(account.user) for _ in range(4)], threading.Barrier(4)

    def send(api):
        start.wait()
        try:
            response = post(api, route)
            return response.status_code, response.json().get("id")
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(send, clients)) == {(201, CREATIONS[route][1].all().get().pk)}


@each_creation
def test_a_crash_between_the_work_and_its_receipt_makes_no_second(api, route, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(idempotency.IdempotentAPIView, "_record", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            post(api, route)
    assert post(api, route, CREATIONS[route][0] | {"name": "b"}).status_code == 422
    assert (post(api, route).status_code, count(route)) == (201, 1)


def test_a_key_serves_one_request_of_one_user(api, outsider):
    post(api, "projects")
    for route, body in (("projects", {"name": "b"}), ("tokens", {"name": "a"})):
        response = post(api, route, body)
        assert response.status_code == 422
        assert response.json()["errors"][0]["field"] == "Idempotency-Key"
    assert post(client_of(outsider), "projects", {"name": "b"}).json()["name"] == "b"


@each_creation
def test_a_refused_request_leaves_its_key_free(api, route):
    assert post(api, route, {"nonsense": 1}).status_code == 400
    assert post(api, route).status_code == 201


@pytest.mark.parametrize("key", ["", "a b", "\xe9", "a" * 256], ids=len)
def test_a_malformed_key_is_refused(api, key):
    assert post(api, "experiments", headers={"Idempotency-Key": key}).status_code == 400
    assert count("experiments") == 0


def test_a_search_is_extended_once(api, world):
    route = f"experiments/{world.rows['experiments'].pk}/extend"
    assert [post(api, route, {"runs": 3}).status_code for _ in range(2)] == [200, 200]
    assert Experiment.objects.earliest("id").budget == 8


def test_an_upload_is_known_by_its_archive(api):
    data, route = archive(), "/api/v1/uploads/"
    first = api.post(route, data, "application/zip", headers=KEY)
    again = api.post(route, {"file": SimpleUploadedFile("a.zip", data)}, headers=KEY)
    assert (again.json(), str(Upload.objects.get().pk)) == (first.json(), first.json()["id"])
    assert api.post(route, archive("other.py"), "application/zip", headers=KEY).status_code == 422


def test_a_tokens_secret_is_not_kept_for_the_replay(api):
    first, again = (post(api, "tokens", {"name": "ci"}).json() for _ in range(2))
    assert again == first | {"secret": None}
    assert first["secret"] not in str(Receipt.objects.values().get())


def test_a_key_is_forgotten_after_a_week(api):
    post(api, "experiments")
    idempotency.remove_old()
    assert "Idempotent-Replayed" in post(api, "experiments")
    Receipt.objects.update(created_at=timezone.now() - idempotency.RETENTION)
    idempotency.remove_old()
    assert (post(api, "experiments").status_code, count("experiments")) == (201, 2)
