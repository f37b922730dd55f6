import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.html import escape

from clusters.models import Lease
from experiments.models import Event, Run
from tests.factories import jobs
from tests.factories.jobs import MARKUP, change


def plan(count):
    return [{"id": f"r{n}", "lr": n, "epochs": 5} for n in range(count)]


def names(response):
    return [experiment.name for experiment, *_ in response.context["rows"]]


def test_an_empty_home_leads_to_the_next_step(client, account, visit, outsider):
    assert "Run your first experiment" in client.get("/").text
    for page in ("/", "/experiments/new/"):
        assert "An administrator must add one" in visit(outsider).get(page).text


def test_home_is_searched_filtered_and_paged_by_its_url(client, submit, visit, viewer, project):
    for number in range(26):
        submit("true", name=f"mnist {number}")
    change(submit("true", name="100% cifar", project=project.name), state="failed")
    assert names(client.get("/?q=CIFAR+vision")) == names(client.get("/?q=%25")) == ["100% cifar"]
    assert names(client.get("/?state=failed")) == names(visit(viewer).get("/")) == ["100% cifar"]
    assert "?q=mnist&amp;page=2" in client.get("/?q=mnist").text
    assert names(client.get("/?q=mnist&page=2")) == ["mnist 0"]
    assert len(names(client.get("/?state=odd&page=odd&q=%00"))) == 25
    assert "No experiment matches" in client.get("/?q=nothing").text


def test_home_says_why_an_experiment_waits_or_failed(client, submit):
    change(submit("true").runs.get(), state="queued", message="Not enough free nodes.")
    change(submit("true"), state="failed", message="No module named torch.")
    text = client.get("/").text
    assert "Not enough free nodes." in text
    assert "No module named torch." in text


def test_an_accounts_trouble_shows_with_a_link_for_its_user_alone(
    client, submit, account, project, visit, teammate
):
    experiment = submit("true", project=project.name)
    run = experiment.runs.get()
    change(account, status="refused", problem="The key was refused.")
    link = f'href="{account.get_absolute_url()}"'
    for page in ("/", experiment.get_absolute_url(), run.get_absolute_url()):
        own, theirs = client.get(page).text, visit(teammate).get(page).text
        assert "The key was refused." in own
        assert "The key was refused." in theirs
        assert (link in own, link in theirs) == (True, False)
    change(run, state="succeeded")
    assert "The key was refused." not in client.get(run.get_absolute_url()).text


def test_a_queued_run_says_why_and_when_it_was_last_checked(client, submit, account):
    run = submit("true").runs.get()
    change(jobs.started(run).job, comment="Priority", checked_at=timezone.now())
    change(run, state="queued")
    change(account.cluster, paused=True)
    Lease.objects.update(poll_problem="qstat: cannot connect")
    text = client.get(run.get_absolute_url()).text
    for said in ("says: Priority", "Last check", "local is paused", "qstat: cannot connect"):
        assert said in text


def test_the_buttons_do_what_they_say(client, submit):
    experiment = submit("echo {{lr}}", search=jobs.SEARCH)

    def press(action, **data):
        return client.post(f"/experiments/{experiment.pk}/{action}/", data, follow=True)

    assert press("pause").context["experiment"].state == "paused"
    assert press("resume").context["experiment"].state == "waiting"
    assert press("extend", runs=20).context["state_counts"].total == 45
    assert "Give the number of runs" in press("extend", runs="many").text
    run = experiment.runs.first()
    assert client.post(f"/runs/{run.pk}/cancel/", follow=True).context["run"].state == "cancelled"
    jobs.change(experiment.runs.last(), state="failed")
    assert press("rerun").context["state_counts"].counts == {"waiting": 9, "cancelled": 1}
    assert press("cancel").context["experiment"].state == "cancelled"


def test_a_crash_shows_its_cause_first_and_opens_the_failed_ranks_log(client, submit, drive):
    command = '[ "$QBOARD_RANK" = 0 ] && echo fine && exit; python3 -c "import nowhere"'
    run = submit(command, resources={"ranks_per_node": 2}).runs.get()
    drive()
    page = client.get(run.get_absolute_url())
    assert page.text.index("No module named") < page.text.index('id="status"')
    assert "under Modules or Set-up" in page.text
    assert page.context["log"].rank == 1
    assert "Traceback" in page.context["log_text"].text


def test_pages_poll_and_boards_refresh_only_until_the_end(client, submit):
    experiment = submit("true")
    run = experiment.runs.get()
    pages = [experiment.get_absolute_url(), run.get_absolute_url()]
    assert all('id="poll"' in client.get(page).text for page in ["/", *pages])
    assert all('data-live="true"' in client.get(page).text for page in pages)
    client.post(f"/runs/{run.pk}/cancel/")
    assert not any('id="poll"' in client.get(page).text for page in ["/", *pages])
    assert all('data-live="false"' in client.get(page).text for page in pages)


def test_a_run_without_tensorboard_says_so(client, submit):
    text = client.get(submit("true", tensorboard=False).runs.get().get_absolute_url()).text
    assert "<iframe" not in text
    assert "“Keep all curves” is off" in text


def test_a_programs_error_is_quoted_as_it_was_printed(client, submit):
    run = submit("true").runs.get()
    said = "Rank 0 exited with code 1. train.sh: line 3: gpus_per_node: unbound variable"
    Run.objects.filter(pk=run.pk).update(state="failed", reason="exit_code", message=said)
    assert said in client.get(run.get_absolute_url()).text


def test_awkward_text_stays_text_and_env_values_stay_private(client, submit, account, project):
    rows = [{"id": MARKUP, MARKUP: MARKUP, "items": 1}, {MARKUP: "b", "items": 2}]
    change(project, name=MARKUP)
    keys = {"project": MARKUP, "tags": [MARKUP], "env": {"KEY": "s3cret"}, "timeline": True}
    experiment = submit(f"echo '{MARKUP}'", name=MARKUP, plan=rows, **keys)
    run = experiment.runs.first()
    attempt = jobs.started(run, hosts=[MARKUP], timeline=jobs.TIMELINE)
    change(jobs.log(attempt, MARKUP.encode()), host=MARKUP)
    change(attempt.job, script=MARKUP, comment=MARKUP, scheduler_id=MARKUP)
    change(run, state="queued", message=MARKUP, warnings=[MARKUP], objective_text="1", score=1)
    change(experiment, message=MARKUP, warnings=[MARKUP])
    change(account, status="unreachable", problem=MARKUP)
    Event.objects.create(experiment=experiment, run=run, kind="queued", message=MARKUP)
    for page in ("/", f"/?q={MARKUP}", experiment.get_absolute_url(), run.get_absolute_url()):
        text = client.get(page).text
        assert escape(MARKUP) in text
        assert not re.findall(r'.{,80}(?:<script(?! (?:type="module" )?src=)|s3cret| style=)', text)
    assert MARKUP not in client.get(f"/experiments/new/?clone={experiment.pk}").text


@pytest.mark.parametrize("size", [2, 30])
def test_query_counts_do_not_grow(size, client, submit):
    experiment = submit("echo {{lr}}", plan=plan(size), timeline=True)
    run = experiment.runs.first()
    for rank in range(size):
        submit("true")
        attempt = jobs.started(run) if rank % 10 < 2 else run.attempts.last()
        jobs.log(attempt, b"text\n", rank)
    change(run, score=1, objective_text="1")

    def count(url):
        with CaptureQueriesContext(connection) as queries:
            assert client.get(url).status_code == 200
        return len(queries)

    assert [count("/experiments/new/"), count(run.get_absolute_url())] == [10, 32]
