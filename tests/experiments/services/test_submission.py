from datetime import timedelta

import pytest
from django.contrib.auth.models import AnonymousUser

from clusters.connections.accounts import create_account
from clusters.models import Cluster
from clusters.transports.keys import generate_key
from experiments.models import Event, Experiment, Project, Run
from experiments.services import submission
from experiments.spec import SpecError
from portal.users import tokens

HOUR = timedelta(hours=1)


@pytest.fixture
def centre(account):
    cluster = Cluster.objects.create(
        name="centre", host="login.invalid", host_keys=generate_key()[1], scheduler="slurm"
    )
    cluster.queues.create(name="debug", is_default=True, max_walltime=HOUR, max_nodes=2)
    cluster.queues.create(name="default", max_walltime=24 * HOUR, default_ranks_per_node=8)
    cluster.queues.create(name="large", min_nodes=10, default_walltime=2 * HOUR)
    return create_account(account.user, cluster, "me")


@pytest.mark.parametrize(
    ("keys", "field", "said"),
    [
        ({"cluster": "lokal"}, "cluster", "Did you mean local?"),
        ({"project": "vision"}, "project", "no owner or editor"),
        ({"environment": "gpu"}, "environment", "It has none"),
        ({"code": {"upload": "/etc"}}, "code.upload", "POST /api/v1/uploads/"),
        ({"resources": {"nodes": 2}, "launcher": "mpirun"}, "resources.nodes", "one machine"),
        ({"launcher": "srun"}, "launcher", "needs Slurm"),
        ({"comand": "x"}, "comand", "command"),
        ({"cluster": "centre", "resources": {"nodes": 2}}, "launcher", "uses one node"),
        ({"cluster": "centre", "resources": {"queue": "x"}}, "resources.queue", "debug, default"),
        (
            {"cluster": "centre", "resources": {"walltime": "2h"}},
            "resources.walltime",
            "Queue debug allows 1 h, and this asks for 2 h. Queue default allows 24 h.",
        ),
        (
            {"cluster": "centre", "resources": {"queue": "large"}},
            "resources.nodes",
            "needs at least 10 nodes, and this asks for 1 node. Queue default takes it.",
        ),
        (
            {"cluster": "centre", "resources": {"walltime": "30h"}},
            "resources.walltime",
            "No queue of this cluster",
        ),
        (
            {"cluster": "centre", "launcher": "mpirun", "launcher_args": "-H a,b"},
            "launcher_args",
            "the scheduler supplies the hosts",
        ),
    ],
)
def test_a_wrong_spec_names_its_field_and_stores_nothing(submit, centre, keys, field, said):
    with pytest.raises(SpecError) as caught:
        submit("true", **keys)
    (problem,) = caught.value.problems
    assert problem.field == field
    assert said in problem.message
    assert not Experiment.objects.exists()


def test_the_queue_s_defaults_apply(centre, owner):
    document = {"name": "x", "cluster": "centre", "command": "true", "launcher": "srun"}
    large = submission.preview(owner, document | {"resources": {"queue": "large", "nodes": 10}})
    assert (large.runs, large.node_hours) == (1, 20)
    assert "--time=02:00:00" in large.script
    default = submission.preview(owner, document | {"resources": {"queue": "default"}})
    assert "--ntasks-per-node=8" in default.script
    assert not Experiment.objects.exists()


def test_an_allocation_comes_from_the_account_where_the_site_needs_one(submit, centre):
    Cluster.objects.update(needs_allocation=True)
    with pytest.raises(SpecError, match=r"resources\.allocation"):
        submit("true", cluster="centre")
    centre.allocation = "physics"
    centre.save()
    assert submit("true", cluster="centre").site["resources"]["allocation"] == "physics"


def test_only_a_superuser_may_act_as_the_portal(account, teammate):
    document = {"name": "x", "cluster": "local", "command": "true"}
    with pytest.raises(SpecError, match="no account"):
        submission.submit(teammate, document)
    create_account(teammate, account.cluster, "teammate")
    with pytest.raises(SpecError, match="only superusers"):
        submission.submit(teammate, document)


def test_an_upload_is_for_its_owner_and_those_who_may_see_it_run(
    submit, centre, project, viewer, outsider
):
    upload = submit("true", {"a": ""}, project="vision").upload
    document = {
        "name": "x",
        "cluster": "centre",
        "command": "x",
        "code": {"upload": str(upload.id)},
    }
    for user in (viewer, outsider):
        create_account(user, centre.cluster, user.username)
    assert submission.submit(viewer, document).account.user == viewer
    with pytest.raises(SpecError, match=r"code\.upload"):
        submission.submit(outsider, document)


def test_one_rule_says_who_may_do_what(submit, project, owner, teammate, viewer, outsider):
    submit("true", project="vision")
    people = [owner, teammate, viewer, outsider, AnonymousUser()]

    def allowed(model, action):
        return [user for user in people if model.objects.restrict(user, action).exists()]

    for model in (Experiment, Run, Event):
        assert allowed(model, "view") == [owner, teammate, viewer]
        assert allowed(model, "edit") == [owner, teammate]
        assert allowed(model, "operate") == [owner]
    private = submit("true")
    assert private.project.name == "~owner"
    assert private not in Experiment.objects.restrict(teammate)
    assert [p.name for p in Project.objects.restrict(viewer, "edit")] == ["~viewer"]


def test_deactivation_ends_sessions_tokens_and_waiting_runs(submit, owner, client):
    experiment = submit("true")
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    tokens.issue(owner, "laptop")
    assert client.get("/api/v1/experiments/").status_code == 200
    for active in (False, True):
        owner.is_active = active
        owner.save()
    assert client.get("/api/v1/experiments/").status_code == 401
    assert not owner.tokens.exists()
    run = experiment.runs.get()
    assert (run.state, run.message) == ("cancelled", "owner was deactivated.")
