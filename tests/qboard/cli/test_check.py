import json
from pathlib import Path

from click.testing import CliRunner

from qboard.cli.check import command

EXAMPLES = Path(__file__).parents[3] / "examples/candle"


def check(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)))


def test_json_holds_the_runs_and_warnings_go_to_stderr(tmp_path):
    file = tmp_path / "e.yaml"
    file.write_text("name: a\ncluster: b\ncommand: run\nplan: [{id: x, n: 1}, {n: 2}]")
    result = check(file, "--json")
    assert result.exit_code == 0
    assert json.loads(result.stdout) == {
        "runs": [{"label": "x", "params": {"n": 1}}, {"label": "run-2", "params": {"n": 2}}],
        "space": {},
    }
    assert "Warning: n varies" in result.stderr


def test_a_search_shows_its_space_and_initial_design():
    shown = json.loads(check(EXAMPLES / "search.yaml", "--json").stdout)
    assert shown["space"]["epochs"] == {"type": "int", "low": 20, "high": 20}
    assert len({json.dumps(run["params"]) for run in shown["runs"]}) == 10
    assert "is valid: 25 runs on local" in check(EXAMPLES / "search.yaml").stdout


def test_bad_input_exits_2_and_prints_only_to_stderr(tmp_path):
    (tmp_path / "e.yaml").write_text("name: a\ncommand: run")
    for name, message in [("e.yaml", "cluster: is required"), ("absent", "No such file")]:
        result = check(tmp_path / name, "--json")
        assert (result.exit_code, result.stdout) == (2, "")
        assert message in result.stderr
