"""Functions to minimise, each with a known minimum."""

import json
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Params = dict[str, Any]

BASELINE = json.loads(Path(__file__).with_name("mlrmbo-baseline.json").read_text())
_GIVEN = BASELINE["functions"]


@dataclass(frozen=True)
class Problem:
    space: dict[str, Any]
    function: Callable[[Params], float]  # NaN where a run crashes
    minimum: float = 0.0
    noise: float = 0.0  # the standard deviation of what is added before the search sees a value


def _box(width: int, low: float, high: float) -> dict[str, Any]:
    return {f"x{i}": {"type": "float", "low": low, "high": high} for i in range(1, width + 1)}


def _choice(*values: object) -> dict[str, Any]:
    return {"type": "categorical", "values": list(values)}


def branin(p: Params) -> float:
    valley = p["x2"] - 5.1 / (4 * math.pi**2) * p["x1"] ** 2 + 5 / math.pi * p["x1"] - 6
    return float(valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(p["x1"]) + 10)


def hartmann6(p: Params) -> float:
    alpha, a, centres = (np.array(_GIVEN["hartmann6"][key]) for key in ("alpha", "A", "P"))
    x = np.array([p[f"x{i}"] for i in range(1, 7)])
    return float(4 - alpha @ np.exp(-(a * (x - centres) ** 2).sum(axis=1)))


def mixed(p: Params) -> float:
    given = _GIVEN["mixed"]
    d = p["log10_lr"] - given["best_log10_lr"][p["optimizer"]]
    total = 0.1 + given["optimizer_penalty"][p["optimizer"]]
    total += given["activation_penalty"][p["activation"]]
    total += 0.15 * d**2 + 0.03 * (1 - math.cos(2 * math.pi * d)) + 0.02 * (p["layers"] - 5) ** 2
    return float(total + (p["dropout"] - 0.05 * p["layers"]) ** 2)


def rosenbrock(p: Params) -> float:
    x = np.array(list(p.values()))
    return float(np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2))


def ackley(p: Params) -> float:
    x = np.array(list(p.values())) - [3.1, -4.2, 1.3, 5.4]
    funnel = -20 * np.exp(-0.2 * np.sqrt(np.mean(x**2)))
    return float(funnel - np.exp(np.mean(np.cos(2 * np.pi * x))) + 20 + np.e)


def styblinski_tang(p: Params) -> float:
    x = np.array(list(p.values()))
    return float(np.sum(x**4 - 16 * x**2 + 5 * x) / 2)


def goldstein_price(p: Params) -> float:
    x, y = p.values()
    first = 1 + (x + y + 1) ** 2 * (19 - 14 * x + 3 * x**2 - 14 * y + 6 * x * y + 3 * y**2)
    second = 18 - 32 * x + 12 * x**2 + 48 * y - 36 * x * y + 27 * y**2
    return float(first * (30 + (2 * x - 3 * y) ** 2 * second))


def wells(p: Params) -> float:
    """A shallow well near the middle of the box, and a deeper one near a corner."""
    x = np.array(list(p.values()))
    decoy = 0.7 * np.exp(-np.sum((x - [0.6, 0.4, 0.35]) ** 2) / 0.08)
    return float(1 - max(decoy, np.exp(-np.sum((x - [0.08, 0.85, 0.9]) ** 2) / 0.08)))


def flaky(p: Params) -> float:
    """One run in five fails for no reason that its parameters show."""
    return math.nan if zlib.crc32(repr(p).encode()) % 5 == 0 else mixed(p)


def sparse(p: Params) -> float:
    """Four of twelve parameters matter, and two of those are best at a bound."""
    bowl = 3 * (p["x2"] - 0.27) ** 2 + 2 * (p["x7"] - 0.5 * p["x2"] - 0.6) ** 2
    return float(bowl + 0.6 * (1 - p["x4"]) + 0.4 * math.sqrt(p["x11"]))


_TRAINING = {
    "lr": {"type": "float", "low": 1e-5, "high": 1, "log": True},
    "momentum": {"type": "float", "low": 0, "high": 0.95},
    "decay": {"type": "float", "low": 1e-7, "high": 0.1, "log": True},
    "batch": _choice(16, 32, 64, 128, 256),
}


def _training(diverged: float) -> Callable[[Params], float]:
    """The loss falls as the effective step grows, until just past its best it diverges."""

    def loss(p: Params) -> float:
        step = math.log10(p["lr"] / (1 - p["momentum"]) * math.sqrt(64 / p["batch"]))
        if step > -1.2:
            return diverged
        total = 2 * (1 - math.exp(-((step + 1.4) ** 2) / 4)) + 0.3 * (p["momentum"] - 0.8) ** 2
        total += 0.02 * (math.log10(p["decay"]) + 4.5) ** 2 + 0.02 * math.log2(p["batch"] / 32) ** 2
        return float(0.2 + total)

    return loss


def linear_rate(p: Params) -> float:
    """As in CANDLE's files: a learning rate whose range is not on a log scale."""
    total = 0.15 * (math.log10(p["lr"]) + 3.2) ** 2 + (p["dropout"] - 0.15) ** 2
    return float(
        total + 2 / p["epochs"] - 2 / 50 + {"adam": 0, "sgd": 0.2, "rmsprop": 0.05}[p["opt"]]
    )


def conditional(p: Params) -> float:
    rate = math.log10(p["lr"])
    total = 0.03 * (math.log2(p["width"]) - 8) ** 2
    if p["opt"] == "sgd":
        return float(total + 0.1 * (rate + 1.7) ** 2 + (p["momentum"] - 0.85) ** 2)
    total += 0.1 * (rate + 3.3) ** 2 + 0.02 * (math.log10(p["epsilon"]) + 7) ** 2
    return float(total + (0.08 if p["opt"] == "adam" else 0.15))


_EFFECTS = np.random.default_rng(7).random((6, 4))
_PAIRS = np.random.default_rng(8).random((3, 4, 4))


def categories(p: Params) -> float:
    picks = ["abcd".index(value) for value in p.values()]
    total = sum(_EFFECTS[column, pick] / (1 + column / 2) for column, pick in enumerate(picks))
    return float(total + 0.4 * sum(_PAIRS[i, picks[i], picks[i + 3]] for i in range(3)))


def _least_of_categories() -> float:
    every = np.ndindex(*[4] * 6)
    return min(categories({str(i): "abcd"[at] for i, at in enumerate(row)}) for row in every)


PROBLEMS = {
    **{
        name: Problem(_GIVEN[name]["space"], function, _GIVEN[name]["minimum"])
        for name, function in {"branin": branin, "hartmann6": hartmann6, "mixed": mixed}.items()
    },
    "rosenbrock4": Problem(_box(4, -3, 2), rosenbrock),
    "ackley4": Problem(_box(4, -10, 10), ackley),
    "styblinski4": Problem(_box(4, -5, 5), styblinski_tang, 4 * -39.16616570377141),
    "goldstein": Problem(_box(2, -2, 2), goldstein_price, 3),
    "wells3": Problem(_box(3, 0, 1), wells),
    "sparse12": Problem(_box(12, 0, 1), sparse),
    "cliff": Problem(_TRAINING, _training(1e6), 0.2),
    "plateau": Problem(_TRAINING, _training(2.3), 0.2),
    "crashes": Problem(_TRAINING, _training(math.nan), 0.2),
    "flaky": Problem(_GIVEN["mixed"]["space"], flaky, 0.1),
    "noisy": Problem(_GIVEN["mixed"]["space"], mixed, 0.1, noise=0.05),
    "linear-rate": Problem(
        {
            "lr": {"type": "float", "low": 1e-5, "high": 0.1},
            "dropout": {"type": "float", "low": 0, "high": 0.9},
            "epochs": {"type": "int", "low": 5, "high": 50},
            "opt": _choice("adam", "sgd", "rmsprop"),
        },
        linear_rate,
    ),
    "conditional": Problem(
        {
            "opt": _choice("adam", "sgd", "rmsprop"),
            "lr": {"type": "float", "low": -5, "high": -1, "trafo": "function(x) 10^x"},
            "width": {"type": "int", "low": 4, "high": 10, "trafo": "function(x) 2^x"},
            "momentum": {"type": "float", "low": 0, "high": 0.99, "requires": 'opt == "sgd"'},
            "epsilon": {
                "type": "float",
                "low": 1e-9,
                "high": 1e-3,
                "log": True,
                "requires": 'opt != "sgd"',
            },
        },
        conditional,
    ),
    "categories": Problem(
        {f"c{i}": _choice(*"abcd") for i in range(6)}, categories, _least_of_categories()
    ),
}
