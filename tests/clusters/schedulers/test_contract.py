"""What every scheduler adapter must do, tried on each scheduler."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from clusters import schedulers
from clusters.resources import ResourceError
from clusters.schedulers import Cause, JobState, SchedulerUnavailable, Verdict
from clusters.transports.local import LocalTransport
from tests.clusters.schedulers.sites import OVER, Site, over_ssh
from tests.services import standins

REAL = ("slurm", "gridengine")
# The directive that keeps a job from starting, for each scheduler that has a queue.
HOLD = {"slurm": "--hold", "gridengine": "-h", "pbspro": "-h", "torque": "-h", "cobalt": "--held"}
UNTIL_TOLD = "echo yes >started; while [ ! -e go ]; do sleep 0.2; done"

ALL = schedulers.NAMES
WITH_QUEUE = [name for name in ALL if name in HOLD]

pytestmark = pytest.mark.slow


def on(names):
    sites = [pytest.param(it, marks=[pytest.mark.service] if it in REAL else []) for it in names]
    return pytest.mark.parametrize("site", sites, indirect=True)


@pytest.fixture
def site(request, tmp_path):
    name = request.param
    with ExitStack() as cleanup:
        if name in REAL:
            site = over_ssh(request.getfixturevalue(name), tmp_path)
        else:
            site = Site(name, LocalTransport(), str(tmp_path / "work"), pause=0.1)
            if name in WITH_QUEUE:
                (tmp_path / "server").mkdir()
                server = standins.start(name, tmp_path / "server")
                cleanup.callback(server.close)
                site.server, site.environment, site.nodes = server, server.env, 2
                site.queue, site.options = server.queue, server.options
        yield cleanup.enter_context(closing(site))


def held_job(site):
    return site.submit("echo yes >started", directives=(HOLD[site.scheduler],))


def stranger(job):
    """What the portal would hold for another job that once had the same id."""
    return replace(job, name="qb-0000000000", directory=f"{job.directory}-other")


@on(ALL)
def test_the_version_is_told(site):
    result = site.run(site.adapter.version_command)
    assert result.exit_code == 0, result.error_text
    assert re.search(rb"\d+\.\d+", result.stdout + result.stderr)


@on(ALL)
def test_a_job_knows_its_id_and_hosts_and_its_output_is_kept(site):
    adapter = site.adapter
    job = site.submit(
        f'echo "{adapter.job_id_expression}" >id\n'
        f"{{ {adapter.hosts_command}\n}} >hosts\n"
        "echo to stdout; echo to stderr >&2",
        nodes=site.nodes,
        ranks_per_node=2 if site.server else 1,
    )
    site.reach(job, *OVER)
    assert site.read(job, "id") == f"{job.id}\n"
    hosts = site.read(job, "hosts").splitlines()
    assert len(hosts) == len(set(hosts)) == site.nodes
    site.wait(lambda: "to stdout" in site.log(job), "the job's output")
    assert "to stderr" in site.log(job)


@on(ALL)
def test_a_running_job_is_listed_and_found_by_name(site):
    job = site.submit(UNTIL_TOLD)
    site.read(job, "started")
    status = site.reach(job, JobState.RUNNING)
    assert (status.name, status.exit_code, status.cause) == (job.name, None, None)
    assert site.find([replace(job, id=""), replace(stranger(job), id="")]) == {job.name: job.id}


@on(ALL)
def test_endings_give_the_scripts_exit_codes_and_belong_to_their_own_jobs(site):
    jobs = {code: site.submit(f"exit {code}") for code in (0, 3)}
    for code, job in jobs.items():
        ending = site.ending(job)
        assert (ending.state, ending.exit_code, ending.cause) == (JobState.ENDED, code, None)
    codes = {job.id: code for code, job in jobs.items()}
    on_record = {id: status.exit_code for id, status in site.history(list(jobs.values())).items()}
    assert on_record in (codes, {})  # a site need not keep accounts
    assert site.history([stranger(jobs[3])]) == {}


@on(ALL)
def test_cancelling_ends_a_running_job_and_no_other(site):
    doomed, spared = site.submit(UNTIL_TOLD), site.submit(UNTIL_TOLD)
    site.read(doomed, "started")
    site.cancel([doomed])
    ending = site.ending(doomed)
    assert ending.cause is Cause.CANCELLED
    assert ending.exit_code != 0
    site.run(f"touch {spared.directory}/go")
    assert site.ending(spared).exit_code == 0


@on(ALL)
def test_one_question_covers_live_jobs_and_thousands_of_unknown_ids(site):
    job = site.submit(UNTIL_TOLD)
    count = 20_000 if site.scheduler in REAL else 2_000  # the others look up each id
    unknown = [re.sub(r"\d+", str(9_000_000 + n), job.id, count=1) for n in range(count)]
    statuses = site.statuses([*unknown[:5], job.id, *unknown[5:]])
    assert statuses.pop(job.id).state in (JobState.QUEUED, JobState.RUNNING)
    assert {id: status.state for id, status in statuses.items()} == dict.fromkeys(
        unknown, JobState.GONE
    )
    assert site.statuses(unknown[:1])[unknown[0]].state is JobState.GONE


@on(WITH_QUEUE)
def test_a_held_job_says_why_and_can_be_cancelled_before_it_starts(site):
    job = held_job(site)
    status = site.reach(job, JobState.HELD)
    assert status.comment
    assert site.find([replace(job, id="")]) == {job.name: job.id}
    site.cancel([job])
    status = site.reach(job, *OVER)
    assert status.state is JobState.GONE or status.cause is Cause.CANCELLED
    assert status.exit_code is None
    assert site.run(f"test -e {job.directory}/started").exit_code == 1


@on(WITH_QUEUE)
def test_an_unknown_queue_is_refused_in_the_schedulers_words(site):
    submission, job = site.send(site.prepare("true", queue="nosuchqueue"))
    assert (submission.verdict, submission.job_id) == (Verdict.REFUSED, "")
    assert re.search("queue|partition", submission.message, re.IGNORECASE)
    assert site.find([job]) == {}


@on(WITH_QUEUE)
def test_queues_are_discovered(site):
    names = [queue.name for queue in site.queues()]
    assert names
    assert not site.queue or site.queue in names


@on(WITH_QUEUE)
@pytest.mark.parametrize(
    ("field", "resources"),
    [
        ("queue", {"queue": "a\necho b"}),
        ("allocation", {"allocation": "a -o b"}),
        ("hosts", {"nodes": 2, "hosts": ("a", "a")}),
        ("directives", {"directives": ("-A a\necho b",)}),
        ("directives", {"directives": ("-o elsewhere",)}),
    ],
)
def test_what_would_break_out_of_a_directive_is_refused_by_name(site, field, resources):
    with pytest.raises(ResourceError) as raised:
        site.prepare("true", **resources)
    assert raised.value.field == f"resources.{field}"


@on(WITH_QUEUE)
def test_a_server_that_is_down_is_no_news(site):
    job, request = held_job(site), site.prepare("true")
    site.server.stop()
    try:
        with ThreadPoolExecutor(4) as pool:  # each command retries for some seconds
            sending = pool.submit(site.send, request)
            questions = [
                pool.submit(site.status, job),
                pool.submit(site.find, [job]),
                pool.submit(site.queues),
            ]
    finally:
        site.server.start()
    for question in questions:
        assert isinstance(question.exception(), SchedulerUnavailable)
    submission, unsent = sending.result()
    assert submission.verdict in (Verdict.DEFERRED, Verdict.UNKNOWN)
    assert site.find([job, unsent]) == {job.name: job.id}
    assert site.status(job).state is JobState.HELD
