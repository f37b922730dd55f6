import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from qboard.cli.read_log import command

LOG = "[1,3]<stdout>:step 1 loss=0.5\r\nstep 2 loss=-inf\r\nE 7\r\nresult: nan"


@pytest.fixture
def read_log(tmp_path):
    def read_log(text, *options, encoding="utf-8"):
        (tmp_path / "log").write_bytes(text.encode(encoding))
        return CliRunner().invoke(command, [str(tmp_path / "log"), *options])

    return read_log


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_has_every_point_and_the_objective(read_log, encoding):
    result = read_log(LOG, "--json", "--pattern", r"E (?P<energy>\d)", encoding=encoding)
    assert json.loads(result.stdout) == {
        "points": [
            {"step": 1, "tag": "loss", "value": 0.5, "rank": 3},
            {"step": 2, "tag": "loss", "value": "-inf", "rank": None},
            {"step": 1, "tag": "energy", "value": 7, "rank": None},
        ],
        "objective": "nan",
    }


def test_an_empty_log_has_no_points(read_log):
    assert json.loads(read_log("", "--json").stdout) == {"points": [], "objective": None}
    assert "No points found" in read_log("").stdout


def test_the_table_sums_up_a_log_of_several_blocks_and_warnings_go_apart(read_log):
    result = read_log("step 1 loss=0.5\n" + "x" * 2**21 + "\nstep 9 loss=0.25\nresult: 2\n")
    assert result.stdout.splitlines() == [
        "tag   rank  points  steps   last value",
        "loss  -     2       1 to 9  0.25",
        "result: 2.0",
    ]
    assert result.stderr.startswith("Warning: Line 2 ")


def test_a_bad_pattern_or_file_is_bad_input(read_log, tmp_path):
    result = read_log(LOG, "--pattern", "(")
    assert (result.exit_code, "not a regular expression" in result.stderr) == (2, True)
    assert CliRunner().invoke(command, [str(tmp_path / "absent")]).exit_code == 2


def test_it_does_not_load_django():
    code = "import sys, qboard.cli.read_log; print('django' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
