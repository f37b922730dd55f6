"""Where a run's curves come from, through the engine on the local cluster."""

import json
import math
from dataclasses import replace
from functools import partial

import pytest

from experiments.engine.ingest import curves as engine_curves
from experiments.engine.ingest import discovery
from experiments.files import filestore
from experiments.files import logs as log_files
from experiments.metrics import store
from experiments.queries import evidence
from experiments.readers.kinds import KINDS
from experiments.readers.points import MAX_LINE_BYTES, MAX_TAGS
from experiments.services import actions
from tests.experiments.engine.live_runs import LiveRun, curves, event_file

EVENTS = "events.out.tfevents.1700000000.node7.41.0"
LOSSES = [(step, 2 / (step + 2) + 0.01 * math.sin(step)) for step in range(1, 41)]


@pytest.fixture
def live(submit, drive):
    return partial(LiveRun, submit, drive)


def lines(rows, tag="loss"):
    return "".join(json.dumps({"step": step, tag: value}) + "\n" for step, value in rows)


def printed(rows, tag="loss"):
    return "".join(f"step {step} {tag}={value:.4f}\n" for step, value in rows)


def kinds(run):
    return sorted(store.visible([run.pk]).values_list("kind", "tag", "count"))


def test_ranks_event_files_stay_apart_in_one_directory_or_in_their_own(live):
    job = live(ranks=2)
    host = job.host
    for rank in (0, 1):
        data = event_file(loss=[(1, rank + 0.5)])
        pid = job.stream("log", rank).pid
        job.append(f"shared/events.out.tfevents.1700000000.{host}.example.org.{pid}.0", data)
        job.append(f"runs/rank{rank}/events.out.tfevents.1700000000.{host}", data)
        job.append(f"unknown/events.out.tfevents.170000000{rank}.{host}", data)
    assert curves(job.finish()) == {
        (f"{host}/rank-0/shared", "loss"): [(1, 0.5)],
        (f"{host}/rank-1/shared", "loss"): [(1, 1.5)],
        (f"{host}/rank-0/rank0", "loss"): [(1, 0.5)],
        (f"{host}/rank-1/rank1", "loss"): [(1, 1.5)],
        ("unknown", "loss"): [(1, 0.5)],
        (f"unknown (1700000001.{host})", "loss"): [(1, 1.5)],
    }


def test_a_directory_is_one_source_however_many_files_it_has(live):
    job = live()
    job.append(f"logs/train/{EVENTS}", event_file(loss=[(0, 4), (1, 3)]))
    job.append(f"logs/validation/{EVENTS}", event_file(loss=[(1, 5)]))
    job.poll()
    job.append("logs/train/events.out.tfevents.1700000100.node7.52.0", event_file(loss=[(2, 1)]))
    run = job.finish()
    assert curves(run) == {
        ("logs/train", "loss"): [(0, 4), (1, 3), (2, 1)],
        ("logs/validation", "loss"): [(1, 5)],
    }
    assert run.objective == 5


def test_event_files_that_came_with_the_code_are_never_collected(live):
    job = live(files={f"runs/old/{EVENTS}": "from an earlier day", "train.py": ""})
    job.append(f"runs/old/{EVENTS}1", event_file(loss=[(1, 2)]))
    job.poll()
    run = job.finish()
    assert (job.directory / "runs/old" / EVENTS).exists()
    paths = run.attempts.get().streams.filter(kind="events").values_list("path", flat=True)
    assert (list(paths), run.warnings) == ([f"runs/old/{EVENTS}1"], [])


def test_a_cut_record_waits_and_a_corrupt_one_is_skipped_with_a_warning(live):
    job = live()
    data = bytearray(event_file(loss=[(step, step) for step in range(1, 6)]))
    ends = [len(event_file(loss=[(1, 1)] * count)) for count in range(5)]
    data[ends[4] - 6] ^= 0xFF
    job.append(EVENTS, data[: ends[2] - 3])
    run = job.poll()
    assert (curves(run), run.warnings) == ({("events", "loss"): [(1, 1)]}, [])
    job.append(EVENTS, data[ends[2] - 3 :])
    run = job.finish()
    assert curves(run) == {("events", "loss"): [(1, 1), (2, 2), (3, 3), (5, 5)]}
    [warning] = run.warnings
    assert warning.startswith(EVENTS)
    assert f"byte {ends[3]}" in warning


def test_a_metrics_file_that_is_overwritten_repeats_no_step(live):
    job = live()
    job.append(job.path("lines"), lines([(1, 9.0), (2, 8.0), (3, 7.0)]))
    job.poll()
    job.path("lines").write_text(lines([(2, 0.5)]))
    job.poll()
    job.poll()
    job.append(job.path("lines"), lines([(3, 0.25)]))
    run = job.finish()
    assert list(curves(run).values()) == [[(1, 9), (2, 0.5), (3, 0.25)]]
    assert "QBOARD_METRICS of rank 0: It was overwritten" in run.warnings[0]


def test_printed_losses_need_no_configuration_and_may_be_extended_or_switched_off(submit, drive):
    script = {
        "train.py": 'print("lr=0.01")\nfor epoch in (1, 2):\n'
        '    print(f"Epoch {epoch}/2 - loss: {1 / epoch:.4f}\\n<{epoch}0|-{epoch}.5>")\n'
    }
    pattern = r"<(?P<step>\d+)\|(?P<energy>\S+)>"
    loss, energy = {"loss": [(1, 1), (2, 0.5)]}, {"energy": [(10, -1.5), (20, -2.5)]}
    cases = [
        ({}, loss),
        ({"patterns": [pattern]}, loss | energy),
        ({"logs": False}, {}),
        ({"logs": False, "patterns": [pattern]}, energy),
    ]
    experiments = [submit("python3 train.py", script, metrics=metrics) for metrics, _ in cases]
    drive()
    for experiment, (_, expected) in zip(experiments, cases, strict=True):
        assert {tag: rows for (_, tag), rows in curves(experiment.runs.get()).items()} == expected


@pytest.mark.parametrize("first", ["log", "lines"])
def test_a_value_that_is_printed_and_written_shows_once(live, first):
    job = live()
    texts = {"log": printed(LOSSES), "lines": lines(LOSSES)}
    for kind in sorted(texts, key=lambda kind: kind != first):
        job.append(job.path(kind), texts[kind])
        assert len(kinds(job.poll())) == 1
    run = job.finish()
    assert list(curves(run).values()) == [LOSSES]


def test_keras_spells_its_tags_and_counts_its_epochs_otherwise_in_its_files(live):
    job = live()
    history = {"train": [0.912345, 0.512345], "validation": [0.823456, 0.623456]}
    for epoch, (loss, val_loss) in enumerate(zip(*history.values(), strict=True), 1):
        values = f"loss: {loss:.4f} - accuracy: 0.{epoch}100 - val_loss: {val_loss:.4f}"
        job.append(job.path("log"), f"Epoch {epoch}/2\n10/10 - 1s - {values}\n")
    for phase, losses in history.items():
        job.append(f"logs/{phase}/{EVENTS}", event_file(epoch_loss=list(enumerate(losses))))
    run = job.finish()
    assert kinds(run) == [("events", "epoch_loss", 2)] * 2 + [("printed", "accuracy", 2)]
    assert run.objective == pytest.approx(0.623456, abs=1e-7)


def test_a_log_that_mixes_federated_nodes_echoes_them_together(live):
    job = live()
    for step, value in LOSSES:
        node, round_ = "ab"[step % 2], (step + 1) // 2
        line = json.dumps({"node": node, "round": round_, "loss": value})
        job.append(job.path("lines"), f"{line}\n")
        job.append(job.path("log"), printed([(round_, value)]))
    assert len(kinds(job.poll())) == 2
    assert job.finish().series.get(kind="printed").count == 40
    assert kinds(job.run) == [("lines", "loss", 20)] * 2


def test_a_different_value_is_no_echo_whatever_its_tag(live):
    job = live()
    job.append(job.path("lines"), lines(LOSSES) + lines([(1, 1.0), (2, 1.0)], "train_acc"))
    job.append(job.path("log"), printed([(step, value + 0.003) for step, value in LOSSES]))
    job.append(job.path("log"), printed([(1, 1.0), (2, 1.0)], "val_acc"))
    assert kinds(job.finish()) == [
        ("lines", "loss", 40),
        ("lines", "train_acc", 2),
        ("printed", "loss", 40),
        ("printed", "val_acc", 2),
    ]


@pytest.mark.parametrize(
    ("written", "shown_meanwhile"),
    [(LOSSES[:25], ["lines"]), (LOSSES[9::10], ["lines", "printed"])],
    ids=["never flushed", "every tenth"],
)
def test_printed_points_that_the_file_lacks_are_kept(live, written, shown_meanwhile):
    job = live()
    job.append(job.path("lines"), lines(written))
    job.append(job.path("log"), printed(LOSSES))
    assert [kind for kind, _, _ in kinds(job.poll())] == shown_meanwhile
    shown = store.visible([job.finish().pk])
    points = sorted((step, value) for one in shown for step, _, value in store.read(one).tolist())
    assert points == [row if row in written else (row[0], round(row[1], 4)) for row in LOSSES]


def test_a_nan_loss_stops_the_run_only_if_asked(submit, drive):
    script = "echo 'step 1 loss=0.5'; echo 'step 2 loss=nan'"
    stopped = submit(f"{script}; sleep 600", metrics={"stop_on_nan": True}, tensorboard=False)
    left = submit(f"{script}; sleep 1")
    drive()
    run = stopped.runs.get()
    assert (run.state, run.reason, run.message) == ("stopped", "nan", "loss is nan at step 2.")
    assert left.runs.get().state == "succeeded"
    for experiment in (stopped, left):
        [finding] = evidence.findings(experiment.runs.get())
        assert finding.code == "nan_loss"
        assert "step 2" in finding.evidence


def test_passing_a_cap_gives_a_warning_while_another_run_goes_on(live, monkeypatch):
    monkeypatch.setattr(filestore, "MAX_LOG_BYTES", 2**16)
    greedy, modest = live(), live()
    many = {f"tag{number}": 1.0 for number in range(MAX_TAGS + 1)}
    greedy.append(greedy.path("lines"), json.dumps(many) + "\n" + "x" * MAX_LINE_BYTES + "x\n")
    greedy.append(greedy.path("log"), ("y" * 5000 + "\n") * 700 + "result: 0.25\n")
    modest.append(modest.path("lines"), lines(LOSSES))
    assert list(curves(modest.poll()).values()) == [LOSSES]
    assert greedy.stream("log").offset < greedy.path("log").stat().st_size
    (modest.directory / "over").touch()
    run = greedy.finish()
    assert (run.state, run.objective, run.series.count()) == ("succeeded", 0.25, MAX_TAGS)
    assert len(run.warnings) == 3
    for cap in (f"{MAX_TAGS} curves", "not a JSON object", "its start and its end"):
        assert cap in " ".join(run.warnings)
    log = greedy.stream("log")
    assert filestore.first_gap(log) == (2**20, 2**21)
    assert filestore.log_tail(log).endswith(b"result: 0.25\n")
    assert modest.poll().warnings == []


def test_ranks_files_and_curves_beyond_a_runs_caps_are_left_out_with_a_warning(
    submit, drive, monkeypatch
):
    monkeypatch.setattr(log_files, "MAX_RANKS", 2)
    monkeypatch.setattr(discovery, "MAX_LATE_RANKS", 0)
    monkeypatch.setitem(KINDS, "events", replace(KINDS["events"], max_files=1))
    monkeypatch.setattr(engine_curves, "MAX_SERIES", 3)
    line = json.dumps({"a": 1, "b": 2, "c": 3, "d": 4, "loss": 0.5})
    command = f"echo '{line}' >>$QBOARD_METRICS; touch events.out.tfevents.1.$QBOARD_RANK"
    experiment = submit(command, resources={"ranks_per_node": 3})
    drive()
    run = experiment.runs.get()
    assert (run.state, run.objective) == ("succeeded", 0.5)
    assert set(run.series.values_list("rank", flat=True)) == {0, 1}
    assert sorted(it for it in run.warnings if "when the run ends" not in it) == [
        "Of a run's TensorBoard event files, only 1 are read.",
        "Only 2 ranks are gathered. An objective across ranks is theirs alone.",
        "Only the first 3 curves of a run are kept.",
    ]


TWO_PARTS = {"continuation": {"max_attempts": 2}, "resources": {"walltime": "5m"}}


@pytest.mark.parametrize(("code", "counted"), [(75, [1, 2, 3, 4]), (1, [1, 2])])
def test_counted_steps_run_on_in_a_continuation_but_not_in_a_rerun(submit, drive, code, counted):
    command = """for n in 1 2; do
        echo "{\\"reward\\": 0.$n}"; echo "{\\"epoch\\": $n, \\"error\\": 0.$n}"
    done >> "$QBOARD_METRICS"
    for n in 1 2; do echo "loss: 0.$n"; echo "step $n accuracy: 0.$n"; done; exit """
    experiment = submit(f"{command}{code}", **TWO_PARTS)
    drive()
    run = experiment.runs.get()
    if code == 1:
        actions.rerun_failed(experiment, experiment.account.user, [run.pk])
        drive()
    assert run.attempts.count() == 2
    steps = {tag: [step for step, _ in pairs] for (_, tag), pairs in curves(run).items()}
    assert steps == {"reward": counted, "loss": counted, "error": [1, 2], "accuracy": [1, 2]}


def test_a_run_is_ranked_by_its_true_last_value(submit, drive):
    many = "import json; print(json.dumps({f't{n:040}': 1 for n in range(2100)} | {'loss': 0.25}))"
    commands = [
        r"printf '[0] loss: 0.9\n[1] loss: 0.5\n[2] loss: 0.25'",
        r"printf 'step 1 loss 0.25\nstep 2 loss 0.'",
        """printf '{"step": %s, "loss": %s}\\n' 0 3 1 2 2 1.5 0 1 1 0.25 >>"$QBOARD_METRICS" """,
        f'python3 -c "{many}" >>"$QBOARD_METRICS"',
    ]
    experiments = [submit(command, objective={"metric": "loss"}) for command in commands]
    killed = submit(r"printf 'step 1 loss 0.25\nstep 2 loss 0.1'; exit 1")
    drive()
    assert [experiment.runs.get().objective for experiment in experiments] == [0.25] * 4
    assert list(curves(killed.runs.get()).values()) == [[(1, 0.25)]]


def test_a_continuation_replaces_only_the_epoch_that_it_repeats(submit, drive):
    command = """echo >>"$QBOARD_CHECKPOINT_DIR/n"; n=$(wc -l <"$QBOARD_CHECKPOINT_DIR/n")
    for epoch in $n $((n + 1)); do for step in 1 2; do
        echo "epoch $epoch step $step loss $n.5"
    done; done; exit 75"""
    run = submit(command, **TWO_PARTS).runs.get()
    drive()
    assert list(curves(run).values()) == [list(enumerate([1.5] * 2 + [2.5] * 4, 1))]
