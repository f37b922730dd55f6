import math
from datetime import timedelta

from django.utils import timezone

from tests.factories import jobs
from tests.factories.jobs import change
from tests.factories.results import finish, record


def names(response):
    return [experiment.name for experiment, *_ in response.context["rows"]]


def test_page_and_api_find_the_same_experiments(client, submit, project):
    change(submit("true", name="one", tags=["Base line", "x"]), notes="For the paper")
    two = change(submit("true", name="Two", project=project.name), state="failed")
    change(jobs.started(two.runs.get()).job, scheduler_id="48213.pbs")
    change(submit("true", name="old", tags=["x"]), archived_at=timezone.now())
    for query, wanted in {
        "": "Two one",
        "q=PAPER+base": "one",
        "q=48213": "Two",
        "q=4821": "",
        "tag=x": "one",
        "tag=x&archived=all": "old one",
        "archived=true": "old",
        "project=vision&cluster=local&user=owner": "Two",
        "cluster=other": "",
        "user=other": "",
        "state=failed&state=running": "Two",
        "ordering=name&archived=all": "old one Two",
    }.items():
        reply = client.get(f"/api/v1/experiments/?{query.replace('q=', 'search=')}").json()
        assert [it["name"] for it in reply["results"]] == wanted.split(), query
        assert names(client.get(f"/?{query}")) == wanted.split(), query
    assert names(client.get("/?archived=odd&ordering=odd&tag=%00")) == ["Two", "one"]


def test_filters_offer_only_what_the_user_can_see(submit, project, visit, viewer):
    submit("true", tags=["secret-tag"])
    submit("true", tags=["shared-tag"], project=project.name)
    text = visit(viewer).get("/").text
    assert ("secret-tag" in text, "shared-tag" in text) == (False, True)


def test_a_home_of_archived_experiments_says_so(client, submit):
    change(submit("true"), archived_at=timezone.now())
    assert "Every experiment is archived" in client.get("/").text


def test_the_overview_counts_what_runs_waits_and_needs_me(
    client, submit, account, project, visit, viewer
):
    now = timezone.now()
    live = submit("echo {{n}}", plan=[{"n": n} for n in range(4)], project=project.name)
    for run, state in zip(live.runs.all(), ("running", "queued", "queued"), strict=False):
        change(run, state=state)
    change(live, state="running")
    submit("true")
    for name, fields in {
        "fresh": {"finished_at": now},
        "stale": {"finished_at": now - timedelta(days=8)},
        "seen": {"finished_at": now, "archived_at": now},
    }.items():
        change(submit("true", name=name, project=project.name), state="failed", **fields)
    change(account, status="needs_sign_in")
    mine = client.get("/api/v1/overview/").json()
    assert mine["experiments"] == {"waiting": 1, "running": 1, "paused": 0}
    assert mine["runs"] == {"waiting": 2, "queued": 2, "running": 1}
    assert (mine["needs_me"], [it["name"] for it in mine["failures"]]) == (2, ["fresh"])
    (health,) = mine["clusters"]
    assert (health["status"], health["running"], health["queued"]) == ("needs sign-in", 1, 2)
    assert "fresh</a> failed" in client.get("/").text
    theirs = visit(viewer).get("/api/v1/overview/").json()
    assert (theirs["runs"]["waiting"], theirs["needs_me"], theirs["clusters"]) == (1, 0, [])


def test_a_sparkline_draws_the_best_runs_objective(client, sweep, submit):
    record(sweep.runs.get(label="a"), "acc", [1, 1, 0])
    record(sweep.runs.get(label="b"), "acc", [0, math.nan, 0.45, math.inf, 0.9])
    for values in ([3, 3], [-1e308, 1e308], [math.nan], range(5000)):
        record(finish(submit("true").runs.get(), 1.0), "train/loss", values)
    page = client.get("/")
    long, *lines = [line.points for *_, line in page.context["rows"]]
    assert 2 < len(long.split()) <= 40
    assert lines == [
        "",
        "0.0,24.0 100.0,0.0",
        "0.0,12.0 100.0,12.0",
        "0.0,24.0 50.0,12.0 100.0,0.0",
    ]
    assert page.text.count("<polyline") == 4


def test_the_search_finds_a_runs_notes_in_any_case_and_spelling(client, submit):
    change(submit("true", name="noted").runs.get(), notes="Eine Überraschung (1+1) in der STRASSE")
    submit("true", name="ΟΔΟΣ", tags=["E\u0301te\u0301"])
    for words, wanted in {
        "überraschung": ["noted"],
        "ÜBERRASCHUNG (1+1) straße": ["noted"],
        "U\u0308berr": ["noted"],
        "οδος été": ["ΟΔΟΣ"],
        "ü.*g": [],
        "ü[\\": [],
    }.items():
        assert names(client.get("/", {"q": words})) == wanted, words


def test_a_failure_needs_nobody_once_a_clone_has_succeeded(client, submit):
    def end(name, state, original=None):
        experiment = submit("true", name=name, cloned_from=original and original.pk)
        return change(experiment, state=state, finished_at=timezone.now())

    def failures():
        return {it["name"] for it in client.get("/api/v1/overview/").json()["failures"]}

    second = end("second", "failed", end("first", "failed"))
    end("other", "failed")
    end("other", "succeeded")
    assert failures() == {"first", "second", "other"}
    end("third", "succeeded", second)
    assert failures() == {"other"}
