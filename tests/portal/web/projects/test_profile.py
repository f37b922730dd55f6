from datetime import UTC, datetime

from django.urls import reverse

from experiments.models import Profile
from tests.factories.experiments import client_of
from tests.factories.jobs import change


def test_pages_follow_the_readers_zone_and_the_api_does_not(experiment, project, viewer, visit):
    change(experiment, created_at=datetime(2024, 7, 1, 23, 30, tzinfo=UTC))
    client, elsewhere = visit(viewer), visit(viewer)
    client.post(reverse("profile"), {"time_zone": "Asia/Tokyo"})
    assert "2024-07-02 08:30:00 JST" in elsewhere.get(project.get_absolute_url()).text
    shown = elsewhere.get(f"/api/v1/experiments/{experiment.pk}/").json()
    assert shown["created_at"] == "2024-07-01T23:30:00Z"
    utc = "2024-07-01 23:30:00 UTC"
    assert utc in visit(experiment.account.user).get(project.get_absolute_url()).text
    Profile.objects.update(time_zone="Mars/Olympus")
    assert utc in client.get(project.get_absolute_url()).text


def test_the_form_writes_only_its_own_fields(viewer, visit):
    fields = {"first_name": "Ada", "email": "ada@example.org", "is_superuser": "on"}
    visit(viewer).post(reverse("profile"), fields | {"username": "root"})
    viewer.refresh_from_db()
    assert (viewer.username, viewer.first_name, viewer.email) == ("viewer", "Ada", fields["email"])
    assert not viewer.is_superuser


def test_the_page_lists_accounts_with_their_status(account, client):
    change(account, status="needs_sign_in")
    assert "Needs sign-in" in client.get(reverse("profile")).text


def test_a_script_reads_and_changes_the_profile(viewer):
    api = client_of(viewer)

    def patch(**fields):
        return api.patch("/api/v1/profile/", fields, "application/json").json()

    assert patch(time_zone="Europe/Berlin")["username"] == "viewer"
    assert "Did you mean Europe/Paris?" in patch(time_zone="europe/pari", last_name="X")["detail"]
    for field, value in {"email": "x", "is_staff": True, "first_name": "a\nb"}.items():
        assert patch(**{field: value})["errors"][0]["field"] == field
    patch(email="ada@example.org")
    assert api.get("/api/v1/profile/").json() == {
        "username": "viewer",
        "first_name": "",
        "last_name": "",
        "email": "ada@example.org",
        "time_zone": "Europe/Berlin",
    }
