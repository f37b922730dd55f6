"""Logs in the layouts of many libraries and tutorials. They are composed and model-labelled.

In layouts.txt, each has a `### name`, its lines, and `==> tag@node#rank step:value ...` for each
of its curves.
"""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.readers.printed import read
from tests.experiments.readers.polling import cuts, poll, seeded
from tests.experiments.readers.test_printed import RECORDED


def layouts():
    for part in ("\n" + (RECORDED / "layouts.txt").read_text()).split("\n### ")[1:]:
        text, *expected = part.rstrip("\n").split("\n==> ")
        name, _, log = text.partition("\n")
        yield name, (log.replace("\\r", "\r") + "\n", expected)


LAYOUTS = dict(layouts())


def described(key, rows):
    whose = (f"@{key.node}" if key.node else "") + ("" if key.rank is None else f"#{key.rank}")
    return " ".join([key.tag + whose, *(f"{step}:{float(value):g}" for step, _, value in rows)])


def line_by_line(text):
    data = text.encode()
    ends = [at + 1.5 for at, byte in enumerate(data[:-1]) if byte in b"\r\n"]
    return poll(read, data, [end / len(data) for end in ends])


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_gives_its_curves_and_no_others(name):
    log, expected = LAYOUTS[name]
    polled = poll(read, log)
    assert [described(*curve) for curve in polled.points.items()] == expected
    assert line_by_line(log) == polled


@seeded
@given(st.lists(st.sampled_from([log for log, _ in LAYOUTS.values()]), max_size=4), cuts)
def test_reading_in_bulk_gives_the_points_of_reading_line_by_line(logs, fractions):
    text = "".join(logs) * 2
    assert poll(read, text, fractions) == line_by_line(text)
