"""The environment with PyTorch, Lightning, Transformers and trackers from install-services.sh."""

import os
from pathlib import Path

import pytest

from tests.services import missing

# With these, none of the libraries contacts a host.
OFFLINE = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


@pytest.fixture(scope="session")
def training_python():
    """Its Python, which the test cluster's user can run. Give it `OFFLINE` as its `env`."""
    prefix = Path(os.environ.get("QBOARD_TEST_TRAINING", "/opt/qboard-test/training"))
    if not (prefix / "requirements.txt").exists():
        missing(f"the training libraries in {prefix}")
    return prefix / "bin/python"
