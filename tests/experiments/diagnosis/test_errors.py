import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.diagnosis import final_error, first_error, is_loss, last_message
from tests.experiments.readers.polling import seeded

TRACE = 'Traceback (most recent call last):\n  File "a.py", line 3\n    raise ValueError("x")\n'
SECONDARY = "HorovodInternalError: Horovod has been shut down. This was caused by an exception."
DURING = "\nDuring handling of the above exception, another exception occurred:\n\n"
CAUSED = "\nThe above exception was the direct cause of the following exception:\n\n"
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
        (TRACE, "ValueError: real", f"{TRACE}{SECONDARY}\n"),
        (TRACE, "ValueError: real", f"{TRACE}elastic.errors.ChildFailedError: \n"),
        (f"[1,0]<stderr>:{SECONDARY}\n[1,1]<stderr>:", "KeyError: 7", "[1,2]<stderr>:OSError: x\n"),
        ("[rank1]: Traceback (most recent call last):\n[rank1]: ", "data.Bad: 1", ""),
        ("terminate called\n  ", "what():  std::bad_alloc", "Aborted (core dumped)\n"),
        ("", "bash: line 1: pyhton: command not found", ""),
        ("usage: a.py [-h]\n", "a.py: error: unrecognized arguments: --lr", ""),
        ('  File "a.py", line 1\n    def\n       ^\n', "SyntaxError: invalid syntax", ""),
        ("", "python: can't open file 'a.py': [Errno 2] No such file or directory", ""),
        ("", "ERROR: no data in input/", "bye\n"),
        (TRACE, SECONDARY, ""),
        (TRACE, "OSError: first", f"{DURING}{TRACE}OSError: second\n{CAUSED}{TRACE}Bad: third"),
        (f"{TRACE}_queue.Empty\n{CAUSED}{TRACE}", "RuntimeError: no batch came", ""),
        (f"{TRACE}KeyError: 3\n{DURING}{TRACE}", "FileNotFoundError: shard-3", ""),
        (TRACE, "ValueError: real", f"{TRACE}FileNotFoundError: model.pt\n"),
        (f"{TRACE}ModuleNotFoundError: No module named 'apex'\n{TRACE}", "KeyError: 1", ""),
        (f"{TRACE}ValueError: retried\nloading\n", "Segmentation fault", ""),
        (f"sh: 1: nvidia-smi: not found\n{TRACE}", "KeyError: 1", "mv: m.pt: Permission denied"),
        (f"Exception in thread Thread-1:\n{TRACE}OSError: upload\n{TRACE}", "KeyError: 1", ""),
        (TRACE, "KeyError: 1", f"{TRAINING}{TRACE}elastic.errors.ChildFailedError: \n"),
        (
            f"{TRACE}KeyError: Caught KeyError in DataLoader worker process 0.\nOriginal {TRACE}",
            "KeyError: 'mask'",
            "",
        ),
        (
            f'{TRACE}ray.exceptions.RayTaskError(Bad): ray::fit() (pid=7)\n  File "a.py"\n',
            "data.Bad: no rows",
            f"{TRACE}ray.tune.error.TuneError: ('Trials did not complete', [fit_0])\n",
        ),
        (f"(fit pid=7) {TRACE.splitlines()[0]}\n(fit pid=7) ", "data.Bad: no rows", ""),
        (
            "  + Exception Group Traceback (most recent call last):\n  | ExceptionGroup: tasks\n"
            "  +-+-- 1 --\n    | Traceback (most recent call last):\n    |   File\n    | ",
            "ValueError: in a task",
            "    +------\n",
        ),
        ("E 10:01 [a.py] Traceback (most recent call last):\nE 10:02 [a.py] ", "data.Bad: 1", ""),
        ("", "Could not override 'lr'.", "To append to your config use +lr=3\n"),
        ("", "Error in library(x) : there is no package called 'x'", "Execution halted\n"),
        ("ERROR: LoadError: set-up\nStacktrace:\n [1] f()\ncaused by: ", "SystemError: x", ""),
        ("ERROR: LoadError: TaskFailedException\n\n    nested task error: ", "no rows", ""),
        ("", "free(): double free detected in tcache 2", "sh: line 1: 7 Aborted  ./a\n"),
        (
            "",
            "bash: line 1: cd: src: No such file or directory",
            "python: can't open file 'a': [Errno 2] No such file or directory",
        ),
        ("", "bash: env/bin/activate: No such file or directory", f"go\n{TRACE}ImportError: x"),
    ],
)
def test_finds_the_line_that_says_why(before, line, after):
    assert first_error(f"starting\n{before}{line}\n{after}") == line


@pytest.mark.parametrize(
    ("heading", "between", "detail"),
    [
        ("RuntimeError: Error(s) in loading state_dict for Net:", "\t", "Missing key(s): bias"),
        (
            "errors_impl.InvalidArgumentError: Graph execution error:",
            "\nDetected at node 'a' defined at (most recent call last):\n"
            "    File \"a.py\", line 3\n      model.fit(x)\nNode: 'a'\n",
            "Incompatible shapes: [32,10] vs. [32]",
        ),
        ("ValueError: in user code:", '\n    File "a.py"\n        f()\n\n    ', "ValueError: rank"),
        (
            'Error in file(file, "rt") : cannot open the connection',
            "Calls: read.csv -> file\nIn addition: Warning message:\n",
            "In file(file) : cannot open file 'a.csv'",
        ),
        ("Lmod has detected the following error: The following module(s) are", "", 'unknown: "x"'),
        ("thread 'main' panicked at src/main.rs:2:5:", "", "no rows"),
    ],
)
def test_a_heading_is_joined_to_the_line_that_says_what_is_wrong(heading, between, detail):
    assert first_error(f"{heading}\n{between}{detail}\n") == f"{heading} {detail}"


@pytest.mark.parametrize(
    ("before", "line", "after"),
    [
        (TRACE, "KeyError: 7", ""),
        (TRACE, "KeyError: 7", "Job finished\nwandb: loss 0.5\n" + "wandb: syncing\n" * 30),
        (TRACE, "KeyError: 7", "Epoch 0:  12%|#   | 12/100 [00:01<00:09, loss=0.5]\n"),
        (TRACE, "KeyError: 7", f"Exception ignored in: <x>\n{TRACE}TypeError: late\n"),
        ("", "run.sh: line 3: 41 Killed  python a.py", "done\n"),
        ("", "run.sh: line 3: pyhton: command not found", ""),
        ("", "2026-01-02 10:00:00,123 - ERROR - no data in input/", ""),
    ],
)
def test_the_error_that_a_log_ends_in_is_found(before, line, after):
    assert final_error(f"{TRAINING}{before}{line}\n{after}") == line


@pytest.mark.parametrize(
    "end",
    [
        f"{TRACE}ImportError: apex\nepoch 1 loss 0.5",
        f"{TRACE}ImportError: apex\n[1] loss: 0.5",
        f"{TRACE}ImportError: apex\n" + "a line of output\n" * 11,
        f"Exception ignored in: <x>\n{TRACE}KeyError: 1\n{DURING}{TRACE}TypeError: late",
        "Exception ignored in: <_io.TextIOWrapper>\nBrokenPipeError: [Errno 32] Broken pipe",
        "ERROR: could not upload\nsaving\ndone",
        "Test Error: \n Accuracy: 65.0%, Avg loss: 1.07\nDone!",
        "Error: 0.12 (+/- 0.01)",
        "ERROR: 12%",
        "error: nan",
        "Error in epoch 3: 0.51",
        "MeanAbsoluteError: tensor(0.31)",
        "TEST ERROR RATE: 3.2",
        "{'error': 0.1}",
        "finished with 0 errors",
    ],
)
def test_a_log_that_ends_well_has_no_final_error(end):
    assert final_error(f"{TRAINING}{end}\n") == ""


def test_the_last_message_is_no_rule_or_stack_frame():
    assert last_message(f"{TRAINING}no GPUs given\n  at main\n-------\n") == "no GPUs given"
    assert last_message(f"loading\n{TRAINING}") == ""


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
    text = "".join(pieces) + "\nloss 0.5\nOSError: at last"
    error = first_error(text)
    assert all(word in text for word in error.split())
    assert len(error.splitlines()) == 1
    assert len(error) <= 500


def test_a_loss_is_known_by_its_name():
    losses = ["loss", "val_loss", "TRAINING/Loss", "Loss/train", "lossD", "trainLoss", "nll"]
    others = ["grad_norm", "loss_scale", "best_loss", "accuracy", "glossary", "lr"]
    assert [tag for tag in losses + others if is_loss(tag)] == losses


def test_a_line_that_open_mpi_tagged_in_parts_is_read_whole():
    text = (
        "[1,1]<stderr>:Traceback (most recent call last):\n"
        '[1,1]<stderr>:  File "train.py", line 7, in <module>\n'
        "[1,1]<stderr>:    [1,1]<stderr>:check()[1,1]<stderr>:\n"
        "[1,1]<stderr>:ValueError[1,1]<stderr>:: [1,0]<stdout>:waiting\n"
        "[1,1]<stderr>:no labels[1,1]<stderr>:\n"
        "mpirun detected that one or more processes exited with non-zero status, thus causing\n"
    )
    assert first_error(text) == "ValueError: no labels"
