import pytest

from tests.factories.results import ids


def states(experiment):
    return [("paused" if run.is_paused else run.state) for run in experiment.runs.all()]


@pytest.fixture(params=["page", "api"])
def act(request, client):
    def act(experiment, verb, runs, who=client):
        path = f"/experiments/{experiment.pk}/runs/{verb}/"
        if request.param == "page":
            return who.post(path, {"run": runs}, follow=True)
        return who.post(f"/api/v1{path}", {"runs": runs}, "application/json")

    return act


def test_actions_reach_the_chosen_runs_alone(act, submit):
    experiment = submit("echo {{n}}", plan=[{"id": it, "n": 1} for it in "abc"])
    for verb, labels, after in (
        ("pause", "ab", ["paused", "paused", "waiting"]),
        ("resume", "a", ["waiting", "paused", "waiting"]),
        ("cancel", "ac", ["cancelled", "paused", "cancelled"]),
        ("rerun", "bc", ["cancelled", "paused", "waiting"]),
    ):
        assert act(experiment, verb, ids(experiment, labels)).status_code == 200
        assert states(experiment) == after
    assert "None of these runs is paused" in act(experiment, "resume", ids(experiment, "c")).text


def test_actions_need_their_role(act, sweep, visit, outsider, viewer, teammate):
    before, runs = states(sweep), ids(sweep, "ef")
    for verb in ("cancel", "pause", "resume", "rerun"):
        assert act(sweep, verb, runs, visit(outsider)).status_code == 404
        assert act(sweep, verb, runs, visit(viewer)).status_code == 403
    for verb in ("resume", "rerun"):
        assert act(sweep, verb, runs, visit(teammate)).status_code == 403
    assert states(sweep) == before
    act(sweep, "cancel", runs, visit(teammate))
    assert states(sweep)[-1] == "cancelled"


def test_another_experiments_runs_and_odd_ids_are_refused(act, sweep, submit):
    other = submit("true")
    for runs in ([other.runs.get().pk], [], ["x"], [10**30]):
        reply = act(sweep, "cancel", runs)
        assert reply.status_code == 400 or "Tick some runs first" in reply.text
    assert states(other)[-1] == states(sweep)[-1] == "waiting"


def test_all_that_match_means_the_filter_and_never_more(client, submit):
    experiment = submit("echo {{n}}", plan=[{"n": n} for n in range(120)])
    url = f"/experiments/{experiment.pk}/runs/"
    for query in ("q=n<", "state=odd"):
        client.post(f"{url}cancel/?{query}", {"all": "on"})
    assert set(states(experiment)) == {"waiting"}
    reply = client.post(f"{url}cancel/?q=n%3E9&state=waiting", {"all": "on"})
    assert reply.url == f"{experiment.get_absolute_url()}?q=n%3E9&state=waiting"
    assert states(experiment) == ["waiting"] * 10 + ["cancelled"] * 110
    assert "at most 100 runs" in client.post(f"{url}open/", {"all": "on"}, follow=True).text
    client.post(f"{url}rerun/?q=n<100&reason=cancelled", {"all": "on"})
    assert states(experiment) == ["waiting"] * 100 + ["cancelled"] * 20


def test_ticked_runs_lead_on_in_the_tables_order(sweep, visit, viewer, outsider):
    a, b = ids(sweep, "ab")
    url = f"/experiments/{sweep.pk}/runs/open/"
    for place, wanted in {
        "compare": f"/compare/?run={b}&run={a}",
        "board": f"/compare/{b},{a}/tensorboard/",
        "clone": f"/experiments/new/?clone={sweep.pk}&run={b}&run={a}",
        "seeds": f"/experiments/new/?clone={sweep.pk}&run={b}&run={a}&seeds=5",
    }.items():
        assert visit(viewer).post(url, {"run": [a, b], "in": place}).url == wanted
    assert visit(outsider).post(url, {"run": a}).status_code == 404
