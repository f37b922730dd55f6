from contextlib import closing
from dataclasses import replace

import pytest

from clusters import schedulers
from clusters.resources import ResourceError
from clusters.schedulers import Cause, JobState, QueueInfo, SchedulerUnavailable, Verdict
from clusters.schedulers.listings import BY_SCHEDULER
from tests.clusters.schedulers.answers import job_request, recorded
from tests.clusters.schedulers.sites import over_ssh

adapter = schedulers.get("gridengine")

ALWAYS = ["-N qb-1", "-S /usr/bin/env", "-wd /scratch/j", "-o /scratch/j/scheduler.log", "-j y"]


def directives(**request):
    return [line.removeprefix("#$ ") for line in adapter.directives(job_request(**request))]


def test_a_serial_job_needs_no_parallel_environment():
    assert directives() == ALWAYS
    assert directives(cpus_per_rank=4) == [*ALWAYS, "-pe smp 4"]


def test_every_resource_has_its_directive():
    lines = directives(
        site_directives=("-l scratch",),
        queue="gpu.q",
        allocation="lab",
        nodes=2,
        ranks_per_node=3,
        gpus_per_node=2,
        memory_mb=1000,
        walltime=5400,
        hosts=("n1", "n2"),
        directives=("-R y",),
    )
    assert " ".join(lines[len(ALWAYS) :]) == (
        "-q gpu.q -P lab -l h_rt=01:30:00 -pe mpi 6 -l gpu=2 -l h_vmem=334M -l hostname=n1|n2 "
        "-R y -l scratch"
    )


def test_a_site_names_its_own_environments_and_complexes():
    options = {"mpi_pe": "mpi_{cpus_per_node}", "gpu_resource": "ngpus", "gpus_per": "slot"}
    options |= {"memory_resource": "mem", "allocation_flag": "-A"}
    lines = directives(
        options=options, allocation="lab", nodes=2, cpus_per_rank=3, gpus_per_node=2, memory_mb=30
    )
    assert lines[len(ALWAYS) :] == ["-A lab", "-pe mpi_3 6", "-l ngpus=0.666", "-l mem=10M"]
    with pytest.raises(ResourceError, match="option smp_pe"):
        directives(options={"smp_pe": "smp -V"}, cpus_per_rank=2)


@pytest.mark.parametrize(
    "directive",
    ["-N x", "-R y -o x", "-cwd", "-wd /", "-t 1-9", "-V", "-sync y", "-pe mpi 99", "-l a,h_rt=9"],
)
def test_a_directive_that_takes_over_the_job_is_refused(directive):
    with pytest.raises(ResourceError) as raised:
        directives(walltime=60, directives=(directive,))
    assert raised.value.field == "resources.directives"


@pytest.mark.parametrize(
    ("answer", "verdict", "job_id"),
    [
        (recorded("gridengine/qsub_bad_project"), Verdict.REFUSED, ""),
        (recorded("gridengine/qsub_bad_flag"), Verdict.REFUSED, ""),
        (recorded("gridengine/qsub_bad_host"), Verdict.REFUSED, ""),
        (recorded("gridengine/qsub_submit_limit"), Verdict.DEFERRED, ""),
        (recorded("gridengine/qsub_master_down"), Verdict.DEFERRED, ""),
        ((1, b"", b"Unable to run job: Error reading answer list from qmaster"), "unknown", ""),
        ((1, b"", b"Unable to run job: failed receiving gdi request response"), "unknown", ""),
        ((0, b"Quota: 80 GB\n17\n", b""), Verdict.ACCEPTED, "17"),
        (
            (1, b"", b'Unable to run job: x\nYour job 7 ("qb-1") has been submitted'),
            "accepted",
            "7",
        ),
    ],
)
def test_qsub_tells_whether_a_job_may_exist(answer, verdict, job_id):
    submission = adapter.parse_submit(*answer)
    assert (submission.verdict, submission.job_id) == (verdict, job_id)


def test_the_listing_gives_each_jobs_state_whatever_other_jobs_are_called():
    answer = recorded("gridengine/qstat_mixed")
    assert b"%lt;state&gt;" in answer.stdout
    stdout = answer.stdout.replace(b"%lt;state", b"\xff\x01&%lt;state")
    by_id = adapter.parse_status([job.id for job in answer.jobs.values()], 0, stdout, b"")
    found = {story: by_id[job.id] for story, job in answer.jobs.items()}
    assert {story: s.state for story, s in found.items() if s.state is not JobState.GONE} == {
        "running": JobState.RUNNING,
        "suspended": JobState.RUNNING,
        "waiting": JobState.QUEUED,
        "held": JobState.HELD,
        "no output file": JobState.HELD,
    }
    assert sorted(found["running"].hosts) == ["n1", "n2"]
    assert "error state" in found["no output file"].comment
    assert "suspended" in found["suspended"].comment


def test_a_record_in_an_unknown_state_is_left_out():
    answer = recorded("gridengine/qstat_mixed")
    ids = [answer.jobs[story].id for story in ("waiting", "held")]
    stdout = answer.stdout.replace(b"<state>qw<", b"<state>?<")
    assert list(adapter.parse_status(ids, 0, stdout, b"")) == ids[1:]


def test_an_answer_that_is_not_a_whole_listing_is_no_news():
    whole = recorded("gridengine/qstat_mixed").stdout
    for answer in [
        recorded("gridengine/qstat_master_down"),
        (0, b"", b""),
        (0, whole[: whole.index(b"</job_info>") + 12], b""),
    ]:
        with pytest.raises(SchedulerUnavailable):
            adapter.parse_status(["1"], *answer)


def test_the_accounts_tell_time_from_memory_from_qdel():
    answer = recorded("gridengine/qacct_mixed")
    found = adapter.parse_history(list(answer.jobs.values()), *answer)
    assert {
        story: (found[job.id].exit_code, found[job.id].cause)
        for story, job in answer.jobs.items()
        if job.id in found
    } == {
        "exit 0": (0, None),
        "exit 3": (3, None),
        "timeout": (None, Cause.WALLTIME),
        "memory": (None, Cause.MEMORY),
        "cpu time": (None, Cause.CPU_TIME),
        "cancelled running": (137, None),
        "requeued": (4, None),
        "parallel": (5, None),
    }
    assert adapter.parse_history([replace(answer.jobs["exit 0"], name="qb-x")], *answer) == {}


def test_a_requeued_job_has_no_ending_until_its_last_record_is_written():
    answer = recorded("gridengine/qacct_mixed")
    job = answer.jobs["requeued"]
    assert answer.stdout.count(job.name.encode()) == 2
    earlier = answer.stdout[: answer.stdout.rindex(job.name.encode())]
    assert adapter.parse_history([job], 0, earlier, b"") == {}


def test_a_job_that_could_not_start_is_no_success_although_its_exit_status_is_zero():
    answer = recorded("gridengine/qacct_mixed")
    job = answer.jobs["exit 0"]
    stdout = answer.stdout.replace(b"failed       0 ", b"failed       26 : opening output file")
    ending = adapter.parse_history([job], 0, stdout, b"")[job.id]
    assert (ending.exit_code, ending.cause) == (None, Cause.LAUNCH_FAILURE)


def test_queues_come_with_the_longest_time_that_any_host_allows():
    assert adapter.parse_queues(*recorded("gridengine/queues")) == [
        QueueInfo("all.q", max_walltime=7200),
        QueueInfo("long.q"),
    ]


@pytest.mark.service
@pytest.mark.slow
class TestOnTheRealGridEngine:
    @pytest.fixture
    def site(self, gridengine, tmp_path):
        with closing(over_ssh(gridengine, tmp_path)) as site:
            yield site

    def test_the_job_gets_what_it_asked_for_until_its_time_is_up(self, site):
        job = site.submit(
            "echo $(hostname) $NSLOTS $(ulimit -v) >got; sleep 100",
            hosts=("n2",),
            gpus_per_node=1,
            cpus_per_rank=2,
            memory_mb=1000,
            walltime=5,
        )
        assert site.read(job, "got") == f"n2 2 {1000 * 1024}\n"
        assert site.ending(job).cause is Cause.WALLTIME

    def test_a_job_that_lost_its_node_is_found_though_it_has_no_start_time(self, site, gridengine):
        job = site.submit("echo $PPID $$ >pids; exec sleep 100", hosts=("n2",))
        daemon = "$(cat /var/spool/gridengine/execd/n2/execd.pid)"
        reboot = f"kill -KILL {daemon} {site.read(job, 'pids').strip()}; sleep 1; sge_execd"
        gridengine.cluster.admin(reboot, node="n2")
        assert site.ending(job).cause is Cause.NODE_FAILURE
        listing = BY_SCHEDULER["gridengine"]
        listed = listing.parse_history(*site.ask(listing.history_command(job.submitted_at)))
        assert [it.status.cause for it in listed if it.name == job.name] == [Cause.NODE_FAILURE]

    def test_cancelling_goes_by_name_and_spares_a_job_with_a_recycled_id(self, site):
        doomed, spared = (site.submit("true", directives=("-h",)) for _ in range(2))
        site.cancel([])
        site.cancel([replace(spared, name="qb-0000000000"), doomed])
        assert site.status(doomed).state is JobState.GONE
        assert site.status(spared).state is JobState.HELD
