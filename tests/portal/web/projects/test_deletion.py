import shutil
from datetime import timedelta
from pathlib import Path

import pytest
from celery import current_app
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from clusters import shell
from clusters.connections import pool
from clusters.connections.accounts import create_account
from clusters.errors import Unreachable
from clusters.models import Cluster, Request
from clusters.worker import requests
from experiments.errors import ActionError
from experiments.files import filestore
from experiments.models import Attempt, Chunk, Event, Experiment, Job, Run, Series, Stream
from experiments.services import actions, deletion, projects, remote_deletion
from portal.tasks import housekeeping
from tests.factories.experiments import client_of
from tests.factories.jobs import change

TABLES = (Experiment, Run, Job, Attempt, Stream, Series, Chunk, Event)


def rows():
    return [model.objects.count() for model in TABLES]


def delete(client, experiment, files):
    """Ask, let the worker work, and give the page as it is then."""
    url = reverse("experiment-delete", args=[experiment.pk])
    page = client.post(url, {"files": files}, follow=True)
    for request in Request.objects.filter(state="waiting"):
        assert "Removing its files" in page.text
        requests.serve(request.pk)
        page = client.get(url)
    return page.text


@pytest.fixture(autouse=True)
def prompt_sweeper(monkeypatch):
    def send(task, *args):
        if task == deletion.SWEEP_TASK:
            current_app.tasks[task].run(*args)

    monkeypatch.setattr("clusters.connections.workers.send", send)
    monkeypatch.setattr("portal.tasks.close_old_connections", lambda: None)


@pytest.fixture
def directory(experiment, account):
    path = Path(account.work_path, experiment.key)
    (path / "1").mkdir(parents=True)
    change(experiment, directory=str(path))
    return path


@pytest.fixture
def precious(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/set").write_text("precious")
    (tmp_path / "data/set").chmod(0o444)
    (tmp_path / "data").chmod(0o555)
    yield tmp_path / "data"
    assert (tmp_path / "data/set").read_text() == "precious"
    assert [(tmp_path / it).stat().st_mode & 0o777 for it in ("data", "data/set")] == [0o555, 0o444]


def test_keeping_the_files_removes_only_this_experiments_rows_and_stored_files(
    finish, experiment, directory, client, settings, django_capture_on_commit_callbacks
):
    log = filestore.location(Stream.objects.get())
    copy = settings.MEDIA_ROOT / "downloads" / f"{Job.objects.get().token}-1"
    copy.parent.mkdir()
    copy.touch()
    own, other = rows(), finish(2)
    expected = [total - mine for total, mine in zip(rows(), own, strict=True)]
    Event.objects.create(experiment=experiment, run=experiment.runs.get(), kind="succeeded")
    with django_capture_on_commit_callbacks(execute=True):
        assert f"Its files stay in {directory}" in delete(client, experiment, "keep")
    connection.check_constraints()
    assert rows() == expected
    assert (directory.exists(), log.parent.exists(), copy.exists()) == (True, False, False)
    assert all(map(filestore.read, Stream.objects.filter(job__experiment=other)))


def test_stored_files_that_a_crash_left_go_within_the_hour(experiment, owner):
    log = filestore.location(Stream.objects.get())
    deletion.delete(experiment, owner)  # the test's transaction never commits
    assert log.exists()
    housekeeping()
    assert not log.exists()


@pytest.mark.slow
def test_a_real_experiment_goes_with_its_directory_and_nothing_that_it_links_to(
    submit, drive, client, precious
):
    links = f"ln -s {precious} folder; ln -s {precious}/set file; echo loss=1"
    experiment, sibling = submit(links, files={"pkg/train.py": ""}), submit("true")
    drive()
    directory = Path(change(experiment).directory)
    assert (directory / "1/1/folder/set").exists()
    assert "is deleted, with its files on local" in delete(client, experiment, "delete")
    assert [path.name for path in directory.parent.iterdir()] == [sibling.key]
    assert list(Experiment.objects.all()) == [sibling]


@pytest.mark.service
def test_read_only_code_is_removed_under_an_ordinary_login(experiment, owner, sshd, client):
    """Root would not notice what is read-only."""
    host = {"host": "127.0.0.1", "port": sshd.port, "host_keys": "\n".join(sshd.host_keys)}
    cluster = Cluster.objects.create(name="far", scheduler="direct", workdir="~/work", **host)
    account = create_account(owner, cluster, sshd.user)
    sshd.authorize(account.public_key)
    directory = sshd.home / "work" / experiment.key
    change(experiment, account=account, directory=str(directory))
    prepare = f"""set -e; mkdir -p {directory}/code/pkg/shut ~/data; cd {directory}
        touch ~/data/set code/pkg/shut/x; ln -s ~/data code/link; ln ~/data/set code/hard
        chmod -R a-w code ~/data; chmod 0 code/pkg/shut"""
    assert shell.run(pool.connect(account), prepare).exit_code == 0
    assert "is deleted, with its files on far" in delete(client, experiment, "delete")
    assert not directory.exists()
    assert not any((sshd.home / it).stat().st_mode & 0o222 for it in ("data", "data/set"))


def test_a_link_in_the_directorys_place_is_refused(experiment, directory, precious, client):
    shutil.rmtree(directory)
    directory.symlink_to(precious)
    assert "replaced by a link" in delete(client, experiment, "delete")
    assert Experiment.objects.exists()


def test_a_path_that_is_not_the_portals_own_is_refused(experiment, precious, client):
    change(experiment, directory=str(precious))
    assert "not a directory that the portal made" in delete(client, experiment, "delete")


def test_a_purged_directory_is_no_obstacle_but_a_missing_file_system_is(
    experiment, directory, client
):
    shutil.rmtree(directory.parent)
    assert "work directory is missing" in delete(client, experiment, "delete")
    directory.parent.mkdir()
    assert "is deleted" in delete(client, experiment, "delete")


def test_the_start_of_a_directory_that_was_never_frozen_goes_too(experiment, directory, client):
    change(experiment, directory="")
    assert "is deleted" in delete(client, experiment, "delete")
    assert not directory.exists()


def test_a_long_removal_goes_on_in_turns(experiment, directory, client, monkeypatch):
    script = remote_deletion._SCRIPT
    monkeypatch.setattr(remote_deletion, "_SCRIPT", "timeout() { return 124; }\n" + script)
    assert "Removing its files" in delete(client, experiment, "delete")
    monkeypatch.setattr(remote_deletion, "_SCRIPT", script)
    assert "is deleted" in delete(client, experiment, "delete")
    assert Request.objects.count() == 1


def test_an_unreachable_cluster_loses_nothing(experiment, directory, client, monkeypatch):
    def unreachable(request):
        raise Unreachable("local does not answer.")

    with monkeypatch.context() as patch:
        patch.setattr(requests, "transport", unreachable)
        assert "local does not answer" in delete(client, experiment, "delete")
    assert "could not be removed" in client.get(experiment.get_absolute_url()).text
    assert directory.exists()
    assert filestore.read(Stream.objects.get())
    assert "is deleted" in delete(client, experiment, "delete")


@pytest.mark.parametrize("files", ["keep", "delete"])
def test_what_may_still_run_cannot_be_deleted(experiment, client, files):
    change(experiment, state="paused")
    assert "has not finished" in delete(client, experiment, files)
    change(experiment, state="cancelled")
    experiment.jobs.update(phase="unsent")
    assert "may still be on the cluster" in delete(client, experiment, files)
    assert Experiment.objects.exists()
    assert not Request.objects.exists()


def test_nothing_else_happens_to_it_until_the_worker_is_done_or_overdue(experiment, owner):
    experiment.runs.update(state="failed")
    remote_deletion.start(experiment, owner)
    for action in (actions.rerun_failed, deletion.delete):
        with pytest.raises(ActionError, match="being deleted"):
            action(experiment, owner)
    Request.objects.update(deadline=timezone.now() - timedelta(seconds=1))
    assert remote_deletion.status(experiment.pk, owner).state == "failed"
    deletion.delete(experiment, owner)


def test_a_script_follows_the_deletion(experiment, directory, owner, outsider):
    api, url = client_of(owner), f"/api/v1/experiments/{experiment.pk}/"
    assert api.delete(f"{url}?files=all").status_code == 400
    status = api.delete(f"{url}?files=delete")["Location"]
    assert api.get(status).json()["status"] == "deleting"
    requests.serve(Request.objects.get().pk)
    assert api.get(status).json()["status"] == "deleted"
    assert api.get(url).status_code == client_of(outsider).get(status).status_code == 404


def test_the_hours_stay_on_record(finish, project, owner, client, account):
    gone, kept = finish(2, resources={"gpus_per_node": 4}), finish()

    def report(**limits):
        url = reverse("admin:experiments_job_node_hours")
        return client.get(url, {"since": "2020-01-01"} | limits).text.splitlines()[1:]

    assert report() == ["owner,vision,3,3.0000,8.0000"]
    deletion.delete(gone, owner)
    assert report() == report(cluster=account.cluster_id) == ["owner,vision,3,3.0000,8.0000"]
    assert report(until="2020-01-02") == []
    page = client.get(project.get_absolute_url())
    assert (page.context["project"].node_hours, page.context["hours"]) == (3, [("owner", 3)])
    assert "by owner" in page.text
    deletion.delete(kept, owner)
    projects.change(project, owner, name="seeing")
    projects.delete(project, owner)
    assert report() == ["owner,seeing,3,3.0000,8.0000"]


def test_the_statements_do_not_grow_with_the_runs(finish, owner):
    def statements(runs):
        experiment = finish()
        more = (Run(experiment=experiment, number=n) for n in range(2, runs + 1))
        Series.objects.bulk_create(Series(run=run) for run in Run.objects.bulk_create(more))
        with CaptureQueriesContext(connection) as queries:
            deletion.delete(experiment, owner)
        return len(queries)

    assert statements(1) == statements(1200)
    assert not any(rows())
