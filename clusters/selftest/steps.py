"""The self-test's steps, and its progress as a request's result holds it."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any, Self


class Step(StrEnum):
    REACH = "Reach the host"
    HOST_KEY = "Host key"
    LOGIN = "Log in"
    NOISE = "Shell start-up"
    SCHEDULER = "Scheduler"
    WORKDIR = "Work directory"
    SPACE = "Free space"
    JOB = "A tiny job"


class StepStatus(StrEnum):
    PASSED = "passed"
    WARNING = "warning"
    FAILED = "failed"
    RUNNING = "running"


@dataclass(frozen=True)
class StepResult:
    outcome: StepStatus
    detail: str
    remedy: str = ""


@dataclass
class SentJob:
    name: str
    directory: str
    sent_at: float
    id: str = ""
    left_at: float | None = None
    cluster: str = ""  # see `Submission`


@dataclass
class Progress:
    findings: dict[Step, StepResult] = field(default_factory=dict)
    job: SentJob | None = None

    @classmethod
    def load(cls, result: dict[str, Any]) -> Self:
        findings = {
            Step[name]: StepResult(StepStatus(found["outcome"]), found["detail"], found["remedy"])
            for name, found in result.get("steps", {}).items()
        }
        return cls(findings, SentJob(**result["job"]) if result.get("job") else None)

    def dump(self) -> dict[str, Any]:
        steps = {step.name: asdict(finding) for step, finding in self.findings.items()}
        return {"steps": steps, "job": self.job and asdict(self.job)}

    @property
    def has_failed(self) -> bool:
        return any(found.outcome is StepStatus.FAILED for found in self.findings.values())

    @property
    def failure(self) -> str:
        failed = (it for it in self.findings.values() if it.outcome is StepStatus.FAILED)
        return next((f"{it.detail} {it.remedy}" for it in failed), "")

    @property
    def rows(self) -> list[tuple[Step, StepResult | None]]:
        return [(step, self.findings.get(step)) for step in Step]
