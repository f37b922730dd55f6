"""The table of results as Markdown or LaTeX, with a row for each group."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from experiments.models import Experiment
from experiments.objective import standings
from experiments.objective.standings import Group, Standings
from experiments.queries import groups, run_usage, table_columns, values
from experiments.queries.filter_syntax import FilterError
from experiments.queries.groups import Spread
from experiments.queries.parameter_columns import format_value
from experiments.queries.run_filters import PARAMETER
from experiments.queries.runs import RunQuery

MAX_ROWS = 1000
MISSING = "\N{EN DASH}"

# pdfLaTeX has these only in mathematics.
_MATH_SIGNS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ±↑↓≤≥≈≠∞"
_MATH_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega "
    "pm uparrow downarrow leq geq approx neq infty"
)
_LATEX = {
    **{sign: f"$\\{name}$" for sign, name in zip(_MATH_SIGNS, _MATH_NAMES.split(), strict=True)},
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*`"},  # which mean something after \\ or !
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "\N{MINUS SIGN}": "$-$",
    MISSING: "--",
}


@dataclass(frozen=True)
class Column:
    title: str
    cells: list[str]
    is_number: bool


@dataclass(frozen=True)
class PaperTable:
    columns: list[Column]
    best: int | None  # the row of the best group, whose objective is bold
    objective: int  # that column
    notes: list[str]

    def rows(self, escape: Callable[[str], str], bold: str) -> list[list[str]]:
        """The headings first."""
        rows = [[escape(it.title) for it in self.columns]]
        rows += (
            [*map(escape, row)] for row in zip(*(it.cells for it in self.columns), strict=True)
        )
        if self.best is not None:
            rows[self.best + 1][self.objective] = bold % rows[self.best + 1][self.objective]
        return rows


def build(experiment: Experiment, query: RunQuery, asked: Iterable[str]) -> PaperTable:
    """`asked` are the keys of its columns, if not the usual ones. Raises `FilterError`."""
    ranked = Standings(experiment)
    selection = groups.select(query, ranked)
    if selection.count() > MAX_ROWS:
        raise FilterError(
            f"The table has {selection.count():,} rows, and Markdown and LaTeX take {MAX_ROWS:,}. "
            "Filter it, or export CSV."
        )
    found, is_grouped = selection[:], bool(experiment.grouped_over)
    settings = standings.settings(found)
    params = [settings.get(group.number, {}) for group in found]
    varied = groups.varied_parameters(experiment, params)
    tags = values.names(values.curves().filter(experiment=experiment))
    usual = table_columns.defaults(experiment, varied, tags)
    keys = table_columns.chosen(asked, query.ordering, usual)
    measured = groups.measured(experiment, found, keys)

    columns = [Column("Group" if is_grouped else "Run", [it.label for it in found], False)]
    columns += (_parameter(key, params) for key in keys if key.startswith(PARAMETER))
    place, arrow = len(columns), "↓" if experiment.objective_goal == "min" else "↑"
    results = [None if it.mean is None else Spread(it.mean, it.std) for it in found]
    columns.append(_measured(f"{experiment.objective_metric or 'objective'} {arrow}", results))
    columns += (
        _measured(key if key.startswith(run_usage.COLUMN) else table_columns.title(key), cells)
        for key in keys
        if not key.startswith(PARAMETER)
        for cells in [[row.get(key) for row in measured]]
    )
    if is_grouped:
        columns.append(Column("n", [str(it.count) for it in found], True))
    if any(remarks := [_remark(it) for it in found]):
        columns.append(Column("Note", remarks, False))
    over = ", ".join(experiment.grouped_over)
    notes = [f"Mean ± sample standard deviation over {over}."] if is_grouped else []
    notes += filter(None, [standings.verdict(ranked.leaders())])
    best = next((row for row, group in enumerate(found) if group.rank == 1), None)
    return PaperTable(columns, best, place, notes)


def markdown(table: PaperTable) -> str:
    heading, *rows = table.rows(_as_markdown, "**%s**")
    rule = ["---:" if it.is_number else ":---" for it in table.columns]
    lines = [f"| {' | '.join(row)} |" for row in (heading, rule, *rows)]
    return "\n\n".join(["\n".join(lines), *map(_as_markdown, table.notes)]) + "\n"


def latex(table: PaperTable) -> str:
    """A `tabular` that needs no package."""
    heading, *rows = (rf"{' & '.join(row)} \\" for row in table.rows(_as_latex, r"\textbf{%s}"))
    sides = "".join("r" if it.is_number else "l" for it in table.columns)
    body = [r"\hline", heading, r"\hline", *rows, r"\hline"]
    notes = [f"% {_one_line(note)}" for note in table.notes]
    return "\n".join([*notes, rf"\begin{{tabular}}{{{sides}}}", *body, r"\end{tabular}", ""])


def _remark(group: Group) -> str:
    return group.exceptions.removeprefix("1 ") if len(group.members) == 1 else group.exceptions


def _parameter(key: str, params: Sequence[dict[str, object]]) -> Column:
    name = table_columns.title(key)
    cells = [
        MISSING if name not in row else f"{it:.6g}" if type(it) is float else format_value(it)
        for row in params
        for it in [row.get(name)]
    ]
    return Column(name, cells, all(type(row.get(name, 0)) in (int, float) for row in params))


def _measured(title: str, cells: Sequence[Spread | None]) -> Column:
    """All with as many decimals as give each spread two digits, and a value without one three."""
    spreads = [it.std for it in cells if it and it.std]
    alone = (abs(it.mean) / 10 for it in cells if it and not it.std)
    smallest = min([*spreads, *(it for it in alone if 0 < it < math.inf)]) if spreads else 0
    decimals = max(1 - math.floor(math.log10(smallest)), 0) if smallest else None

    def text(cell: Spread | None) -> str:
        if cell is None:
            return MISSING
        is_plain = decimals is not None and decimals <= 6 and abs(cell.mean) < 1e9
        mean, std = (f".{decimals}f",) * 2 if is_plain else (".6g", ".2g")
        spread = "" if cell.std is None else f" ± {cell.std:{std}}"
        return f"{cell.mean:{mean}}{spread}".replace("nan", "NaN")

    return Column(title, [*map(text, cells)], True)


def _one_line(text: str) -> str:
    return " ".join("".join(it if it.isprintable() else " " for it in text).split())


def _as_markdown(text: str) -> str:
    # An underscore inside a word is plain text.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))


def _as_latex(text: str) -> str:
    plain = re.sub(r"-(?=-)", "-\0", _one_line(text))  # or two become a dash
    escaped = "".join(_LATEX.get(sign, sign) for sign in plain).replace("\0", "{}")
    return re.sub(r"\A-(?=\d)", "$-$", escaped)
