import csv
import re
from datetime import UTC, datetime

import pytest
from django.contrib.auth.models import Permission, User
from django.urls import reverse

from clusters.connections import accounts
from clusters.models import Account, Cluster, Request
from clusters.selftest.steps import Progress, SentJob
from clusters.transports.keys import generate_key
from experiments.models import Event, Experiment, Job, Membership, Project
from experiments.services import deletion
from experiments.services.submission import preview, submit
from portal.users import tokens
from tests.clusters.pages import change_url, client_of, post, text_of

pytestmark = pytest.mark.django_db
JOBS = "admin:experiments_job_changelist"
DAY = datetime(2025, 3, 10, 12, tzinfo=UTC)


@pytest.fixture
def boss():
    return client_of(User.objects.create_superuser("boss"))


@pytest.fixture
def staff():
    user = User.objects.create_user("staff", is_staff=True)
    user.user_permissions.set(Permission.objects.all())
    return client_of(user)


@pytest.fixture
def ada():
    user = User.objects.create_user("@ada")
    cluster = Cluster.objects.create(
        name="site", scheduler="pbspro", host="login.invalid", host_keys=generate_key()[1]
    )
    accounts.create_account(user, cluster, "ada")
    return user


def job_of(user, document=None, **fields):
    usual = {"name": "mnist", "cluster": "site", "command": "true", "env": {"TOKEN": "hush-hush"}}
    document = usual | (document or {})
    script = preview(user, document).script
    experiment = submit(user, document)
    return Job.objects.create(experiment=experiment, script=script, cpus=1, nodes=1, **fields)


def test_a_job_is_found_by_what_a_ticket_would_say(boss, ada):
    job = job_of(ada, scheduler_id="48213.server.site")
    job_of(ada, scheduler_id="482130.server.site")
    for term in ("48213", " 48213.server ", job.name):
        assert list(boss.get(reverse(JOBS), {"q": term}).context["cl"].result_list) == [job]


def test_a_job_shows_its_story_as_text_and_no_secret(boss, ada):
    job = job_of(ada, scheduler_id="7", answer="comment = <i>Not Running</i>")
    Event.objects.create(experiment=job.experiment, job=job, kind="queued", message="<b>{late}</b>")
    page = boss.get(change_url(job))
    for part in ("#PBS -N", "comment = <i>Not Running</i>", "<b>{late}</b>"):
        assert part in text_of(page)
    history = boss.get(reverse("admin:experiments_job_history", args=[job.pk]))
    assert "<b>{late}</b>" in text_of(history)
    assert "submitted" in text_of(history).lower()
    assert "hush-hush" not in page.text
    assert boss.post(change_url(job), {"script": ""}).status_code == 403


def test_the_list_says_how_each_job_ended(boss, ada):
    for outcome, code in (("", 0), ("exit_code", 4), ("cancelled", None)):
        job = job_of(ada, phase="closed", state="ended")
        run = job.experiment.runs.get()
        job.attempts.create(run=run, number=1, is_open=False, outcome=outcome, exit_code=code)
    job_of(ada, phase="accepted", state="running")
    shown = re.findall(r'field-outcome">([^<]*)', boss.get(reverse(JOBS)).text)
    assert shown == ["Running", "Cancelled", "Failed with exit code 4", "Succeeded"]


def test_self_tests_and_deleted_jobs_are_found_by_id(boss, staff, ada):
    experiment = job_of(ada, scheduler_id="71.server", phase="closed").experiment
    Experiment.objects.update(state="succeeded")
    deletion.delete(Experiment.objects.get(), ada)
    progress = Progress(job=SentJob("qb-0123456789ab", "/work", 0, "72"))
    Request.objects.create(
        user=ada,
        cluster=experiment.account.cluster,
        kind="self_test",
        result=progress.dump(),
        deadline=DAY,
    )
    for term, said in {"71": "mnist, which @ada has deleted", "72": "A self-test of"}.items():
        assert said in text_of(boss.get(reverse(JOBS), {"q": term}))
        assert said not in text_of(boss.get(reverse(JOBS), {"q": "7"}))
        assert said not in text_of(staff.get(reverse(JOBS), {"q": term}))


def test_the_only_admin_stays_one(boss):
    user = User.objects.get(username="boss")
    rights = dict.fromkeys(("is_active", "is_staff", "is_superuser"), True)
    fields = {"username": "boss", **rights}
    for lost in rights:
        assert "only administrator" in text_of(boss.post(change_url(user), fields | {lost: ""}))
    assert "only administrator" in text_of(
        post(boss, "admin:auth_user_delete", user.pk, {"post": 1})
    )
    assert User.objects.filter(**rights).exists()
    User.objects.create_superuser("second")
    boss.post(change_url(user), fields | {"is_active": ""})
    assert not User.objects.get(pk=user.pk).is_active


def test_a_superuser_cancels_anybodys_experiment(boss, ada):
    job = job_of(ada)
    fields = {"action": "cancel_experiments", "_selected_action": job.pk}
    assert "mnist, submitted by @ada" in text_of(boss.post(reverse(JOBS), fields))
    assert not Event.objects.filter(kind="cancel").exists()
    boss.post(reverse(JOBS), fields | {"confirmed": "yes"})
    assert Event.objects.get(kind="cancel").user.username == "boss"


def test_staff_see_and_cancel_only_as_their_projects_allow(staff, ada):
    job = job_of(ada)
    assert not staff.get(reverse(JOBS)).context["cl"].result_list
    Membership.objects.create(
        project=job.experiment.project, user=User.objects.get(username="staff")
    )
    fields = {"action": "cancel_experiments", "_selected_action": job.pk, "confirmed": "yes"}
    assert "may not cancel" in text_of(staff.post(reverse(JOBS), fields, follow=True))
    assert not Event.objects.filter(kind="cancel").exists()


def test_hours_add_up_and_names_stay_text(boss, ada):
    project = Project.objects.create(name="=1+1")
    Membership.objects.create(project=project, user=ada, role="editor")
    for gpus, seconds, day in ((4, 3600, 10), (4, 1800, 10), (0, 7200, 10), (4, 3600, 11)):
        document = {"project": "=1+1", "resources": {"gpus_per_node": gpus}}
        job_of(ada, document, node_seconds=seconds, started_at=DAY.replace(day=day))
    job_of(ada, node_seconds=900, alive_at=DAY)  # requeued, and so without a start
    answer = boss.get(reverse("admin:experiments_job_node_hours"), {"until": "2025-03-10"})
    assert sorted(csv.reader(answer.text.splitlines())) == [
        ["'@ada", "'=1+1", "3", "3.5000", "6.0000"],
        ["'@ada", "~@ada", "1", "0.2500", "0.0000"],
        ["user", "project", "jobs", "node_hours", "gpu_hours"],
    ]


def test_gpus_that_a_directive_asks_for_are_counted_even_after_a_deletion(boss, ada):
    def gpu_hours():
        answer = boss.get(reverse("admin:experiments_job_node_hours"), {"since": "2025-01-01"})
        return next(csv.DictReader(answer.text.splitlines()))["gpu_hours"]

    Cluster.objects.update(scheduler="slurm")
    document = {"launcher": "srun", "resources": {"nodes": 2, "directives": ["--gpus=a100:3"]}}
    job = job_of(ada, document, node_seconds=2 * 3600, phase="closed")
    Job.objects.update(nodes=2)
    assert gpu_hours() == "3.0000"
    Experiment.objects.update(state="succeeded", finished_at=DAY)
    deletion.delete(job.experiment, ada)
    assert not Job.objects.exists()
    assert gpu_hours() == "3.0000"


def test_a_project_is_made_with_its_members(boss, ada):
    members = {"TOTAL_FORMS": 1, "INITIAL_FORMS": 0, "0-user": ada.pk, "0-role": "owner"}
    fields = {"name": "vision"} | {f"memberships-{key}": value for key, value in members.items()}
    page = boss.post(reverse("admin:experiments_project_add"), fields, follow=True)
    assert "@ada (owner)" in text_of(page)
    assert Project.objects.restrict(ada, "edit").filter(name="vision").exists()


def test_a_token_can_be_revoked_but_not_made_or_moved(boss, ada):
    token, _ = tokens.issue(ada, "laptop")
    assert boss.post(reverse("admin:experiments_token_add"), {"user": ada.pk}).status_code == 403
    assert boss.post(change_url(token), {"user": ada.pk}).status_code == 403
    post(boss, "admin:experiments_token_delete", token.pk, {"post": "yes"})
    assert not ada.tokens.exists()


def test_setting_anothers_password_opens_no_cluster(boss, staff, ada):
    key, name = Account.objects.get().public_key, "admin:auth_user_password_change"
    fields = {"password1": "a long new one", "password2": "a long new one"}
    assert post(staff, name, ada.pk, fields).status_code == 403
    assert "replaces the keys" in text_of(boss.get(reverse(name, args=[ada.pk])))
    post(boss, name, ada.pk, fields | {"password2": "mistyped"})
    assert Account.objects.get().public_key == key
    post(boss, name, ada.pk, fields)
    assert Account.objects.get().public_key != key
    ada.refresh_from_db()
    for page in ("/", Account.objects.get().get_absolute_url(), reverse("notifications")):
        assert "An administrator reset your password" in text_of(client_of(ada).get(page)), page


def test_staff_cannot_promote_themselves(staff):
    user = User.objects.get(username="staff")
    joined = {"date_joined_0": "2025-01-01", "date_joined_1": "00:00"}
    fields = {"username": "renamed", "is_active": True, "is_superuser": True} | joined
    staff.post(change_url(user), fields)
    user.refresh_from_db()
    assert (user.username, user.is_superuser) == ("renamed", False)
