"""The main job: from the form, through Celery and SSH, to two nodes, and back into TensorBoard."""

import json
import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.cast import site_fields
from tests.services import wait_for

EXAMPLE = Path(__file__).parents[1] / "examples/quickstart/train.py"
PATIENTLY = {"timeout": 180_000}
PASSWORD = "a long test password"


def screenshot(page, name):
    if directory := os.environ.get("QBOARD_TEST_SCREENSHOTS"):
        page.screenshot(path=f"{directory}/{name}.png", full_page=True)


@pytest.mark.service
@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheduler", "launcher", "stack"),
    [("slurm", "srun", "PostgreSQL and Redis"), ("gridengine", "mpirun", "SQLite and files")],
)
def test_a_researcher_watches_two_nodes_train(
    page, new_portal, request, scheduler, launcher, stack
):
    site, servers = request.getfixturevalue(scheduler), {}
    if stack == "PostgreSQL and Redis":
        servers["DATABASE_URL"] = request.getfixturevalue("postgres").create_database()
        servers["REDIS_URL"] = request.getfixturevalue("redis_url")
    portal = new_portal(**servers).start()
    assert (portal.home / "qboard.sqlite3").exists() == (portal.home / "broker").exists()
    assert (portal.home / "broker").exists() == (not servers)
    site.cluster.authorize(
        portal.python(f"""
            from clusters.connections.accounts import create_account
            user = User.objects.create_user("researcher", password={PASSWORD!r})
            cluster = Cluster.objects.create(**{site_fields(site)!r})
            print(create_account(user, cluster, {site.cluster.user!r}).public_key)
        """)
    )

    page.goto(portal.url)
    page.fill("[name=username]", "researcher")
    page.fill("[name=password]", PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="New experiment").first.click()
    page.fill("[name=name]", "two nodes")
    page.set_input_files("[name=files]", EXAMPLE)
    # The job stays until the test lets it go, so the curves are certainly seen while it runs.
    held = "until [ -e go ]; do sleep 0.2; done"
    page.fill("[name=command]", f"python3 train.py --steps 40 --pause 0.05; {held}; echo the end")
    page.fill("[name=nodes]", "2")
    page.fill("[name=walltime]", "15m")
    page.select_option("[name=launcher]", launcher)
    expect(page.locator("#preview")).to_contain_text("qboard_start 900", **PATIENTLY)
    screenshot(page, f"{scheduler}-form")
    page.get_by_role("button", name="Submit").click()

    expect(page).to_have_url(re.compile(r"/runs/1/$"), **PATIENTLY)
    expect(page.locator("#state")).to_have_text("running", **PATIENTLY)
    card = page.frame_locator("iframe[data-board]").locator("scalar-card").first
    legend = card.locator("scalar-card-data-table")
    for node in ("n1", "n2"):
        expect(legend).to_contain_text(re.compile(rf"{node}/rank-\d"), **PATIENTLY)
    expect(page.locator("#logs")).to_contain_text("step 40 loss=", **PATIENTLY)
    assert portal.get("runs/1/")["state"] == "running"
    screenshot(page, f"{scheduler}-running")

    directory = Path(portal.python("print(Attempt.objects.get().directory)"))
    (directory / "go").touch()
    expect(page.locator("#state")).to_have_text("succeeded", **PATIENTLY)
    expect(page.locator("#logs")).to_contain_text("the end", **PATIENTLY)
    expect(page.locator("iframe[data-board]")).to_have_attribute("data-live", "false")
    screenshot(page, f"{scheduler}-finished")

    written = {}
    for path in directory.glob(".qboard/ranks/*.jsonl"):
        rank, node, _ = path.name.split("@")
        lines = path.read_text().splitlines()
        written[node, int(rank)] = [json.loads(line)["loss"] for line in lines]
    series = portal.get("runs/1/metrics/", tag="loss", points=0)["series"]
    assert {(one["node"], one["rank"]): one["values"] for one in series} == written
    assert sorted(one["node"] for one in series) == ["n1", "n2"]
    assert [one["count"] for one in series] == [40, 40]
    assert series[0]["values"] != series[1]["values"]
    assert (page.errors, page.outside_requests) == ([], [])
    wait_for(lambda: portal.get("experiments/1/")["finished"], "the experiment to finish")
    assert "Traceback" not in portal.log.read_text()
