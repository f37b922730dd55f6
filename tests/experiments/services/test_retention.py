import runpy
from datetime import timedelta

import pytest
from django.utils import timezone

from experiments.files import filestore
from experiments.models import Chunk, Series, Stream
from experiments.services import retention
from portal.settings import retention as configured
from tests.factories.experiments import add_stream, client_of
from tests.factories.jobs import change


def ago(days):
    return timezone.now() - timedelta(days=days)


def kept(experiment):
    logs = Stream.objects.filter(job__experiment=experiment, kind__in=Stream.LOGS)
    return logs.count(), Chunk.objects.filter(series__run__experiment=experiment).count()


@pytest.fixture
def days(settings, monkeypatch):
    settings.KEEP_LOGS_DAYS, settings.KEEP_POINTS_DAYS = 30, 90
    monkeypatch.setattr(retention, "BATCH", 2)


def test_it_is_off_by_default(finish):
    experiment = finish(at=ago(9000))
    retention.apply()
    assert kept(experiment) == (1, 1)


def test_only_what_finished_long_enough_ago_goes(days, finish):
    recent, old, ancient, running, lingering = (finish(3, ago(n)) for n in (29, 31, 91, 91, 91))
    change(running, state="running")
    change(lingering.jobs.first(), phase="unsent")
    retention.apply()
    assert [kept(it) for it in (old, ancient)] == [(0, 3), (0, 0)]
    assert [kept(it) for it in (recent, running, lingering)] == [(3, 3)] * 3


def test_the_record_stays_and_pages_and_api_say_what_went(days, finish, owner, client):
    experiment = finish(3, ago(100))
    run = change(experiment.runs.last(), warnings=[str(n) for n in range(20)])
    add_stream(run, "job_log", b"text", attempt=None)
    add_stream(run, "events", b"records")
    files = [filestore.location(stream) for stream in Stream.objects.all()]
    for _ in range(2):
        retention.apply()
    assert not any(file.exists() for file in files)
    assert not Series.objects.exists()
    assert (change(run).objective, run.params) == (0.5, {"lr": 0.1})
    assert run.attempts.get().job.script
    assert [event.kind for event in experiment.events.all()] == ["logs_removed", "points_removed"]
    api = client_of(owner)
    for page in (
        client.get(run.get_absolute_url()),
        client.get(experiment.get_absolute_url()),
        api.get(f"/api/v1/runs/{run.pk}/"),
        api.get(f"/api/v1/experiments/{experiment.pk}/"),
    ):
        assert "Its logs were removed from the portal, which keeps them for 30 days" in page.text
        assert "Its curves were removed" in page.text


def test_what_a_rerun_wrote_gets_its_own_time(days, finish):
    experiment = finish(at=ago(100))
    retention.apply()
    add_stream(experiment.runs.get(), "log", b"again")
    change(experiment, logs_expired_at=ago(50), finished_at=ago(20))
    retention.apply()
    assert kept(experiment) == (1, 0)
    change(experiment, finished_at=ago(40))
    retention.apply()
    assert kept(experiment) == (0, 0)


def test_a_rerun_between_two_batches_stops_the_removal(days, finish, monkeypatch):
    experiment = finish(3, ago(100))
    monkeypatch.setattr(retention, "_warn", lambda *_: change(experiment, state="waiting"))
    retention.apply()
    assert kept(experiment) == (1, 3)


def test_the_environment_turns_it_on(monkeypatch):
    monkeypatch.setenv("QBOARD_KEEP_LOGS_DAYS", "30")
    read = runpy.run_path(configured.__file__)
    assert (read["KEEP_LOGS_DAYS"], read["KEEP_POINTS_DAYS"]) == (30, 0)
