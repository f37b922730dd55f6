"""Curves from trackers' and loggers' files, and from picked numbers."""

import json
import sqlite3
from dataclasses import replace
from pathlib import Path

import pytest

from experiments.errors import ActionError
from experiments.metrics import recorded_settings, searched, store
from experiments.models import Stream
from experiments.readers import patterns, picker
from experiments.readers.kinds import KINDS
from experiments.services import picked_numbers
from experiments.spec import SpecError, parse
from tests.experiments.engine.live_runs import LiveRun, curves, event_file

RECORDED = Path(__file__).parents[1] / "readers/trackers/recorded"
HEADER = "epoch,val_loss\n"


def rows(*values, first=0):
    return "".join(f"{epoch},{value}\n" for epoch, value in enumerate(values, first))


def trainer_state(*values):
    history = [{"step": 10 * n, "eval_loss": it} for n, it in enumerate(values, 1)]
    return json.dumps({"log_history": history, "max_steps": 30})


def test_files_are_read_live_and_what_came_with_the_code_is_not(submit, drive):
    old = HEADER + rows(9.5, 8.5)
    code = {"results.csv": old, "appended.csv": old, "replaced.csv": old}
    live = LiveRun(submit, drive, files=code, first="mkdir source && cp -p results.csv source")
    live.append("predictions.csv", "id,label,loss\n" + "1,2,0.5\n" * 50_000)
    live.append("logs/metrics.csv", "lr,step\n0.1,0\n")
    assert curves(live.poll()) == {}
    assert sorted(searched.where_looked(live.run).not_metrics) == [
        "logs/metrics.csv",
        "predictions.csv",
    ]
    assert Stream.objects.get(path="predictions.csv").offset == 0

    live.append("appended.csv", rows(0.75, 0.25))
    (live.directory / "replaced.csv").write_text("epoch,mse\n" + rows(0.375, 0.125, 0.0625))
    (live.directory / "logs/metrics.csv").write_text("loss,lr,step\n,0.1,0\n2.5,,4\n")
    live.poll()
    assert curves(live.poll())["logs/metrics.csv", "loss"] == [(4, 2.5)]
    (live.directory / "logs/metrics.csv").write_text("acc,loss,step\n,2.5,4\n0.5,1.5,9\n")
    run = live.finish()
    assert {key: its for key, its in curves(run).items() if key[1] != "lr"} == {
        ("appended.csv", "val_loss"): [(0, 0.75), (1, 0.25)],
        ("replaced.csv", "mse"): [(0, 0.375), (1, 0.125), (2, 0.0625)],
        ("logs/metrics.csv", "loss"): [(4, 2.5), (9, 1.5)],
        ("logs/metrics.csv", "acc"): [(9, 0.5)],
    }
    assert (run.state, run.objective, run.warnings) == ("succeeded", 0.25, [])


def test_trackers_give_curves_and_settings(submit, drive):
    live = LiveRun(submit, drive)
    for day, name in enumerate(["plain", "resumed"]):
        recorded = (RECORDED / f"{name}.wandb").read_bytes()
        live.append(f"wandb/offline-run-2026010{day}_000000-a1/run-a1.wandb", recorded)
    folder = f"mlruns/0/{'c' * 32}"
    live.append(f"{folder}/metrics/val/dice", "1700000000000 0.5 3\n1700000001000 0.75 6\n")
    live.append(f"{folder}/params/api_key", "s3cr3t-Value-0123456789")
    live.append(f"{folder}/params/depth", "12")
    live.append("../checkpoints/checkpoint-10/trainer_state.json", trainer_state(0.9))
    live.append("../checkpoints/checkpoint-20/trainer_state.json", trainer_state(0.9, 0.8))
    live.append("../checkpoints/tb/events.out.tfevents.1.x", event_file(kl=[(1, 0.5)]))
    database = sqlite3.connect(live.directory / "mlflow.db")
    database.executescript(
        "CREATE TABLE runs (run_uuid, start_time, end_time);"
        "CREATE TABLE params (run_uuid, key, value);"
        "CREATE TABLE metrics (run_uuid, key, value, step, timestamp, is_nan);"
        "INSERT INTO metrics VALUES ('old', 'f1', 0.125, 1, 1000, 0);"
        "INSERT INTO metrics VALUES ('new', 'f1', 0.5, 2, 9e12, 0);"
        "UPDATE metrics SET timestamp = CAST(timestamp AS integer);"
    )
    live.poll()
    assert curves(live.poll())["mlflow.db", "f1"] == [(2, 0.5)]
    database.executescript("INSERT INTO metrics VALUES ('new', 'f1', 0.75, 4, 9000000000001, 0)")
    database.close()
    live.append("../checkpoints/checkpoint-30/trainer_state.json", trainer_state(0.9, 0.8, 0.7))
    run = live.finish()
    shown = curves(run)
    assert (run.state, run.warnings) == ("succeeded", [])
    assert shown["mlflow.db", "f1"] == [(2, 0.5), (4, 0.75)]
    assert shown["mlflow", "val/dice"] == [(3, 0.5), (6, 0.75)]
    assert shown["checkpoints/tb", "kl"] == [(1, 0.5)]
    assert shown["checkpoints/trainer_state.json", "eval_loss"] == [(10, 0.9), (20, 0.8), (30, 0.7)]
    steps = [step for step, _ in shown["wandb", "loss"]]
    assert steps == sorted(set(steps))
    settings = recorded_settings.of_run(run)
    assert (settings["depth"], settings["api_key"], settings["max_steps"]) == (12, "[hidden]", 30)


def test_what_is_logged_three_ways_shows_once(submit, drive):
    values = [0.912345, 0.723456, 0.634567]
    live = LiveRun(submit, drive)
    live.append("history.csv", HEADER + rows(*values))
    live.append("copy.csv", HEADER + rows(*values))
    live.append("tb/events.out.tfevents.1.x", event_file(val_loss=list(enumerate(values[:2]))))
    printed = "".join(f"epoch {n} val_loss {it:.3f}\n" for n, it in enumerate(values))
    live.append(live.path("log"), printed)
    assert list(curves(live.poll())) == [("tb", "val_loss")]  # it may only be late
    run = live.finish()
    assert curves(run) == {("copy.csv", "val_loss"): list(enumerate(values))}
    assert run.objective == values[-1]


def test_named_folders_give_a_run_only_its_own_curves(submit, drive, tmp_path):
    folder = tmp_path / "my logs"
    (folder / "a").mkdir(parents=True)
    (folder / "a/log.csv").write_text(HEADER + rows(9.5))
    (folder / "a/old.csv").write_text(HEADER + rows(8.5))
    own = 'mkdir -p "$LOGS/{{id}}"; printf "epoch,val_loss\\n1,{{x}}\\n" >>"$LOGS/{{id}}/log.csv"'
    # Both runs have started before either writes to the folder that they share.
    both = (
        'touch "$LOGS/{{id}}.up"; until [ -e "$LOGS/a.up" -a -e "$LOGS/b.up" ]; do sleep 0.1; done;'
        'mkdir -p "$LOGS/all"; printf "epoch,mse\\n1,{{x}}\\n" >"$LOGS/all/{{id}}.csv"'
    )
    experiment = submit(
        f"{own}; {both}",
        plan=[{"id": "a", "x": 0.25}, {"id": "b", "x": 0.5}],
        env={"LOGS": str(folder)},
        metrics={"paths": ["$LOGS/{{id}}", "${LOGS}/all", "$UNSET/tmp"]},
    )
    drive()
    for run, value in zip(experiment.runs.all(), (0.25, 0.5), strict=True):
        assert curves(run) == {(f"{run.label}/log.csv", "val_loss"): [(1, value)]}
        assert (run.state, run.objective) == ("succeeded", value)
        assert ["a folder of its own" in it for it in run.warnings] == [True]
        assert searched.where_looked(run).folders[2:] == [f"{folder}/{run.label}", f"{folder}/all"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [("logs/{{lr}}", "not a parameter"), ("logs/*", "not a folder"), ("a.csv", "not a folder")],
)
def test_a_path_that_cannot_work_is_refused(path, cause):
    with pytest.raises(SpecError, match=cause):
        parse({"name": "n", "cluster": "c", "command": "true", "metrics": {"paths": [path]}})


def test_a_picked_number_applies_to_stored_live_and_later_output(submit, drive, owner):
    line = "sweep done ~> 0.75 eV"
    live = LiveRun(submit, drive, objective={"metric": "gap", "goal": "min"})
    live.append(live.path("log"), f"{line}\nsweep done ~> 0.5 eV\n")
    experiment = live.poll().experiment
    pattern = picker.pattern_from(line, line.index("0.75"), "gap")
    assert picked_numbers.preview(live.stream("log"), pattern)["value"].tolist() == [0.75, 0.5]
    picked_numbers.add(experiment, owner, pattern)
    assert picked_numbers.picked(experiment) == [pattern]
    drive(lambda: not picked_numbers.pending_runs(experiment))
    live.append(live.path("log"), "sweep done ~> 0.25 eV\n")
    run = live.finish()
    assert (list(curves(run).values()), run.objective) == ([[(1, 0.75), (2, 0.5), (3, 0.25)]], 0.25)

    for change, objective in ((picked_numbers.remove, None), (picked_numbers.add, 0.25)):
        change(experiment, owner, pattern)
        drive(lambda: not picked_numbers.pending_runs(experiment))
        run.refresh_from_db()
        assert run.objective == objective
        assert store.visible([run.pk]).count() == bool(objective)
    with pytest.raises(ActionError, match="no such picked number"):
        picked_numbers.remove(experiment, owner, "other {gap}")


def test_a_curve_that_was_not_read_to_its_end_gives_no_objective(submit, drive, monkeypatch):
    monkeypatch.setitem(KINDS, "events", replace(KINDS["events"], max_files=1))
    capped = LiveRun(submit, drive)
    for epoch in (1, 2):
        capped.append(f"events.out.tfevents.{epoch}.x", event_file(loss=[(epoch, 1 / epoch)]))
    slow = LiveRun(submit, drive, metrics={"patterns": [r"L (?P<loss>\S+)"]})
    slow.append(slow.path("log"), "L 0.5\n")
    slow.poll()
    monkeypatch.setattr(patterns, "TIME_FOR_A_LINE", -100)
    slow.append(slow.path("log"), "L 0.25\nL 0.125\n")
    (capped.directory / "over").touch()
    slow.finish()
    for live, cause in ((slow, "too slow"), (capped, "only 1 are read")):
        live.run.refresh_from_db()
        assert (live.run.reason, live.run.objective) == ("output_lost", None)
        assert cause in live.run.message


def test_a_continued_run_extends_the_table_in_its_checkpoint_directory(submit, drive):
    command = (
        'cd "$QBOARD_CHECKPOINT_DIR"; if [ -e log.csv ]; then echo 2,0.25 >>log.csv; '
        'else printf "epoch,val_loss\\n0,0.75\\n1,0.5\\n" >log.csv; exit 75; fi'
    )
    run = submit(command, continuation=True, resources={"walltime": "2m"}).runs.get()
    drive()
    run.refresh_from_db()
    assert curves(run) == {("checkpoints/log.csv", "val_loss"): [(0, 0.75), (1, 0.5), (2, 0.25)]}
    assert (run.attempts.count(), run.objective) == (2, 0.25)


def test_only_fed_biomeds_directories_are_nodes(submit, drive, tmp_path):
    live = LiveRun(submit, drive, metrics={"paths": [str(tmp_path / "researcher")]})
    live.append("runs/exp1/events.out.tfevents.1.host", event_file(lr=[(1, 0.5)]))
    for node, loss in (("a", 0.25), ("b", 0.75)):
        folder = tmp_path / "researcher/var/experiments/Experiment_0003/runs" / node
        live.append(folder / "events.out.tfevents.1.host", event_file(loss=[(1, loss)]))
    run = live.finish()
    assert sorted(run.series.values_list("source", "node")) == [
        ("a", "a"),
        ("b", "b"),
        ("exp1", "host"),
    ]
    assert run.objective == 0.5
