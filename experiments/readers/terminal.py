"""What a terminal would finally show of a log."""

import re

MAX_COLUMNS = 4000

ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]"  # colours and cursor movements
    r"|[\]PX^_][^\x07\x1b\r\n]{0,2000}(?:\x07|\x1b\\)"  # titles and links
    r"|\[[0-?]{0,64}$"  # cut by the end of the text
    r"|[ -/]{0,4}[0-~])"
)
_CONTROLS = r"\x01-\x08\x0b-\x1f\x7f-\x9f"
_CONTROL = re.compile(f"[{_CONTROLS}]")
_TOKEN = re.compile(f"{ESCAPE.pattern}|\x08+|[^{_CONTROLS}]+|.")
_MOVE = re.compile(r"\x1b\[(\d{0,6})([A-GK])")


def collapse(data: bytes) -> str:
    """Apply carriage returns, backspaces and cursor movements, and drop other control codes."""
    text = data.decode("utf-8-sig", "replace").replace("\0", "\ufffd")
    lines = _drawn(text) if _CONTROL.search(text) else text.split("\n")
    return "\n".join(it if len(it) <= MAX_COLUMNS else it[:MAX_COLUMNS] + "\u2026" for it in lines)


def _drawn(text: str) -> list[str]:
    screen = _Screen()
    for number, line in enumerate(text.split("\n")):
        if number:
            screen.go_down()
        for token in _TOKEN.findall(line) if _CONTROL.search(line) else (line,):
            screen.take(token)
    return screen.lines


class _Screen:
    def __init__(self) -> None:
        self.lines = [""]
        self._row = self._column = 0

    def go_down(self) -> None:
        self._row, self._column = self._row + 1, 0
        if self._row == len(self.lines):
            self.lines.append("")

    def take(self, token: str) -> None:
        if not _CONTROL.match(token):
            self._write(token)
        elif token == "\r":
            self._column = 0
        elif token[0] == "\b":
            self._column = max(self._column - len(token), 0)
        elif move := _MOVE.fullmatch(token):
            self._move(move[2], int(move[1] or 0))

    def _write(self, text: str) -> None:
        if text and self._column <= MAX_COLUMNS:
            line, end = self.lines[self._row], self._column + len(text)
            line = line[: self._column].ljust(self._column) + text + line[end:]
            self.lines[self._row] = line[: MAX_COLUMNS + 1]
        self._column += len(text)

    def _move(self, command: str, argument: int) -> None:
        line, count = self.lines[self._row], argument or 1
        if command in "AF":
            self._row = max(self._row - count, 0)
        elif command in "BE":
            self._row = min(self._row + count, len(self.lines) - 1)
        elif command == "K":
            kept = {0: line[: self._column], 1: line[self._column + 1 :].rjust(len(line))}
            self.lines[self._row] = kept.get(argument, "")
        columns = {"C": self._column + count, "D": self._column - count, "G": count - 1}
        self._column = 0 if command in "EF" else max(columns.get(command, self._column), 0)
