"""What pages ask of the database. benchmarks/rows/pages.py measures their time."""

import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from experiments.queries import evidence
from experiments.services import annotations
from portal import polling
from tests.factories import jobs
from tests.factories.experiments import add_experiment, add_points, add_run
from tests.factories.ranks import add_ranks


def cost(client, path, **headers):
    client.get(path)  # which marks the experiment as watched
    with CaptureQueriesContext(connection) as queries:
        response = client.get(path, headers=headers)
    return response, len(queries)


def test_many_ranks_add_no_queries_and_the_odd_one_is_still_found(client, account, project):
    few, many, more = (add_ranks(account, project, count) for count in (10, 140, 280))
    pages = [cost(client, run.get_absolute_url()) for run in (few, many, more)]
    assert pages[0][1] + 2 == pages[1][1] == pages[2][1] <= 36
    assert "Rank 279 on node34" in pages[2][0].text
    for route in ("/runs/{}/logs/search/?q=step+199", "/api/v1/runs/{}/logs/search/?q=step+199"):
        (_, least), (found, most) = (cost(client, route.format(it.pk)) for it in (few, more))
        assert most <= least <= 10
        assert found.text.count("loss 0.5") >= 100

    def found():
        return [(it.code, it.rank) for it in evidence.findings(more)]

    assert found() == []
    more.series.filter(rank=201).update(last_step=20)
    assert found() == [("slow_rank", 201)]
    more.series.filter(rank=201).update(last_time=F("first_time") + 60)
    streams = more.attempts.get().streams
    streams.filter(rank=201).update(grew_at=more.started_at, found_at=more.started_at)
    assert found() == [("silent_rank", 201)]
    more.series.filter(rank=150).update(last_value=None, last_text="nan", first_nonfinite_step=7)
    assert found() == [("nan_loss", 150), ("silent_rank", 201)]
    jobs.append(streams.get(rank=99, kind="log"), b"ModuleNotFoundError: No module named 'a'\n")
    jobs.change(more.attempts.get(), rank_exits={"99": 1})
    assert found()[0] == ("missing_import", 99)


def test_a_poll_with_nothing_new_is_answered_from_a_few_queries(
    client, visit, viewer, account, project, monkeypatch
):
    monkeypatch.setattr(polling, "MAX_AGE", 1000)
    run = add_run(experiment := add_experiment(account, project))
    add_points(run, [1])
    page, api = run.get_absolute_url(), f"/api/v1/runs/{run.pk}"
    of_run = [page, f"{api}/charts/", f"{api}/usage/"]
    of_curves = [experiment.get_absolute_url(), f"/api/v1/overlay/?experiment={experiment.pk}"]
    of_states = ["/", f"/api/v1/experiments/{experiment.pk}/analysis/"]
    paths = [*of_run, *of_curves, *of_states]
    etags = {path: client.get(path)["ETag"] for path in paths}

    def changed():
        found = []
        for path in paths:
            response, queries = cost(client, path, hx_request="true", if_none_match=etags[path])
            assert response.status_code == 200 or (response.status_code, queries <= 6) == (
                304,
                True,
            )
            found += [path] * (response.status_code == 200)
            etags[path] = response["ETag"]
        return found

    assert changed() == []
    add_points(run, [2])
    assert changed() == [*of_run, *of_curves]
    jobs.log(run.attempts.get(), b"text\n")
    assert changed() == of_run
    annotations.retag(experiment, account.user, add=["new"], remove=[])
    assert changed() == paths
    run.move("succeeded")
    assert changed() == paths
    assert changed() == []
    known = {"If-None-Match": etags[page]}
    assert client.get(page, headers=known).status_code == 200  # no poll
    assert visit(viewer).get(page, headers=known | {"HX-Request": "true"}).status_code == 200
    monkeypatch.setattr(polling, "MAX_AGE", 0)
    assert changed() == paths


@pytest.mark.parametrize("size", [3, 60])
def test_the_experiment_and_home_pages_take_a_fixed_number_of_queries(
    client, account, project, size
):
    experiment = add_experiment(account, project)
    for number in range(size):
        add_points(add_run(experiment, params={"lr": number}, objective=1.0), [1])
    assert cost(client, experiment.get_absolute_url())[1] <= 22
    assert cost(client, "/")[1] <= 22
