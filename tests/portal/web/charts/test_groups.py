"""Groups as a mean with a band, charts by time, and their export."""

import io
import math
from datetime import UTC, datetime
from xml.etree import ElementTree

import numpy as np
import pytest
from pypdf import PdfReader

from experiments.metrics import bands
from experiments.models import Run
from tests.factories import jobs, usage
from tests.factories.experiments import (
    EPOCH,
    add_attempt,
    add_experiment,
    add_points,
    add_run,
    client_of,
)
from tests.factories.seeds import add_groups

ODD = "_<b>&$\\frac{$\x07"


@pytest.fixture
def api(viewer):
    client = client_of(viewer)

    def get(path, status=200, **query):
        response = client.get(f"/api/v1/{path}/", query)
        assert response.status_code == status, response.content[:500]
        return response

    return get


def drawn(api, **selection):
    """The lines' names, and the curves of the loss."""
    lines = api("overlay", group=True, **selection).json()["lines"]
    query = {"tag": "loss", "line": [it["id"] for it in lines], "group": True} | selection
    return [it["name"] for it in lines], api("overlay/points", **query).json()["curves"]


def texts(response):
    if response["Content-Type"] == "application/pdf":
        (page,) = PdfReader(io.BytesIO(response.content)).pages
        assert not page.images
        assert all(
            it.get_object()["/Subtype"] == "/Type0" for it in page["/Resources"]["/Font"].values()
        )
        return page.extract_text()
    root = ElementTree.fromstring(response.content)
    assert not root.findall(".//{*}image")
    return "\n".join("".join(it.itertext()) for it in root.findall(".//{*}text"))


def test_a_band_covers_only_what_every_curve_does():
    early = bands.XY(np.array([0, 10, 20]), np.array([0.0, 10, 20]))
    late = bands.XY(np.array([5, 15, 15, 25, 35]), np.array([7.0, 16, 18, 27, math.nan]))
    band = bands.band([early, late])
    assert (band.x.tolist(), band.mean.tolist()) == ([5, 10, 15, 20], [6, 11, 16, 21])
    assert band.std == pytest.approx([math.sqrt(2)] * 4)
    parts = [[part.x.tolist() for part in bands.outside(it, band)] for it in (early, late)]
    assert parts == [[[0, 10]], [[15, 25, 35]]]
    assert bands.band([early, bands.XY(early.x + 21, early.y)]) is None
    assert bands.band([early]) is None


def test_groups_are_ranked_by_their_mean_and_a_failed_run_is_drawn_apart(api, account, project):
    experiment = add_groups(account, project, {0.1: [0.1, 0.9, 0.8], 0.2: [0.3, 0.5, None]})
    assert drawn(api, experiment=experiment.pk)[0] == ["lr=0.2", "lr=0.1"]
    _, (mean, longer, failed) = drawn(api, experiment=experiment.pk, best=1)
    assert (mean["runs"], mean["steps"][-1], mean["member"]) == (2, 90, False)
    assert (mean["values"][-1], mean["std"][-1]) == pytest.approx((0.5, 0.1 * math.sqrt(2)))
    assert (longer["member"], longer["steps"][-1]) == (True, 105)
    assert failed["source"] == "run-6 (failed)"
    query = {"tag": "loss", "line": mean["line"], "experiment": experiment.pk, "group": True}
    part = api("overlay/points", **query, **{"from": 31, "to": 44}).json()["curves"][0]
    assert part["steps"] == [30, 40, 45]

    found = api(f"experiments/{experiment.pk}/analysis").json()
    assert [it["objective"] for it in found["runs"]] == pytest.approx([0.6, 0.4])
    assert found["best_so_far"][-1]["objective"] == pytest.approx(0.4)
    assert [(it["name"], it["heights"]) for it in found["parallel"]] == [
        ("lr", [0, 1]),
        ("objective", [1, 0]),
    ]


def test_seeds_of_other_experiments_join_a_group_only_if_all_else_is_the_same(
    api, account, project
):
    def run(seed, name="a", **spec):
        experiment = add_experiment(account, project, name=name, **spec)
        found = add_run(experiment, params={"lr": 1, "seed": seed})
        add_points(found, [seed, seed])
        return found.pk

    one, two, other = run(1), run(3, "b"), run(2, "c", command="other")
    names, curves = drawn(api, run=[one, two, other])
    assert names == ["a + b / run-1", "c / run-1"]
    assert {it["runs"]: it["values"] for it in curves} == {2: [2, 2], 1: [2, 2]}
    assert len(drawn(api, run=[one, run(1, "twin")])[0]) == 2


def test_time_counts_from_the_start_and_leaves_out_the_wait_between_attempts(api, experiment):
    def at(seconds):
        return datetime.fromtimestamp(EPOCH + seconds, UTC)

    run = add_run(experiment)
    jobs.change(run.attempts.get(), started_at=at(-5), ended_at=at(15))
    line = add_points(run, [1, 2], steps=[0, 10]).pk
    jobs.change(add_attempt(run), started_at=at(1000))
    add_points(run, [3, 4], steps=[20, 30], attempt=2)
    for path, pk in ((f"runs/{run.pk}/charts/points", line), ("overlay/points", run.pk)):
        (curve,) = api(path, tag="loss", line=pk, x="time").json()["curves"]
        assert (curve["seconds"], curve["values"]) == ([5, 15, 40, 50], [1, 2, 3, 4])
    run.series.update(last_time=EPOCH)  # as in an imported log
    (curve,) = api("overlay/points", tag="loss", line=run.pk, x="time").json()["curves"]
    assert curve["seconds"] == curve["values"] == []


def test_every_chart_is_saved_with_its_labels_as_text(api, account, project, sweep, secret):
    grouped = add_groups(account, project, {0.1: [0.1, 0.9, 0.8], 0.2: [0.3, 0.5, None]})
    rows = [{"lr": 10 ** (-at / 4), ODD: ("a", ODD)[at % 2]} for at in range(12)]
    search = sweep([(row, None if at < 2 else 1 / at) for at, row in enumerate(rows)])
    run = usage.add_run(add_experiment(account, project), 600, n1={"gpus": [92, 0]})
    jobs.change(run.attempts.get(), timeline=jobs.TIMELINE)
    add_points(run, [1, math.nan, 0, -1], ODD, ODD)
    analysis, of_run = f"experiments/{search.pk}/analysis/figure", f"runs/{run.pk}/figure"
    groups = {"experiment": grouped.pk}
    for path, query, expected in [
        ("overlay/figure", groups, ["lr=0.2 (n = 2 of 3)", "lr=0.1 (n = 3)", "1 SD", "step"]),
        ("overlay/figure", groups | {"format": "pdf", "x": "time"}, ["running time", "loss"]),
        (of_run, {"log": True, "smoothing": 0.5}, [ODD[:-1], "NaN", "smoothing 0.5"]),
        (of_run, {"chart": "usage", "name": "gpu"}, ["GPU 1", "n1", "GPU utilisation (%)"]),
        (of_run, {"chart": "timeline", "name": "Slowest tensors"}, [jobs.MARKUP, "seconds"]),
        (analysis, {"log": True}, ["best so far", "no result", "0.1"]),
        (analysis, {"chart": "importance", "format": "pdf"}, ["lr", "may be chance"]),
        (analysis, {"chart": "parameter", "name": "lr"}, ["lr", "0.01"]),
        (analysis, {"chart": "parallel"}, ["lr", ODD[:-1], "objective", "no result"]),
    ]:
        found = texts(api(path, **query))
        assert [it for it in expected if it not in found] == []
        assert "mathdefault" not in found
    assert "Choose from loss." in api("overlay/figure", 400, name="los", **groups).text
    assert "width" in api(of_run, 400, width="nan").text
    api(f"runs/{secret.pk}/figure", 404)
    Run.objects.update(score=None)
    assert "No run has ended with an objective" in api(analysis, 409).text
