"""Logs in the layouts of real tools. They are composed and model-labelled."""

import json

import pytest

from tests.experiments.readers.test_printed import RECORDED, curves

CASES = json.loads((RECORDED / "training-logs.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_tools_log_gives_its_curves(case):
    found = {
        name if isinstance(name, str) else f"{name[1]}/{name[0]}": points
        for name, points in curves(case["text"]).items()
    }
    for name, expected in case["expect"].items():
        assert [value for _, value in found[name]] == [value for _, value in expected], name
        if expected[0][0] is not None:
            assert [step for step, _ in found[name]] == [step for step, _ in expected], name
    assert not found.keys() & set(case["not_expected"])
