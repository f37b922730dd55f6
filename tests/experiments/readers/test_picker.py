import pytest

from experiments.readers.patterns import check_pattern
from experiments.readers.picker import numbers_in, pattern_from
from experiments.readers.printed import read
from experiments.readers.printed.labels import PossibleRanks
from tests.experiments.readers.polling import poll


def picked(text, value, step=None, name="x", **options):
    """The curves of a log, after picking in its first line."""
    line = text.split("\n")[0]
    pattern = pattern_from(line, line.index(value), name, step and line.index(step))
    check_pattern(pattern)
    return poll(read, text + "\n", every=7, patterns=[pattern], **options).curves()


def test_the_numbers_of_a_line_leave_out_ranks_dates_and_times():
    line = "[1,0]<stdout>:2026-03-11 09:10:11,201 T40 E=-1.5e-3, F nan n 1,200 of 3-7 (.5%)."
    found = numbers_in(line)
    assert [number.text for number in found] == ["40", "-1.5e-3", "nan", "1,200", "3", "7", ".5"]
    assert all(line[number.start : number.end] == number.text for number in found)


def test_the_pattern_is_the_line_with_names_for_the_picked_numbers():
    assert pattern_from("T=  40 E=-1.5 {F: 2}", 10, " val/E ", 4) == "T= {step} E={val/E} {{F: 2}}"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("T=  10 E= 1.5 F=2", "T=2000 E=-2.5e-01 F=nan *"),
        ("T10 E1.5", "T2000 E-0.25"),
        ("   10   1.5   7.0", " 2,000-0.25D+00-7.0"),
        ("10,1.5,300", "2000,-.25,100"),
        ("Mon Mar 31 11:59:58 PM md: 10 1.5", "Tue Apr  1 00:00:01 AM md: 2000 -0.25"),
        ("2026-03-31T23:59:59.5 [n07] 10: 1.5", "2026-04-01T00:00:00.25 [n12] 2000: -0.25"),
        ("at 10 E 1.5. 9ms, eta 1 day, 2:03:04", "at 2000 E -0.25. 1.2s, eta 59:59"),
        (" 1%|  | 10/9 [00:01<09:00, 2.0it/s, E 1.5]", "9%|#4| 2000/9 [1:00:01<?, 3s/it, E -0.25]"),
        ("{'t': 10, 'E': 1.5} 3fa9c2e", "{'t': 2000, 'E': -0.25} 77ab01f"),
    ],
)
def test_lines_of_the_same_shape_are_read(first, second):
    assert picked(f"{first}\n{second}", "1.5", "10", formats=False) == {
        "x": [(10, 1.5), (2000, -0.25)]
    }


@pytest.mark.parametrize(
    ("line", "other"),
    [
        ("E 1.5", "mean E 2.5"),
        ("E 1.5", "E 2.5 (test)"),
        ("top1: 1.5", "top5: 2.5"),
        ("7 1.5", "7 2.5 3.5"),
        ("7 1.5", "72.5"),
        ("took 1.5s", "took 2.5ms"),
    ],
)
def test_lines_of_another_shape_are_not(line, other):
    assert picked(f"{line}\n{other}", "1.5", formats=False) == {"x": [(1, 1.5)]}


@pytest.mark.parametrize("prefix", ["[1,{}]<stdout>:", "[rank{}]:", " {}: "])
def test_each_rank_has_its_own_curve(prefix):
    text = f"{prefix.format(0)}E 2.5\n{prefix.format(3)}E nan"
    found = picked(text, "2.5", ranks=PossibleRanks(are_labelled=True))
    assert found == {("x", 0): [(1, 2.5)], ("x", 3): [(1, "nan")]}


def test_the_lines_other_curves_stay_and_a_picked_name_has_only_picked_values():
    text = "step 7 loss 0.5 acc 0.75 <2.5>"
    assert picked(text, "2.5", "7", "acc") == {"loss": [(7, 0.5)], "acc": [(7, 2.5)]}


@pytest.mark.parametrize(
    ("position", "name", "step", "complaint"),
    [
        (0, "x", None, "no number at position 0"),
        (2, "", None, "starts with a letter"),
        (2, "a}", None, "starts with a letter"),
        (2, "step", None, "another name"),
        (2, "x", 2, "another number"),
        (2, "x", 4, "whole number"),
    ],
)
def test_a_bad_pick_is_refused_with_its_cause(position, name, step, complaint):
    with pytest.raises(ValueError, match=complaint):
        pattern_from("T 7 0.5", position, name, step)


def test_a_pattern_that_would_not_read_its_own_line_is_refused():
    with pytest.raises(ValueError, match="cannot be told"):
        pattern_from("nan0.5", 4, "x")
