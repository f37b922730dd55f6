import os
import tarfile
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from clusters.connections.accounts import create_account
from clusters.models import Cluster
from experiments.models import Experiment, Template
from tests.portal.web.form.form_data import code_of
from tests.services import wait_for
from tests.services.browser import drafts, sign_in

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
    page.get_by_label("No code").check()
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


def test_an_outage_loses_nothing_and_leaves_no_old_preview(page):
    page.fill("[name=command]", "echo old")
    expect(page.locator("#planned")).to_contain_text("echo old")
    page.route("**/*", lambda route: route.abort())
    page.fill("[name=command]", "echo new")
    expect(page.locator("#unreachable")).to_be_visible()
    expect(page.locator("#preview")).not_to_contain_text("echo old")
    press(page, "Submit")
    expect(page.locator("#not-sent")).to_be_in_viewport()
    page.unroute("**/*")
    expect(page.locator("#planned")).to_contain_text("echo new")
    expect(page.locator("#preview")).to_contain_text("Not ready to submit")
    page.goto("about:blank")
    assert any(error.startswith("htmx:sendError") for error in page.errors)
    page.errors.clear()


def test_a_plan_is_loaded_pasted_and_trimmed(page):
    page.get_by_label("Name", exact=True).fill("rates")
    page.fill("[name=command]", "echo {{args}}")
    page.get_by_label("No code").check()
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


def folder_with(path, files):
    path.mkdir()
    for name, text in files.items():
        (path / name).write_text(text)
    return path


def test_only_the_code_that_was_meant_is_sent(page, submit, tmp_path):
    original = submit("true", files={"train.py": "old", "model.py": "old"})
    page.goto(f"{page.url}?clone={original.pk}")
    picker, problem = page.get_by_label("Or a whole folder"), page.locator("#id_files_error")
    picker.set_input_files(folder_with(tmp_path / "ignored", {".gitignore": "*"}))
    press(page, "Submit")
    expect(problem).to_contain_text("leaves out all")
    expect(page.locator("#submission")).not_to_have_attribute("aria-busy", "true")

    held = []
    page.route("**/sift/", lambda route: held.append(route), times=1)
    folder = folder_with(tmp_path / "code", {"train.py": "new", "model.py": "new"})
    with page.expect_request("**/sift/"):
        picker.set_input_files(folder)
    expect(page.get_by_text("Reading the folder")).to_be_visible()
    press(page, "YAML")
    held[0].continue_()
    expect(page.get_by_label("Experiment file")).to_be_visible()
    press(page, "Form")

    expect(picker).to_be_visible()
    (folder / "train.py").write_text("newer")
    os.utime(folder / "train.py", (1, 1))
    press(page, "Submit")
    expect(problem).to_contain_text("Changed since the upload: code/train.py")
    assert Experiment.objects.count() == 1
    page.set_input_files("[name=files]", folder / "train.py")
    press(page, "Submit")
    page.wait_for_url("**/runs/*/")
    assert code_of(Experiment.objects.first()) == {"train.py": "newer", "model.py": "new"}


def test_a_draft_outlasts_everything_but_its_user(page, live_server, owner, teammate):
    Template.objects.create(user=owner, name="other", document={"command": "other"})
    name, url = page.get_by_label("Name", exact=True), page.url
    name.fill("typed")
    page.fill("[name=command]", "echo {{args}} s3cret")
    load(page, "files", "train.py", "")
    expect(page.get_by_text("Uploaded train.py")).to_be_visible()
    page.get_by_role("radio", name="A plan").check()
    page.get_by_label("Label of row 1").evaluate(PASTE, "lr\n0,1\n0,2\n0,3")
    expect(page.locator("#planned dd").last).to_have_text("echo --lr 0.3 s3cret")
    assert [b"s3cret" in it for it in drafts(page)] == [False]

    def is_whole():
        expect(page.get_by_label("lr of row 3")).to_have_value("0.3")
        expect(name).to_have_value("typed")
        expect(page.get_by_label("Use the code already uploaded")).to_be_checked()

    page.reload()
    is_whole()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_text("Templates", exact=True).click()
    page.get_by_role("link", name="other").click()
    expect(page.locator("[name=command]")).to_have_value("other")
    page.go_back()
    is_whole()
    page.context.clear_cookies(name="qboard_session")
    press(page, "Submit")
    expect(page.locator("#signed-out")).to_be_in_viewport()
    sign_in(page, live_server.url, owner)
    press(page, "Submit")
    page.wait_for_url(lambda url: "/new/" not in url)
    page.go_back()
    is_whole()
    name.fill("second")
    press(page, "Submit")
    page.wait_for_url(lambda url: "/new/" not in url)
    sent = [(it.name, it.runs.count(), list(code_of(it))) for it in Experiment.objects.all()]
    assert sent == [("second", 3, ["train.py"]), ("typed", 3, ["train.py"])]

    page.goto(url)
    expect(name).to_be_visible()
    expect(name).to_have_value("")
    name.fill("private")
    wait_for(lambda: drafts(page), "the draft")
    sign_in(page, live_server.url, teammate)
    page.goto(url)
    assert drafts(page) == []
