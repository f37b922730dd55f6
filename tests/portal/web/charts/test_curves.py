import gzip
import math

import pytest

from portal.templatetags.charts import plotly_address
from tests.factories.experiments import add_experiment, add_points, add_run, client_of, session_of


@pytest.fixture
def get(viewer):
    client = client_of(viewer)

    def get(path, status=200, **query):
        response = client.get(f"/api/v1/{path}/", query)
        assert response.status_code == status
        return response.json()

    return get


def test_a_run_lists_the_objective_first_and_its_sources_by_rank(experiment, get):
    run = add_run(experiment)
    for rank in (10, 2):
        for tag in ("accuracy", "loss", "val_loss"):
            add_points(run, [1, 2], f"rank {rank}", tag, rank=rank)
    add_points(run, [1], "echo", "printed", hidden=True)
    found = get(f"runs/{run.pk}/charts")
    assert [chart["tag"] for chart in found["charts"]] == ["val_loss", "loss", "accuracy"]
    assert [line["name"] for line in found["lines"]] == ["rank 2", "rank 10"]
    [curve] = get(f"runs/{run.pk}/charts/points", tag="loss", line=found["lines"][1]["id"])[
        "curves"
    ]
    assert (curve["source"], curve["values"]) == ("rank 10", [1, 2])


def test_attempts_are_marked_where_they_take_each_curve_over(experiment, get):
    run = add_run(experiment)
    add_points(run, range(10))
    add_points(run, range(4), steps=range(6, 10), attempt=2)
    add_points(run, range(9), steps=range(5, 14), attempt=3)  # which leaves nothing of the second
    add_points(run, range(2), steps=range(14, 16), attempt=4)
    add_points(run, [1, 2], tag="once")
    marks = {chart["tag"]: chart["attempts"] for chart in get(f"runs/{run.pk}/charts")["charts"]}
    assert marks == {"loss": [{"attempt": 3, "step": 5}, {"attempt": 4, "step": 14}], "once": []}


def test_a_stretch_has_more_detail_and_odd_values_survive(experiment, get):
    run = add_run(experiment)
    line = add_points(run, [*range(500), math.nan, math.inf, *range(500)]).pk
    path, query = f"runs/{run.pk}/charts/points", {"tag": "loss", "line": line, "points": 20}
    [whole] = get(path, **query)["curves"]
    assert len(whole["steps"]) <= 20
    assert "nan" in whole["values"]
    [part] = get(path, **query, **{"from": 499, "to": 502})["curves"]
    assert part["values"] == [499, "nan", "inf", 0]


def test_an_overlay_has_the_best_the_running_and_the_chosen(sweep, get):
    experiment = sweep([({}, 3), ({}, 1), ({}, None), ({}, 2), ({}, 4)])
    add_run(experiment, "live")
    add_run(experiment, "later", state="waiting")
    chosen = experiment.runs.filter(number__in=(2, 3)).values_list("pk", flat=True)
    found = get("overlay", experiment=experiment.pk, best=2, run=list(chosen))
    assert [line["name"] for line in found["lines"]] == ["run-2", "run-4", "live", "run-3"]
    assert not found["finished"]


def test_a_run_is_overlaid_by_the_mean_of_its_ranks_and_its_event_directories(experiment, get):
    ranked, keras = add_run(experiment), add_run(experiment)
    for rank in (3, 1, 2):
        add_points(ranked, [rank, rank * 3], f"rank {rank}", rank=rank)
    for source in ("validation", "train"):
        add_points(keras, [1], source, kind="events")
    curves = get("overlay/points", tag="loss", line=[ranked.pk, keras.pk])["curves"]
    assert [(curve["line"], curve["source"]) for curve in curves] == [
        (ranked.pk, "loss, mean of 3"),
        (keras.pk, "train"),
        (keras.pk, "validation"),
    ]
    assert curves[0]["values"] == pytest.approx([2, 6])


def test_switching_tensorboard_off_hides_the_curves(account, project, get):
    run = add_run(add_experiment(account, project, tensorboard=False))
    add_points(run, [1])
    assert get(f"runs/{run.pk}/charts")["charts"] == []
    assert get("overlay/points", tag="loss", line=run.pk)["curves"] == []


def test_nothing_is_read_from_a_run_that_the_user_cannot_see(experiment, secret, get):
    run, series = add_run(experiment), secret.series.get().pk
    add_points(run, [1], "secret-node")
    get(f"runs/{secret.pk}/charts", 404)
    get(f"runs/{secret.pk}/charts/points", 404, tag="loss", line=series)
    get(f"experiments/{secret.experiment_id}/analysis", 404)
    get("overlay", 404, experiment=secret.experiment_id)
    get("overlay", 404, run=[run.pk, secret.pk])
    get("overlay/points", 404, tag="loss", line=[run.pk, secret.pk])
    get("comparison", 404, run=[run.pk, secret.pk])
    assert get(f"runs/{run.pk}/charts/points", tag="loss", line=series)["curves"] == []


def test_bad_queries_name_their_field(get):
    good = {"tag": "loss", "line": 1}
    bad = [("tag", "\0"), ("line", 2**63), ("line", range(101)), ("points", 0), ("from", "x")]
    for field, value in bad:
        assert get("overlay/points", 400, **good | {field: value})["errors"][0]["field"] == field
    assert get("comparison", 400)["errors"][0]["field"] == "run"


def test_plotly_is_served_compressed_and_for_keeps(viewer):
    client = session_of(viewer)
    packed = client.get(plotly_address(), headers={"Accept-Encoding": "gzip, br"})
    assert gzip.decompress(packed.content) == client.get(plotly_address()).content
    assert b"plotly.js v" in gzip.decompress(packed.content)[:1000]
    assert "immutable" in packed["Cache-Control"]
    assert packed["Vary"] == "Accept-Encoding"
    assert client.get("/plotly/0.1/plotly.min.js")["Location"] == plotly_address()
