"""Any order of actions and faults must satisfy the campaign's check, and that check can fail."""

import os
from contextlib import ExitStack, closing

import pytest
from django.db import transaction
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from experiments.models import Event, Run
from experiments.models.states import FINAL
from experiments.services import actions
from tests.campaign.guards import GUARDS
from tests.campaign.simulated_slurm import LIVE
from tests.campaign.simulation import GRACE, Simulation

MORE = int(os.environ.get("QBOARD_TEST_HISTORIES", "0"))  # new ones, instead of the usual few
COMMANDS = [
    "\nsubmit ",
    "--states=all",
    "\nstat_files ",
    "\nfetch ",
    "deliver /",
    "\nmark_cancelled ",
]

which = st.integers(0, 3)
# Every rule ends with a cycle. This is the scheduler's health and the fault during that cycle.
conditions = st.tuples(
    st.sampled_from(["up", "up", "up", "down", "mute", "slow"]),
    st.tuples(
        st.sampled_from(["cut", "kill", "freeze"]),
        st.sampled_from(["before", "after"]),
        st.sampled_from(COMMANDS),
    ),
)
experiment = st.fixed_dictionaries(
    {
        "codes": st.lists(st.sampled_from([0, 3]), min_size=1, max_size=2),
        "packed": st.booleans(),
        "retries": st.integers(0, 1),
    }
)


def pick(index, among):
    """One of them, or none."""
    among = list(among)
    return among[index % len(among) :][:1] if among else []


class Engine(RuleBasedStateMachine):
    def __init__(self, user, directory):
        super().__init__()
        self.cleanup, self.finals = ExitStack(), {}
        self.cleanup.enter_context(transaction.atomic())
        self.cleanup.callback(transaction.set_rollback, True)
        self.model = Simulation(
            user, directory, self.cleanup.enter_context(pytest.MonkeyPatch.context())
        )
        self.cleanup.callback(self.model.close)
        self.slurm = self.model.slurm

    @initialize(experiments=st.lists(experiment, min_size=1, max_size=2), then=conditions)
    def submit(self, experiments, then):
        for one in experiments:
            self.model.submit(**one)
        self.model.cycle(*then)

    @rule(job=which, run=which, finishes=st.booleans(), then=conditions)
    def work_goes_on(self, job, run, finishes, then):
        for one in pick(job, self.slurm.having("PENDING", "UNSEEN")):
            self.model.start(one)
        for one in pick(run, Run.objects.all()) * finishes:
            self.model.finish(one)
        self.model.cycle(*then)

    @rule(
        job=which,
        how=st.sampled_from(["CANCELLED", "NODE_FAIL", "FORGOTTEN", "PENDING"]),
        then=conditions,
    )
    def job_is_ended_or_requeued(self, job, how, then):
        for one in pick(job, self.slurm.having(*LIVE)):
            if one.state == "PENDING" and job % 2:
                self.model.start(one)
            self.model.end_from_outside(one, how)
        self.model.cycle(*then)

    @rule(recycled=st.booleans(), then=conditions)
    def time_passes(self, recycled, then):
        self.model.wait(GRACE + 1)
        for one in self.slurm.having("COMPLETED", "FAILED", "CANCELLED") * recycled:
            self.model.recycle(one)
        self.model.cycle(*then)

    @rule(run=which, whole=st.booleans(), then=conditions)
    def someone_cancels(self, run, whole, then):
        for one in pick(run, Run.objects.all()):
            self.model.truth.cancelled |= {
                it.pk for it in one.experiment.runs.all() if whole or it == one
            }
            if whole:
                self.model.truth.cancelled_experiments.add(one.experiment_id)
                actions.cancel(one.experiment, self.model.user)
            else:
                actions.cancel_run(one, self.model.user)
        self.model.cycle(*then)

    @invariant()
    def a_final_state_stays(self):
        finals = dict(Run.objects.filter(state__in=FINAL).values_list("pk", "state"))
        assert self.finals.items() <= finals.items()
        self.finals = finals

    def teardown(self):
        with self.cleanup:
            assert self.model.finish_all() == []


@pytest.mark.slow
@pytest.mark.timeout(0 if MORE else 600)
def test_any_history_leaves_every_run_executed_once_with_its_true_state(
    account, tmp_path_factory, caplog
):
    limits = settings(
        max_examples=MORE or 8,
        stateful_step_count=10,
        derandomize=not MORE,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # a history takes seconds, and is short enough to read
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(
        lambda: Engine(account.user, tmp_path_factory.mktemp("history")), settings=limits
    )
    assert [record.exc_info[1] for record in caplog.records if record.exc_info] == []


def a_duplicate_arrives(model):
    model.submit([0])
    model.cycle("slow")
    model.wait(GRACE + 1)
    while len(model.slurm.jobs) < 2:
        model.cycle()
    for job in model.slurm.jobs:
        model.start(job)


def a_file_is_late(model):
    model.submit([0])
    model.cycle()
    model.start(model.slurm.jobs[0])
    model.finish(run := Run.objects.get())
    metrics = model.truth.executions(f"{run.experiment_id}-1")[0].metrics
    written = metrics.read_text()
    metrics.write_text(written.partition("\n")[0] + "\n")
    for _ in range(3):
        model.cycle()
    metrics.write_text(written)


@pytest.mark.parametrize("guarded", [True, False])
@pytest.mark.parametrize(
    ("guard", "history", "violation"),
    [
        ("claim", a_duplicate_arrives, "ran twice"),
        ("final-sizes", a_file_is_late, "wrote 4 points"),
    ],
)
def test_the_check_fails_without_a_guard(
    account, tmp_path, monkeypatch, guard, history, violation, guarded
):
    if not guarded:
        GUARDS[guard](monkeypatch.setattr)
    with closing(Simulation(account.user, tmp_path, monkeypatch)) as model:
        history(model)
        violations = model.finish_all()
    assert violations == [] if guarded else violation in " ".join(violations)


def test_a_retry_whose_submissions_never_arrive_is_refused(account, tmp_path, monkeypatch):
    with closing(Simulation(account.user, tmp_path, monkeypatch)) as model:
        model.submit([0], retries=1)
        model.cycle()
        model.start(job := model.slurm.jobs[0])
        model.end_from_outside(job, "NODE_FAIL")
        for _ in range(30):
            model.cycle("slow")
            model.wait(GRACE + 1)
        violations = model.finish_all()
    run = Run.objects.get()
    assert (run.state, run.reason, run.attempts.count(), violations) == ("failed", "refused", 2, [])
    assert Event.objects.filter(job__isnull=False).latest("pk").message == "It is not sent again."
