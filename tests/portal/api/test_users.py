import pytest

from tests.factories.experiments import client_of

pytestmark = pytest.mark.django_db

USERS, JSON = "/api/v1/users/", "application/json"


def test_a_user_is_added_without_rights(owner):
    api = client_of(owner)
    assert api.post(USERS, {"username": "ada", "is_superuser": True}, JSON).status_code == 400
    assert api.post(USERS, {"username": "OWNER"}, JSON).status_code == 400
    made = api.post(USERS, {"username": "ada"}, JSON)
    assert api.get(USERS, {"username": "ada"}).json()["results"] == [made.json()]
    assert not made.json()["is_superuser"]


def test_deactivating_ends_tokens_for_good(owner, viewer):
    api, theirs = client_of(owner), client_of(viewer)
    assert api.patch(f"{USERS}{owner.pk}/", {"is_active": False}, JSON).status_code == 409
    for is_active in (False, True):
        changed = api.patch(f"{USERS}{viewer.pk}/", {"is_active": is_active}, JSON)
        assert changed.json()["is_active"] is is_active
        assert theirs.get("/api/v1/me/").status_code == 401
