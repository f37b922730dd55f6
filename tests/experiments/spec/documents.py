"""Builds experiment documents for tests."""

import pytest
from hypothesis import HealthCheck, settings

from experiments.spec import SpecError, parse

BASE = {"name": "mnist", "cluster": "kabre", "command": "python train.py {{args}}"}


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def spec_with(**keys):
    return parse(BASE | keys)


def refusal(**keys):
    with pytest.raises(SpecError) as caught:
        spec_with(**keys)
    return str(caught.value)
