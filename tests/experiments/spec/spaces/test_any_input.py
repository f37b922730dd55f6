"""Whatever is given, the answer is a space that can be searched, or a SpecError."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.search import suggest
from experiments.spec.errors import SpecError
from experiments.spec.spaces import grid_size, read_space, read_space_file
from experiments.spec.spaces.r_functions import FUNCTIONS

examples = settings(max_examples=150, derandomize=True, deadline=None, database=None)

ATOMS = ["0", "1", "-2", "0.5", "1e308", "1e-320", "9999", "NA", "NULL", "Inf", "TRUE", "'a'", "x"]
CALLED = [*FUNCTIONS, "c", "list", "if", "(", "{", "function", "quote", "<-", "makeParamSet"]
expressions = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.builds(
        lambda name, arguments: f"`{name}`({', '.join(arguments)})",
        st.sampled_from(CALLED),
        st.lists(inner, max_size=3),
    ),
    max_leaves=6,
)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
anything = st.recursive(
    scalars,
    lambda x: st.lists(x, max_size=3) | st.dictionaries(scalars, x, max_size=2),
    max_leaves=5,
)
numbers = st.integers(-3, 40) | st.floats() | st.integers()
ranges = st.builds(
    lambda kind, bounds, more: {"type": kind, "low": min(bounds), "high": max(bounds), **more},
    st.sampled_from(["int", "float"]),
    st.tuples(numbers, numbers),
    st.dictionaries(st.sampled_from(["log", "step", "len"]), st.just(True) | numbers, max_size=1),
)
KEYS = ["type", "low", "high", "values", "len", "trafo", "requires", "name", "lower", "value"]
entries = st.dictionaries(st.sampled_from(KEYS), st.sampled_from(["int", "ordered"]) | anything)


def check(read, *arguments):
    try:
        space = read(*arguments)
    except SpecError as error:
        problems = error.problems
    else:
        assert read_space(json.loads(json.dumps(space, allow_nan=False))) == space
        points = suggest(space, [], 3, 0, "random")
        assert 1 <= len(points) <= (grid_size(space) or 3)
        history = [(point, float(index)) for index, point in enumerate(points)]
        json.dumps(suggest(space, history, 1, 0, design_size=0), allow_nan=False)
        return
    assert problems
    assert all(p.field.startswith("search.space") and p.message for p in problems)


@examples
@given(st.dictionaries(st.just("a") | scalars, ranges | entries | anything, max_size=2))
def test_any_mapping(space):
    check(read_space, space)


@examples
@given(ranges)
def test_any_range(definition):
    check(read_space, {"a": definition})


@examples
@given(
    st.sampled_from(
        [
            "makeDiscreteParam('a', {})",
            "makeNumericParam('a', -1, 1, trafo = function(x) {})",
            "makeIntegerParam('a', 1, 5, trafo = function(x) {})",
            "makeIntegerParam('x', 0, 2), makeLogicalParam('a', requires = quote({}))",
            "{}",
        ]
    ),
    expressions,
)
def test_any_r_expression(parameter, expression):
    check(read_space_file, "set.R", f"makeParamSet({parameter.format(expression)})")


@examples
@given(st.integers(0, 150), st.integers(0, 6), st.text("(){}[],;'\"`#\\\n=<-:%.1eLx ", max_size=4))
def test_any_damage_to_an_r_file(start, length, insert):
    text = """p <- function(x) { if (x > 1) 2^x else 1 }
    makeParamSet(makeIntegerParam("a", 1, 3, trafo = p), # sizes
    makeDiscreteParam("b", c("u", "v")[1:2]))"""
    check(read_space_file, "set.R", text[:start] + insert + text[start + length :])


@examples
@given(st.text() | st.lists(entries, max_size=2).map(json.dumps))
def test_any_other_file(text):
    check(read_space_file, "space.json", text)
