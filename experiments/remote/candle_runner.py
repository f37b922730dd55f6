"""Runs one CANDLE model: its initialize_parameters(), then its run(params).

This file is copied to the cluster and run by the job's own Python, which may be as old as 3.5.
"""

import argparse
import array
import fcntl
import importlib.util
import json
import math
import os
import re
import sys
import termios
import time
import types
from collections import OrderedDict
from enum import Enum

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401 (the type comments use it)

INTEGER_LISTS = ("dense", "dense_feature_layers")
TEXTS = ("id", "run_id", "model_name")  # even where they look like a list of numbers
PRINTED_RESULT = re.compile(r"(?:^\s*result:|\bIMPROVE_RESULT:?)\s*(?:\S+\s+)?(\S+)\s*$")


def read_options():
    # type: () -> argparse.Namespace
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir")
    parser.add_argument("script")
    parser.add_argument("--metric")
    parser.add_argument("--goal", choices=["min", "max"], default="min")
    parser.add_argument("--pick", choices=["last", "best"], default="last")
    parser.add_argument("--model-name")
    parser.add_argument("--framework", default="keras")
    parser.add_argument("--timeout", type=int, default=-1)
    return parser.parse_args()


def prepare_imports(directory, script):
    # type: (str, str) -> None
    if not os.path.isdir(directory):
        sys.exit("candle.dir: there is no directory " + directory)
    # First, so that a model named like an installed package is still the one that runs.
    sys.path[0] = directory
    # The model parses the command line itself, both on import and in initialize_parameters().
    sys.argv = [os.path.join(directory, script + ".py")]


def import_model(directory, script):
    # type: (str, str) -> Any
    try:
        model = importlib.import_module(script)
    except ImportError as error:
        if error.name != script:
            raise
        sys.exit("candle.script: there is no {}.py in {}".format(script, directory))
    for name in ("initialize_parameters", "run"):
        if not callable(getattr(model, name, None)):
            sys.exit("candle.script: {} has no function {}()".format(script, name))
    return model


class ModelResult(Enum):
    """What a `pre_module` answers. Supervisor has it in `runner_utils`."""

    SUCCESS = 1
    SKIP = 2
    ERROR = 3


def call_hook(trial, key, function, *arguments):
    # type: (dict[str, Any], str, str, Any) -> Any
    """Calls a function of the module that the parameter `key` names, if there is one."""
    if not trial.get(key):
        return None
    sys.path.append(trial["instance_directory"])
    if importlib.util.find_spec(trial[key]) is None:
        sys.exit("{}: there is no module {}".format(key, trial[key]))
    if "runner_utils" not in sys.modules and importlib.util.find_spec("runner_utils") is None:
        sys.modules["runner_utils"] = types.ModuleType("runner_utils")
        vars(sys.modules["runner_utils"]).update(ModelResult=ModelResult)
    hook = getattr(importlib.import_module(trial[key]), function, None)
    if not callable(hook):
        sys.exit("{}: {} has no function {}()".format(key, trial[key], function))
    return hook(trial, *arguments)


def should_run(trial):
    # type: (dict[str, Any]) -> bool
    answer = call_hook(trial, "pre_module", "pre_run")
    name = getattr(answer, "name", answer)
    if name not in (None, "SUCCESS", "SKIP"):
        sys.exit("Error: pre_run() of {} returned {}".format(trial["pre_module"], name))
    return bool(name != "SKIP")


def as_model_expects(name, value):
    # type: (str, Any) -> Any
    """CANDLE's parameter files write lists of numbers as text, such as "200 15"."""
    if name == "cell_features" and not isinstance(value, list):
        return [value]
    if name in INTEGER_LISTS and type(value) in (int, float):
        return [int(value)]
    words = value.split() if isinstance(value, str) else []
    if len(words) < (1 if name in INTEGER_LISTS else 2):
        return value
    try:
        numbers = [float(word) for word in words]
        if name in INTEGER_LISTS or ("." not in words[0] and all(n == int(n) for n in numbers)):
            return [int(number) for number in numbers]
    except (ValueError, OverflowError):
        return value
    return numbers


def with_run_keys(given, options, directory):
    # type: (dict[str, Any], argparse.Namespace, str) -> dict[str, Any]
    label = os.environ["QBOARD_RUN_LABEL"]
    default_name = options.script.partition("_baseline")[0]
    trial = dict({"id": label}, **given)  # type: dict[str, Any]
    trial.update(
        instance_directory=directory,
        save=os.path.join(directory, "output"),
        run_id=label,
        experiment_id=os.environ["QBOARD_EXPERIMENT_ID"],
        model_name=options.model_name or given.get("model_name", default_name),
        framework=options.framework,
        timeout=options.timeout,
    )
    return trial


def merged_parameters(model, trial):
    # type: (Any, dict[str, Any]) -> dict[str, Any]
    given = {"default_model": trial["config_file"]} if "config_file" in trial else {}
    params = model.initialize_parameters(**given)  # type: dict[str, Any]
    if not hasattr(params, "update"):
        sys.exit("initialize_parameters() must return a dict, not " + type(params).__name__)
    own = os.environ["CANDLE_OUTPUT_DIR"]
    inside = tuple(os.path.realpath(path) + "/" for path in (own, trial["instance_directory"]))
    for name in ("output_dir", "ckpt_directory"):  # a model's defaults may name one for all runs
        if params.get(name) and not (os.path.realpath(str(params[name])) + "/").startswith(inside):
            params[name] = os.path.join(own, name)
            os.makedirs(params[name], exist_ok=True)
    for name, value in trial.items():
        params[name] = value if name in TEXTS else as_model_expects(name, value)
    return params


def history_of(returned):
    # type: (Any) -> dict[str, list[float]]
    """The numeric series in what run() returned."""
    if isinstance(returned, tuple) and returned:  # PyTorch models: validation and test scores
        returned = returned[0]
    recorded = getattr(returned, "history", returned)
    history = OrderedDict()  # type: dict[str, list[float]]
    for name, series in recorded.items() if hasattr(recorded, "items") else ():
        numbers = as_numbers(series) or as_numbers([series])
        if numbers:
            history[str(name)] = numbers
    return history


def as_numbers(series):
    # type: (Any) -> list[float]
    try:
        return [] if isinstance(series, (str, bytes)) else [float(value) for value in series]
    except (TypeError, ValueError, RuntimeError):  # PyTorch raises the last for a long tensor
        return []


def append_metrics(history):
    # type: (dict[str, list[float]]) -> None
    with open(os.environ["QBOARD_METRICS"], "a") as file:
        for epoch in range(max(map(len, history.values()), default=0)):
            line = {name: series[epoch] for name, series in history.items() if epoch < len(series)}
            file.write(json.dumps(dict(line, step=epoch + 1)) + "\n")


def objective_of(history, options):
    # type: (dict[str, list[float]], argparse.Namespace) -> float | None
    wanted = [options.metric] if options.metric else ["val_loss", "loss"]
    series = next((history[name] for name in wanted if name in history), None)
    if series is None:
        return None
    numbers = [value for value in series if not math.isnan(value)]
    if options.pick == "last" or not numbers:
        return series[-1]
    return min(numbers) if options.goal == "min" else max(numbers)


def flush_to_log():
    # type: () -> None
    """Standard output is a pipe. Once its reader has taken a further line, the rest is written."""
    sys.stdout.flush()
    if "QBOARD_MODEL_LOG" not in os.environ:
        return
    for text in (b"", b"\n"):
        os.write(1, text)
        unread, deadline = array.array("i", [0]), time.monotonic() + 10
        while not fcntl.ioctl(1, termios.FIONREAD, unread) and unread[0]:
            if time.monotonic() > deadline:
                return
            time.sleep(0.01)


def printed_result(log):
    # type: (str) -> float | None
    """The last result that the model printed itself."""
    flush_to_log()
    result = None
    if os.path.exists(log):
        with open(log, encoding="utf-8", errors="replace") as file:
            for found in filter(None, map(PRINTED_RESULT.search, file)):
                numbers = as_numbers([found.group(1)])
                result = numbers[0] if numbers else result
    return result


def write(path, text):
    # type: (str, str) -> None
    """Replaces the name, which may be a link to a file of the frozen code."""
    with open(path + ".new", "w", encoding="utf-8", errors="backslashreplace") as file:
        file.write(text + "\n")
    os.replace(path + ".new", path)


def main():
    # type: () -> None
    options = read_options()
    directory = os.environ.get("QBOARD_RUN_DIR") or os.getcwd()  # the set-up may have left it
    is_first_rank = os.environ.get("QBOARD_RANK", "0") == "0"
    with open(os.environ["QBOARD_PARAMS"], encoding="utf-8") as file:
        trial = with_run_keys(json.load(file), options, directory)
    # candle_lib restarts from any checkpoint in it, so it is one run's, for all of its attempts.
    os.environ["CANDLE_OUTPUT_DIR"] = os.environ.get("QBOARD_CHECKPOINT_DIR") or directory
    model_directory = os.path.abspath(os.path.expanduser(options.dir))
    prepare_imports(model_directory, options.script)
    if not should_run(trial):
        print("pre_run() returned SKIP, so the model is not run.")
        return
    model = import_model(model_directory, options.script)
    params = merged_parameters(model, trial)
    os.makedirs(params["save"], exist_ok=True)
    if is_first_rank:
        lines = ["{} = {!r}".format(name, params[name]) for name in sorted(params, key=str)]
        write(os.path.join(directory, "parameters.txt"), "\n".join(["[Global_Params]", *lines]))

    history = history_of(model.run(params))

    append_metrics(history)
    result = objective_of(history, options)
    if is_first_rank and history:
        write(os.path.join(directory, "history.txt"), json.dumps(history))
    if is_first_rank and result is not None:
        write(os.path.join(directory, "result.txt"), repr(result))
        print("\nresult: {!r}".format(result))  # a progress bar may have left its line open
    elif is_first_rank:
        result = printed_result(os.path.join(directory, "model.log"))
        if result is not None:
            write(os.path.join(directory, "result.txt"), repr(result))
        elif history:
            print("\nrun() returned no objective, only: " + ", ".join(sorted(history)))
    if is_first_rank:
        call_hook(trial, "post_module", "post_run", {})


if __name__ == "__main__":
    main()
