"""The R functions that a space may use, on vectors, with R's rules for types and NA."""

import math
import operator
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import cycle, islice
from typing import Any

Scalar = float | str | bool | None  # None is NA
Vector = tuple[Scalar, ...]

MAX_LENGTH = 10_000


def as_text(item: Scalar) -> str:
    """As as.character does: 15 digits, and an exponent only where that is shorter."""
    if item is None or isinstance(item, str):
        return "NA" if item is None else item
    if isinstance(item, bool):
        return str(item).upper()
    if not math.isfinite(item):
        return "NaN" if math.isnan(item) else repr(item).replace("inf", "Inf")
    mantissa, exponent = f"{item:.14e}".split("e")
    scientific = f"{mantissa.rstrip('0').rstrip('.')}e{exponent}"
    return min(f"{Decimal(scientific):f}", scientific, key=len)


def _number(item: Scalar) -> float:
    if isinstance(item, str):
        raise ValueError(f"needs a number, not the text {item[:40]!r}")
    return math.nan if item is None else float(item)


def _single(vector: Vector) -> float:
    if len(vector) != 1 or not math.isfinite(number := _number(vector[0])):
        raise ValueError("needs single, finite numbers")
    return number


def truth(item: Scalar) -> bool | None:
    number = _number(item)
    return None if math.isnan(number) else number != 0


def _checked_length(length: float) -> int:
    if not 0 <= length <= MAX_LENGTH:
        raise ValueError(f"would give {length:.6g} values; the limit is {MAX_LENGTH:,}")
    return int(length)


def combine(items: Iterable[Scalar]) -> Vector:
    """A vector has one type: text wins over numbers, and numbers over TRUE and FALSE."""
    vector = tuple(items)
    types = set(map(type, vector))
    if str in types:
        return tuple(None if item is None else as_text(item) for item in vector)
    if float in types:
        return tuple(None if item is None else float(item) for item in vector)
    return vector


def _each(function: Callable[..., Scalar]) -> Callable[..., Vector]:
    def apply(*vectors: Vector) -> Vector:
        length = max(map(len, vectors)) if all(vectors) else 0
        return tuple(islice(map(function, *map(cycle, vectors)), length))

    return apply


def _numeric(function: Callable[..., float]) -> Callable[..., Vector]:
    def apply(*items: Scalar) -> float:
        numbers = [_number(item) for item in items]
        try:
            return math.nan if any(map(math.isnan, numbers)) else float(function(*numbers))
        except (OverflowError, ZeroDivisionError):
            return math.inf
        except ValueError:
            return math.nan

    return _each(apply)


def _comparison(compare: Callable[[Any, Any], bool]) -> Callable[..., Vector]:
    def apply(left: Scalar, right: Scalar) -> bool | None:
        if left is None or right is None or left != left or right != right:
            return None
        return compare(*combine([left, right]))

    return _each(apply)


def _connective(decisive: bool) -> Callable[..., Vector]:
    def apply(left: Scalar, right: Scalar) -> bool | None:
        both = (truth(left), truth(right))
        return decisive if decisive in both else None if None in both else not decisive

    return _each(apply)


def _within(x: Vector, table: Vector) -> Vector:
    both = combine(x + table)
    members = set(both[len(x) :])
    return tuple(item in members for item in both[: len(x)])


def _index(x: Vector, positions: Vector) -> Vector:
    if any(isinstance(at, bool) or not _number(at) >= 1 for at in positions):
        raise ValueError("takes only positions from 1 up")
    return tuple(x[int(at) - 1] if at < len(x) + 1 else None for at in map(_number, positions))


def _seq(
    from_: Vector = (1.0,), to: Vector = (), by: Vector = (), length_out: Vector = ()
) -> Vector:
    if not (to or by or length_out):
        from_, to = (1.0,), from_
    start = _single(from_)
    if length_out:
        if to and by:
            raise ValueError("takes only two of to, by and length.out")
        length = _checked_length(math.ceil(_single(length_out)))
        step = (_single(to) - start) / max(length - 1, 1) if to else _single(by or (1.0,))
    else:
        span = _single(to) - start
        step = _single(by) if by else math.copysign(1, span)
        if step == 0 or span / step < 0:
            raise ValueError("has a step that never reaches its end")
        length = _checked_length(span / step + 1 + 1e-10)
    # Decimal steps, so that the fourth value of seq(0, 1, 0.1) is 0.3.
    first, stride = Decimal(repr(start)), Decimal(repr(step))
    return tuple(float(f"{first + index * stride:.15g}") for index in range(length))


def _rep(x: Vector, times: Vector = (1.0,), *, each: Vector = (1.0,)) -> Vector:
    rounds, copies = _checked_length(_single(times)), _checked_length(_single(each))
    _checked_length(len(x) * copies * max(rounds, 1))
    return tuple(item for item in x for _ in range(copies)) * rounds


def _paste(*vectors: Vector, sep: Vector = (" ",), collapse: Vector = ()) -> Vector:
    def join(separator: Vector, items: Iterable[Scalar]) -> str:
        glue, texts = as_text(separator[0]), [as_text(item) for item in items]
        if sum(len(text) + len(glue) for text in texts) > 1000:
            raise ValueError("would give a text of over 1,000 characters")
        return glue.join(texts)

    rows = _each(lambda *items: join(sep or ("",), items))(*vectors)
    return (join(collapse, rows),) if collapse else rows


def _parse_number(item: Scalar) -> float:
    return float(item) if isinstance(item, str) else _number(item)


def _signif(x: float, digits: float) -> float:
    return float(f"{x:.{min(max(int(digits), 1), 17)}g}")


def _summary(function: Callable[[list[float]], float]) -> Callable[..., Vector]:
    def apply(*vectors: Vector) -> Vector:
        numbers = [_number(item) for vector in vectors for item in vector]
        return (math.nan if any(map(math.isnan, numbers)) else float(function(numbers)),)

    return apply


_log = _numeric(lambda x, base: math.log(x) / math.log(base))
_round = _numeric(lambda x, digits: round(x, min(max(int(digits), -308), 308)))

FUNCTIONS: dict[str, Callable[..., Vector]] = {
    "+": _numeric(lambda left, right=0.0: left + right),
    "-": _numeric(lambda left, right=None: -left if right is None else left - right),
    "*": _numeric(operator.mul),
    "/": _numeric(operator.truediv),
    "^": _numeric(math.pow),
    "%%": _numeric(operator.mod),
    "%/%": _numeric(operator.floordiv),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "&": _connective(decisive=False),
    "|": _connective(decisive=True),
    "!": _each(lambda item: None if truth(item) is None else not truth(item)),
    "%in%": _within,
    "[": _index,
    ":": lambda start, end: _seq(start, (_single(end),)),
    "seq": _seq,
    "seq_len": lambda length: _seq(length_out=(_single(length),)),
    "rep": _rep,
    "length": lambda x: (float(len(x)),),
    "paste": _paste,
    "paste0": lambda *vectors, collapse=(): _paste(*vectors, sep=("",), collapse=collapse),
    "exp": _numeric(math.exp),
    "expm1": _numeric(math.expm1),
    "log": lambda x, base=(math.e,): _log(x, base),
    "log2": _numeric(math.log2),
    "log10": _numeric(math.log10),
    "log1p": _numeric(math.log1p),
    "sqrt": _numeric(math.sqrt),
    "abs": _numeric(abs),
    "floor": _numeric(math.floor),
    "ceiling": _numeric(math.ceil),
    "trunc": _numeric(math.trunc),
    "round": lambda x, digits=(0.0,): _round(x, digits),
    "signif": lambda x, digits=(6.0,): _numeric(_signif)(x, digits),
    "pmin": _numeric(min),
    "pmax": _numeric(max),
    "min": _summary(min),
    "max": _summary(max),
    "sum": _summary(sum),
    "any": lambda x: (any(map(truth, x)),),
    "all": lambda x: (all(map(truth, x)),),
    "ifelse": _each(lambda test, yes, no: None if truth(test) is None else yes if test else no),
    "isTRUE": lambda x: (len(x) == 1 and x[0] is True,),
    "isFALSE": lambda x: (len(x) == 1 and x[0] is False,),
    "is.na": _each(lambda item: item is None or item != item),
    "identity": lambda x: x,
    "as.character": _each(as_text),
    "as.numeric": _each(_parse_number),
    "as.integer": lambda x: _numeric(math.trunc)(tuple(map(_parse_number, x))),
}

# These look at a whole vector, so they cannot be applied to one element at a time.
WHOLE_VECTOR = frozenset({"min", "max", "sum", "any", "all", "length", "[", "paste", "paste0"})
