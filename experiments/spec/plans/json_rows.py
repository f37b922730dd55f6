"""JSON objects, one after another (CANDLE's unrolled parameter file) or in an array."""

import json
import re
from collections.abc import Iterator

from clusters.text import CURLY_QUOTES, LineError, line_at
from clusters.yaml_reader import JSON, check_json_size
from experiments.spec.limits import MAX_DEPTH
from experiments.spec.plans.rows import Row

_GAP = re.compile(r"(?>(?:[\s,\ufeff]++|(?:#|//).*+)*)")
_HINTS = {
    f"[{CURLY_QUOTES}]": 'has curly quotes. Write straight ones (")',
    "```": "the ``` line is not JSON. Remove it",
    r"[}\]]": "a value is missing before the closing bracket, or there is a comma too many",
    "'": "JSON needs double quotes",
    "True|False|None": "JSON writes true, false and null",
    "\u00a0": "has no-break spaces. Use ordinary spaces",
}


def json_rows(text: str) -> Iterator[Row]:
    check_json_size(text)
    position = skip_gap(text, 0)
    closer = "]" if text.startswith("[", position) else ""
    position = skip_gap(text, position + len(closer))
    line, counted = 1, 0
    while text[position : position + 1] not in ("", closer):
        line, counted = line + text.count("\n", counted, position), position
        value, end = _decode(text, position, line)
        yield Row(f"line {line}", value)
        position = skip_gap(text, end)
    if closer and position == len(text):
        raise LineError(line, "the file ends before the array's closing ]. Was it cut short?")
    if closer and (rest := skip_gap(text, position + 1)) < len(text):
        raise LineError(line_at(text, rest), "there is more after the array's closing ]")


def skip_gap(text: str, position: int) -> int:
    """Past blank lines, comments and the commas between runs."""
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _decode(text: str, position: int, line: int) -> tuple[object, int]:
    try:
        return JSON.raw_decode(text, position)
    except RecursionError:
        raise LineError(line, f"nested more than {MAX_DEPTH} levels deep") from None
    except json.JSONDecodeError as error:
        rest = text[error.pos : error.pos + 10]
        if error.lineno > line and (not rest or rest.startswith("{")):
            raise LineError(line, "the { that opens this run is never closed") from None
        hint = next((hint for start, hint in _HINTS.items() if re.match(start, rest)), None)
        cause = f"not JSON at column {error.colno} ({error.msg.removesuffix(' at').lower()})"
        example = 'A run looks like {"id": "a", "lr": 0.01}'
        raise LineError(error.lineno, hint or f"{cause}. {example}") from None
    except ValueError as error:
        cause = "a number has too many digits" if "digits" in str(error) else str(error)
        raise LineError(line, cause) from None
