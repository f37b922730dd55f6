import math

import numpy as np
import pytest
from django.utils import timezone

from experiments.models import Experiment, Job, Stream
from tests.factories.experiments import (
    EPOCH,
    add_experiment,
    add_points,
    add_run,
    add_stream,
    client_of,
    grow,
)

pytestmark = pytest.mark.django_db


@pytest.fixture
def get(viewer):
    api = client_of(viewer)
    return lambda route, **query: api.get(f"/api/v1/{route}/", query).json()


@pytest.fixture
def run(account, project):
    return add_run(add_experiment(account, project))


def test_runs_are_ranked_by_objective_with_the_others_last(get, account, project):
    experiment = add_experiment(account, project, objective={"goal": "max"})
    for objective in (math.nan, 9.0, None, 10.0, -1e-05):
        add_run(experiment, objective=objective, state="succeeded" if objective else "failed")

    def objectives(**query):
        return [it["objective"] for it in get("runs", experiment=experiment.pk, **query)["results"]]

    assert objectives(ordering="-objective") == [-1e-05, 9, 10, "nan", None]
    assert objectives(ordering="objective") == [10, 9, -1e-05, "nan", None]
    assert objectives(ordering="best", page_size=2) == [10, 9]
    assert objectives(state="failed") == [None]
    (listed,) = get("experiments")["results"]
    assert listed["best_run"]["objective"] == 10
    assert {k: n for k, n in listed["run_counts"].items() if n} == {"succeeded": 4, "failed": 1}


def test_metrics_are_exact_and_spell_out_what_json_lacks(get, run):
    values = [0.1, math.nan, math.inf, -math.inf]
    series = add_points(run, values, "n1/rank0", node="n1", rank=0)
    add_points(run, [1], tag="accuracy")
    add_points(run, [1], kind="printed", hidden=True)
    assert get(f"runs/{run.pk}/metrics", tag="loss")["series"] == [
        {"id": series.pk, "tag": "loss", "source": "n1/rank0", "node": "n1", "rank": 0}
        | {"count": 4, "steps": [0, 1, 2, 3], "times": [EPOCH + step for step in range(4)]}
        | {"values": [0.1, "nan", "inf", "-inf"]}
    ]
    assert [it["tag"] for it in get(f"runs/{run.pk}/metrics")["series"]] == ["accuracy", "loss"]


def test_metrics_are_thinned_unless_all_are_asked_for(get, run):
    values = np.linspace(1, 0, 9000)
    values[4321] = 50
    add_points(run, values)

    def read(**query):
        return get(f"runs/{run.pk}/metrics", **query)["series"][0]

    thinned = read()
    assert 900 < len(thinned["values"]) <= 1000
    assert (thinned["count"], max(thinned["values"]), thinned["steps"][-1]) == (9000, 50, 8999)
    assert read(points=0)["values"] == values.tolist()
    assert read(**{"from": 4095, "to": 4097})["steps"] == [4095, 4096, 4097]
    assert read(**{"from": 5, "to": 4})["values"] == []
    assert get(f"runs/{run.pk}/metrics", points=-1)["errors"][0]["field"] == "points"


def test_a_log_is_followed_by_offset_without_breaking_characters(get, run):
    data = "época 1 → 損失 0.5\n".encode()
    stream = add_stream(run, Stream.Kind.LOG, data[:10], rank=0)
    add_stream(run, Stream.Kind.JOB_LOG, attempt=None)
    add_stream(run, Stream.Kind.JOURNAL, attempt=None)
    listed = get(f"runs/{run.pk}/logs")["results"]
    assert [(it["kind"], it["attempt"]) for it in listed] == [("log", 1), ("job_log", None)]

    part = get(f"runs/{run.pk}/logs/{stream.pk}")
    text = part["text"]
    stream.is_done = True
    grow(stream, data[10:])
    while not part["finished"]:
        part = get(f"runs/{run.pk}/logs/{stream.pk}", offset=part["next_offset"], limit=4)
        text += part["text"]
    assert text.encode() == data


def test_a_run_shows_its_attempts_and_diagnosis_and_a_job_its_runs(get, run):
    series = add_points(run, [1, math.nan])
    detail = get(f"runs/{run.pk}")
    (attempt,), (finding,) = detail["attempts"], detail["diagnosis"]
    assert series.tag in finding["evidence"]
    (job,) = get("jobs", experiment=run.experiment_id)["results"]
    assert (job["id"], job["runs"], job["script"]) == (attempt["job"], [run.pk], "#!/bin/bash\n")


def test_events_are_followed_from_the_last_one_seen(get, world, teammate):
    experiment, first = world.rows["experiments"], world.rows["events"]
    client_of(teammate).post(world.address("runs/{id}/cancel/"))
    cancel, *_ = get("events", experiment=experiment.pk, after=first.pk)["results"]
    assert (cancel["kind"], cancel["user"]) == ("cancel", "teammate")
    assert cancel["run"] == world.rows["runs"].pk
    assert get("events", ordering="-id")["results"][-1]["kind"] == "submitted"


def test_the_schedulers_raw_answer_is_for_the_submitter(get, world, owner):
    Job.objects.update(answer="Variable_List = KEY=hunter2")
    assert get(f"jobs/{world.rows['jobs'].pk}")["answer"] is None
    assert "hunter2" in client_of(owner).get(world.address("jobs/{id}/")).json()["answer"]


def test_a_log_is_chosen_and_downloaded_as_it_was_written(get, run, viewer):
    add_stream(run, Stream.Kind.LOG, b"other", rank=0)
    add_stream(run, Stream.Kind.LOG, b"1%\r\xff\x00", rank=1)
    (log,) = get(f"runs/{run.pk}/logs", rank=1, attempt=1)["results"]
    route = f"/api/v1/runs/{run.pk}/logs/{log['id']}/download/"
    response = client_of(viewer).get(route, headers={"Accept": "text/plain"})
    assert response.getvalue() == b"1%\r\xff\x00"
    assert response["Content-Disposition"].startswith("attachment")


def test_a_timeline_summary_belongs_to_an_attempt(get, world):
    route = f"runs/{world.rows['runs'].pk}/timeline"
    assert (get(route)["attempt"], get(route)["operations"]) == (1, {"ALLREDUCE": 8.0})
    assert get(route, attempt=2)["detail"] == "No such attempt has started."


def test_an_experiment_shows_its_notes_tags_and_archiving(get, world):
    Experiment.objects.update(notes="diverges", archived_at=timezone.now())
    shown = get(f"experiments/{world.rows['experiments'].pk}")
    assert (shown["notes"], shown["tags"], shown["archived"]) == ("diverges", ["baseline"], True)
