"""A file with `steps`, which stands for several experiments, each after the one before."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from clusters.text import shown
from experiments.spec import seeds
from experiments.spec.after import BEST, EACH
from experiments.spec.errors import Problem, SpecError
from experiments.spec.fields import one_line, plain_key
from experiments.spec.limits import MAX_NAME
from experiments.spec.model import Spec
from experiments.spec.parsing import parse

KEY = "steps"
MAX_STEPS = 20
UNSTORED = 1  # stands for the id of the step before, until that is stored

_ONLY_SHARED = ("cluster", "project", "code", KEY)
# Later steps get `params` from their input run, in which a search may have changed them.
_ONLY_FIRST = ("after", "params")
_MERGED = ("params", "env", "resources")

Document = dict[str, Any]


@dataclass(frozen=True)
class Step:
    """One experiment of a file. A file without `steps` has one, with no name."""

    name: str
    document: Document
    own_keys: frozenset[str] = frozenset()

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Say in which step a problem is, unless it is in a key that the steps share."""
        try:
            yield
        except SpecError as error:
            raise SpecError(map(self._named, error.problems)) from None

    def _named(self, problem: Problem) -> Problem:
        key = problem.field.partition(".")[0]
        is_shared = key in _ONLY_SHARED or key in self.document
        if not self.name or (is_shared and key not in self.own_keys):
            return problem
        return Problem(f"{KEY}.{self.name}.{problem.field}".rstrip("."), problem.message)


def parse_steps(
    document: Mapping[str, Any],
    parse_one: Callable[[Document, bool], Spec] = lambda document, _: parse(document),
) -> list[tuple[Step, Spec]]:
    """Validate any file. `parse_one` is told whether a step is the first. Raises `SpecError`."""
    parsed: list[tuple[Step, Spec]] = []
    for step in split(document):
        with step.naming_errors():
            if parsed:
                after = _after(step.document.get("after"), parsed[-1][1])
                step.document.update(following(step.document, after, parsed[-1][1]))
            parsed.append((step, parse_one(step.document, not parsed)))
    return parsed


def parameter_names(spec: Spec) -> list[str] | None:
    """Those that its runs may have. None if it follows an experiment that was not looked up."""
    if spec.after and spec.after.parameters is None:
        return None
    return list(dict.fromkeys([*spec.inherited_parameters, *spec.params, *spec.varied_parameters]))


def following(document: Mapping[str, Any], after: Document, parent: Spec) -> Document:
    """A step's document with this `after`. Its runs form groups as their input runs do."""
    own = {key: it for key, it in document.items() if plain_key(key) != "after"}
    marked = list(parent.group_over)
    if parent.group_seeds and str(after["runs"]).strip().lower() != BEST:
        # Only the parent's command shows that these are seeds.
        passed = seeds.passed_as_seeds(parent.shell_text)
        marked += (it for it in passed if it in parent.varied_parameters and not seeds.is_seed(it))
    inherited: Document = {"group_over": list(dict.fromkeys(marked))} if marked else {}
    inherited |= {} if parent.group_seeds else {"group_seeds": False}
    given = set(map(plain_key, own))
    return own | {"after": after} | {key: it for key, it in inherited.items() if key not in given}


def split(document: Mapping[str, Any]) -> list[Step]:
    if not any(plain_key(key) == KEY and it is not None for key, it in document.items()):
        return [Step("", {key: it for key, it in document.items() if plain_key(key) != KEY})]
    shared = _tidy(document, "")
    listed = shared.pop(KEY)
    if not (isinstance(listed, list) and 0 < len(listed) <= MAX_STEPS):
        cause = f"expected a list of 1 to {MAX_STEPS} steps, each beginning with `- name:`"
        raise SpecError.at(KEY, f"{cause}, not {shown(listed)}")
    title, steps = _name(shared, "name"), list[Step]()
    for number, given in enumerate(listed, 1):
        if not isinstance(given, dict):
            cause = f"expected keys such as name and command, not {shown(given)}"
            raise SpecError.at(f"{KEY}.{number}", cause)
        own = _tidy(given, f"{KEY}.{number}")
        name = _name(own, f"{KEY}.{number}.name")
        if name in (step.name for step in steps):
            raise SpecError.at(KEY, f"two steps are named {shown(name)}")
        for key in own.keys() & set(_ONLY_SHARED):
            cause = "is the same for all steps. Give it once, at the top of the file"
            raise SpecError.at(f"{KEY}.{name}.{key}", cause)
        base = {key: it for key, it in shared.items() if not (steps and key in _ONLY_FIRST)}
        whole = _merged(base, own) | {"name": f"{title[: MAX_NAME - len(name) - 2]}: {name}"}
        steps.append(Step(name, whole, frozenset([*own, *(["after"] if steps else [])])))
    return steps


def _after(given: object, before: Spec) -> Document:
    section = _tidy(given, "after") if isinstance(given, dict) else {"runs": given}
    runs = section.pop("runs", None) or BEST
    if section or not (isinstance(runs, str) and runs.strip().lower() in (BEST, EACH)):
        cause = "a step follows the one before it, so this takes only runs: best or runs: each"
        raise SpecError.at("after", cause)
    return {"experiment": UNSTORED, "runs": runs, "parameters": parameter_names(before)}


def _merged(shared: Document, own: Document) -> Document:
    whole = shared | own
    for key in _MERGED:
        if isinstance(shared.get(key), dict) and isinstance(own.get(key), dict):
            parts = shared[key], own[key]
            first, second = (_tidy(it, key) for it in parts) if key == "resources" else parts
            whole[key] = first | second
    return whole


def _tidy(section: Mapping[str, Any], field: str) -> Document:
    tidy = {plain_key(key): value for key, value in section.items()}
    if len(tidy) < len(section):
        raise SpecError.at(field, "a key is given twice, in different spellings")
    return tidy


def _name(section: Document, field: str) -> str:
    if section.get("name") is None:
        raise SpecError.at(field, "is required")
    try:
        return one_line(section["name"], MAX_NAME if field == "name" else MAX_NAME // 2)
    except ValueError as error:
        raise SpecError.at(field, str(error)) from None
