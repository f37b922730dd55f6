import pytest
from django.urls import reverse

from tests.factories import jobs


def test_a_form_without_its_csrf_token_is_told_that_it_has_expired(visit, owner):
    response = visit(owner, enforce_csrf_checks=True).post(reverse("submit"))
    assert (response.status_code, "The form has expired" in response.text) == (403, True)


def test_a_log_is_reached_only_through_its_own_run(submit, client):
    one, other = (submit("true").runs.get() for _ in range(2))
    stream = jobs.log(jobs.started(other), b"text\n")
    for name in ("run-log", "run-log-download"):
        assert client.get(reverse(name, args=[one.pk, stream.pk])).status_code == 404


@pytest.mark.parametrize(
    ("role", "buttons"),
    [
        ("viewer", set()),
        ("teammate", {"cancel", "pause"}),
        ("owner", {"cancel", "pause", "resume", "rerun", "extend"}),
    ],
)
def test_actions_are_offered_only_to_those_who_may(role, buttons, submit, project, visit, request):
    experiment = submit("echo {{lr}}", project=project.name, search=jobs.SEARCH)
    jobs.change(experiment.runs.first(), state="failed")
    text = visit(request.getfixturevalue(role)).get(experiment.get_absolute_url()).text
    every = ("cancel", "pause", "resume", "rerun", "extend")
    assert {name for name in every if f"/{name}/" in text} == buttons
