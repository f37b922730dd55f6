"""From a number that a user points at in a line of a log, to a pattern that reads all like it.

Lines are as a terminal shows them (terminal.py), and positions count their characters.
"""

import re

from experiments.readers import example_lines
from experiments.readers.example_lines import LineToken
from experiments.readers.patterns import MAX_PATTERN_LENGTH, compile_pattern
from experiments.readers.printed.ranks import launcher_prefix_length


def numbers_in(line: str) -> list[LineToken]:
    """Those that can be picked: no date, time of day or launcher's rank."""
    start = launcher_prefix_length(line)
    tokens = example_lines.tokens_in(" " * start + line[start:])
    return [token for token in tokens if token.kind == "number"]


def pattern_from(line: str, position: int, name: str, step_position: int | None = None) -> str:
    """An entry for `metrics.patterns`. Raises ValueError with a message for the user."""
    name = name.strip()
    if not re.fullmatch(example_lines.NAME, name):
        raise ValueError(
            "A name starts with a letter, and has up to 100 letters, digits, spaces"
            " and _ / @ . : % + -"
        )
    if name == "step":
        raise ValueError('"step" names the horizontal axis. Choose another name for the value.')
    picked = {_number_at(line, position): name}
    if step_position is not None:
        step = _number_at(line, step_position)
        if step in picked:
            raise ValueError("The step must be another number than the value.")
        if not re.fullmatch(r"[\d,]+(?:\.0*)?", step.text):
            raise ValueError(f"A step is a whole number from 0 up, which {step.text} is not.")
        picked[step] = "step"
    start = end = launcher_prefix_length(line)
    pattern, numbers = "", sorted(picked, key=lambda number: number.start)
    for number in numbers:
        pattern += f"{example_lines.escaped(line[end : number.start])}{{{picked[number]}}}"
        end = number.end
    pattern = " ".join((pattern + example_lines.escaped(line[end:])).split())
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ValueError(
            f"The line is too long: a pattern has up to {MAX_PATTERN_LENGTH} characters."
        )
    match = example_lines.names_in(pattern) and compile_pattern(pattern).search(line[start:])
    if not match or list(match.groups()) != [number.text for number in numbers]:
        raise ValueError("In this line, the number cannot be told from the text around it.")
    return pattern


def _number_at(line: str, position: int) -> LineToken:
    for number in numbers_in(line):
        if number.start <= position < number.end:
            return number
    raise ValueError(f"The line has no number at position {position}.")
