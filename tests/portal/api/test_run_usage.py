"""What runs used: in REST, the table, TensorBoard, clones, notices and the accounting."""

import csv

import pytest
from django.urls import reverse

from experiments.models import Experiment
from experiments.models.notice import Notice
from experiments.notifications.idle_gpus import notify_idle_gpus
from experiments.services import deletion
from experiments.spec import parse
from tests.factories import usage
from tests.factories.experiments import add_experiment, add_points, client_of, session_of
from tests.factories.usage import MB

ASKED = {"cpus_per_rank": 8, "gpus_per_node": 1, "memory": "16G", "walltime": "12h"}


@pytest.fixture
def experiment(account, project):
    return add_experiment(account, project, resources=ASKED)


@pytest.fixture
def get(account):
    client = client_of(account.user)
    return lambda route, **query: client.get(f"/api/v1/{route}", query).json()


def test_a_run_gives_its_totals_request_gpus_and_series(experiment, get):
    run = usage.add_run(
        experiment, 3600, n1={"cores": 2, "megabytes": 3000, "gpus": [90]}, n2={"gpus": [70]}
    )
    add_points(run, [3, 2, 1])
    found = get(f"runs/{run.pk}/usage/")
    assert (found["cpu_seconds"], found["peak_memory_bytes"]) == (3 * 3600, 3000 * MB)
    assert (found["cpu_percent"], found["gpu_percent"]) == (18.75, 80)
    assert found["request"]["memory_bytes"] == 16 * 2**30
    assert [(it["node"], it["utilization_percent"]) for it in found["gpus"]] == [
        ("n1", 90),
        ("n2", 70),
    ]
    series = {(it["tag"], it["node"]): set(it["values"]) for it in found["series"]}
    assert series["system/cpu_cores", "n1"] == {2}
    assert series["system/gpu/0/power_watts", "n2"] == {250}
    chosen = get(f"runs/{run.pk}/usage/", node="n2", loss="true")["series"]
    assert (chosen[0]["values"], {it["node"] for it in chosen[1:]}) == ([3, 2, 1], {"n2"})

    def tags(**query):
        return {it["tag"] for it in get(f"runs/{run.pk}/metrics/", **query)["series"]}

    assert tags() == {"loss"}
    assert tags(tag="system/memory_bytes") == {"system/memory_bytes"}
    assert tags(system="true") == {"loss", *(tag for tag, _ in series)}

    board, session = (
        reverse("run-board", args=[run.pk]) + "data/plugin/scalars",
        session_of(experiment.account.user),
    )
    assert "system/gpu/0/utilization_percent" in session.get(f"{board}/tags").json()["n2"]
    points = session.get(f"{board}/scalars", {"run": "n1", "tag": "system/cpu_cores"}).json()
    assert points[-1] == [usage.START + 3600, 3600, 2]


def test_runs_are_shown_sorted_and_filtered_by_what_they_used(experiment, get):
    small = usage.add_run(experiment, 60, n1={"cores": 4, "megabytes": 500})
    unknown = usage.add_run(experiment, 60)
    large = usage.add_run(experiment, 60, n1={"cores": 1, "megabytes": 5000})

    def listed(**query):
        return [it["id"] for it in get("runs/", experiment=experiment.pk, **query)["results"]]

    assert listed(ordering="-usage.peak_memory_bytes") == [large.pk, small.pk, unknown.pk]
    assert listed(ordering="cpu_seconds") == [large.pk, small.pk, unknown.pk]
    assert listed(q="peak_memory_bytes>4G") == [large.pk]
    assert listed(q="usage.cpu_percent>=50% cpu_seconds>2m") == [small.pk]
    assert "lots" in str(get("runs/", q="peak_memory_bytes>lots"))
    rows = get("runs/", experiment=experiment.pk, ordering="id")["results"]
    assert [it["usage"]["cpu_seconds"] for it in rows] == [240, None, 60]
    export = session_of(experiment.account.user).get(f"/experiments/{experiment.pk}/export/")
    exported = csv.DictReader(export.getvalue().decode("utf-8-sig").splitlines())
    assert {
        int(it["id"]): (it["usage.cpu_seconds"], it["usage.peak_memory_bytes"]) for it in exported
    } == {
        small.pk: ("240.0", str(500 * MB)),
        unknown.pk: ("", ""),
        large.pk: ("60.0", str(5000 * MB)),
    }
    assert get(f"runs/{unknown.pk}/usage/")["peak_memory_bytes"] is None
    query = {"column": "usage.cpu_percent", "ordering": "usage.peak_memory_bytes"}
    page = session_of(experiment.account.user).get(experiment.get_absolute_url(), query)
    assert [[cell.text for cell in row.cells[1:3]] for row in page.context["table"].rows] == [
        ["50%", "500 MB"],
        ["12%", "4.88 GB"],
        ["\N{EN DASH}"] * 2,
    ]


def test_a_clone_can_ask_for_what_its_runs_needed(experiment, get):
    clone = f"experiments/{experiment.pk}/clone/"
    crashed = usage.add_run(experiment, 5, "failed", "exit_code", n1={"megabytes": 15000})
    assert get(f"runs/{crashed.pk}/usage/")["suggestion"] is None
    assert "No run has been measured" in str(get(clone, right_size="true"))
    run = usage.add_run(experiment, 3600, n1={"cores": 1.9, "megabytes": 3000})
    needed = {"memory": "4G", "walltime": "01:45:00", "cpus_per_rank": 2}
    assert get(f"runs/{run.pk}/usage/")["suggestion"]["resources"] == needed
    document = get(clone, right_size="true", run=run.pk)["document"]
    assert document["resources"] == needed | {"gpus_per_node": 1}
    assert parse(document).resources.memory == 4096
    session = session_of(experiment.account.user)
    link = f"?clone={experiment.pk}&amp;run={run.pk}&amp;right_size=true"
    assert link in session.get(run.get_absolute_url()).text
    form = session.get(reverse("submit") + link.replace("&amp;", "&")).context["form"]
    assert form.values["memory"] == "4G"
    usage.add_run(experiment, 600, "failed", "memory", n1={"megabytes": 16000})
    resources = get(clone, right_size="true")["document"]["resources"]
    assert (resources["memory"], resources["cpus_per_rank"]) == ("32G", 8)


def test_an_idle_gpu_sends_one_notice_and_stops_only_a_run_that_asks(account, project, experiment):
    usage.add_run(experiment, 300, "running", n1={"gpus": [0]})
    notify_idle_gpus()
    assert not Notice.objects.exists()
    idle = usage.add_run(experiment, 7200, "running", n1={"gpus": [0]})
    notify_idle_gpus()
    notify_idle_gpus()
    notice = Notice.objects.get()
    assert (notice.occasion, notice.is_wanted, idle.stop_reason) == ("idle_gpu", True, "")
    assert "idle for all 2.0 h" in notice.text

    keys = {"resources": ASKED | {"nodes": 2}, "metrics": {"stop_on_idle_gpu": True}}
    asking = add_experiment(account, project, **keys)
    reasons = [
        usage.add_run(
            asking, seconds, "running", n1={"gpus": [0]}, n2={"gpus": [other]}
        ).stop_reason
        for seconds, other in [(1900, 0), (1700, 0), (1900, 50), (1900, "-")]
    ]
    assert reasons == ["idle_gpu", "", "", ""]


def test_a_gpu_that_only_a_directive_asks_for_can_be_idle_too(account, project, get):
    asking = add_experiment(account, project, metrics={"stop_on_idle_gpu": True})
    asking.site |= {"scheduler": "slurm", "directives": ["--gres=gpu:1"]}
    asking.save()
    run = usage.add_run(asking, 1900, "running", n1={"gpus": [0]})
    assert run.stop_reason == "idle_gpu"
    assert get(f"runs/{run.pk}/usage/")["request"]["gpus_per_node"] == 1


def test_the_accounting_has_used_against_requested_even_after_a_deletion(experiment, admin_user):
    usage.add_run(experiment, 7200, n1={"cores": 2, "megabytes": 4096, "gpus": [25]})
    expected = {"cpu_hours": (16, 4), "memory_gb_hours": (32, 8), "gpu_hours": (2, 0.5)}

    def hours():
        text = client_of(admin_user).get("/api/v1/node-hours/", {"usage": "true"}).text
        (row,) = csv.DictReader(text.splitlines())
        return {it: (float(row[f"{it}_requested"]), float(row[f"{it}_used"])) for it in expected}

    assert hours() == expected
    page = session_of(admin_user).get("/admin/experiments/job/node-hours/")
    assert "4.00 of 16.00 (25%)" in page.text
    Experiment.objects.update(state="succeeded", finished_at=experiment.created_at)
    experiment.jobs.update(phase="closed")
    deletion.delete(Experiment.objects.get(), experiment.account.user)
    assert hours() == expected
