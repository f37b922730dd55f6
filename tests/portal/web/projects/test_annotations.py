import pytest
from django.urls import reverse

from experiments.models import Experiment
from experiments.services import actions, annotations
from tests.factories.experiments import client_of
from tests.factories.jobs import change


def post(client, name, experiment, /, **fields):
    return client.post(reverse(f"experiment-{name}", args=[experiment.pk]), fields, follow=True)


def history(experiment):
    return list(experiment.events.values_list("kind", "user__username", "message"))


@pytest.mark.parametrize("kind", ["experiment", "run"])
def test_notes_written_at_the_same_time_do_not_overwrite_each_other(
    kind, experiment, client, teammate, visit
):
    subject = experiment if kind == "experiment" else experiment.runs.get()
    url = reverse(f"{kind}-notes", args=[subject.pk])
    for _ in range(2):  # a double click
        assert client.post(url, {"notes": "one\r\ntwo", "previous": ""}).status_code == 302
    late = visit(teammate).post(url, {"notes": "my own words", "previous": ""})
    assert change(subject).notes == "one\ntwo"
    assert "one\ntwo</p>" in late.text
    assert "my own words</textarea>" in late.text
    visit(teammate).post(url, {"notes": "merged", "previous": "one\r\ntwo"})
    assert change(subject).notes == "merged"
    assert history(experiment) == [("notes_edited", name, "") for name in ("owner", "teammate")]


def test_refused_notes_come_back_to_their_writer(experiment, client):
    for text, why in {"x" * 20_001: "20,001 characters", "a\0b": "NUL"}.items():
        page = post(client, "notes", experiment, notes=text).text
        assert why in page
        assert f"{text}</textarea>" in page
    assert change(experiment).notes == ""


def test_each_form_writes_only_its_own_field_and_is_recorded(experiment, teammate, visit):
    client, stale = visit(teammate), Experiment.objects.get()
    others = {"state": "running", "project": "~teammate"}
    post(client, "rename", experiment, name="better", notes="x", **others)
    post(client, "tags", experiment, add="a, b,, a", name="x", **others)
    post(client, "tags", experiment, remove="a")
    assert "Unarchive" in post(client, "archive", experiment).text
    annotations.write_notes(stale, teammate, "from an old copy", "")
    assert change(experiment).archived_at
    post(client, "unarchive", experiment)
    change(experiment)
    assert (experiment.name, experiment.state, experiment.project.name) == (
        "better",
        "succeeded",
        "vision",
    )
    settings = client.get(reverse("experiment-settings", args=[experiment.pk]))
    assert "From mnist to better." in settings.text
    assert [tag.name for tag in experiment.tags.all()] == ["b"]
    assert [(kind, message) for kind, _, message in history(experiment)] == [
        ("renamed", "From mnist to better."),
        ("tagged", "a, b"),
        ("untagged", "a"),
        ("archived", ""),
        ("notes_edited", ""),
        ("unarchived", ""),
    ]


def test_bad_names_and_tags_are_refused_with_the_cause(experiment, client):
    assert "one line" in post(client, "rename", experiment, name="a\tb").text
    many = ",".join(map(str, range(51)))
    for tags, why in {many: "at most 50", "x" * 101: "101 characters", "ok,\0": "NUL"}.items():
        assert why in post(client, "tags", experiment, add=tags).text
    assert history(experiment) == []


def test_nothing_runs_out_of_sight(experiment, owner, client):
    post(client, "archive", experiment)
    experiment.runs.update(state="failed")
    actions.rerun_failed(experiment, owner)
    assert "has not finished" in post(client, "archive", experiment).text
    assert change(experiment).archived_at is None


def test_a_patch_is_done_whole_or_not_at_all(experiment, teammate):
    api = client_of(teammate)

    def patch(url=f"/api/v1/experiments/{experiment.pk}/", **fields):
        return api.patch(url, fields, "application/json")

    shown = patch(name="new", notes="first", tags=["a", "b"], archived=True).json()
    assert (shown["name"], shown["notes"], shown["tags"]) == ("new", "first", ["a", "b"])
    assert shown["archived_at"]
    assert patch(name="lost", notes="blind").status_code == 409
    assert patch(name="lost", project="~owner").status_code == 403
    assert patch(name="lost", state="failed").status_code == 400
    shown = patch(notes="second", previous_notes="first", add_tags=["c"], remove_tags=["a"]).json()
    assert (shown["name"], shown["notes"], shown["tags"]) == ("new", "second", ["b", "c"])
    assert patch(tags=[]).json()["tags"] == []
    run = f"/api/v1/runs/{experiment.runs.get().pk}/"
    assert patch(run, notes="diverged").json()["notes"] == "diverged"
    assert patch(run, notes="blind").status_code == 409
