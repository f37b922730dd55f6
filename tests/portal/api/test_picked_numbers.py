"""From a run with no curves to a curve of a picked number."""

import pytest

from portal.users import tokens
from tests.factories.experiments import client_of

pytestmark = pytest.mark.django_db(transaction=True)

LINE = "sweep 1 gave 0.5 units"
PATTERN = "sweep {step} gave {energy} units"


def test_a_picked_number_becomes_a_curve_of_a_finished_run(submit, drive, owner, client):
    experiment = submit(f"echo {LINE}; echo sweep 2 gave 0.25 units")
    drive()
    api, run = client_of(owner), f"/api/v1/runs/{experiment.runs.get().pk}/"
    picked = f"/api/v1/experiments/{experiment.pk}/picked-numbers/"

    def curves():
        series = api.get(f"{run}metrics/").json()["series"]
        return [(it["tag"], it["steps"], it["values"]) for it in series]

    assert (curves(), api.get(run).json()["recorded_settings"]) == ([], {})
    compared = api.get("/api/v1/comparison/", {"run": experiment.runs.get().pk}).json()
    assert (compared["recorded_settings"], compared["same_recorded_settings"]) == ([], 0)
    locations = api.get(f"{run}metric-locations/").json()
    assert locations["folders"]
    assert any("W&B" in kind for kind in locations["kinds"])

    def preview(**changes):
        log = api.get(f"{run}logs/?kind=log").json()["results"][0]["id"]
        pick = {"log": log, "line": LINE, "position": 14, "name": "energy", "step_position": 6}
        headers = {"Authorization": f"Bearer {tokens.issue(owner, 'reader', read_only=True)[1]}"}
        route = f"{run}pattern-preview/"
        return client.post(route, pick | changes, "application/json", headers=headers)

    assert preview().json() == {"pattern": PATTERN, "steps": [1, 2], "values": [0.5, 0.25]}
    assert "no number at position 0" in preview(position=0).json()["detail"]
    assert preview(log=10**6).status_code == 404

    assert api.post(picked, {"pattern": "no name"}, "application/json").status_code == 409
    added = api.post(picked, {"pattern": PATTERN}, "application/json").json()
    assert added == {"patterns": [PATTERN], "pending_runs": 1}
    drive(until=lambda: not api.get(picked).json()["pending_runs"])
    assert curves() == [("energy", [1, 2], [0.5, 0.25])]
    assert api.delete(picked, query_params={"pattern": PATTERN}).json()["patterns"] == []
