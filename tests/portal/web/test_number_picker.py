import os
from pathlib import Path

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from experiments.models import Series, Stream
from experiments.queries import log_lines
from experiments.services import picked_numbers
from tests.factories import jobs
from tests.services.browser import sign_in

LOG = b"seed 7\nno numbers\n<b> 10 -> 4.5 ok\n<b> 20 -> 2.5 ok\n<b> 30 -> 1.5 ok\n"
PICK = {"line": "<b> 10 -> 4.5 ok", "position": 10, "name": "energy", "step_position": 4}


@pytest.fixture
def log(submit, project):
    return jobs.log(jobs.started(submit("true", project=project.name).runs.get()), LOG)


def test_one_line_of_each_shape_is_offered_the_most_frequent_first(log):
    assert log_lines.examples(log) == ["<b> 10 -> 4.5 ok", "seed 7"]
    assert log_lines.examples(log, "SEED") == ["seed 7"]


def test_a_pick_is_previewed_and_a_bad_one_is_explained(client, log):
    run = log.attempt.run
    url = reverse("run-numbers-preview", args=[run.pk, log.pk])
    assert "3 points, from 4.5 at step 10 to 1.5 at step 30." in client.post(url, PICK).text
    assert "<b>" not in client.post(url, {"line": PICK["line"], "position": 10}).text
    for bad, message in (
        ({"name": "9"}, "A name starts with a letter"),
        ({"position": 0}, "no number at position 0"),
        ({"position": "x"}, "Pick a number"),
    ):
        assert message in client.post(url, PICK | bad).text
        added = client.post(reverse("run-numbers-add", args=[run.pk]), PICK | bad, follow=True)
        assert message in added.text
        assert picked_numbers.picked(added.context["experiment"]) == []


def test_a_viewer_is_told_where_qboard_looked_but_cannot_pick(visit, viewer, log):
    run, client = jobs.change(log.attempt.run, state="succeeded"), visit(viewer)
    page = client.get(run.get_absolute_url()).text
    assert "No curves were found</h2>" in page
    assert f"<div>{log.attempt.directory}</div>" in page
    assert 'id="number-picker"' not in page
    assert client.post(reverse("run-numbers-add", args=[run.pk]), PICK).status_code == 403


def test_recorded_settings_are_shown_and_compared(client, submit):
    runs = list(submit("true", plan=[{"id": "a"}, {"id": "b"}]).runs.all())
    for run, width in zip(runs, (64, jobs.MARKUP), strict=True):
        attempt, settings = jobs.started(run), {"model.width": width, "amp": True}
        Stream.objects.create(
            job=attempt.job, attempt=attempt, kind="wandb", path="run.wandb", settings=settings
        )
    page = client.get(runs[0].get_absolute_url())
    assert page.context["recorded_settings"] == [("amp", True), ("model.width", 64)]
    assert "<dt>model.width</dt>" in page.text
    page = client.get("/compare/", {"run": [run.pk for run in runs]})
    (row,) = page.context["comparison"].recorded_settings
    assert (row.name, row.values) == ("model.width", ["64", jobs.MARKUP])
    assert "Recorded settings that differ" in page.text
    assert jobs.MARKUP not in page.text


@pytest.mark.service
@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_picked_number_becomes_a_curve_of_every_run(live_server, account, page, submit, drive):
    def screenshot(name):
        if directory := os.environ.get("QBOARD_TEST_SCREENSHOTS"):
            page.screenshot(path=Path(directory, f"{name}.png"), full_page=True)

    def last_values():
        shown = Series.objects.filter(tag="energy", hidden=False, count__gt=0).order_by("run")
        return [(series.last_step, series.last) for series in shown]

    def reread():
        expect(page.locator("#rereading")).to_be_visible()
        drive(lambda: not picked_numbers.pending_runs(experiment))
        expect(page.locator("#rereading")).to_have_count(0)

    expect.set_options(timeout=60_000)  # only ends a test that hangs
    command = 'echo seed 7; for i in 1 2 3; do echo "sweep ${i}0 -> $((9 / i)).{{k}} ok"; done'
    experiment = submit(command, plan=[{"k": 1}, {"k": 2}])
    drive()
    sign_in(page, live_server.url, account.user)
    page.goto(live_server.url + experiment.runs.first().get_absolute_url())
    expect(page.locator("#no-curves")).to_contain_text("checkpoints")
    page.get_by_role("link", name="pick one from the log").click()
    picker = page.locator("#number-picker")
    picker.get_by_role("button", name="9.1").click()
    picker.get_by_label("Name").fill("energy")
    picker.get_by_label("Step").select_option(label="10 (at character 7)")
    expect(picker).to_contain_text("3 points, from 9.1 at step 10 to 3.1 at step 30.")
    screenshot("number-picker")
    picker.get_by_role("button", name="Apply to all runs").click()
    reread()
    expect(page.locator("#curves [data-tag=energy]")).to_be_visible()
    assert last_values() == [(30, 3.1), (30, 3.2)]

    picker.get_by_text("1 picked").click()
    screenshot("number-picked")
    page.once("dialog", lambda dialog: dialog.accept())
    picker.get_by_role("button", name="Remove").click()
    reread()
    expect(page.locator("#no-curves")).to_be_visible()
    assert last_values() == []
    page.goto("about:blank")
    assert (page.errors, page.outside_requests) == ([], [])
