"""Which runs are one group: those that differ only in their seed, or in marked parameters."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from experiments.spec import seeds
from experiments.spec.limits import MAX_NAME
from experiments.spec.model import Spec
from experiments.spec.plans import PlannedRun
from experiments.spec.values import Params

# As in `--seed 3`, `seed=3` or `runs/seed_3`
SEED_IN_TEXT = re.compile(r"(?i)(?<![a-z])(?:seed|random[_-]state)[ =:_/-]?(\d+)(?!\.?\d)")

_NUMBERS_OF_REPEATS = [
    re.compile(r"(?i)[\W_]?(?<![a-z])(?:seed|fold|rep|s)[-_=]?\d+"),
    re.compile(r"\d+\Z"),
]
_TRACE_OF_SEED = re.compile("(?i)seed|state|rng")
_SIZES = ("out", "output", "dir")  # which as numbers are no paths
# A time, a hash or a count in a name, but not the 50 of resnet50
_COUNTER = re.compile(
    r"(?i)\b[\da-f]{8,}\b|(?<![a-z\d])(?:s|r|v|t|seed|run|rep|node|fold)?\d+(?:T\d+)?"
)


class _Parts(NamedTuple):
    setting: Params  # what a group's runs share
    repeat: dict[str, Any]  # the seeds and marked parameters, by dotted name
    incidental: dict[str, Any]


@dataclass(frozen=True)
class Grouping:
    marked: frozenset[str]
    by_seed: bool
    by_label: bool

    @classmethod
    def of(cls, spec: Spec) -> Self:
        passed = seeds.passed_as_seeds(spec.shell_text) if spec.group_seeds else []
        marked = frozenset([*spec.group_over, *passed])
        return cls(marked, spec.group_seeds, seeds.reads_label(spec.shell_text))

    def setting(self, params: Mapping[str, Any], other: Mapping[str, Any] | None = None) -> Params:
        """A run's parameters without those in which the runs of a group may differ.

        Names and paths stay if `other`, another run of its group, has the same.
        """
        parts = self._split(params)
        same = (name for name in parts.incidental if other and name in other and name in params)
        return parts.setting | {it: params[it] for it in same if other and other[it] == params[it]}

    def may_group(self, texts: Iterable[str]) -> bool:
        """A quick test of runs' labels and parameters as JSON, which spares `partition`."""
        return bool(self.marked) or (self.by_seed and any(map(_TRACE_OF_SEED.search, texts)))

    def partition(self, runs: Sequence[PlannedRun]) -> tuple[list[list[int]], list[str]]:
        """The places in `runs` of each group of several, and the names that vary within them."""
        parts = [self._split(run.params) for run in runs]
        alike = defaultdict(list)
        for place, (run, own) in enumerate(zip(runs, parts, strict=True)):
            stem = _without(run.label, own.repeat.values()) if self.by_label else ""
            if self.by_seed and not own.repeat and (found := SEED_IN_TEXT.findall(run.label)):
                own.repeat["seed"], stem = found, SEED_IN_TEXT.sub("", run.label)
            # The words of a name or a path may be the only sign of another method.
            words = _COUNTER.sub("", _text(own.incidental))
            alike[_text(own.setting), stem, words].append(place)
        groups, names = [], dict[str, None]()
        for places in alike.values():
            for group in _without_repeated_seeds(places, runs, parts):
                if varied := _varied([parts[place].repeat for place in group]):
                    groups.append(group)
                    names |= dict.fromkeys(varied)
        return groups, list(names)

    def _split(self, params: Mapping[str, Any], prefix: str = "") -> _Parts:
        parts = _Parts({}, {}, {})
        for key, value in params.items():
            name = prefix + key
            if name in self.marked or (self.by_seed and seeds.is_seed(name) and _is_whole(value)):
                parts.repeat[name] = value
            elif isinstance(value, dict):
                parts.setting[key], repeat, incidental = self._split(value, f"{name}.")
                parts.repeat.update(repeat)
                parts.incidental.update(incidental)
            elif seeds.is_incidental(name) and (isinstance(value, str) or name not in _SIZES):
                parts.incidental[name] = value
            elif self.by_seed and isinstance(value, str) and (found := SEED_IN_TEXT.findall(value)):
                parts.repeat[f"seed in {name}"] = found
                parts.setting[key] = SEED_IN_TEXT.sub(lambda it: it[0][: -len(it[1])] + "*", value)
            else:
                parts.setting[key] = value
        return parts


def with_seeds(spec: Spec, run: PlannedRun, values: Iterable[int]) -> list[PlannedRun]:
    """The run once for each of these seeds."""
    stem, parameter = label_stem(run.label), spec.seed_parameter(run.params)
    return [
        PlannedRun(f"{stem}-seed-{it}", run.params | parameter.given(spec.params | run.params, it))
        for it in values
    ]


def label_stem(label: str) -> str:
    return re.sub(r"-seed-\d+$", "", label)[: MAX_NAME - 20]


def group_label(labels: Sequence[str]) -> str:
    """What the labels of a group's runs have in common, or else the first one and a count."""
    if len(labels) == 1:
        return labels[0]
    if len(stems := set(map(label_stem, labels))) == 1:
        return stems.pop()
    for pattern in _NUMBERS_OF_REPEATS:
        stems = {pattern.sub("", label).strip("-_/. ") for label in labels}
        if len(stems) == 1 and (stem := stems.pop()) not in ("", "run", "task"):
            return stem
    return f"{labels[0]} +{len(labels) - 1}"


def distinct(spec: Spec, runs: Iterable[PlannedRun]) -> list[PlannedRun]:
    """The runs to repeat: without their seeds, each once, and with labels that stay distinct."""
    seen, found = set(), dict[str, PlannedRun]()
    for number, run in enumerate(runs, 1):
        params = spec.seed_parameter(run.params).without(run.params)
        stem = label_stem(run.label)
        # Rows that never had a seed are all meant, even if only their ids differ.
        point = _text(params), run.label if params == run.params else ""
        if point not in seen:
            seen.add(point)
            stem = f"{stem[: MAX_NAME - 28]}~{number}" if stem in found else stem
            found[stem] = PlannedRun(stem, params)
    return list(found.values())


def _without_repeated_seeds(
    places: list[int], runs: Sequence[PlannedRun], parts: Sequence[_Parts]
) -> Iterator[list[int]]:
    """A seed that comes twice shows that something else differs, which only a name may tell."""
    repeats = {place: _text(parts[place].repeat) for place in places}
    if len(set(repeats.values())) < len(repeats):
        paths = {place: _text(parts[place].incidental) for place in places}
        for names in (
            paths,  # whole at first, as a number in one may equal the seed by chance
            {it: _without(paths[it], parts[it].repeat.values()) for it in places},
            {it: _without(runs[it].label, parts[it].repeat.values()) for it in places},
        ):
            by_name = defaultdict(list)
            for place, name in names.items():
                by_name[name].append(place)
            split = list(by_name.values())
            if len(split) < len(places) and all(
                len({repeats[place] for place in group}) == len(group) for group in split
            ):
                yield from split
                return
    yield places


def _without(name: str, values: Iterable[object]) -> str:
    """Without the last mention of each of these numbers."""
    name = SEED_IN_TEXT.sub("seed", name)
    if "seed" not in name:
        for value in values:
            name = re.sub(rf"(.*)(?<![\d.]){re.escape(str(value))}(?!\.?\d)", r"\1", name, count=1)
    return name


def _varied(repeats: Sequence[dict[str, Any]]) -> list[str]:
    names = dict.fromkeys(name for repeat in repeats for name in repeat)
    return [name for name in names if any(it.get(name) != repeats[0].get(name) for it in repeats)]


def _is_whole(value: object) -> bool:
    if isinstance(value, str):
        return bool(re.fullmatch(r"-?\d+|None|", value.strip()))
    return value is None or type(value) is int or (type(value) is float and value.is_integer())


def _text(params: Mapping[str, Any]) -> str:
    """The same for 1 and 1.0, which a spreadsheet or a tracker may write for one value."""
    return re.sub(r"(?<=\d)\.0(?=[,\]}])", "", json.dumps(params, sort_keys=True))
