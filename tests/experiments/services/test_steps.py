"""Submitting steps, and what is refused."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from clusters.connections.accounts import create_account
from clusters.models import Cluster
from experiments.models import Experiment, Template
from experiments.services import (
    actions,
    cloning,
    evaluating,
    retention,
    saved_templates,
    submission,
)
from experiments.spec import SpecError, chains, load, loads
from experiments.spec.dotted_keys import set_dotted_key
from tests.factories.jobs import change

TWO = [{"name": "a", "command": "true"}, {"name": "b", "command": "true"}]
SEARCH = {"method": "random", "space": {"x": {"type": "int", "low": 1, "high": 9}}}


def test_a_parent_must_be_ones_own_on_the_same_cluster(
    submit, account, project, teammate, outsider
):
    cluster = Cluster.objects.create(
        name="hpc", host="127.0.0.1", host_keys="unused", scheduler="slurm", workdir="/w"
    )
    for user in (account.user, teammate, outsider):
        create_account(user, cluster, user.username)
    parent = submit("true", cluster="hpc", project="vision", params={"lr": 1})

    def problem(user, cluster="hpc", command="true", **after):
        keys = {"name": "s", "cluster": cluster, "command": command}
        with pytest.raises(SpecError) as raised:
            submission.submit(user, keys | {"after": {"experiment": parent.pk} | after})
        return str(raised.value)

    assert "has its files on hpc, and a step must run on the same" in problem(account.user, "local")
    assert "under owner's login" in problem(teammate)
    assert problem(outsider) == f"after.experiment: You can see no experiment {parent.pk}."
    assert "Run 999 is not one of" in problem(account.user, runs=[999])
    assert "expected best, each or a list" in problem(account.user, runs="all")
    assert "Did you mean {{lr}}?" in problem(account.user, command="echo {{lrr}}")
    assert Experiment.objects.count() == 1


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        ({"a": {}}, "steps: expected a list"),
        ([TWO[0], {"command": "true"}], "steps.2.name: is required"),
        ([TWO[0], TWO[0]], "two steps are named"),
        ([TWO[0], TWO[1] | {"cluster": "x"}], "steps.b.cluster: is the same for all steps"),
        ([TWO[0], TWO[1] | {"after": 3}], "steps.b.after: a step follows the one before it"),
        ([TWO[0], TWO[1] | {"command": "x {{n}}"}], "steps.b.command: {{n}} is not a parameter"),
        ([TWO[0], TWO[1] | {"after": "each", "search": SEARCH}], "steps.b.search: follows one"),
        ([TWO[0], TWO[1] | {"environment": "nope"}], "steps.b.environment"),
    ],
)
def test_a_file_with_a_faulty_step_submits_nothing(submit, steps, problem):
    with pytest.raises(SpecError) as raised:
        submit(steps=steps)
    assert problem in str(raised.value)
    assert not Experiment.objects.exists()


def test_steps_share_keys_and_read_their_own_files(tmp_path):
    (tmp_path / "plan.csv").write_text("lr\n0.1\n0.2\n")
    (tmp_path / "x.yaml").write_text("""
name: x
cluster: c
params: {lr: 5}
resources: {walltime: 1h, nodes: 1}
Steps:
  - {name: 1.10, command: "a {{args}}", plan: plan.csv}
  - {name: b, command: "b {{lr}}", After: {runs: each}, Resources: {Walltime: 2m}, env: {V: 1.10}}
""")
    document = load(tmp_path / "x.yaml")
    set_dotted_key(document, "steps.b.resources.nodes", 2)
    (_, first), (_, second) = chains.parse_steps(document)
    assert (first.name, len(first.plan), first.resources.walltime) == ("x: 1.10", 2, 3600)
    assert (second.params, second.env, second.after.runs) == ({}, {"V": "1.10"}, "each")
    assert (second.resources.walltime, second.resources.nodes) == (120, 2)


def test_a_template_encrypts_the_secrets_of_its_steps(owner):
    token = "ghp_" + "a1B2" * 9
    steps = [{"name": "a", "command": f"TOKEN={token} x", "env": {"KEY": "hunter2"}}]
    document = {"env": {"SECRET_1": "shared"}, "steps": steps}
    template = Template(user=owner, name="t", document=document)
    saved_templates.check_document(template, owner)
    template.save()
    with connection.cursor() as cursor:
        cursor.execute("SELECT document FROM experiments_template")
        (stored,) = cursor.fetchone()
    assert [text for text in (token, "hunter2", "shared") if text in stored] == []
    (step,) = Template.objects.get().document["steps"]
    assert step["env"] == {"KEY": "hunter2", "SECRET_2": token}


def test_a_preview_counts_all_steps(owner, account):
    document = loads("""
name: x
cluster: local
resources: {walltime: 30m}
steps:
  - {name: train, command: "train {{lr}}", plan: [{lr: 1}, {lr: 2}], repeats: 2}
  - {name: test, command: "test {{lr}}", after: each}
""")
    preview = submission.preview(owner, document)
    assert (preview.runs, preview.node_hours) == (8, 4)
    assert "# Step test\n" in preview.script
    step = submission.submit(owner, document)
    assert [run.group_number for run in step.runs.all()] == [1, 1, 3, 3]


def test_a_step_has_its_parents_groups(submit, owner):
    plan = [{"lr": lr, "fold": fold} for lr in (1, 2) for fold in (1, 2)]

    def groups(parent, **keys):
        step = submit("true", after={"experiment": parent.pk, "runs": "each"}, **keys)
        return [run.group_number for run in step.runs.all()]

    marked = submit("t {{args}}", plan=plan, group_over=["fold"])
    assert groups(marked) == [1, 1, 3, 3]
    assert groups(marked, group_over=["lr"]) == [1, 2, 1, 2]
    assert groups(submit("t {{lr}} --seed {{fold}}", plan=plan)) == [1, 1, 3, 3]
    assert groups(submit("t {{args}}", repeats=2, group_seeds=False)) == [None, None]
    with pytest.raises(SpecError, match="Did you mean fold"):
        groups(marked, group_over=["flod"])

    step = evaluating.evaluate(marked, owner, "test {{fold}}")
    assert submission.submit(owner, cloning.clone(step, owner).document).parent == marked
    first = TWO[0] | {"plan": plan, "group_over": "fold"}
    assert submit(steps=[first, TWO[1]]).runs.count() == 1


def test_retention_waits_for_a_step(submit, settings, owner):
    settings.KEEP_LOGS_DAYS = 1
    then = timezone.now() - timedelta(days=2)
    parent = change(submit("true"), state="succeeded", finished_at=then)
    step = submit("true", after=parent.pk)
    retention.apply()
    assert Experiment.objects.get(pk=parent.pk).logs_expired_at is None
    actions.cancel(step, owner)
    retention.apply()
    assert Experiment.objects.get(pk=parent.pk).logs_expired_at
