import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusters.resources import Resources
from experiments.planning import planned_runs
from experiments.spec import SpecError, parse, spec_warnings
from tests.experiments.spec.documents import BASE, refusal, seeded, spec_with

SPACE = {"x": {"type": "float", "low": 0, "high": 1}}
LAYERS = {"type": "int", "low": 1, "high": 4}
FULL = BASE | {
    "project": "vision",
    "code": {"git": "git@example.org:lab/model.git", "ref": "v1.10"},
    "modules": ["gcc/9"],
    "env": {"THREADS": 4, "EMPTY": None},
    "setup": "source venv/bin/activate",
    "launcher": "mpirun",
    "launcher_args": "-x 'A B' ''",
    "resources": {"hosts": ["n1", "n2"], "memory": "1.5GB", "walltime": 90, "directives": ["-m e"]},
    "params": {"lr": 4e-5, "unset": None, "dense": [1, {"a": None}]},
    "objective": {"metric": "acc", "goal": "max"},
    "pack": {"nodes": 4, "walltime": "5-00:00:01", "idle_timeout": 30},
    "max_node_hours": 2.5,
    "metrics": {"patterns": [r"err (?P<error>\S+)"]},
    "timeline": True,
    "tags": ["a"],
}
RESTART = {"filename": "r.csv", "text": "y,x\n0.5,0.1\nNA,1\n"}
SEARCH = {"space": SPACE, "early_stopping": True, "warm_start": RESTART}


@pytest.mark.parametrize(
    "extra",
    [
        {},
        {"plan": [{"id": 7, "a": 1}, {"a": None}], "command": "run {{a}}"},
        {"search": SEARCH},
        {"search": {"space": SPACE, "warm_start": 12, "max_budget": 30}},
        {"command": None, "candle": {"model_name": "nt3", "timeout": 60}},
    ],
)
def test_the_stored_document_reads_back_as_the_same_spec(extra):
    spec = parse(FULL | extra)
    document = json.loads(json.dumps(spec.to_document(), allow_nan=False))
    assert parse(document) == spec
    document.pop("plan", None)
    assert parse(document).command == spec.command


def test_resources_are_given_in_seconds_and_megabytes():
    assert parse(FULL).resources.to_resources(4) == Resources(
        nodes=2,
        ranks_per_node=4,
        memory_mb=1536,
        walltime=5400,
        hosts=("n1", "n2"),
        directives=("-m e",),
    )


def test_text_stands_for_lists_and_numbers_for_text():
    spec = parse(FULL)
    assert spec.launcher_args == ["-x", "A B", ""]
    assert spec.env == {"THREADS": "4", "EMPTY": ""}


@pytest.mark.parametrize(
    ("written", "seconds"),
    [("1:00:00", 3600), ("1-02:00:00", 93600), ("90m", 5400), ("1H 30min", 5400), (1.5, 90)],
)
def test_walltimes(written, seconds):
    assert spec_with(resources={"walltime": written}).resources.walltime == seconds


def test_case_spaces_and_blanks_make_no_difference():
    typed = spec_with(Launcher=" MPIrun ", resources={"Ranks-Per-Node ": " 2 "}, project="")
    assert typed == spec_with(launcher="mpirun", resources={"ranks_per_node": 2})


def test_every_problem_is_reported_at_once():
    with pytest.raises(SpecError) as caught:
        parse({"clutser": "a", "command": "run {{x}}", "resources": {"nodes": 0, "memory": 4}})
    assert {problem.field for problem in caught.value.problems} == {
        *("name", "cluster", "clutser", "command", "resources.nodes", "resources.memory")
    }


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"resorces": {}}, "resorces: unknown key. Did you mean resources?"),
        ({"walltime": "1h"}, "Did you mean resources.walltime?"),
        ({"resources": {"partition": "a"}}, "Did you mean queue?"),
        ({"version": 2}, "version: this qboard reads version 1"),
        ({"Name": "b"}, "given twice"),
        ({"name": "a\nb"}, "name: must be one line"),
        ({"name": "a\0"}, "name: holds a NUL"),
        ({"params": {"a": "\ud800"}}, "params.a: holds half"),
        ({"params": {"a": float("nan")}}, "params.a: is not a finite number"),
        ({"candle": {"script": "m"}}, "command: give either command or candle"),
        ({"candle": {"script": "a/m.py"}, "command": None}, "candle.script:"),
        ({"launcher": "mpiexec"}, 'launcher: "mpiexec" is not one of plain'),
        ({"env": {"A-B": 1}}, "env.A-B:"),
        ({"env": {"QBOARD_RANK": 1}}, "env.QBOARD_RANK:"),
        ({"modules": ["--force"]}, "modules.0:"),
        ({"resources": {"walltime": "10:00"}}, "Write 10:00:00 or 10m00s"),
        ({"resources": {"walltime": 0}}, "resources.walltime: must be between"),
        ({"resources": {"nodes": True}}, "resources.nodes: expected a number"),
        ({"resources": {"nodes": 1.5}}, "resources.nodes: expected a whole number"),
        ({"resources": {"memory": 4000}}, "has no unit"),
        ({"resources": {"hosts": ["a", "A"]}}, "named twice"),
        ({"resources": {"hosts": ["a"], "nodes": 2}}, "resources.nodes: is 2, but hosts names 1"),
        ({"resources": {"directives": ["-a\nrm x"]}}, "resources.directives.0: must be one line"),
        ({"code": {"git": "a", "path": "/b"}}, "code: give exactly one"),
        ({"code": {"git": "--upload-pack=x"}}, "dash"),
        ({"code": {"git": "ssh://-oProxyCommand=x/y"}}, "dash"),
        ({"code": {"git": "ext::sh -c x"}}, "code.git: use a URL"),
        ({"code": {"git": "a", "ref": "-b"}}, "code.ref:"),
        ({"code": {"path": "src"}}, "code.path:"),
        ({"plan": [{}] * 2000, "params": {"a": "x" * 99999}}, "2,000 copies of params"),
        ({"plan": "upf.txt"}, 'plan: "upf.txt" is only a file\'s name'),
        ({"plan": [{}], "search": {"space": SPACE}}, "either plan or search"),
        ({"search": {"space": "/etc/passwd"}}, 'search.space: "/etc/passwd" is only'),
        ({"search": {"space": {"x": {"type": "int"}}}}, "search.space.x.low: is required"),
        ({"search": {"space": SPACE, "method": "grid"}}, "search.method: a grid cannot"),
        (
            {"search": {"space": dict.fromkeys("abcdefghijklmnop", LAYERS), "method": "grid"}},
            "the limit is 100,000",
        ),
        ({"pack": {"nodes": 2, "walltime": "1h"}}, "pack: needs resources.walltime"),
        (
            {"pack": {"nodes": 1, "walltime": "1h"}, "resources": {"walltime": "2h"}},
            "pack.walltime: is 01:00:00, but one run may take 02:00:00",
        ),
        ({"metrics": {"patterns": ["("]}}, "metrics.patterns:"),
        ({"command": "run {{rate}}", "params": {"rates": 1}}, "Did you mean {{rates}}?"),
        ({"command": "run {{a}}", "plan": [{"a": 1}, {}]}, '"run-2" of the plan has no value'),
    ],
)
def test_a_wrong_value_is_refused_with_its_field_and_cause(keys, message):
    assert message in refusal(**keys)


@pytest.mark.parametrize(
    "url", ["https://me:secret@example.org/r", "https://ghp_secret@example.org"]
)
def test_a_password_in_a_git_url_is_refused_without_repeating_it(url):
    message = refusal(code={"git": url})
    assert "password" in message
    assert "secret" not in message


@pytest.mark.parametrize(
    ("settings", "budget"),
    [
        ({}, 25),
        ({"max_budget": 60}, 60),
        ({"max_budget": 45, "max_iterations": 3}, 25),
        ({"max_budget": 12, "max_iterations": 3}, 12),
        ({"max_iterations": 0}, 10),
        ({"space": {"a": LAYERS}}, 4),
        ({"space": dict.fromkeys("abc", LAYERS), "method": "grid"}, 64),
    ],
)
def test_a_search_budget(settings, budget):
    assert spec_with(search={"space": SPACE} | settings).search.budget == budget


def test_planned_runs_lay_each_row_over_the_params():
    spec = spec_with(params={"a": 1, "b": 2}, plan=[{"id": "x", "a": 5}, {}])
    assert planned_runs(spec) == [("x", {"a": 5, "b": 2}), ("run-2", {"a": 1, "b": 2})]
    assert planned_runs(spec_with(params={"a": 1})) == [("run-1", {"a": 1})]


def test_a_grid_is_planned_whole():
    spec = spec_with(search={"space": {"a": LAYERS}, "method": "grid", "design_size": 2})
    assert sorted(run.params["a"] for run in planned_runs(spec)) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ({"command": "run {{b}}", "plan": [{"a": 1, "b": 1}, {"a": 2, "b": 1}]}, "a varies"),
        ({"command": "run # {{x}}", "search": {"space": SPACE}}, "x varies"),
        ({"plan": [{"a": 1}, {"a": "n/a"}]}, 'is the text "n/a" in run run-2'),
        ({"plan": [{"LR": 1}], "params": {"lr": 2}}, "letter case"),
        ({"objective": {"metric": "val_acc", "goal": "min"}}, "is minimised"),
        ({"resources": {"nodes": 2}}, "plain launcher"),
        ({"command": "bash -c 'run {{a}}'", "params": {"a": 1}}, "reads its value as code"),
        ({"search": {"space": SPACE}, "params": {"x": 1}}, "has no effect"),
    ],
)
def test_a_likely_mistake_gets_one_warning(keys, warning):
    [given_warning] = spec_warnings(spec_with(**keys))
    assert warning in given_warning


def test_importing_the_package_loads_no_heavy_library():
    script = "import sys, experiments.spec.bundle; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"django", "numpy", "scipy", "optuna", "openpyxl"} & set(loaded)


def paths(value, path=()):
    for key, item in value.items():
        yield (*path, key)
        if isinstance(item, dict):
            yield from paths(item, (*path, key))


WIDEST = [
    FULL | {"search": SEARCH | {"seed": 1, "early_stopping": {"factor": 2}}, "version": 1},
    FULL | {"plan": [{}], "plan_parameters": [], "command": None, "candle": {"script": "m"}},
]
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=5,
)


@seeded(600)
@given(st.sampled_from([(base, path) for base in WIDEST for path in paths(base)]), ANYTHING)
def test_any_value_anywhere_is_refused_or_can_be_stored(place, value):
    section = document = json.loads(json.dumps(place[0]))
    for key in place[1][:-1]:
        section = section[key]
    section[place[1][-1]] = value
    try:
        spec = parse(document)
    except SpecError as error:
        message = str(error)
    else:
        message = json.dumps(spec.to_document(), allow_nan=False, ensure_ascii=False)
        assert parse(json.loads(message)) == spec
    assert b"\0" not in message.encode()


def test_modules_may_be_pasted_with_their_command():
    spec = spec_with(modules="module load gcc/9; module add cuda")
    assert spec.modules == ["gcc/9", "cuda"]
