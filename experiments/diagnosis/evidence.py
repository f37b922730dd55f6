"""What is known of a run, and what a rule concludes from it. Times are epoch seconds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RankEvidence:
    rank: int
    host: str
    head: str  # the start and the end of its log, as a terminal would show them
    tail: str
    exit_code: int | None
    started_at: float
    last_output_at: float | None


@dataclass(frozen=True)
class CurveEvidence:
    tag: str
    source: str
    rank: int | None
    count: int
    first_step: int
    last_step: int
    first_time: float
    last_time: float
    last_value: float
    first_nonfinite_step: int | None
    counted: bool = False  # the program gave no steps, so they only number its points


@dataclass(frozen=True)
class RunEvidence:
    now: float
    finished: bool
    succeeded: bool
    reason: str  # the engine's code, such as exit_code, walltime or memory
    message: str
    exit_code: int | None
    expected_ranks: int
    first_failed_rank: int | None
    job_log: str
    ranks: tuple[RankEvidence, ...]
    curves: tuple[CurveEvidence, ...]
    setup_output_at: float | None = None  # when it started, or its set-up or launcher last wrote
    is_sample: bool = False  # all ranks have started, and `ranks` has those that could stand out

    def name_of(self, rank: int) -> str:
        host = next((each.host for each in self.ranks if each.rank == rank), "")
        return f"Rank {rank} on {host}" if host else f"Rank {rank}"


@dataclass(frozen=True)
class RunFinding:
    code: str
    title: str
    evidence: str
    advice: str
    rank: int | None = None
