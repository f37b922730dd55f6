"""Inputs as people really fill them in."""

import pytest

from experiments.spec import parse
from portal.web.form import cells, to_document
from portal.web.form.rows import Values
from tests.portal.web.form.form_data import TYPED


def read(typed):
    return to_document.read(Values({name: [text] for name, text in (TYPED | typed).items()}))


@pytest.mark.parametrize(
    ("name", "clean", "untidy"),
    [
        ("walltime", "90m", [" 1:30:00 ", "1,5 h", "1.5H", "1h 30m", "90\u00a0min", "90"]),
        ("memory", "1536M", ["1,5 GB", "1.5g ", "\u201c1.5G\u201d"]),
        ("max_node_hours", "0.5", ["0,5", "5e-1", "5E-1 ", ".5", "\u200b0.5"]),
        ("max_concurrent", "1000", ["1e3", "1000.0", "1\u202f000", "+1000"]),
        ("metric", "val_loss", ["val_loss ", "\u201cval_loss\u201d", "'val_loss'"]),
        ("goal", "max", ["MAX", "Maximize"]),
        ("tags", "a, b c", ["a,b c,", " a , \u201cb c\u201d"]),
        ("modules", "gcc mpi", ["gcc, mpi ", "gcc\tmpi"]),
        ("launcher_args", "-x 'a b'", ["-x \u201ca b\u201d "]),
        ("env", "A=b c\nB=1", ["A=\u201cb c\u201d \r\n\r\nexport B = 1\r\n", "A: b c\nB: '1'"]),
        ("directives", "-a\n-b", ["-a \r\n\r\n -b\r\n"]),
    ],
)
def test_untidy_text_gives_the_same_experiment(name, clean, untidy):
    expected = parse(read({name: clean})[0])
    assert expected != parse(TYPED)
    for text in untidy:
        document, mistakes = read({name: text})
        assert (parse(document), mistakes) == (expected, []), text


@pytest.mark.parametrize(
    ("reader", "text", "value"),
    [
        (cells.read_value, " 1e-3 ", 0.001),
        (cells.read_value, "\u22121.5", -1.5),
        (cells.read_value, "TRUE", True),
        (cells.read_value, "\u201c10\u201d", "10"),
        (cells.read_value, "[\u2018a\u2019, 2]", ["a", 2]),
        (cells.read_value, "007", "007"),
        (cells.read_value, "1:00:00", "1:00:00"),
        (cells.read_value, "it\u2019s a: b #1", "it\u2019s a: b #1"),
        (cells.read_values, "16,32,64,", [16, 32, 64]),
        (cells.read_values, "[16, 32]", [16, 32]),
        (cells.read_values, "[64,32], [8]", [[64, 32], [8]]),
        (cells.read_values, "0,5; 0,25; 1", [0.5, 0.25, 1]),
        (cells.read_values, "0.1,0.01", [0.1, 0.01]),
        (cells.read_values, "0,1,2", [0, 1, 2]),
        (cells.read_values, "\u201cadam\u201d, \u201ca, b\u201d, True", ["adam", "a, b", True]),
    ],
)
def test_a_cell_reads_as_it_was_meant(reader, text, value):
    assert repr(reader(text)) == repr(value)


@pytest.mark.parametrize(
    ("reader", "text", "said"),
    [
        (cells.read_number, "1,000", "could be 1000 or 1.000"),
        (cells.read_value, "0,01", "Write 0.01 or"),
        (cells.read_value, "10%", "percentage"),
        (cells.read_value, '"open', "Close it"),
        (cells.read_values, "0,1, 0,2", "may be decimal"),
        (cells.read_values, "0,1,0,2", "may be decimal"),
        (cells.read_values, "0,001", "may be decimal"),
        (cells.read_values, "adam sgd", "Put commas"),
    ],
)
def test_what_could_mean_two_things_is_not_guessed(reader, text, said):
    with pytest.raises(ValueError, match=said):
        reader(text)
