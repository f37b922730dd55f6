import csv
import io
import math

import pytest

from experiments.queries import export
from tests.factories.jobs import change
from tests.factories.results import record


def rows(response):
    assert response.streaming
    assert response["Content-Type"] == "text/csv; charset=utf-8"
    data = response.getvalue()
    assert data.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("root", ["", "/api/v1"])
def test_runs_are_exported_as_filtered_and_ordered(root, client, sweep, monkeypatch):
    monkeypatch.setattr("experiments.queries.ranking.BATCH", 2)
    url = f"{root}/experiments/{sweep.pk}/export/"
    every = rows(client.get(url, headers={"Accept": "text/csv"}))
    assert [row["label"] for row in every] == list("bacdef")
    assert [row["objective"] for row in every] == ["0.9", "0.5", "-0.25", "nan", "", ""]
    wanted = {"params.lr": "0.001", "params.bn": "false", "params.epochs": "5"}
    assert every[0].items() >= (wanted | {"metrics.loss": "2.0", "seconds": "10.0"}).items()
    some = rows(client.get(url, {"q": "lr<1", "ordering": "-metrics.loss", "state": "succeeded"}))
    assert [row["label"] for row in some] == list("cba")


def test_formulas_stay_text_and_negative_numbers_stay_numbers(client, submit):
    formulas = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "-inf", "-1\n=2"]
    others = [-1, -1e-07, "-2.5", 'é, "a"\nb', [-1]]
    experiment = submit("true", name='"é" / x', plan=[{"v": it} for it in formulas + others])
    run = change(experiment.runs.first(), label="=label", message="@message", notes="+notes")
    record(run, "=tag", [-1, -math.inf, math.nan], source="@source", node="-node")
    response = client.get(f"/experiments/{experiment.pk}/export/")
    assert response["Content-Disposition"] == "attachment; filename*=utf-8''%C3%A9-x-runs.csv"
    found = rows(response)
    assert [row["params.v"] for row in found] == [
        *(f"'{it}" for it in formulas),
        *("-1", "-1e-07", "-2.5", 'é, "a"\nb', "[-1]"),
    ]
    assert {"'=label", "'@message", "'+notes"} <= set(found[0].values())
    points = rows(client.get(f"/runs/{run.pk}/export/"))
    assert [row["value"] for row in points] == ["-1.0", "'-inf", "nan"]
    assert {"'=label", "'=tag", "'@source", "'-node"} <= set(points[0].values())


@pytest.mark.parametrize("root", ["", "/api/v1"])
def test_every_point_is_exported_once_however_long_its_curve(root, client, sweep, monkeypatch):
    monkeypatch.setattr(export, "WINDOW", 40)
    run = sweep.runs.get(label="a")
    record(run, "long", [step / 3 for step in range(101)])
    record(run, "long", [7], kind="printed", hidden=True)
    found = rows(client.get(f"{root}/runs/{run.pk}/export/", {"tag": "long"}))
    assert [(int(it["step"]), float(it["value"])) for it in found] == [
        (step, step / 3) for step in range(101)
    ]
    query = {"tag": "loss", "q": "objective>0"}
    found = rows(client.get(f"{root}/experiments/{sweep.pk}/export/points/", query))
    assert [it["label"] + it["value"] for it in found] == ["b50.0", "b2.0", "a50.0", "a0.3"]


def test_only_members_export(sweep, visit, viewer, outsider):
    paths = [f"experiments/{sweep.pk}/export/{more}" for more in ("", "points/")]
    for path in [*paths, f"runs/{sweep.runs.first().pk}/export/"]:
        for url in (f"/{path}", f"/api/v1/{path}"):
            assert [visit(it).get(url).status_code for it in (viewer, outsider)] == [200, 404]


def test_an_export_with_a_bad_filter_leads_back_to_the_page(client, sweep):
    assert "needs a value" in client.get(f"/experiments/{sweep.pk}/export/?q=lr<", follow=True).text
