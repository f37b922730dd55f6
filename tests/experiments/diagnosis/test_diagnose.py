import json
import math
from dataclasses import replace
from pathlib import Path

import pytest

from experiments.diagnosis import CurveEvidence, RankEvidence, RunEvidence, diagnose, first_error

NOW = 10_000.0
TRACE = 'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n'
SECONDARY = TRACE + "horovod.common.exceptions.HorovodInternalError: Horovod has been shut down.\n"
FAILURE_LOGS = json.loads((Path(__file__).parent / "data/failure-logs.json").read_text())
MORE_LOGS = json.loads((Path(__file__).parent / "data/more-failure-logs.json").read_text())
CODES = {
    "cuda-oom-under-torchrun": "gpu_memory",
    "child-error-under-torchrun": "error",
    "nccl-timeout-under-torchrun": "collective_timeout",
    "sigkill-under-torchrun": "killed",
    "segfault-with-faulthandler": "segfault",
    "cgroup-oom": "host_memory",
    "loader-worker-bus-error": "shared_memory",
    "shared-memory-full": "shared_memory",
    "quota-plain": "quota",
    "quota-hidden-by-second-exception": "quota",
    "checkpoint-write-failed": "write_failed",
    "unknown-module": "missing_module",
    "unknown-module-then-import": "missing_module",
    "crlf-bad-interpreter": "windows_line_ends",
    "crlf-blank-line": "windows_line_ends",
    "port-in-use": "port_in_use",
    "mpi-slots": "too_few_slots",
    "label-out-of-range": "index_out_of_range",
    "two-ranks-on-one-gpu": "gpu_assignment",
    "cpu-binding-refused": "cpu_binding",
}


def rank(number, log="", code=None, written_at=NOW):
    return RankEvidence(number, f"n{number}", log, log, code, 0.0, written_at)


def curve(number, steps=1000, until=NOW, **changes):
    usual = CurveEvidence("loss", f"rank {number}", number, steps, 1, steps, 0, until, 0.5, None)
    return replace(usual, **changes)


def running(ranks=None, curves=(), **changes):
    ranks = ranks or (rank(0), rank(1))
    usual = RunEvidence(NOW, False, False, "", "", None, len(ranks), None, "", ranks, curves)
    return replace(usual, **changes)


def failed(*ranks, **changes):
    return running(ranks, **{"finished": True, "reason": "exit_code", "exit_code": 1} | changes)


def found(evidence):
    return [(finding.code, finding.rank) for finding in diagnose(evidence)]


@pytest.mark.parametrize(
    "evidence",
    [
        running(curves=(curve(0), curve(1))),
        running(curves=(curve(0, counted=True), curve(1, 100, counted=True))),
        running((rank(0), rank(1, "rank 1 of 2", written_at=1)), (curve(0),)),
        running(curves=(curve(0), curve(1, count=10, last_step=900, until=NOW - 1000))),
        running(
            (rank(0), rank(1, written_at=NOW - 900)), (curve(0), curve(1, 900, NOW - 900, count=9))
        ),
        running((rank(0), rank(1, code=0, written_at=5000)), (curve(0), curve(1, 500, 5000))),
        running(curves=(curve(0, tag="grad_norm", last_value=math.nan, first_nonfinite_step=3),)),
        running(curves=(curve(0, first_nonfinite_step=3),)),
        running((rank(0, TRACE + "RuntimeError: CUDA out of memory\n"), rank(1))),
        running(
            (rank(0, TRACE + "ImportError: apex\nloss 0.5", 0),), finished=True, succeeded=True
        ),
        running((rank(0, "rank 0 of 1"),)),
        running((rank(0, "local rank 0 of 1"), rank(1, "local_rank 0 of 1"))),
        running((rank(0, "Namespace(rank=0, world_size=1)"), rank(1))),
        running((rank(0, "rank: 0\nworld_size: 1\n"), rank(1, "rank 1 of 16"))),
        running((rank(0, "[missing ranks: 1]\n" + "going on\n" * 9), rank(1))),
        running((replace(rank(0), started_at=NOW - 5),), expected_ranks=2),
        failed(rank(0, TRACE + "KeyboardInterrupt", 130), reason="cancelled"),
    ],
)
def test_a_healthy_run_raises_nothing(evidence):
    assert diagnose(evidence) == []


@pytest.mark.parametrize("first", [0, 1, None])
def test_the_real_error_is_named_and_not_the_other_ranks_errors(first):
    ranks = rank(0, SECONDARY, 1), rank(1, TRACE + "ValueError: bad shard\n", 1), rank(2, "", 143)
    (finding,) = diagnose(failed(*ranks, first_failed_rank=first))
    assert (finding.title, finding.rank) == ("Rank 1 failed first", 1)
    assert finding.evidence == "Rank 1 on n1: ValueError: bad shard"


def test_of_two_real_errors_the_first_to_fail_counts():
    ranks = rank(0, "OSError: later", 1), rank(1, "Segmentation fault", 139)
    assert found(failed(*ranks, first_failed_rank=1)) == [("segfault", 1)]


def test_a_rank_that_was_killed_without_a_message_is_named():
    (finding,) = diagnose(failed(rank(0, SECONDARY, 1), rank(1, "step 3", 137)))
    assert finding.rank == 1
    assert "signal 9" in finding.evidence


def test_an_error_while_the_others_still_run_is_shown():
    assert found(running((rank(0), rank(1, TRACE + "KeyError: 3", 1)))) == [("error", 1)]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", "gpu_memory"),
        ("ResourceExhaustedError: OOM when allocating tensor on device:GPU:0", "gpu_memory"),
        ("ResourceExhaustedError: OOM when allocating tensor on device:CPU:0", "host_memory"),
        ("numpy._core._exceptions._ArrayMemoryError: Unable to allocate 7 TiB", "host_memory"),
        ("OSError: [Errno 122] Disk quota exceeded: 'model.pt'", "quota"),
        ("OSError: [Errno 28] No space left on device", "quota"),
        ("ModuleNotFoundError: No module named 'torch'", "missing_import"),
        ("python: error while loading shared libraries: libmpi.so.40", "missing_import"),
        ("ERROR: Unable to locate a modulefile for 'cuda/99'", "missing_module"),
        ("bash: line 1: pyhton: command not found", "missing_command"),
    ],
)
def test_a_known_cause_is_named_with_its_line(line, code):
    for evidence in (failed(rank(0, line, 1)), failed(rank(0, "", 1), job_log=line)):
        (finding,) = diagnose(evidence)
        assert (finding.code, finding.evidence.endswith(line)) == (code, True)


def test_a_cause_that_spans_lines_is_still_known():
    log = TRACE + "errors_impl.OpError: Graph execution error:\n\nOOM when allocating tensor on GPU"
    assert found(failed(rank(0, log, 1))) == [("gpu_memory", 0)]


def test_the_schedulers_memory_kill_comes_before_the_ranks_errors():
    notice = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0."
    evidence = failed(rank(0, "EOFError: x", 1), rank(1, "", 137), job_log=notice)
    assert found(evidence) == [("host_memory", None)]


@pytest.mark.parametrize(
    ("reason", "code"),
    [("walltime", "walltime"), ("memory", "host_memory"), ("module", "missing_module")],
)
def test_the_engines_reason_is_evidence_enough(reason, code):
    (finding,) = diagnose(failed(rank(0, SECONDARY, 1), reason=reason, message="It said so."))
    assert (finding.code, finding.evidence) == (code, "It said so.")


def test_a_time_limit_in_the_job_log_explains_a_signal_but_not_a_crash():
    notice = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 10:00 DUE TO TIME LIMIT ***"
    assert found(failed(rank(0, "", 143), reason="signal", job_log=notice)) == [("walltime", None)]
    assert found(failed(rank(0, "KeyError: 1", 1), job_log=notice)) == [("error", 0)]


def test_the_first_loss_to_go_nan_is_named_after_the_error():
    curves = tuple(curve(n, last_value=math.nan, first_nonfinite_step=90 - n) for n in (0, 1))
    error, nan = diagnose(failed(rank(0, "KeyError: 1", 1), curves=curves))
    assert (error.code, nan.code, nan.rank) == ("error", "nan_loss", 1)
    assert "step 89" in nan.evidence


def test_a_rank_that_stops_while_others_go_on_is_silent():
    evidence = running((rank(0), rank(1, written_at=9000)), (curve(0), curve(1, 900, 9000)))
    assert found(evidence) == [("silent_rank", 1)]


def test_a_run_whose_ranks_all_stop_has_stalled():
    ranks = rank(0, written_at=5000), rank(1, written_at=5000)
    assert found(running(ranks, (curve(0, until=5000),))) == [("stalled", None)]


@pytest.mark.parametrize("text", ["Missing ranks:\n1: [allreduce.a]", "a [missing ranks: 1]"])
def test_horovods_own_stall_warning_names_the_rank(text):
    assert found(running((rank(0, text), rank(1)))) == [("stalled", 1)]


def test_a_rank_at_a_tenth_of_the_pace_is_slow():
    evidence = running((rank(0), rank(1), rank(2)), (curve(0), curve(1, 100), curve(2)))
    assert found(evidence) == [("slow_rank", 1)]


def test_a_rank_that_never_starts_is_named():
    assert found(running((rank(0), rank(2)), expected_ranks=3)) == [("absent_rank", 1)]


@pytest.mark.parametrize(
    "line",
    [
        "rank 0 of 1 local_rank 0 on n1",
        "[Rank 0/1] starting",
        "rank=0 size=1",
        "hvd.size() = 1",
        "rank 0, world_size 1",
    ],
)
def test_ranks_that_each_see_a_world_size_of_one_are_found_though_they_succeed(line):
    evidence = running((rank(0, line, 0), rank(1, line, 0)), finished=True, succeeded=True)
    (finding,) = diagnose(evidence)
    assert (finding.code, line in finding.evidence) == ("ranks_alone", True)


@pytest.mark.parametrize("case", FAILURE_LOGS, ids=lambda case: case["name"])
def test_the_root_cause_comes_first_with_its_own_advice(case):
    (finding,) = diagnose(failed(rank(0, case["text"], case["exit_code"])))
    assert finding.code == CODES[case["name"]]
    assert case["cause_line"] in finding.evidence.splitlines()[0]
    assert case["cause_line"] in first_error(case["text"])


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("case", MORE_LOGS, ids=lambda case: case["name"])
def test_the_root_cause_is_found_under_other_launchers_and_libraries(case, line_end):
    (finding,) = diagnose(failed(rank(0, case["text"].replace("\n", line_end), 1)))
    assert finding.code == case["code"]
    assert case["cause_line"] in finding.evidence.splitlines()[0]


def test_the_error_that_the_root_cause_led_to_is_quoted_after_it():
    chained = "\nThe above exception was the direct cause of the following exception:\n\n"
    log = f"{TRACE}KeyError: 'adm'\n{chained}{TRACE}ValueError: unknown optimizer\n"
    (finding,) = diagnose(failed(rank(0, log, 1)))
    assert (
        finding.evidence
        == "Rank 0 on n0: KeyError: 'adm'\nIt led to: ValueError: unknown optimizer"
    )


def test_a_message_of_an_unknown_form_is_quoted_before_the_launchers():
    log = f"step 1 loss 0.5\nno GPUs given, stopping\n{TRACE}errors.ChildFailedError: \n=====\n"
    (finding,) = diagnose(failed(rank(0, log, 1)))
    assert finding.evidence.splitlines()[1] == "no GPUs given, stopping"


def test_a_succeeded_run_whose_log_ends_in_an_error_shows_it():
    ranks = rank(0, SECONDARY, 0), rank(1, TRACE + "KeyError: 3\n", 0)
    (finding,) = diagnose(running(ranks, finished=True, succeeded=True))
    assert (finding.code, finding.evidence) == ("error_in_log", "Rank 1 on n1: KeyError: 3")


@pytest.mark.parametrize("log", ["", "Downloading weights"])
def test_a_run_that_hangs_before_its_first_point_has_stalled(log):
    assert found(running((rank(0, log, written_at=NOW - 1700),))) == []
    (finding,) = diagnose(running((rank(0, log, written_at=NOW - 1900),)))
    assert (finding.code, finding.evidence.endswith(log)) == ("stalled", True)


def test_a_run_that_hangs_after_its_first_point_has_stalled():
    assert found(running((rank(0, written_at=60),), (curve(0, 1, until=60),))) == [
        ("stalled", None)
    ]
    assert found(running((rank(0, written_at=3600),), (curve(0, 1, until=3600),))) == []


def test_a_run_that_only_repeats_that_it_waits_has_stalled():
    def repeating(message):
        return running((rank(0, "".join(f"10:{n}0 {message}\n" for n in range(6))),))

    assert found(repeating("Waiting in store based barrier")) == [("stalled", 0)]
    assert found(repeating("tokenised a shard")) == []


def test_a_run_whose_ranks_never_start_has_stalled():
    evidence = replace(running(job_log="Solving environment"), ranks=())
    assert found(replace(evidence, setup_output_at=NOW - 60)) == []
    (finding,) = diagnose(replace(evidence, setup_output_at=0.0))
    assert (finding.code, finding.evidence.endswith("Solving environment")) == ("stalled", True)
