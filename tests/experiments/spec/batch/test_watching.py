"""A watched script does what it did before, and fails if its work did. Bash runs each case."""

import subprocess
from pathlib import Path

import pytest

from experiments import remote
from experiments.spec.batch.watching import watched
from tests.services import wait_for

# It exits with its last argument, if that is a number.
PROGRAM = '#!/bin/bash\necho "${0##*/} ran"\n[[ ${!#} == *[!0-9]* ]] || exit "${!#}"\n'


@pytest.fixture
def bash(tmp_path):
    for name in ("python", "srun", "lmp", "module", "sim"):
        (tmp_path / name).write_text(PROGRAM)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "rank.log").touch()
    environment = {
        "PATH": f"{tmp_path}:/usr/bin:/bin",
        "QBOARD_BIN": str(Path(remote.__file__).parent),
        "QBOARD_ATTEMPT_DIR": str(tmp_path),
        "QBOARD_METRICS": str(tmp_path / "rank.jsonl"),
    }
    options = {"cwd": tmp_path, "env": environment, "text": True, "timeout": 60}
    return lambda text: subprocess.run(["bash", "-c", text], capture_output=True, **options)


def failure(bash, script):
    script += "\necho after $? ${PIPESTATUS[*]} $LINENO"
    plain, done = bash(script), bash(watched(script, has_ranks=False).text)
    assert (done.returncode, done.stderr) == (plain.returncode, plain.stderr)
    assert sorted(done.stdout.splitlines()) == sorted(plain.stdout.splitlines())
    return bash('source "$QBOARD_BIN/batch.sh"; qboard_first_failure programs').stdout


@pytest.mark.parametrize(
    "script",
    [
        "python train.py 3",
        "TIMEFORMAT=; time A=1 srun python run.py \\\n 3 2>&1 | tee log",
        "set -e; python train.py 3 | cat",
        "set +e; timeout 1h ./sim 3; python plot.py",
        "lmp 3; python plot.py",
        "python -c 'import sys' 3",
        "python prep.py; python -c 'fit(epochs)' 3",
        "python train.py 3 || echo failed",
        "python prep.py; python run.py 3 || true; python plot.py",
        "if python train.py 3; then echo yes; else echo no; fi",
        "python train.py 3\nif [ $? != 0 ]; then python notify.py; fi",
        "for code in 3 0; do python train.py $code || echo failed; done",
        "for try in 1 2; do python train.py 3 && break; done",
        "go() { python train.py $1; }; go 3; go 0",
        "CMD='python train.py 3'; $CMD",
        "eval 'python run.py 3'",
        "python run.py -c config 3; python run.py",
        "last=$(python train.py 3 | tail -1; exit 3)",
        "python train.py 3 <<END\ntext\nEND",
        "python train.py 3 & python train.py 0 & wait",
        "set -u; python train.py 3 & job=$!; wait $job",
        "python train.py 3 & wait -n",
        "python train.py 3 & printf -v slow '%*s' 9000000 ''; wait -n",
        "python train.py 3 | cat & wait",
        "(cd . && python train.py 3) & sleep 0.1; wait",
        "python train.py; python evaluate.py 3",
        "python tokenize.py; python train_and_eval.py 3 || echo failed",
    ],
)
def test_a_program_that_dies_is_noted(bash, script):
    assert failure(bash, script).startswith("3 ")


def test_a_trainer_that_is_not_installed_is_noted(bash):
    assert failure(bash, "python prep.py; fairseq-train data") == "127 fairseq-train data\n"


@pytest.mark.parametrize(
    "script",
    [
        "module purge 1; nvidia-smi; /usr/bin/nvidia-smi -L; nvcc --version; source nothing",
        "grep -q x /dev/null; [ -d x ] && echo no; mkdir .; rm x; cp x y; which x; ls *.pt",
        "conda activate x; pip list | grep torch; git rev-parse HEAD; python --version 1",
        'TERM= clear; eval "$(echo false)"; eval "cp x y"; lmp 1; python train.py',
        "srun nvidia-smi 9; srun -n1 hostname 1",
        "site-banner; python train.py; site-usage",
        "python -c 'import torch' 1; python run.py",
        "python train.py; python plot.py 1 || true",
        "if python has_data.py 1; then :; fi; python train.py",
        "python train.py --gpu 3 || python train.py --cpu",
        "for code in 3 3 0; do python train.py $code && break; done",
        "n=2; until python train.py $n; do n=$((n - 1)); done",
        "python train.py 3\nif [ $? != 0 ]; then python train.py --resume; fi",
        "bash -c 'exec sleep 60' & monitor=$!; python train.py; kill $monitor; wait",
        "python train.py | tee log; echo ${PIPESTATUS[*]}",
        "set -euo pipefail; trap 'echo no' ERR; python train.py & wait; wait",
    ],
)
def test_what_is_harmless_or_mended_is_not(bash, script):
    assert failure(bash, script) == ""


def test_a_trap_interrupts_a_wait_and_can_signal_the_program(bash):
    script = """trap 'kill -USR1 $job' USR1
        bash -c 'trap "echo saved; exit 3" USR1; sleep 0.3; kill -USR1 $PPID
          while :; do sleep 0.05; done' & job=$!
        wait; wait $job"""
    assert failure(bash, script).startswith("3 ")


def test_output_for_a_log_file_also_reaches_the_runs_log(bash, tmp_path):
    script = "echo old >a.log; A=1 python train.py 3 >>a.log 2>&1; python train.py >data.bin"
    assert failure(bash, script).startswith("3 ")
    assert (tmp_path / "a.log").read_text() == "old\npython ran\n"
    assert (tmp_path / "rank.log").read_text() == "python ran\n"


def test_so_does_that_of_the_only_program_in_the_background(bash, tmp_path):
    (tmp_path / "main.sh").write_text("echo $$")
    done = bash(watched("bash main.sh >a.log & wait; echo $!", has_ranks=False).text)
    assert wait_for((tmp_path / "rank.log").read_text, "its line") == done.stdout
    for several in ("for n in 1 2; do %s & done", "for n in 1 2; do (%s) & done"):
        text = watched(several % "python train.py >$n.log", has_ranks=False).text
        assert "qboard_shown" not in text
        assert "followed" not in text


def test_so_does_that_of_a_loop_and_of_the_whole_script(bash, tmp_path):
    failure(bash, "for n in 1 2; do python train.py; done >a.log; exec &>b.log; echo all")
    wait_for(lambda: "after" in (tmp_path / "rank.log").read_text(), "the last line")
    assert (tmp_path / "rank.log").read_text() == "python ran\npython ran\nall\nafter 0 0 2\n"


@pytest.mark.parametrize(
    ("script", "is_labelled"),
    [
        ("srun python train.py --output x", True),
        ("exec srun -n 2 python train.py", True),
        ("srun python train.py | tee log &", True),
        ('RUN="srun -n 2"; ip=$($RUN hostname); $RUN python train.py', False),
        ('CMD="srun -n 2"\necho $CMD\n${CMD} python train.py', True),
        ("ip=$(srun -N1 python address.py)", False),
        ("srun python hosts.py | sort", False),
        ("srun python run.py >out; grep '^loss' out", False),
        ("srun -o rank-%t.log python train.py", False),
        ("f() { srun python run.py; }; x=$(f)", False),
        ("srun hostname", False),
        ("srun python train_eval.py", True),
        ("srun python finetune_summarization.py", True),
        ("srun python plot_training.py", False),
        ("srun python train_test_split.py", False),
    ],
)
def test_ranks_are_labelled_unless_the_script_reads_their_output(script, is_labelled):
    assert ("srun --label" in watched(script, has_ranks=True).text) == is_labelled
    assert "--label" not in watched(script, has_ranks=False).text
