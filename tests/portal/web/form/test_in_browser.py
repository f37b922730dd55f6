import tarfile
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from clusters.connections.accounts import create_account
from clusters.models import Cluster
from experiments.models import Experiment
from tests.services.browser import sign_in

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.django_db(transaction=True)]

expect.set_options(timeout=60_000)  # only ends a test that hangs

PASTE = """(input, text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    input.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
}"""


@pytest.fixture(autouse=True)
def opened(live_server, account, page):
    big = Cluster.objects.create(name="zeta", transport="local", scheduler="slurm")
    create_account(account.user, big, "owner")
    big.queues.create(name="debug", max_walltime=timedelta(hours=1))
    sign_in(page, live_server.url, account.user)
    page.goto(f"{live_server.url}/experiments/new/")
    yield
    page.goto("about:blank")
    assert (page.errors, page.outside_requests) == ([], [])


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def load(page, name, filename, text):
    chosen = {"name": filename, "mimeType": "text/plain", "buffer": text.encode()}
    page.set_input_files(f"[name={name}]", chosen)


def test_a_folder_survives_a_refusal_and_a_double_click_submits_once(page, tmp_path):
    deep = f"src/{'é' * 70}/run.sh"
    for name, text in {deep: "#!/bin/sh", ".gitignore": "data/", "data/x": "", "b.py": ""}.items():
        (tmp_path / "model" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "model" / name).write_text(text)
    page.get_by_label("Cluster", exact=True).select_option("zeta")
    page.get_by_label("Queue").select_option("debug")
    expect(page.get_by_text("walltime up to 1 h")).to_be_visible()
    page.fill("[name=command]", "echo hello")
    expect(page.locator("#preview")).to_contain_text("debug")
    page.get_by_label("Walltime", exact=True).fill("10:00")
    expect(page.locator("#id_walltime_error")).to_contain_text("10:00")
    page.get_by_label("Or a whole folder").set_input_files(tmp_path / "model")
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#refusal")).to_contain_text("Name")
    page.get_by_label("Name", exact=True).fill("mnist")
    page.get_by_label("Walltime", exact=True).fill("10m")
    expect(page.locator("#preview")).to_contain_text("Node-hours")
    page.get_by_role("button", name="Submit").dblclick()
    page.wait_for_url("**/runs/*/")
    experiment = Experiment.objects.get()
    assert experiment.spec.resources.queue == "debug"
    with tarfile.open(experiment.upload.archive.path) as tar:
        assert {it.name: it.mode for it in tar} == {deep: 0o755, ".gitignore": 0o644, "b.py": 0o644}


def test_a_search_is_built_in_rows_edited_as_yaml_and_saved_as_a_template(page):
    page.fill("[name=command]", "echo {{args}}")
    page.get_by_label("A search").check()
    page.get_by_label("Method").select_option("grid")
    load(page, "space_file", "space.yaml", "opt: [adam, sgd]")
    expect(page.get_by_label("Values")).to_have_value("adam, sgd")
    press(page, "Add a dimension")
    page.keyboard.type("layers")
    row = page.locator(".dimension").last
    row.get_by_label("Type").select_option("int")
    row.get_by_label("Low").fill("1")
    row.get_by_label("High").fill("2,5")
    expect(row.locator(".errors")).to_have_text("high: 2.5 is not a whole number")
    expect(row.get_by_label("High")).to_have_attribute("aria-invalid", "true")
    row.get_by_label("High").fill("3")
    row.get_by_text("Condition").click()
    row.get_by_label("Only if").fill("opt == \u201csgd\u201d")
    expect(page.locator("#run-count")).to_have_text("4")
    expect(row.locator(".errors")).to_be_empty()

    press(page, "YAML")
    text = page.get_by_label("Experiment file")
    text.fill(text.input_value() + "resources: {walltime: 30m}")
    expect(page.locator("#node-hours")).to_have_text("2")
    press(page, "Form")
    expect(row.get_by_label("Only if")).to_have_value('opt == "sgd"')
    page.get_by_text("Save as template").click()
    page.get_by_label("Template name").fill("depth")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Saved the template depth")).to_be_visible()
    page.get_by_text("Templates", exact=True).click()
    page.get_by_role("link", name="depth").click()
    page.wait_for_url("**?template=*")
    page.get_by_label("Name", exact=True).fill("from a template")
    press(page, "Submit")
    page.wait_for_url(lambda url: "/new/" not in url)
    assert Experiment.objects.get().budget == 4


def test_typing_on_drops_the_preview_that_is_on_its_way(page):
    page.get_by_label("Name", exact=True).fill("slow")
    page.fill("[name=command]", "true")
    page.get_by_label("Walltime", exact=True).fill("1h")
    expect(page.locator("#node-hours")).to_have_text("1")
    held = []
    page.route("**/preview/", lambda route: route.continue_() if held else held.append(route))
    with page.expect_request("**/preview/"):
        page.get_by_label("Walltime", exact=True).fill("2h")
    with page.expect_event("requestfailed"):
        page.get_by_label("Walltime", exact=True).fill("3h")
    expect(page.locator("#node-hours")).to_have_text("3")
    expect(page.locator("#unreachable")).to_be_hidden()


def test_a_preview_that_cannot_be_sent_says_so(page):
    page.route("**/preview/", lambda route: route.abort())
    page.fill("[name=command]", "true")
    expect(page.locator("#unreachable")).to_be_visible()
    page.goto("about:blank")
    assert any(error.startswith("htmx:sendError") for error in page.errors)
    page.errors.clear()


def test_a_plan_is_loaded_pasted_and_trimmed(page):
    page.get_by_label("Name", exact=True).fill("rates")
    page.fill("[name=command]", "echo {{args}}")
    page.get_by_role("radio", name="A plan").check()
    load(page, "plan_file", "wrong.csv", "id,a\nx,1\nx,2")
    expect(page.locator("#id_plan")).to_contain_text("wrong.csv line 3")
    load(page, "plan_file", "plan.csv", "id;lr;old\r\nslow;0,5;1\r\n")
    expect(page.get_by_label("lr of row 1")).to_have_value("0.5")
    page.get_by_label("Remove this column").last.click()
    press(page, "Add a run")
    page.get_by_label("Label of row 2").evaluate(PASTE, "gone\t1\r\nfast\t1e-1\t8\r\n")
    page.get_by_label("Name of column 3").fill("batch")
    page.get_by_label("Remove this run").nth(1).click()
    expect(page.locator("#run-count")).to_have_text("2")
    press(page, "Submit")
    page.wait_for_url(lambda url: "/new/" not in url)
    runs = {run.label: run.params for run in Experiment.objects.get().runs.all()}
    assert runs == {"slow": {"lr": 0.5}, "fast": {"lr": 0.1, "batch": 8}}
