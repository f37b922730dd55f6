import re
from itertools import pairwise

import pytest
from django.db import connection
from tensorboard.compat.proto import event_pb2

from experiments.engine.ingest import discovery
from experiments.files import filestore, log_search
from experiments.files import logs as log_files
from experiments.files.logs import of_run
from experiments.metrics import records
from experiments.models import Stream
from experiments.readers.events import FILE_HEADER, frame
from tests.cast import logs
from tests.experiments.engine.live_runs import LiveRun, curves

SECRET = "opensesame42"
TOKEN = "hf_Zk3vQ8pLw2Xn7RtY5bHc9JdM4sFg6AeU1o"


def everything_stored(settings):
    with connection.cursor() as cursor:
        rows = [
            [bytes(it) if isinstance(it, memoryview) else it for it in row]
            for table in connection.introspection.table_names()
            if cursor.execute(f"SELECT * FROM {table}")
            for row in cursor.fetchall()
        ]
    return repr([rows, *(it.read_bytes() for it in settings.MEDIA_ROOT.rglob("*") if it.is_file())])


def test_secrets_that_polls_cut_in_two_are_stored_nowhere(submit, drive, settings):
    job = LiveRun(submit, drive, env={"MY_KEY": SECRET, "LR": "0.001", "DB_PASSWORD": "123456"})
    written = f"lr is 0.001\nusing {SECRET} and {TOKEN}\nstep 1 loss 0.123456\nopen"
    cuts = [0, written.index("esame"), written.index("7RtY"), written.index("loss"), len(written)]
    for start, end in pairwise(cuts):
        job.append(job.path("log"), written[start:end])
        job.poll()
        stored = everything_stored(settings)
        for part in (SECRET[:5], SECRET[5:], TOKEN[3:12], TOKEN[-9:]):
            assert not re.findall(f".{{0,80}}{part}", stored)
    run = job.finish()
    masked = f"lr is 0.001\nusing {'*' * 12} and hf_{'*' * 34}\nstep 1 loss 0.******\nopen"
    assert logs(run) == [masked]
    assert SECRET not in everything_stored(settings)
    assert [(1, 0.123456)] in curves(run).values()


@pytest.mark.parametrize(
    "keys",
    [
        {"command": 'echo "RuntimeError: $MY_KEY was refused"; exit 1'},
        {"command": "true", "setup": f"false {SECRET}"},
    ],
)
def test_a_failure_is_explained_without_the_secret(submit, drive, keys):
    experiment = submit(**keys, env={"MY_KEY": SECRET})
    drive()
    experiment.refresh_from_db()
    run = experiment.runs.get()
    said = [experiment.message, run.message, run.attempts.get().failure_detail]
    assert SECRET not in repr([*said, *experiment.events.values_list("message")])
    assert "*** was refused" in run.message or "false [hidden]" in run.message


def text_summary(text):
    event = event_pb2.Event(step=1)
    value = event.summary.value.add(tag="args")
    value.metadata.plugin_data.plugin_name = "text"
    value.tensor.string_val.append(text)
    return FILE_HEADER + frame(event.SerializeToString())


def test_text_summaries_are_masked(submit, drive, settings):
    job = LiveRun(submit, drive, env={"MY_KEY": SECRET})
    job.append("events.out.tfevents.1.node", text_summary(f"lr 0.1 with {SECRET}".encode()))
    job.finish()
    stream = Stream.objects.get(kind="events")
    place = records.series_by_tag(stream)["args"].latest
    shown = records.tensor_at(stream, place.offset, place.position)
    assert shown.string_val == [b"lr 0.1 with ************"]
    assert SECRET not in everything_stored(settings)


def test_ranks_above_the_cap_are_gathered_at_the_end(submit, drive, monkeypatch):
    monkeypatch.setattr(log_files, "MAX_RANKS", 1)
    report = """echo '{"loss": '$QBOARD_RANK} >>$QBOARD_METRICS"""
    job = LiveRun(submit, drive, ranks=3, first=report)
    assert not log_search.search_run(job.poll(), of_run(job.run), "absent").complete
    run = job.finish()
    assert sorted((one.rank, one.last) for one in run.series.all()) == [(0, 0), (1, 1), (2, 2)]
    assert log_search.search_run(run, of_run(run), "absent").complete


def test_a_rank_that_fails_is_gathered_whatever_the_caps(submit, drive, monkeypatch):
    monkeypatch.setattr(log_files, "MAX_RANKS", 1)
    for cap, value in {"MAX_LATE_RANKS": 1, "MAX_LATE_BYTES": 0}.items():
        monkeypatch.setattr(discovery, cap, value)
    others = 'until [ "$(ls .qboard/ranks/*.log | wc -l)" = 3 ]; do sleep 0.1; done'
    command = f'echo "OSError: in $QBOARD_RANK"; {others}; exit $((QBOARD_RANK / 2 * 3))'
    experiment = submit(command, resources={"ranks_per_node": 3})
    drive()
    run = experiment.runs.get()
    assert "OSError: in 2" in run.message
    kept = {log.rank: filestore.read(log) for log in of_run(run).filter(kind="log")}
    assert kept.keys() == {0, 2}
    assert "Only 2 ranks are gathered. An objective across ranks is theirs alone." in run.warnings
    assert not log_search.search_run(run, of_run(run), "absent").complete
