import pytest

from experiments.readers import patterns
from experiments.readers.printed import read
from tests.experiments.readers.polling import poll


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("(?P<loss>", "not a regular expression: missing"),
        (r"loss (\S+)", "needs a named group"),
        (r"(?P<step>\d+)", "needs a named group"),
        ("(?P<a>.)" + "x" * 1000, "1000 characters"),
        ("(?P<a>(x{9999}){9999})", "repeats"),
        ("(?P<a>(?R))", "its own groups"),
        ("(" * 480 + ")" * 480, "pattern"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_pattern_is_refused_with_its_cause(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        patterns.check_pattern(text)


def test_a_pattern_may_match_a_date():
    pattern = r"\d{4}-\d{2}-\d{2} \d{2}:\d{2}:\d{2}\.\d{6} \w{8}-\w{4}-\w{12} (?P<a>\S+)"
    line = "2024-05-01 10:00:00.000000 abcdefgh-abcd-abcdefghijkl 5"
    assert poll(read, line, patterns=[pattern]).curves() == {"a": [(1, 5)]}


def test_named_groups_are_tags_and_step_is_the_step():
    polled = poll(
        read,
        "[1,2]<stdout>:T40 E=-1.5 F=?\nT50 E=nan F=2\nG 7\nG 8\n",
        every=4,
        patterns=[r"T(?P<step>\d+) E=(?P<energy>\S+) F=(?P<force>\S+)", r"G (?P<gap>\d)"],
    )
    assert polled.curves() == {
        ("energy", 2): [(40, -1.5)],
        "energy": [(50, "nan")],
        "force": [(50, 2)],
        "gap": [(1, 7), (2, 8)],
    }


def test_a_line_that_a_pattern_reads_is_not_read_again():
    polled = poll(read, "step 1 loss 0.5\n", patterns=[r"loss (?P<loss>\S+)"])
    assert polled.curves() == {"loss": [(1, 0.5)]}


def test_a_pattern_may_claim_what_looks_like_a_launchers_label():
    polled = poll(read, "100: 0.5\n2000: 0.25\n", patterns=[r"^(?P<step>\d+): (?P<loss>\S+)"])
    assert (polled.curves(), polled.warnings) == ({"loss": [(100, 0.5), (2000, 0.25)]}, [])


def test_the_known_formats_can_be_switched_off():
    polled = poll(read, "loss=0.5\nG 7\n", patterns=[r"G (?P<gap>\d)"], formats=False)
    assert polled.curves() == {"gap": [(1, 7)]}


def test_a_pattern_that_runs_away_is_switched_off_for_good(monkeypatch):
    monkeypatch.setattr(patterns, "TIME_LIMIT", 0.1)
    text = "1" * 200 + "!\n11\nG 7\n"
    polled = poll(read, text, every=202, patterns=[r"^(?P<a>(\d|\d\d)+)$", r"G (?P<gap>\d)"])
    assert polled.curves() == {"gap": [(1, 7)]}
    assert ["too slow at line 1" in warning for warning in polled.warnings] == [True]
