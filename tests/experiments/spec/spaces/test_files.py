import json

import pytest

from experiments.search import suggest
from experiments.spec.errors import SpecError
from experiments.spec.spaces import read_space, read_space_file


def r_set(*parameters, before=""):
    text = before + "param.set <- makeParamSet(\n" + ",\n".join(parameters) + "\n)\n"
    return read_space_file("set.R", text)


def test_the_public_files_give_their_expected_spaces(shared):
    directory = shared / "formats/candle/paramsets"
    expected = json.loads((directory / "expected.json").read_text())
    assert expected
    for filename, truth in expected.items():
        text = (directory / filename).read_text()
        if truth.get("r_rejects"):
            with pytest.raises(SpecError, match=rf"{filename} line \d+"):
                read_space_file(filename, text)
            continue
        space = read_space_file(filename, text)
        assert list(space) == [parameter["name"] for parameter in truth["params"]]
        assert read_space(space) == space
        for parameter in truth["params"]:
            assert_same_parameter(space[parameter["name"]], parameter)


def assert_same_parameter(ours, theirs):
    kinds = {"integer": "int", "int": "int", "numeric": "float", "float": "float"}
    wanted = {"type": kinds.get(theirs["kind"].removesuffix("vector"), "categorical")}
    wanted |= {key: theirs[key] for key in ("values", "len", "trafo", "requires") if key in theirs}
    if "lower" in theirs:
        wanted |= {"low": pytest.approx(theirs["lower"]), "high": pytest.approx(theirs["upper"])}
    assert ours == wanted
    for bound, end in (("low", "lower"), ("high", "upper")) if "trafo" in theirs else ():
        [point] = suggest({"x": ours | {"low": ours[bound], "high": ours[bound]}}, [], 1, 0)
        assert point["x"] == pytest.approx(theirs[f"trafo_at_{end}"])


@pytest.mark.parametrize(
    ("source", "values"),
    [
        ("c(8, 1e2, 0x10, 3L, .5)", [8, 100, 16, 3, 0.5]),
        ("-2^2 + 1:3 * 2", [-2, 0, 2]),
        ("10^-(1:2)", [0.1, 0.01]),
        ("2^3^2", [512]),
        ("3:1", [3, 2, 1]),
        ("seq(0, 0.4, 0.1)", [0, 0.1, 0.2, 0.3, 0.4]),
        ("seq(from = 1, to = 2, length.out = 3)", [1, 1.5, 2]),
        ("c(-7 %% 3, -7 %/% 3, round(2.5) + 10, log(8, 2))", [2, -3, 12, 3]),
        ("c(1e5, 123456, 1e-4, 0.25, 'x')", ["1e+05", "123456", "1e-04", "0.25", "x"]),
        (r"""c("a\"#", 'b\\')""", ['a"#', "b\\"]),
        ("list(one = c(1, 2), two = 'z')", [[1, 2], "z"]),
        ("c(on = TRUE, off = FALSE)", [True, False]),
        ("paste(rep(64, 3), collapse = ' ')", ["64 64 64"]),
    ],
)
def test_values_mean_what_they_mean_in_r(source, values):
    read = r_set(f'makeDiscreteParam("x", {source})')["x"]["values"]
    assert json.dumps(read) == json.dumps(values)


def test_arguments_are_matched_by_name_then_by_position():
    space = r_set('ParamHelpers::makeIntegerParam(up = 9, 2, id = "x")')
    assert space == {"x": {"type": "int", "low": 2, "high": 9}}


def test_formulas_carry_the_files_variables_but_parameters_come_first():
    space = r_set(
        'makeDiscreteParam("kind", kind)',
        'makeIntegerParam("n", 1, 2, trafo = power, requires = quote(kind == chosen))',
        before="library(mlrMBO)\nkind <- c('a', 'b'); chosen = 'b'\n3 -> base\n"
        "power <- function(x) {\n  if (x > 1) base^x # big\n  else 0\n}\n",
    )
    points = suggest(space, [], 9, 0, "grid")
    assert points == [{"kind": "a"}, {"kind": "b", "n": 0}, {"kind": "b", "n": 9}]


def test_sets_can_be_built_from_lists_and_joined():
    text = """first <- makeParamSet(params = list(makeLogicalParam("a")))
    param.set <- c(first, makeParamSet(makeLogicalParam("b")))
    unused <- makeParamSet(makeLogicalParam("c"))"""
    assert list(read_space_file("set.r", text)) == ["a", "b"]


def test_a_file_saved_on_windows_keeps_its_line_numbers():
    text = '\ufeff# sizes\r\nmakeParamSet(\r\nmakeIntegerParam("a", 2, 1))\r\n'
    with pytest.raises(SpecError, match=r"set\.R line 3: the lower bound"):
        read_space_file("set.R", text)


@pytest.mark.parametrize(
    ("parameter", "cause"),
    [
        ('makeDiscreteParam("x", c(True))', "write TRUE"),
        ('makeDiscreteParam("x", c(TRUE, FALSE))', "use makeLogicalParam"),
        ('makeDiscreteParam("x", c(relu))', "relu is not defined"),
        ('makeDiscreteParam("x", system("id"))', "system() is not supported"),
        ("makeDiscreteParam(\u201cx\u201d, 1)", "typographic quote"),
        ('makeDiscreteParam("x, 1)', "never closed"),
        ('makeDiscreteParam("x", 1:1e12)', "the limit is"),
        ('makeDiscreteParam("x", 9^9^9^9)', "not a finite number"),
        (f'makeDiscreteParam("x", {"(" * 5000}1{")" * 5000})', "levels deep"),
        (f'makeDiscreteParam("x", 1{"+1" * 5000})', "levels deep"),
        ('makeIntegerParm("x", 1, 2)', "did you mean makeIntegerParam()?"),
        ('makeIntegerParam("x", lower = 1)', "needs upper"),
        ('makeIntegerParam("x", 1, 2, step = 1)', "has no step"),
        ('makeIntegerParam("x", 1, 2, special.vals = list(0))', "not supported"),
        ('makeIntegerParam("x", 1, 2, trafo = function(x) sapply(x, f))', "sapply()"),
        ('makeIntegerParam("x", 1, 2, requires = TRUE)', "quote("),
        ('makeLogicalParam("ok")', "already defined on line 2"),
        ('makeLogicalParam("x"),', "no comma after the last"),
        ('makeLogicalParam("x") makeLogicalParam("y")', "is a comma"),
        ("forbidden = quote(ok)", "forbidden is not supported"),
    ],
    ids=lambda text: text[:40],
)
def test_r_that_is_wrong_or_unsupported_is_refused_with_its_line(parameter, cause):
    with pytest.raises(SpecError) as caught:
        r_set('makeLogicalParam("ok")', parameter)
    [problem] = caught.value.problems
    assert problem.field.startswith("search.space")
    assert problem.message.startswith("set.R line 3: ")
    assert cause in problem.message


@pytest.mark.parametrize("doubling", ["c(a, a)", "list(a, a)", "paste(a, a)"])
def test_a_value_that_doubles_on_every_line_is_refused(doubling):
    with pytest.raises(SpecError, match=r"line \d+"):
        r_set('makeDiscreteParam("x", a)', before="a <- 1\n" + f"a <- {doubling}\n" * 50)


def test_ga_json_becomes_the_mapping_form():
    entries = [
        {"name": "n", "type": "int", "lower": 3, "upper": 3, "sigma": "1", "comment": "fixed"},
        {"name": "size", "type": "ordered", "element_type": "string", "values": ["S", "M", 3]},
        {"name": "k", "type": "categorical", "element_type": "int", "values": ["4", 8.0]},
        {"name": "on", "type": "categorical", "element_type": "logical", "values": ["False", 1]},
        {"name": "bias", "type": "logical"},
        {"name": "shape", "type": "constant", "value": [2, 2]},
    ]
    assert read_space_file("ga.json", json.dumps(entries)) == {
        "n": {"type": "int", "low": 3, "high": 3},
        "size": {"type": "categorical", "values": ["S", "M", "3"], "ordered": True},
        "k": {"type": "categorical", "values": [4, 8]},
        "on": {"type": "categorical", "values": [False, True]},
        "bias": {"type": "categorical", "values": [True, False]},
        "shape": {"type": "categorical", "values": [[2, 2]]},
    }


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (3, "must be an object"),
        ({"name": "a", "type": "logical"}, "already defined in entry 1"),
        ({"name": "b", "type": "gauss"}, "must be one of"),
        ({"name": "b", "type": "int", "lower": 1}, 'has no "upper"'),
        ({"name": "b", "type": "float", "lower": 1, "upper": "x"}, "not a finite number"),
    ],
)
def test_a_faulty_ga_entry_is_named(entry, cause):
    with pytest.raises(SpecError, match=f"ga.json entry 2: .*{cause}"):
        read_space_file("ga.json", json.dumps([{"name": "a", "type": "logical"}, entry]))


def test_the_mapping_form_can_be_a_file_of_its_own():
    text = "lr: {type: float, low: 1e-5, high: 1, log: true}\nnorm: [no, yes]\n"
    space = read_space_file("space.yaml", text)
    assert space["lr"]["low"] == 1e-5
    assert space["norm"]["values"] == ["no", "yes"]
    assert read_space_file("space.json", json.dumps(space)) == space
