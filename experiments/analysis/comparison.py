"""How runs differ, across experiments."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q

from experiments.analysis.columns import written
from experiments.models import Experiment, Run
from experiments.spec.spaces.definitions import identity
from experiments.spec.units import write_duration

MAX_RUNS = 100
CANDIDATES = 12


@dataclass(frozen=True)
class Difference:
    name: str
    values: list[str | None]  # for each run; None where it has no such setting


@dataclass(frozen=True)
class Comparison:
    runs: Sequence[Run]
    parameters: list[Difference]
    same_parameters: int
    setup: list[Difference]


def visible(user: User, ids: Iterable[int]) -> list[Run]:
    """In the order asked for, once each, without those that the user cannot see."""
    wanted = list(dict.fromkeys(ids))
    runs = Run.objects.restrict(user).prefetch_related("experiment").in_bulk(wanted)
    return [runs[pk] for pk in wanted if pk in runs]


def compare(runs: Sequence[Run]) -> Comparison:
    params = [run.params for run in runs]
    parameters = _differences(params)
    experiments = Experiment.objects.select_related("account__cluster", "upload")
    ids = {run.experiment_id for run in runs}
    setups = {it.pk: _setup(it) for it in experiments.filter(pk__in=ids)}
    return Comparison(
        runs=runs,
        parameters=parameters,
        same_parameters=len({name for row in params for name in row}) - len(parameters),
        setup=_differences([setups[run.experiment_id] for run in runs]),
    )


def candidates(user: User, text: str, chosen: Sequence[Run]) -> list[Run]:
    """Runs to add: each word is in the label or the experiment's name, or is the run's id."""
    runs = Run.objects.restrict(user).exclude(pk__in=[run.pk for run in chosen])
    for word in text.replace("\0", " ").split()[:10]:
        match = Q(label__icontains=word) | Q(experiment__name__icontains=word)
        runs = runs.filter(match | Q(pk=word) if is_id(word) else match)
    return list(runs.prefetch_related("experiment").order_by("-id")[:CANDIDATES])


def is_id(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 19


def _differences(rows: Sequence[Mapping[str, Any]]) -> list[Difference]:
    found = []
    for name in dict.fromkeys(name for row in rows for name in row):
        distinct = {identity(row[name]): row[name] for row in rows if name in row}
        if len(distinct) == 1 and all(name in row for row in rows):
            continue
        # The text "1" and the number 1 would look alike.
        alike = len({written(value) for value in distinct.values()}) < len(distinct)
        texts = [_text(row[name], quoted=alike) if name in row else None for row in rows]
        found.append(Difference(name, texts))
    return found


def _text(value: object, *, quoted: bool) -> str:
    return written([value])[1:-1] if quoted else written(value)


def _setup(experiment: Experiment) -> dict[str, Any]:
    """All that members may see. The values of `env` are the submitter's alone."""
    spec, size = experiment.spec, experiment.site["run"]
    setup = {
        "Command": spec.command,
        "CANDLE model": spec.candle and f"{spec.candle.dir}/{spec.candle.script}",
        "Code": _code(experiment),
        "Commit": experiment.commit,
        "Cluster": experiment.account.cluster.name,
        "Queue": size["queue"],
        "Nodes": size["nodes"],
        "Ranks per node": size["ranks_per_node"],
        "CPUs per rank": size["cpus_per_rank"],
        "GPUs per node": size["gpus_per_node"],
        "Memory": size["memory_mb"] and f"{size['memory_mb']} MB",
        "Walltime": size["walltime"] and write_duration(size["walltime"]),
        "Hosts": " ".join(size["hosts"]),
        "Directives": "\n".join(size["directives"]),
        "Environment": spec.environment,
        "Modules": " ".join([*experiment.site["modules"], *spec.modules]),
        "Setup": spec.setup,
        "Launcher": " ".join([spec.launcher, *spec.launcher_args]),
        "Ranked by": "{goal} {metric} (pick: {pick}, across: {across})".format_map(
            vars(spec.objective) | {"metric": spec.objective.metric or "objective"}
        ),
    }
    return {name: value for name, value in setup.items() if value not in (None, "")}


def _code(experiment: Experiment) -> str | None:
    code, upload = experiment.spec.code, experiment.upload
    if upload:
        return f"upload {upload.id.hex[:8]} ({upload.files} files, {upload.size:,} bytes)"
    if code and code.git:
        return f"{code.git} at {code.ref}" if code.ref else code.git
    return code.path if code else None
