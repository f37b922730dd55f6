"""Every page and route of this area, as everybody."""

import json

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from experiments.models import Project
from experiments.services import annotations, projects
from portal.web.urls import urlpatterns
from tests.cast import member
from tests.factories.experiments import client_of
from tests.factories.jobs import MARKUP, change

PEOPLE = ["outsider", "viewer", "teammate", "chief", "owner"]
PAGES = {
    "profile": ("GET POST", "outsider"),
    "projects": ("GET POST", "outsider"),
    "project": ("GET", "viewer"),
    **{
        f"project-{name}": ("POST", "chief")
        for name in ("change", "delete", "add-member", "set-role", "remove-member")
    },
    **{
        f"experiment-{name}": ("POST", "teammate")
        for name in ("notes", "tags", "archive", "unarchive", "rename")
    },
    "run-notes": ("POST", "teammate"),
    "experiment-settings": ("GET", "teammate"),
    "experiment-move": ("POST", "chief"),
    "experiment-delete": ("GET POST", "chief"),
}
ROUTES = [
    ("GET", "projects/{project}/", {}, "viewer", 200),
    ("PATCH", "projects/{project}/", {"name": "other"}, "chief", 200),
    ("DELETE", "projects/{project}/", {}, "chief", 409),
    ("POST", "projects/{project}/members/", {"user": "outsider", "role": "owner"}, "chief", 201),
    ("PATCH", "projects/{project}/members/guest/", {"role": "owner"}, "chief", 200),
    ("DELETE", "projects/{project}/members/guest/", {}, "chief", 204),
    ("PATCH", "runs/{run}/", {"notes": "x"}, "teammate", 200),
    ("PATCH", "experiments/{experiment}/", {"name": "x", "archived": True}, "teammate", 200),
    ("PATCH", "experiments/{experiment}/", {"project": "~owner"}, "chief", 200),
    ("DELETE", "experiments/{experiment}/", {}, "chief", 204),
    ("DELETE", "experiments/{experiment}/?files=delete", {}, "owner", 202),
]


@pytest.fixture
def ids(experiment, project, outsider):
    member(project, "guest", "viewer")
    return {"project": project.pk, "experiment": experiment.pk, "run": experiment.runs.get().pk}


def undone(call, *args):
    with transaction.atomic():
        status = call(*args).status_code
        transaction.set_rollback(True)
    return status


def refusal(role, least):
    if PEOPLE.index(role) >= PEOPLE.index(least):
        return None
    return 404 if role == "outsider" else 403


@pytest.mark.parametrize("role", PEOPLE)
def test_each_page_and_route_admits_only_those_who_may(role, ids, visit, request):
    user = request.getfixturevalue(role)
    client, api = visit(user), client_of(user)
    modules = {f"portal.web.{it}" for it in ("annotations", "deletion", "profile", "projects")}
    assert {it.name for it in urlpatterns if it.callback.__module__ in modules} == PAGES.keys()
    posted = {"user": "guest", "role": "editor", "project": "~owner", "files": "keep"}
    for name, (methods, least) in PAGES.items():
        kind = name.partition("-")[0]
        url = reverse(name, args=[ids[kind]] if kind in ids else [])
        for method, status in (
            ("GET", undone(client.get, url)),
            ("POST", undone(client.post, url, posted)),
            ("PUT", undone(client.put, url)),
        ):
            refused = refusal(role, least) if method in methods else 405
            assert status in ((refused,) if refused else (200, 302)), (name, method)
    for method, path, body, least, granted in ROUTES:
        url = "/api/v1/" + path.format(**ids)
        status = undone(api.generic, method, url, json.dumps(body), "application/json")
        assert status == (refusal(role, least) or granted), (method, path)


def test_another_superuser_cannot_remove_the_submitters_files(experiment, root, visit):
    url = reverse("experiment-delete", args=[experiment.pk])
    assert visit(root).post(url, {"files": "delete"}).status_code == 403
    assert change(experiment).deletion is None


def test_what_people_type_stays_text(experiment, project, owner, client):
    run = experiment.runs.get()
    projects.change(project, owner, MARKUP, MARKUP)
    projects.create(owner, MARKUP + "2")
    annotations.rename(experiment, owner, MARKUP)
    annotations.retag(experiment, owner, add=[MARKUP])
    for subject in (experiment, run):
        annotations.write_notes(subject, owner, "</textarea>" + MARKUP, "")
    change(owner, first_name=MARKUP)
    urls = [it.get_absolute_url() for it in (project, experiment, run)]
    urls += [reverse(name) for name in ("profile", "projects")]
    urls += [reverse(f"experiment-{name}", args=[experiment.pk]) for name in ("settings", "delete")]
    for url in urls:
        text = client.get(url).text
        assert "<script>alert" not in text
        assert "&lt;script&gt;alert" in text


def test_queries_are_pinned_and_do_not_grow(finish, project, owner, client):
    first = finish()
    urls = [reverse("profile"), reverse("projects"), project.get_absolute_url()]
    urls += [reverse(f"experiment-{name}", args=[first.pk]) for name in ("settings", "delete")]

    def counts(name):
        member(projects.create(owner, name), name, "viewer")
        member(project, f"{name}2", "editor")
        finish(3)
        for url in urls:
            with CaptureQueriesContext(connection) as queries:
                assert client.get(url).status_code == 200
            yield len(queries)

    assert list(counts("one")) == list(counts("two")) == [8, 7, 11, 10, 11]
    assert Project.objects.restrict(owner).count() == 4
