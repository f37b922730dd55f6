import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.readers.terminal import MAX_COLUMNS, collapse
from tests.experiments.readers.polling import seeded


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (b"a\tb\r\n\nc\n", "a\tb\n\nc\n"),
        (b"\r 1%\r50%\r99%", "99%"),
        (b"abcdef\rxy", "xycdef"),
        (b"abcdef\r\x1b[Kxy", "xy"),
        (b"abc\b\b\b\b\bxy", "xyc"),
        (b"\x1b[1;32mok\x1b[0m\x1b[?25h\x07", "ok"),
        (b"\x1b]8;;target\x1b\\link\x1b]8;;\x07", "link"),
        (b"outer 1\ninner 1\x1b[A\router 2\n\rinner 2", "outer 2\ninner 2"),
        (b"a\0b\xff", "a\ufffdb\ufffd"),
        (b"cut \x1b[3", "cut "),
        ("é\r\n".encode("utf-8-sig"), "é\n"),
        (b"x" * 9000 + b"\ny", "x" * MAX_COLUMNS + "…\ny"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_shows_what_a_terminal_would(data, shown):
    assert collapse(data) == shown


def test_a_real_bar_collapses_to_its_last_redraw():
    shown = collapse((Path(__file__).parent / "recorded/lightning2.txt").read_bytes())
    assert set(re.findall(r"Epoch \d: +\d+%|val_loss=[\d.]+", shown)) == {
        "Epoch 1: 100%",
        "val_loss=0.255",
    }


@seeded
@given(st.lists(st.binary() | st.sampled_from([b"\x1b[", b"\r", b"999999C", b"9A", b"1K", b"\n"])))
def test_any_bytes_become_plain_text(pieces):
    shown = collapse(b"".join(pieces))
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", shown)
    assert max(map(len, shown.split("\n"))) <= MAX_COLUMNS + 1
