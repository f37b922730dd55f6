"""Reads a space from a file, and says where in the file each fault is."""

from pathlib import PurePosixPath
from typing import Any

from clusters.text import LineError, unix_lines
from clusters.yaml_reader import read_yaml
from experiments.spec.errors import Problem, SpecError
from experiments.spec.spaces.definitions import Entry
from experiments.spec.spaces.ga import read_ga_entry
from experiments.spec.spaces.parameters import FIELD, build_space
from experiments.spec.spaces.r_sets import read_r_set
from experiments.spec.spaces.r_tokens import RError

MAX_CHARACTERS = 200_000


def read_space_file(filename: str, text: str) -> dict[str, dict[str, Any]]:
    """An mlrMBO set, CANDLE's GA JSON, or the mapping form in YAML or JSON, as the mapping form."""
    if len(text) > MAX_CHARACTERS:
        raise SpecError.at(FIELD, f"{filename} is longer than {MAX_CHARACTERS:,} characters")
    text = unix_lines(text).removeprefix("\ufeff")
    suffix = PurePosixPath(filename).suffix.lower()
    if suffix == ".r" or (suffix not in (".json", ".yaml", ".yml") and "makeParamSet" in text):
        try:
            return _from_entries(filename, read_r_set(text))
        except RError as error:
            raise SpecError.at(FIELD, f"{filename} line {error.line}: {error}") from None
    try:
        document = read_yaml(text, is_text=lambda path: False)
    except (LineError, UnicodeError) as error:
        raise SpecError.at(FIELD, f"{filename} {error}") from None
    if isinstance(document, list):
        return _from_entries(filename, _ga_entries(filename, document))
    return _checked(filename, document, {})


def _ga_entries(filename: str, document: list[object]) -> list[Entry]:
    entries = []
    for number, item in enumerate(document, start=1):
        try:
            name, definition = read_ga_entry(item)
        except ValueError as error:
            raise SpecError.at(FIELD, f"{filename} entry {number}: {error}") from None
        entries.append(Entry(name, f"entry {number}", definition))
    return entries


def _from_entries(filename: str, entries: list[Entry]) -> dict[str, dict[str, Any]]:
    places: dict[str, str] = {}
    for entry in entries:
        if entry.name in places:
            message = f'"{entry.name}" is already defined in {places[entry.name]}'
            raise SpecError.at(FIELD, f"{filename} {entry.place}: {message}")
        places[entry.name] = entry.place
    return _checked(filename, {entry.name: entry.definition for entry in entries}, places)


def _checked(filename: str, space: object, places: dict[str, str]) -> dict[str, dict[str, Any]]:
    def placed(problem: Problem) -> Problem:
        # R's names may hold dots, so the longest name that fits is the one that is meant.
        owners = [name for name in places if f"{problem.field}.".startswith(f"{FIELD}.{name}.")]
        place = f" {places[max(owners, key=len)]}" if owners else ""
        return Problem(problem.field, f"{filename}{place}: {problem.message}")

    try:
        return build_space(space).definitions
    except SpecError as error:
        raise SpecError(map(placed, error.problems)) from None
