"""Exactly what a run ran: its code, and the software and GPUs of one of its attempts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from django.db.models import Max

from experiments.files import frozen_code
from experiments.models import Attempt, Run
from experiments.models.provenance import AttemptRecord, Record
from experiments.spec.checkouts import Checkout


@dataclass(frozen=True)
class GPUKind:
    model: str
    driver: str
    hosts: list[str]


@dataclass(frozen=True)
class RecordedEnvironment:
    software: dict[str, Any] = field(default_factory=dict)  # see `readers.provenance`
    gpus: list[GPUKind] = field(default_factory=list)

    @property
    def pythons(self) -> list[dict[str, Any]]:
        return list(self.software.get("pythons", ()))

    @property
    def python(self) -> dict[str, Any] | None:
        return next(iter(self.pythons), None)

    @property
    def other_pythons(self) -> list[dict[str, Any]]:
        return self.pythons[1:]

    @property
    def packages(self) -> dict[str, str]:
        return dict(self.python["packages"]) if self.python else {}

    @property
    def modules(self) -> list[str]:
        return list(self.software.get("modules", ()))

    @property
    def outside_scripts(self) -> list[str]:
        return list(self.software.get("outside_scripts", ()))

    @property
    def image(self) -> str | None:
        return (self.software.get("image") or {}).get("path")

    @property
    def image_bytes(self) -> int | None:
        return (self.software.get("image") or {}).get("bytes")

    @property
    def image_changed_at(self) -> datetime | None:
        seconds = (self.software.get("image") or {}).get("changed")
        return None if seconds is None else datetime.fromtimestamp(seconds, UTC)

    def summary(self) -> dict[str, str] | None:
        """Texts to compare, or None if nothing is recorded."""
        if not self.software:
            return None
        image, changed = self.image, self.image_changed_at
        if changed:  # an image is often rebuilt under the same name
            image = f"{image} ({self.image_bytes:,} bytes, {changed:%Y-%m-%d %H:%M:%S} UTC)"
        texts = {
            "Python": self.python and self.python["version"],
            "Loaded modules": "\n".join(self.modules),
            "Image": image,
            "GPU model": "\n".join(sorted({it.model for it in self.gpus})),
            "GPU driver": "\n".join(sorted({it.driver for it in self.gpus})),
        }
        return {name: text for name, text in texts.items() if text}


@dataclass(frozen=True)
class Provenance:
    run: Run
    attempt: Attempt | None
    code_hash: str | None
    checkout: Checkout | None
    environment: RecordedEnvironment

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(self.attempt.hosts)) if self.attempt else []


def of_run(run: Run, attempt: Attempt | None) -> Provenance:
    experiment = run.experiment
    return Provenance(
        run,
        attempt,
        frozen_code.code_hash(experiment) or None,
        frozen_code.checkout(experiment),
        _environments([attempt.pk])[attempt.pk] if attempt else RecordedEnvironment(),
    )


def of_runs(runs: Sequence[Run]) -> dict[int, RecordedEnvironment]:
    """By run, for the latest attempt that has started."""
    started = Attempt.objects.filter(run__in=runs).exclude(started_at=None).order_by()
    latest = dict(started.values_list("run").annotate(Max("pk")))
    found = _environments(list(latest.values()))
    return {
        run.pk: found[latest[run.pk]] if run.pk in latest else RecordedEnvironment() for run in runs
    }


def _environments(attempts: Sequence[int]) -> dict[int, RecordedEnvironment]:
    uses = AttemptRecord.objects.filter(attempt__in=attempts).order_by("host")
    rows = list(uses.values_list("attempt", "host", "record"))
    records = Record.objects.in_bulk({record for _, _, record in rows})
    software = {attempt: records[record].data for attempt, host, record in rows if not host}
    hosts: dict[int, dict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    for attempt, host, record in rows:
        for gpu in records[record].data if host else ():
            hosts[attempt][gpu["model"], gpu["driver"]].append(host)
    return {
        pk: RecordedEnvironment(
            software.get(pk, {}), [GPUKind(*it, on) for it, on in hosts[pk].items()]
        )
        for pk in attempts
    }
