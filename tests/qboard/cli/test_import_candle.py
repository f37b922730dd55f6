import os
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from experiments.spec import load, loads, parse
from experiments.spec.candle.settings import Settings
from experiments.spec.candle.words import UNKNOWN
from qboard.cli.import_candle import command
from tests.experiments.spec.documents import seeded

SYSTEM = """#!/bin/bash
# The job's size
export PROCS=${PROCS:-6} PPN=${PPN:-2}
# export QUEUE=old
export QUEUE=${QUEUE:-debug}
export WALLTIME=120  # minutes
export SH_TIMEOUT=${SH_TIMEOUT:-}
BENCHMARK_TIMEOUT=${BENCHMARK_TIMEOUT:-600}
export TURBINE_LOG=$(touch ran)
touch ran
"""
SEARCH = """
DESIGN_SIZE=${DESIGN_SIZE:-4}; PROPOSE_POINTS=2
if [ "$MODEL_NAME" = "nt3" ]; then
    PARAM_SET_FILE=${PARAM_SET_FILE:-$EMEWS_PROJECT_ROOT/data/nt3.R}
elif [[ $MODEL_NAME == uno ]]; then
    PARAM_SET_FILE=uno.R
else
    echo "Unknown model"
    exit 1
fi
MAX_ITERATIONS=3
"""


@pytest.fixture
def convert(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("test", "data", "model"):
        Path(name).mkdir()
    Path("test/cfg-sys-1.sh").write_text(SYSTEM)
    Path("test/cfg-prm-1.sh").write_text(SEARCH, newline="\r\n")
    Path("data/nt3.R").write_text('param.set <- makeParamSet(makeNumericParam("lr", 0, 1))')

    def convert(*arguments, **variables):
        environment = dict.fromkeys(name for name in os.environ if "PYTEST" not in name) | variables
        return CliRunner().invoke(command, ["test/cfg-sys-1.sh", *arguments], env=environment)

    return convert


def test_a_search_is_carried_over_with_the_environments_overrides(convert):
    variables = {"MODEL_NAME": "nt3", "MODEL_PYTHON_DIR": "model", "PROJECT": "0042"}
    result = convert(
        "test/cfg-prm-1.sh", "-o", "data/e.yaml", "--set", "QUEUE=gpu", WALLTIME="5", **variables
    )
    spec = parse(load("data/e.yaml"))
    assert (spec.candle.script, spec.candle.timeout) == ("nt3_baseline_keras2", 600)
    assert spec.code.upload == str(Path("model").resolve())
    assert (spec.resources.queue, spec.resources.allocation) == ("gpu", "0042")
    assert (spec.max_concurrent, spec.pack.nodes, spec.pack.walltime) == (4, 2, 7200)
    assert (list(spec.search.space), spec.search.budget) == (["lr"], 10)
    assert "TURBINE_LOG (cfg-sys-1.sh line 9) is not carried over" in result.stderr
    assert 'line 10: "touch ran" was not run' in result.stderr
    assert not Path("ran").exists()


def test_a_plan_reserves_one_process_and_is_not_packed_without_a_limit_for_each_run(convert):
    Path("upf.txt").write_text('{"id": "a"}')
    result = convert("--plan", "upf.txt", MODEL_PYTHON_SCRIPT="m", BENCHMARK_TIMEOUT="-1")
    document = loads(result.stdout)
    assert (document["plan"], document["max_concurrent"]) == ("upf.txt", 5)
    assert document["resources"]["walltime"] == "02:00:00"
    assert 'add pack: {nodes: 3, walltime: "02:00:00"}' in result.stderr


@pytest.mark.parametrize(("written", "walltime"), [("00:90:00", "01:30:00"), ("12:00", None)])
def test_a_schedulers_walltime_is_carried_over_unless_it_is_ambiguous(convert, written, walltime):
    Path("site.sh").write_text(f"WALLTIME={written}")
    result = convert("site.sh", MODEL_NAME="nt3")
    assert loads(result.stdout).get("pack", {}).get("walltime") == walltime
    assert ("WALLTIME (site.sh line 1) is not carried over" in result.stderr) == (not walltime)


def test_a_missing_parameter_set_is_pointed_out(convert):
    result = convert("test/cfg-prm-1.sh", MODEL_NAME="uno")
    assert "Correct before submitting: search.space: cannot read uno.R" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "MODEL_NAME="], "neither MODEL_NAME nor"),
        (["--set", "PROCS=many"], 'PROCS (cfg-sys-1.sh line 3) is "many"'),
        (["--set", "PROCS=1"], "no run is left"),
        (["absent.sh"], "cannot read absent.sh"),
        (["-o", "data/nt3.R"], "File exists"),
    ],
)
def test_bad_input_exits_2(convert, arguments, message):
    result = convert(*arguments, MODEL_NAME="nt3")
    assert result.exit_code == 2
    assert message in result.stderr


def value_of_x(script):
    settings = Settings({"SET": "env", "EMPTY": ""})
    settings.read("cfg.sh", script)
    return settings.variables.get("X", "")


@pytest.mark.parametrize(
    "script",
    [
        'X=\'a $b\'"$SET \\" \\n"\\ c#d # e',
        'X=${EMPTY:-a}${EMPTY-b}${NONE-"c d"}${SET:+e}${NONE:-${SET}}',
        ': "${X:=a}"; X+=b',
        "X=a\nunset X\nexport X=${X=b} \\\n Y=c",
        "X=a; X=b echo",
        '[ -z "$SET" ] && X=a || X=b',
        "if [[ $SET == e* && ${NONE:-} == '' ]]\nthen X=a\nelse X=b\nfi",
        "if [ 1 -gt 2 ] || ! [ a != a ]; then if test ''; then X=a; else X=b; fi; fi",
        "if [ a = a ]; then X=a; elif [ b = b ]; then X=b; fi",
        "case $SET in\n a) X=a;;\n b | e*)\n X=b\n ;;\n *) X=c\nesac",
        "X=a\nf() {\n X=b\n}\nfunction g { X=c; }",
        "X=a\n: <<END\nX=b it's\nEND\n( Y=1; X=c )",
    ],
)
def test_settings_are_read_as_a_real_bash_reads_them(script):
    command = ["bash", "-c", f'{{\n{script}\n}} >&2; printf %s "$X"']
    printed = subprocess.check_output(command, env={"SET": "env", "EMPTY": ""}, text=True)
    assert value_of_x(script) == printed


@pytest.mark.parametrize(
    "script",
    [
        'X=$(cd "$(dirname "$0")"; pwd)',
        "X=$NONE/data",
        "X=a; if [ -d /data ]; then X=b; fi",
        "for n in 1 2; do X=$n; done",
    ],
)
def test_what_only_running_would_tell_is_not_guessed(script):
    assert UNKNOWN in value_of_x(script)


@pytest.mark.parametrize("opener", ["$(", "${A:-", '"$(', "if a; then "])
def test_thousands_of_open_brackets_are_refused(opener):
    with pytest.raises(ValueError, match=r"line 1: .*(not closed|nested)"):
        value_of_x("X=a; " + opener * 5000)


SYNTAX = [
    *"'\"`\\$(){};|&#\n !",
    "X=",
    "${X:-",
    "if ",
    "then ",
    "fi",
    "case a in ",
    "esac",
    ";;",
    "[ ",
]


@seeded(400)
@given(st.lists(st.sampled_from(SYNTAX)).map("".join))
def test_any_script_is_read_or_refused_with_a_line(script):
    try:
        value_of_x(script)
    except ValueError as error:
        message = str(error)
    else:
        return
    assert message.startswith("line ")
