import pytest
from django.contrib.auth.models import User
from django.urls import reverse

from clusters.models import Request
from experiments.models import Event
from experiments.views.urls import urlpatterns
from tests.experiments.views import made

# Each route: its methods, and the least that a user must be.
ROUTES = {
    "home": ("GET", "outsider"),
    "submit": ("GET POST", "outsider"),
    "submit-preview": ("POST", "outsider"),
    "submit-sift": ("POST", "outsider"),
    "experiment": ("GET", "viewer"),
    "experiment-compare": ("GET", "viewer"),
    "experiment-cancel": ("POST", "teammate"),
    "experiment-pause": ("POST", "teammate"),
    "experiment-resume": ("POST", "owner"),
    "experiment-rerun": ("POST", "owner"),
    "experiment-extend": ("POST", "owner"),
    "run": ("GET", "viewer"),
    "run-log": ("GET", "viewer"),
    "run-log-download": ("GET", "viewer"),
    "run-cancel": ("POST", "teammate"),
    "run-timeline": ("GET POST", "owner"),
}
RANKS = ["outsider", "viewer", "teammate", "owner"]
METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


@pytest.fixture
def urls(submit, project):
    experiment = submit("true", project=project.name, timeline=True)
    run = experiment.runs.get()
    stream = made.log(made.started(run), b"text\n")

    def url(route):
        ids = {"pk": run.pk if route.name.startswith("run") else experiment.pk}
        ids |= {"log": stream.pk, "number": 1}
        return reverse(route.name, kwargs={name: ids[name] for name in route.pattern.converters})

    return {route.name: url(route) for route in urlpatterns}


@pytest.mark.parametrize("role", RANKS)
def test_each_route_and_method_admits_only_those_who_may(role, urls, visit, request):
    client = visit(request.getfixturevalue(role))
    assert urls.keys() == ROUTES.keys()
    for name, (methods, least) in ROUTES.items():
        for method in METHODS:
            before = Event.objects.count(), Request.objects.count()
            status = client.generic(method, urls[name]).status_code
            if method not in methods:
                assert status == 405, (name, method)
            elif RANKS.index(role) >= RANKS.index(least):
                assert status in (200, 302), (name, method)
            else:
                assert status == (404 if role == "outsider" else 403), (name, method)
            if status >= 400 or method == "GET":
                assert (Event.objects.count(), Request.objects.count()) == before


def test_every_route_sends_a_stranger_to_sign_in(urls, client):
    client.logout()
    for url in urls.values():
        for method in METHODS:
            assert client.generic(method, url).url.startswith("/login/?next=")


def test_no_post_is_taken_without_its_csrf_token(urls, visit, owner):
    client = visit(owner, enforce_csrf_checks=True)
    for url in urls.values():
        response = client.post(url)
        assert response.status_code == 403
        assert "The form has expired" in response.text


def test_another_superuser_cannot_act_under_the_submitters_login(urls, visit):
    client = visit(User.objects.create_superuser("root"))
    for name in (name for name, (_, least) in ROUTES.items() if least == "owner"):
        assert client.post(urls[name]).status_code == 403


def test_a_log_is_reached_only_through_its_own_run(submit, client):
    one, other = (submit("true").runs.get() for _ in range(2))
    stream = made.log(made.started(other), b"text\n")
    for name in ("run-log", "run-log-download"):
        assert client.get(reverse(name, args=[one.pk, stream.pk])).status_code == 404


@pytest.mark.parametrize(
    ("role", "buttons"),
    [
        ("viewer", set()),
        ("teammate", {"cancel", "pause"}),
        ("owner", {"cancel", "pause", "rerun", "extend"}),
    ],
)
def test_actions_are_offered_only_to_those_who_may(role, buttons, submit, project, visit, request):
    experiment = submit("echo {{lr}}", project=project.name, search=made.SEARCH)
    made.change(experiment.runs.first(), state="failed")
    text = visit(request.getfixturevalue(role)).get(experiment.get_absolute_url()).text
    every = ("cancel", "pause", "resume", "rerun", "extend")
    assert {name for name in every if f"/{name}/" in text} == buttons
