import re
import time
from contextlib import closing
from dataclasses import replace

import pytest

from clusters import schedulers
from clusters.resources import ResourceError
from clusters.schedulers import Cause, JobState, QueueInfo, SchedulerUnavailable, Verdict
from clusters.schedulers.slurm_records import expand_hosts
from tests.clusters.schedulers.answers import job_request, recorded
from tests.clusters.schedulers.sites import over_ssh

adapter = schedulers.get("slurm")

ENDINGS = {
    "exit 0": (0, None),
    "exit 3": (3, None),
    "killed": (137, None),
    "timeout": (None, Cause.WALLTIME),
    "no output file": (None, Cause.LAUNCH_FAILURE),
    "cancelled running": (None, Cause.CANCELLED),
    "requeued": (4, None),
}


def statuses(answer):
    by_id = adapter.parse_status([job.id for job in answer.jobs.values()], *answer)
    return {story: by_id[job.id] for story, job in answer.jobs.items() if job.id in by_id}


def test_every_resource_has_its_directive_and_the_sites_come_last():
    request = job_request(
        ("--constraint=gpu",),
        {"gpu_resource": "gpu:a100"},
        queue="long",
        allocation="lab",
        nodes=2,
        ranks_per_node=4,
        cpus_per_rank=8,
        gpus_per_node=4,
        memory_mb=2048,
        walltime=100 * 3600 + 61,
        hosts=("n1", "n2"),
        directives=("--exclusive",),
    )
    assert " ".join(adapter.directives(request)).replace("#SBATCH ", "") == (
        "--job-name=qb-1 --chdir=/scratch/j --output=/scratch/j/scheduler.log --open-mode=append "
        "--partition=long --account=lab --nodes=2 --ntasks-per-node=4 --cpus-per-task=8 "
        "--gres=gpu:a100:4 --mem=2048M --nodelist=n1,n2 --time=100:01:01 "
        "--exclusive --constraint=gpu"
    )


def test_a_directive_that_names_gpus_replaces_the_plain_request():
    lines = adapter.directives(job_request(gpus_per_node=2, directives=("--gpus-per-node=v100:2",)))
    assert [line for line in lines if "gpu" in line] == ["#SBATCH --gpus-per-node=v100:2"]


@pytest.mark.parametrize(
    ("options", "asked"),
    [
        ({"gpu_resource": "none"}, ["--mem=1000M"]),
        ({"memory_resource": "mem-per-cpu"}, ["--gres=gpu:2", "--mem-per-cpu=167M"]),
        ({"memory_resource": "none"}, ["--gres=gpu:2"]),
    ],
)
def test_a_site_chooses_how_gpus_and_memory_are_asked_for(options, asked):
    size = {"ranks_per_node": 2, "cpus_per_rank": 3, "gpus_per_node": 2, "memory_mb": 1000}
    lines = adapter.directives(job_request((), options, **size))
    assert re.findall(r"--(?:gres|mem)\S*", " ".join(lines)) == asked


@pytest.mark.parametrize(
    ("of_site", "own", "memory", "field"),
    [
        ((), ("--mem-per-cpu=2G",), 100, "resources.memory"),
        (("--mem-per-cpu 2G",), (), 100, "resources.memory"),
        (("--mem-per-cpu=2G",), ("--mem=4G",), None, "resources.directives"),
        ((), ("--mem=4G --mem-per-gpu=2G",), None, "resources.directives"),
    ],
)
def test_memory_that_is_asked_for_in_two_ways_is_refused(of_site, own, memory, field):
    with pytest.raises(ResourceError, match="takes only one") as raised:
        adapter.directives(job_request(of_site, directives=own, memory_mb=memory))
    assert raised.value.field == field


@pytest.mark.parametrize("directive", ["-M b", "-Mb", "--cluster=b", "--qos=x --clusters 'b'"])
def test_a_directive_sends_every_command_to_its_cluster(directive):
    routed = adapter.routed(["--clusters=a", "--cluster-constraint=c", directive])
    assert routed is adapter.routed(["-Mb"])
    sbatch = adapter.submit_command(job_request((directive,)))
    for command in (sbatch, routed.queues_command, routed.status_command(["1"])):
        assert "SLURM_CLUSTERS=b;" in command
    with pytest.raises(ResourceError, match=r"cluster b, and .* go to a"):
        adapter.directives(job_request(("--clusters=a",), directives=(directive,)))


@pytest.mark.parametrize(
    "why",
    [
        "Rate limit exceeded, please retry later",
        "Unable to create job record, try again",
        "MaxJobCount limit reached",
    ],
)
def test_a_busy_controller_is_asked_again(why):
    said = f"sbatch: error: Batch job submission failed: {why}\n".encode()
    assert adapter.parse_submit(1, b"", said).verdict is Verdict.DEFERRED


def test_an_expedited_job_waits_and_a_revoked_one_lives_on_in_its_sibling():
    records = [(1, "EXPEDITING"), (2, "REVOKED"), (3, "COMPLETED"), (3, "REVOKED")]
    rows = ((*record, 0, 0, "", "None", "qb-1") for record in records)
    listing = "".join("".join(f"{it}|qb0123456789|" for it in row) + "\n" for row in rows)
    found = adapter.parse_status(["1", "2", "3"], 0, listing.encode(), b"")
    assert [status.state for status in found.values()] == ["queued", "running", "ended"]


@pytest.mark.parametrize(
    "directive",
    [
        *(
            "-J x",
            "-Jx",
            "--job=x",
            "--exclusive -o x",
            "'--output' x",
            "-e x",
            "-D /",
            "--chdir=/",
        ),
        *("-a 1-9", "--arr=1-9", "-va1-9", "-M a,b", "--wait", "--wrap=x", "-N 500", "-t 9999"),
        *("#SBATCH --exclusive", "hetjob", "--comment='x", "--comment=x\r"),
    ],
)
def test_a_directive_that_takes_over_the_job_is_refused(directive):
    with pytest.raises(ResourceError) as raised:
        adapter.directives(job_request(walltime=60, directives=(directive,)))
    assert raised.value.field == "resources.directives"


@pytest.mark.parametrize(
    "directive", ["--time-min=5", "--wait-all-nodes=1", "--exclude=n1", "-C a", "--comment='a -o'"]
)
def test_a_directive_that_only_resembles_a_reserved_one_passes(directive):
    request = job_request(walltime=60, directives=(directive,))
    assert adapter.directives(request)[-1] == f"#SBATCH {directive}"


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("bad_account", Verdict.REFUSED),
        ("bad_flag", Verdict.REFUSED),
        ("too_many_gpus", Verdict.REFUSED),
        ("over_qos_walltime", Verdict.REFUSED),
        ("submit_limit", Verdict.DEFERRED),
        ("controller_down", Verdict.DEFERRED),
        ("timed_out", Verdict.UNKNOWN),
    ],
)
def test_a_failed_sbatch_tells_whether_a_job_may_exist(name, verdict):
    answer = recorded(f"slurm/sbatch_{name}")
    submission = adapter.parse_submit(*answer)
    assert (submission.verdict, submission.job_id) == (verdict, "")
    assert submission.message == answer.stderr.decode().strip()


@pytest.mark.parametrize(
    ("exit_code", "stdout", "verdict", "job_id"),
    [
        (0, b"You have 5000 hours left\n42;cluster\n", Verdict.ACCEPTED, "42"),
        (0, b"\xff\nSubmitted batch job 42\r\n", Verdict.ACCEPTED, "42"),
        (0, b"2026\n42\n", Verdict.UNKNOWN, ""),
        (0, b"42 jobs are waiting\n", Verdict.UNKNOWN, ""),
        (0, b"", Verdict.UNKNOWN, ""),
        (1, b"42\nsbatch: error: in a site's wrapper\n", Verdict.UNKNOWN, ""),
        (1, b"something new\n", Verdict.UNKNOWN, ""),
        (137, b"sbatch: error: a warning\n", Verdict.UNKNOWN, ""),
        (127, b"sbatch: command not found\n", Verdict.REFUSED, ""),
    ],
)
def test_only_one_clear_id_is_an_acceptance(exit_code, stdout, verdict, job_id):
    submission = adapter.parse_submit(exit_code, stdout, b"")
    assert (submission.verdict, submission.job_id) == (verdict, job_id)


@pytest.mark.parametrize("answer", [b"42;b\n", b"Submitted batch job 42 on cluster b\n42\n"])
def test_a_job_is_followed_on_the_cluster_that_sbatch_names(answer):
    cluster = adapter.parse_submit(0, answer, b"").cluster
    assert adapter.routed(["-Ma"], cluster) is adapter.routed(["-Mb"])


def test_the_queue_and_the_accounts_agree_on_how_jobs_ended():
    accounts = recorded("slurm/sacct_mixed")
    by_id = adapter.parse_history(list(accounts.jobs.values()), *accounts)
    history = {story: by_id[job.id] for story, job in accounts.jobs.items() if job.id in by_id}
    listed = statuses(recorded("slurm/squeue_mixed"))
    unstarted = listed.pop("cancelled queued")  # sacct omits a job that was never eligible
    assert (unstarted.exit_code, unstarted.cause, unstarted.run_count) == (None, "cancelled", 0)
    for found in (history, listed):
        ended = {story: s for story, s in found.items() if s.state is JobState.ENDED}
        assert {story: (s.exit_code, s.cause) for story, s in ended.items()} == ENDINGS
        assert (ended["exit 0"].run_count, ended["requeued"].run_count) == (1, 2)


def test_waiting_jobs_say_why():
    found = statuses(recorded("slurm/squeue_mixed"))
    for story, state, words in [
        ("held", JobState.HELD, "owner holds it"),
        ("too long", JobState.QUEUED, "more time than the partition allows"),
        ("over limit", JobState.QUEUED, "limit on the user"),
        ("waiting", JobState.QUEUED, "free nodes"),
    ]:
        assert found[story].state is state
        assert words in found[story].comment


def test_a_name_that_imitates_a_record_changes_nothing():
    answer = recorded("slurm/squeue_mixed")
    assert f"\n{answer.jobs['running'].id}|qb0123456789|COMPLETED".encode() in answer.stdout
    running = statuses(answer)["running"]
    assert (running.state, running.hosts) == (JobState.RUNNING, ("n1", "n2"))


def test_a_record_in_an_unknown_state_is_left_out_and_spoils_no_other():
    answer = recorded("slurm/squeue_mixed")
    changed = replace(answer, stdout=b"\xffbanner\n" + answer.stdout.replace(b"TIMEOUT", b"NOVEL"))
    assert set(answer.jobs) - set(statuses(changed)) == {"timeout"}


def test_an_answer_that_is_not_a_listing_is_no_news():
    whole = recorded("slurm/squeue_mixed").stdout
    for answer in [
        recorded("slurm/squeue_controller_down"),
        (0, whole.partition(b"\n")[0] + b"\n" + whole[:25], b""),
        (0, b"Please poll less often.\n", b""),
        (0, b"", b"squeue: error: Invalid user: ada\n"),
    ]:
        with pytest.raises(SchedulerUnavailable):
            adapter.parse_status(["1"], *answer)


def test_history_ignores_a_recycled_id_and_does_without_accounting():
    accounts = recorded("slurm/sacct_mixed")
    job = accounts.jobs["exit 0"]
    assert adapter.parse_history([replace(job, name="qb-other")], *accounts) == {}
    assert adapter.parse_history([job], *recorded("slurm/sacct_disabled")) == {}


def test_partitions_come_with_their_limits():
    assert adapter.parse_queues(*recorded("slurm/partitions")) == [
        QueueInfo("batch", is_default=True, max_walltime=3600, max_nodes=2),
        QueueInfo("debug", max_walltime=300, max_nodes=1),
    ]


@pytest.mark.parametrize(
    ("folded", "hosts"),
    [
        ("n[08-10,7],gpu3", "n08 n09 n10 n7 gpu3"),
        ("r[1-2]n[1,3].x", "r1n1.x r1n3.x r2n1.x r2n3.x"),
        ("None assigned", ""),
    ],
)
def test_host_lists_are_unfolded(folded, hosts):
    assert expand_hosts(folded) == tuple(hosts.split())


@pytest.mark.service
@pytest.mark.slow
class TestOnTheRealSlurm:
    @pytest.fixture
    def site(self, slurm, tmp_path):
        with closing(over_ssh(slurm, tmp_path)) as site:
            yield site

    def test_the_job_gets_what_it_asked_for(self, site):
        job = site.submit(
            "echo $(hostname) $CUDA_VISIBLE_DEVICES $SLURM_CPUS_ON_NODE $SLURM_MEM_PER_NODE >got",
            hosts=("n2",),
            gpus_per_node=1,
            cpus_per_rank=3,
            memory_mb=100,
        )
        assert site.read(job, "got") == "n2 0 3 100\n"

    def test_the_users_variables_neither_rename_nor_hide_a_job(self, site):
        site.environment = {"SBATCH_JOB_NAME": "x", "SBATCH_PARTITION": "debug"}
        site.environment |= {"SQUEUE_PARTITION": "debug", "SQUEUE_FORMAT": "%i"}
        job = site.submit("true", directives=("--hold",))
        assert site.status(job).name == job.name
        assert site.run(f"scontrol show job {job.id} | grep Partition=batch").exit_code == 0

    def test_a_requeue_keeps_the_log(self, site):
        job = site.submit('echo "start ${SLURM_RESTART_COUNT:-0}"; echo yes >started; sleep 100')
        site.read(job, "started")
        site.run(f"scontrol requeue {job.id}")
        site.reach(job, JobState.QUEUED)
        time.sleep(1.5)  # slurmd refuses a job in the second in which it ended it

        def has_restarted():  # Slurm puts the start off once more when the first has completed
            site.run(f"scontrol update job {job.id} StartTime=now")
            return "start 1" in site.log(job)

        site.wait(has_restarted, "the second start")
        assert re.findall(r"start \d", site.log(job)) == ["start 0", "start 1"]
        assert site.status(job).run_count == 2

    def test_cancelling_goes_by_name_however_many_jobs_there_are(self, site):
        doomed, spared = (site.submit("true", directives=("--hold",)) for _ in range(2))
        others = [replace(spared, name=f"qb-{number:010}") for number in range(20_000)]
        site.cancel([*others, doomed])
        assert site.status(doomed).cause is Cause.CANCELLED
        assert site.status(spared).state is JobState.HELD
