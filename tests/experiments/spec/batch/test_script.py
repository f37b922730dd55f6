"""A batch script with the other keys of an experiment file."""

import pytest

from experiments.planning import planned_runs
from experiments.spec import SpecError, load, parse, spec_warnings
from experiments.spec.batch.advice import about_files_run, refuse_submitting_command
from experiments.spec.credentials import move_to_env

ARRAY = "#!/bin/bash\n#SBATCH -J sweep --array=1,3%2\npython train.py\n"
SEARCH = {"space": {"lr": {"type": "float", "low": 0.1, "high": 1}}, "method": "random"}


def spec(script, **keys):
    return parse({"cluster": "c", "script": script, **keys})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_stands_for_an_experiment_with_its_folder_as_the_code(tmp_path, encoding):
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs/job").write_text(ARRAY, encoding, newline="\r\n")
    (tmp_path / "a.yaml").write_text("script: jobs/job")
    expected = {
        "script": {"filename": "job", "text": ARRAY},
        "code": {"upload": f"{tmp_path}/jobs"},
    }
    assert load(tmp_path / "jobs/job") == load(tmp_path / "a.yaml") == expected


def test_an_array_becomes_runs_also_of_a_plan():
    alone, planned = spec(ARRAY), spec(ARRAY, plan=[{"id": "a", "n": 1}, {"array_index": 7}])
    assert (alone.name, alone.max_concurrent, spec_warnings(alone)) == ("sweep", 2, [])
    assert parse(alone.to_document()) == alone
    assert planned_runs(alone) == [("task-1", {"array_index": 1}), ("task-3", {"array_index": 3})]
    assert [run.label for run in planned_runs(planned)] == ["a-1", "a-3", "run-2"]
    assert spec("#SBATCH -d singleton\ntrue").max_concurrent == 1
    one_task = spec(ARRAY, search=SEARCH, params={"array_index": 3})
    assert {run.params["array_index"] for run in planned_runs(one_task)} == {3}


@pytest.mark.parametrize(
    ("script", "keys", "cause"),
    [
        (ARRAY, {"search": SEARCH}, "a search needs one run for each point"),
        (ARRAY, {"params": {"array_index": "x"}}, "needs a whole number"),
        (ARRAY, {"launcher": "srun"}, "Leave out the launcher"),
        (ARRAY, {"script_args": "a; b"}, "only arguments"),
        (ARRAY, {"script_args": "{{lr}}"}, "not a parameter"),
        (ARRAY, {"command": "true"}, "only one of"),
        (ARRAY, {"pack": {"nodes": 1, "walltime": "1h"}}, "cannot hold a batch script"),
        ("#!/bin/sh\npython a.py {{rl}}", {"params": {"lr": 1}}, "rl}} is not a parameter"),
        ("#!/usr/bin/python3\nx = {{lr}}", {"params": {"lr": 1}}, "line 2: placeholders are for"),
        ("#!/bin/sh\n#BSUB -n 2\ntrue", {}, "#BSUB lines, for LSF"),
        ("#!/bin/sh\n#SBATCH -N 2\n", {}, "no command"),
        ("train.sbatch", {}, "only a file's name"),
    ],
)
def test_what_cannot_work_is_refused(script, keys, cause):
    with pytest.raises(SpecError, match=cause) as refusal:
        spec(script, **keys)
    assert len(refusal.value.problems) == 1


def test_a_command_that_is_a_batch_script_points_to_script(tmp_path):
    with pytest.raises(SpecError, match=r"`script: a\.sh`"):
        refuse_submitting_command("cd jobs && sbatch -p gpu a.sh 5")
    for command in ("bash a.sbatch", "python a.py && sbatch a.sbatch"):
        refuse_submitting_command(command)
        [warning] = spec_warnings(parse({"name": "n", "cluster": "c", "command": command}))
        assert "`qboard submit a.sbatch --cluster NAME`" in warning
    (tmp_path / "a.sh").write_text(ARRAY)
    (tmp_path / "b.sh").write_text("true")
    [warning] = about_files_run("./b.sh; bash a.sh; bash c.sh", tmp_path)
    assert "`script: a.sh`" in warning


def test_credentials_move_to_env():
    first, second = "hf_" + "aB3" * 12, "hf_" + "Zy7" * 12
    text = f"#!/bin/sh\n#SBATCH --export=ALL,HF_TOKEN={first}\nexport OTHER_TOKEN={second}\n"
    moved = move_to_env({"script": text})
    assert "hf_" not in moved["script"]["text"]
    assert (moved["env"]["HF_TOKEN"], second in moved["env"].values()) == (first, True)
