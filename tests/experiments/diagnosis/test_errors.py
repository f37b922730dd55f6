import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.diagnosis import first_error, is_loss
from tests.experiments.readers.polling import seeded

TRACE = 'Traceback (most recent call last):\n  File "a.py", line 3\n    raise ValueError("x")\n'
ECHO = "HorovodInternalError: Horovod has been shut down. This was caused by an exception."
TRAINING = "step 1 loss 0.5\nstep 2 loss 0.4\nstep 3 loss 0.3\n"


@pytest.mark.parametrize(
    ("before", "line", "after"),
    [
        (TRACE, "ValueError: bad shape", "more about it\n"),
        (TRACE, "data.Unreadable: shard 3", ""),
        (TRACE, "AssertionError", "srun: error: n1: task 0: Exited with exit code 1\n"),
        (f"{TRACE}KeyError: 'a'\n\nDuring handling:\n\n{TRACE}", "OSError: gone", ""),
        (f"{TRACE}ImportError: apex\n{TRAINING}", "run.sh: line 3: 41 Killed  python a.py", ""),
        (TRACE, "ValueError: real", f"Exception ignored in: <x>\n{TRACE}TypeError: late\n"),
        (TRACE, "ValueError: real", f"{TRACE}{ECHO}\n"),
        (TRACE, "ValueError: real", f"{TRACE}elastic.errors.ChildFailedError: \n"),
        (f"[1,0]<stderr>:{ECHO}\n[1,1]<stderr>:", "KeyError: 7", "[1,2]<stderr>:OSError: x\n"),
        ("[rank1]: Traceback (most recent call last):\n[rank1]: ", "data.Bad: 1", ""),
        ("terminate called\n  ", "what():  std::bad_alloc", "Aborted (core dumped)\n"),
        ("", "bash: line 1: pyhton: command not found", ""),
        ("usage: a.py [-h]\n", "a.py: error: unrecognized arguments: --lr", ""),
        ('  File "a.py", line 1\n    def\n       ^\n', "SyntaxError: invalid syntax", ""),
        ("", "python: can't open file 'a.py': [Errno 2] No such file or directory", ""),
        ("", "ERROR: no data in input/", "bye\n"),
        (TRACE, ECHO, ""),
    ],
)
def test_finds_the_line_that_says_why(before, line, after):
    assert first_error(f"starting\n{before}{line}\n{after}") == line


@pytest.mark.parametrize(
    "text",
    [
        "",
        f"{TRACE}ImportError: apex\n{TRAINING}",
        "a.py:3: UserWarning: error: this is deprecated",
        "W0101 dso_loader.cc:64] Could not load 'libcuda.so.1'; dlerror: No such file or directory",
        "epoch 3 test error: 0.12",
        "Error: 0.12",
    ],
)
def test_warnings_metrics_and_survived_errors_are_not_errors(text):
    assert first_error(text) is None


@seeded
@given(st.lists(st.text() | st.sampled_from([TRACE, "\n", "[1] ", "OSError: ", "x" * 999])))
def test_an_error_is_one_short_line_of_the_log(pieces):
    text = "".join(pieces) + "\nOSError: at last"
    error = first_error(text)
    assert all(word in text for word in error.split())
    assert len(error.splitlines()) == 1
    assert len(error) <= 500


def test_a_loss_is_known_by_its_name():
    losses = ["loss", "val_loss", "TRAINING/Loss", "Loss/train", "lossD", "trainLoss", "nll"]
    others = ["grad_norm", "loss_scale", "best_loss", "accuracy", "glossary", "lr"]
    assert [tag for tag in losses + others if is_loss(tag)] == losses
