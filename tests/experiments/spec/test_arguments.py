"""The styles of {{args}}, as a script receives them through bash."""

import argparse
import ast
import subprocess

import pytest

from experiments.spec import SpecError, command_for, spec_warnings
from experiments.spec.arguments import argument_words
from tests.experiments.spec.documents import spec_with


def received(style, params):
    spec = spec_with(command="printf '%s\\0' x {{args}}", params=params, args=style)
    printed = subprocess.check_output(["bash", "-c", command_for(spec, spec.params)], text=True)
    return printed.split("\0")[1:-1]


def test_argparse_reads_flags_as_the_values_that_were_given():
    parser = argparse.ArgumentParser()
    for switch in ("--amp", "--debug"):
        parser.add_argument(switch, action="store_true")
    for name, kind in (("--layers", int), ("--bounds", float), ("--empty", int), ("--words", str)):
        parser.add_argument(name, type=kind, nargs="*")
    for name, kind in (("--shift", float), ("--seed", int), ("--dashed", str), ("--blank", str)):
        parser.add_argument(name, type=kind)
    parser.add_argument("--unset")
    params = {
        "amp": True,
        "debug": False,
        "layers": [64, 32],
        "bounds": [-1e-05, 1e-05],
        "empty": [],
        "words": ["a b", "$x"],
        "shift": -2.5e-07,
        "seed": 0,
        "dashed": "-O2",
        "blank": "",
        "unset": None,
    }
    words = received("flags", params)
    assert words[:4] == ["--amp", "--layers", "64", "32"]
    assert vars(parser.parse_args(words)) == params


def test_argparse_reads_equals_as_python_values():
    params = {"lr": 0.1, "amp": True, "off": False, "shift": -1e-05, "mix": [1, "a b", None]}
    parser = argparse.ArgumentParser()
    for name in params:
        parser.add_argument(f"--{name}", type=ast.literal_eval)
    parser.add_argument("--name")
    words = received("equals", params | {"name": "-a=b c", "unset": None})
    assert words[:3] == ["--lr=0.1", "--amp=True", "--off=False"]
    assert vars(parser.parse_args(words)) == params | {"name": "-a=b c"}


# Hydra 1.3's parser reads each of these words as the value beside it.
HYDRA = {
    "a=1e-05": 1e-05,
    "b=true": True,
    "c=null": None,
    "d=[64,[1,2],'a,b']": [64, [1, 2], "a,b"],
    "e=[{size:1,a\\:b:x}]": [{"size": 1, "a:b": "x"}],
    "f=resnet-50": "resnet-50",
    "g='a b=c'": "a b=c",
    "h='10'": "10",
    "i='True'": "True",
    "j=''": "",
    r"k='it\'s a\b\\'": "it's a\\b\\",
    "l={}": {},
    "m=../data/x.csv": "../data/x.csv",
    "+n=1": 1,
}


def test_hydra_gets_its_own_grammar_and_a_mapping_as_dotted_keys():
    params = {word.partition("=")[0]: value for word, value in HYDRA.items()}
    assert received("hydra", params) == list(HYDRA)
    nested = {"model": {"lr": 0.1, "head": {"bias": False}}, "data.size": 8}
    assert received("hydra", nested) == ["model.lr=0.1", "model.head.bias=false", "data.size=8"]


def test_the_default_stays_and_an_unknown_style_is_refused():
    spec = spec_with(command="run {{args}}", params={"amp": True, "lr": 0.1})
    assert command_for(spec, spec.params) == "run --amp true --lr 0.1"
    with pytest.raises(SpecError, match=r"args: .*hydra"):
        spec_with(args="hidra")


def test_a_parameter_that_does_not_vary_and_reaches_nothing_is_pointed_out():
    params = {"lr": 0.1, "epochs": 3}
    [warning] = spec_warnings(spec_with(command="run {{lr}} # {{epochs}}", params=params))
    assert warning.startswith("epochs is recorded as a parameter, but the command never passes it")
    for command in ("run {{args}}", 'run "$QBOARD_PARAMS"', "run {{lr}} {{epochs}}"):
        assert spec_warnings(spec_with(command=command, params=params)) == []


@pytest.mark.parametrize(
    ("style", "words"),
    [("pairs", "--lr 1 -n a"), ("flags", "--lr 1 -n a"), ("equals", "--lr=1 -n=a")],
)
def test_a_name_that_has_its_dashes_gets_no_more(style, words):
    assert " ".join(argument_words({"--lr": 1, "-n": "a"}, style)) == words
