"""The tests that lean hardest on the database, once more on PostgreSQL."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

AGAIN = [
    "portal/api/test_idempotency.py",
    "portal/web/tables/test_home.py",
    "portal/web/tables/test_ranking.py",
    "portal/web/test_page_costs.py",
    "experiments/engine/test_faults.py::test_awkward_metric_names_and_output_are_stored",
    "experiments/engine/test_rules.py",
    "experiments/engine/test_runs.py",
    "experiments/metrics/test_long_series.py",
    "experiments/objective/test_one_metric.py",
    "experiments/services/test_submission.py",
]


@pytest.mark.service
@pytest.mark.slow
def test_the_engine_keeps_its_rules_on_postgresql(postgres, tmp_path):
    variables = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    variables["QBOARD_TEST_DATABASE_URL"] = postgres.create_database()
    paths = [str(Path(__file__).parent / name) for name in AGAIN]
    command = [sys.executable, "-m", "pytest", "-v", "--basetemp", tmp_path / "inner", *paths]
    assert subprocess.run(command, env=variables).returncode == 0
