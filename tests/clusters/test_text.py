import pytest

from clusters.text import decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text", ["", "é", "a: “µm²”\n", "cmd: {{x}} $@#!%^&*()[]<>|~ é", "# coding: cp1252\nGröße"]
)
def test_short_text_that_is_not_prose_is_read_as_it_was_saved(text, encoding):
    assert decode(text.encode(encoding)) == text
