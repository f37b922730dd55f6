"""A researcher's week, in Chromium, against a whole portal that really runs her code."""

import csv
import re

import pytest
from playwright.sync_api import expect

from tests.services import wait_for
from tests.services.portal import Portal

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.xdist_group("week")]

expect.set_options(timeout=60_000)  # only ends a test that hangs

TRAIN = """\
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--batch", type=int, default=8)
parser.add_argument("--seed", type=int)
batch = parser.parse_args().batch
if batch == 64:
    raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
for step in range(1, 6):
    print(f"step {step} loss={batch / step}")
open("model.pt", "w").write("weights")
"""
# Each attempt takes five steps, and all but the last ask for another.
RESUMING = """\
n=$(cat "$QBOARD_CHECKPOINT_DIR/$QBOARD_RANK" || echo 0)
for step in $(seq $((n + 1)) $((n + 5))); do echo "step $step loss=0.$((99 - step))"; done
echo $((n + 5)) > "$QBOARD_CHECKPOINT_DIR/$QBOARD_RANK"
until [ "$(cat "$QBOARD_CHECKPOINT_DIR"/* | uniq)" = $((n + 5)) ]; do sleep 0.1; done
[ "$n" = 5 ] || exit 75
"""


@pytest.fixture(scope="module")
def portal(tmp_path_factory):
    portal = Portal(tmp_path_factory.mktemp("week")).start()
    portal.api.patch("clusters/1/", json={"slots": 8}).raise_for_status()
    yield portal
    portal.stop()
    assert "Traceback" not in portal.log.read_text()


@pytest.fixture(autouse=True)
def signed_in(portal, page):
    page.goto(re.search(r"http\S+", portal.qboard("admin", "admin").stdout)[0])
    page.on("dialog", lambda dialog: dialog.accept())
    yield
    page.goto("about:blank")
    assert (page.errors, page.outside_requests) == ([], [])


def press(where, name):
    where.get_by_role("button", name=name, exact=True).click()


def follow(where, name):
    where.get_by_role("link", name=name, exact=True).first.click()


def compose(page, name, command, code=""):
    follow(page, "New experiment")
    page.get_by_label("Name", exact=True).fill(name)
    page.fill("[name=command]", command)
    page.get_by_label("Walltime", exact=True).fill("30m")
    if code:
        upload(page, code)


def upload(page, code):
    file = {"name": "train.py", "mimeType": "text/plain", "buffer": code.encode()}
    page.set_input_files("[name=files]", file)


def ends(page, state):
    expect(page.locator("#state")).to_have_text(state)


def test_she_checks_her_account_learns_why_a_run_waits_and_fails_and_mends_it(portal, page):
    page.goto(f"{portal.url}/accounts/1/")
    page.get_by_role("button", name=re.compile("self-test", re.I)).click()
    expect(page.locator(".steps tr").last).to_contain_text("passed")

    portal.api.patch("clusters/1/", json={"paused": True}).raise_for_status()
    compose(page, "first try", "python3 train.py", "import torhc\n" + TRAIN)
    expect(page.locator("#preview")).to_contain_text("python3 train.py")
    press(page, "Submit")
    expect(page.locator("#message")).to_contain_text(re.compile("Why it waits.*paused"))
    portal.api.patch("clusters/1/", json={"paused": False}).raise_for_status()
    expect(page.locator("#diagnosis")).to_contain_text("No module named 'torhc'")
    ends(page, "failed")

    follow(page, "Clone")
    upload(page, TRAIN)
    press(page, "Submit")
    ends(page, "succeeded")
    expect(page.locator("#objective")).to_contain_text("1.6")
    page.reload()
    press(page, "List files")
    with page.expect_download() as download:
        press(page, "Download 1/model.pt")
    assert download.value.path().read_text() == "weights"


def test_she_sweeps_repeats_the_failures_compares_extends_and_exports(page):
    compose(page, "batches", "python3 train.py {{args}}", TRAIN)
    page.get_by_label("A search").check()
    page.get_by_label("Method").select_option("grid")
    space = {"name": "s.yaml", "mimeType": "text/plain", "buffer": b"batch: [16, 64, 32, 8]"}
    page.set_input_files("[name=space_file]", space)
    expect(page.locator("#run-count")).to_have_text("4")
    page.fill("[name=max_budget]", "3")
    expect(page.locator("#node-hours")).to_have_text("1.50")
    press(page, "Submit")
    ends(page, "succeeded")
    sweep = page.url

    follow(page, "1 failed")
    expect(page.locator("#run-rows tbody tr")).to_have_count(1)
    page.get_by_label("Tick all on this page").check()
    press(page, "Clone these runs")
    expect(page.get_by_label("batch of row 1")).to_have_value("64")
    expect(page.locator("#run-count")).to_have_text("1")

    page.goto(sweep)
    page.locator("#extend summary").click()
    page.get_by_label("More runs").fill("1")
    press(page, "Extend the search")
    expect(page.locator("#best .figure")).to_have_text("1.6")
    ends(page, "succeeded")
    page.locator("#export summary").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Runs, with").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row["params.batch"] for row in rows] == ["8", "16", "32", "64"]
    with page.expect_popup() as board:
        follow(page, "HParams")
    expect(board.value.locator("tf-hparams-table-view")).to_contain_text("batch")
    board.value.close()

    page.goto(sweep)
    ticks = page.locator("#run-rows tbody [type=checkbox]")
    page.get_by_label("Tick all on this page").check()
    for worse in (2, 3):
        ticks.nth(worse).uncheck()
    press(page, "Compare")
    expect(page.get_by_role("row", name=re.compile(r"batch\s+8\s+16"))).to_be_visible()
    expect(page.get_by_role("row", name="walltime")).to_have_count(0)

    page.goto(sweep)
    ticks.nth(1).uncheck()
    press(page, "Repeat with seeds")
    expect(page.locator("#run-count")).to_have_text("5")
    press(page, "Submit")
    expect(page.get_by_role("link", name="5 succeeded")).to_be_visible()


def test_her_long_run_goes_on_as_one_curve_and_she_is_told(portal, page):
    document = {"name": "long", "cluster": "local", "command": RESUMING, "continuation": True}
    document |= {"resources": {"ranks_per_node": 4, "walltime": "10m"}, "notify": ["finish"]}
    experiment = portal.api.post("experiments/", json=document).raise_for_status().json()
    (run,) = portal.get("runs/", experiment=experiment["id"])["results"]
    page.goto(run["url"])
    ends(page, "succeeded")
    expect(page.locator("#attempt")).to_contain_text("2")
    expect(page.locator("#curves .scatterlayer .trace")).to_have_count(4)
    plot = page.locator("#curves .js-plotly-plot")
    wait_for(  # the chart asks for its points after the page has shown the state
        lambda: plot.evaluate("plot => [...plot.data.at(-1).x]") == list(range(1, 11)),
        "both attempts' steps in the chart",
    )

    page.get_by_label("Search the logs of all ranks").fill("STEP 7 ")
    expect(page.locator("#log-hits mark")).to_have_count(4)
    expect(page.locator("#attempts tbody tr")).to_contain_text(["being continued", "succeeded"])
    page.goto(f"{portal.url}/profile/notifications/")
    for _ in range(120):
        if page.get_by_role("link", name="long: ").count():
            break
        page.wait_for_timeout(500)
        page.reload()
    expect(page.locator("#latest")).to_contain_text("long: succeeded")
