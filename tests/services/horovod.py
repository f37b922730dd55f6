"""The conda environment with Horovod, PyTorch and MPICH that tests/install-services.sh makes."""

import os
from pathlib import Path

import pytest

from tests.services import missing


@pytest.fixture(scope="session")
def horovod():
    """Its prefix. The test cluster's user must be able to read it, and cannot see /tmp."""
    prefix = Path(os.environ.get("QBOARD_TEST_HOROVOD", "/opt/qboard-test/horovod"))
    if not (prefix / "bin/horovodrun").exists():
        missing(f"Horovod in {prefix} (from conda-forge, through micromamba)")
    return prefix
