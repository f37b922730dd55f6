import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.urls import reverse

from experiments.errors import ActionError
from experiments.models import Experiment, Project
from experiments.services import moving, projects
from experiments.spec import SpecError
from tests.factories.experiments import client_of
from tests.factories.jobs import change


def roles(project):
    return dict(project.memberships.values_list("user__username", "role"))


def post(client, name, project, /, **fields):
    return client.post(reverse(f"project-{name}", args=[project.pk]), fields, follow=True)


def test_anyone_makes_shares_renames_and_deletes_a_project(outsider, viewer, visit):
    client = visit(outsider)
    client.post(reverse("projects"), {"name": " speech ", "description": "a\r\nb"})
    project = Project.objects.get(name="speech", description="a\nb")
    post(client, "add-member", project, user="Viewer", role="editor")
    assert roles(project) == {"outsider": "owner", "viewer": "editor"}
    post(client, "set-role", project, user="viewer", role="owner")
    post(client, "change", project, name="Speech", description="")
    assert "You have left Speech" in post(client, "remove-member", project, user="outsider").text
    assert roles(project) == {"viewer": "owner"}
    assert "Speech is deleted" in post(visit(viewer), "delete", project).text
    assert not Project.objects.filter(pk=project.pk).exists()


def test_a_script_does_the_same(outsider, viewer):
    api = client_of(outsider)
    made = api.post("/api/v1/projects/", {"name": "speech"}, "application/json")
    url = made["Location"]
    assert (made.status_code, made.json()["role"]) == (201, "owner")
    api.post(f"{url}members/", {"user": "viewer", "role": "viewer"}, "application/json")
    assert api.delete(f"{url}members/outsider/").status_code == 409
    assert api.delete(f"{url}members/%00/").status_code == 404
    api.patch(f"{url}members/viewer/", {"role": "editor"}, "application/json")
    shown = api.patch(url, {"description": "Words"}, "application/json").json()
    assert (shown["name"], shown["description"]) == ("speech", "Words")
    assert shown["members"][1] == {"user": "viewer", "role": "editor"}
    taken = api.patch(url, {"name": "vision"}, "application/json")
    assert (taken.status_code, taken.json()["errors"][0]["field"]) == (400, "name")
    assert client_of(viewer).delete(f"{url}members/viewer/").status_code == 204
    assert api.delete(url).status_code == 204


def test_a_refused_form_says_why_and_keeps_what_was_typed(project, client, viewer, outsider):
    names = {"VISION": "already a project", "~ada": "private", "a\tb": "one line", "\0": "Null"}
    for name, why in names.items():
        text = client.post(reverse("projects"), {"name": name, "description": "Long text"}).text
        assert why in text
        assert "Long text" in text
    change(outsider, is_active=False)
    users = {"nobody": "no user nobody", "outsider": "no user", "viewer": "already a member"}
    for name, why in users.items():
        text = post(client, "add-member", project, user=name, role="owner").text
        assert why in text
        assert f'value="{name}" placeholder' in text
    assert "owner, editor or" in post(client, "set-role", project, user="viewer", role="x").text
    assert roles(project) == {"owner": "owner", "viewer": "viewer"}


def test_a_private_project_stays_private(owner, outsider):
    own = Project.private(owner)
    for refused in (
        lambda: projects.add_member(own, owner, "outsider", "viewer"),
        lambda: projects.remove_member(own, owner, "owner"),
        lambda: projects.set_role(own, owner, "owner", "viewer"),
        lambda: projects.change(own, owner, name="public"),
        lambda: projects.delete(own, owner),
    ):
        with pytest.raises((ActionError, SpecError), match="private"):
            refused()


def test_the_last_active_owner_stays(project, chief, client):
    change(chief, is_active=False)
    assert "only owner" in post(client, "remove-member", project, user="owner").text
    assert "only owner" in post(client, "set-role", project, user="owner", role="editor").text
    post(client, "remove-member", project, user="chief")
    assert roles(project) == {"owner": "owner"}


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("each_other", [False, True])
def test_two_owners_who_go_at_once_leave_one(project, owner, chief, each_other, monkeypatch):
    both_checked, check = threading.Barrier(2), projects._require_another_owner

    def linger(membership):
        """Without the lock, both would pass the check before either writes."""
        check(membership)
        try:
            both_checked.wait(0.2)
        except threading.BrokenBarrierError:
            return

    def remove(user, other):
        try:
            projects.remove_member(Project(pk=project.pk), user, other.username)
        except (ActionError, PermissionDenied):
            return False
        finally:
            connection.close()
        return True

    monkeypatch.setattr(projects, "_require_another_owner", linger)
    people = [owner, chief]
    with ThreadPoolExecutor(2) as pool:
        assert sum(pool.map(remove, people, people[::-1] if each_other else people)) == 1
    assert list(roles(project).values()) == ["owner"]


def test_the_admin_cannot_leave_a_project_without_an_owner(project, owner, chief, client):
    projects.remove_member(project, owner, "owner")
    row = {"0-id": project.memberships.get().pk, "0-user": chief.pk, "0-role": "owner"}
    row |= {"TOTAL_FORMS": 1, "INITIAL_FORMS": 1}
    url = reverse("admin:experiments_project_change", args=[project.pk])

    def save(**edits):
        fields = {f"memberships-{key}": value for key, value in (row | edits).items()}
        return client.post(url, {"name": "seeing"} | fields)

    for edit in ({"0-role": "editor"}, {"0-DELETE": "on"}):
        assert "needs an owner" in save(**edit).text
    assert save().status_code == 302
    page = client.post(reverse("admin:auth_user_delete", args=[chief.pk]), {"post": "yes"})
    assert "Project seeing: no other owner" in page.text
    assert User.objects.filter(pk=chief.pk).exists()


def test_a_project_shows_its_experiments_and_hours_and_stays_while_it_has_any(
    finish, project, viewer, client
):
    finish(2, name="first")
    change(finish(1, name="second"), archived_at="2025-01-01T00:00Z")
    page = post(client, "delete", project)
    assert "still holds experiments" in page.text
    assert [(it.name, it.run_count, it.node_hours) for it in page.context["experiments"]] == [
        ("second", 1, 1),
        ("first", 2, 2),
    ]
    assert page.context["hours"] == [("owner", 3)]
    shown = client_of(viewer).get(f"/api/v1/projects/{project.pk}/").json()
    assert (shown["experiment_count"], shown["node_hours"], shown["role"]) == (2, 3, "viewer")


def test_a_move_changes_who_sees_it(experiment, owner, viewer, outsider, client):
    other = projects.create(owner, "other")
    projects.add_member(other, owner, "outsider", "viewer")
    client.post(reverse("experiment-move", args=[experiment.pk]), {"project": "other"})
    assert [Experiment.objects.restrict(it).count() for it in (viewer, outsider)] == [0, 1]
    event = experiment.events.get()
    assert (event.kind, event.user, event.message) == ("moved", owner, "From vision to other.")


def test_an_owner_hands_a_colleagues_experiment_back_but_cannot_take_it(
    experiment, chief, outsider, visit
):
    projects.add_member(projects.create(outsider, "watched"), outsider, "chief", "viewer")
    projects.create(outsider, "foreign")
    for name in ("~chief", "~outsider", "watched", "foreign", "missing", "\0"):
        with pytest.raises(SpecError, match="cannot go to"):
            moving.move(experiment, chief, name)
    url = reverse("experiment-move", args=[experiment.pk])
    assert visit(chief).post(url, {"project": "~owner"}).url == reverse("home")
    assert change(experiment).project.name == "~owner"
