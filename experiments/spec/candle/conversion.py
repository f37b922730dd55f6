"""The experiment that CANDLE's variables describe."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clusters.text import decode, shown
from experiments.spec.attachments import errors_with_filename, read_file
from experiments.spec.candle.settings import Settings
from experiments.spec.candle.words import UNKNOWN
from experiments.spec.directions import direction
from experiments.spec.errors import SpecError
from experiments.spec.units import read_duration, write_duration

_MAX_SCRIPT_BYTES = 2**16
_MBO_COUNTS = ("DESIGN_SIZE", "PROPOSE_POINTS", "MAX_ITERATIONS", "MAX_BUDGET")
_EPOCH_MARGIN = 1.25  # a model checks BENCHMARK_TIMEOUT only when an epoch ends
_REASONS = {
    "MAX_CONCURRENT_EVALUATIONS": "CANDLE ignores it too; PROCS decides",
    "IGNORE_ERRORS": "a failed run never stops the others",
    "PYTHONPATH": "put it under env, or in setup",
    "CANDLE_DATA_DIR": "put it under env",
    "TURBINE_SBATCH_ARGS": "use resources.gpus_per_node, memory or directives",
    "TURBINE_DIRECTIVE": "use resources.directives",
}


@dataclass(frozen=True)
class Conversion:
    document: dict[str, Any]
    notes: list[str]  # what was not carried over, or needs a look


def convert(
    files: Sequence[Path], environment: Mapping[str, str], *, cluster: str, beside: Path
) -> Conversion:
    """Read the files in order. File names in the result are relative to the folder `beside`."""
    # CANDLE keeps settings in a workflow's test/ folder, and its scripts export these two.
    folder = files[0].resolve().parent
    defaults = {"THIS": str(folder), "EMEWS_PROJECT_ROOT": str(folder.parent)}
    settings = Settings({**defaults, **environment})
    try:
        for file in files:
            data = read_file(file)
            with errors_with_filename(file.name):
                if len(data) > _MAX_SCRIPT_BYTES:
                    raise ValueError(f"is larger than {_MAX_SCRIPT_BYTES >> 10} KB")
                settings.read(file.name, decode(data))
        converter = _Converter(settings, [file.resolve().parent for file in files], beside)
        return Conversion(converter.document(cluster), converter.all_notes())
    except ValueError as error:
        raise SpecError.at("", str(error)) from None


@dataclass
class _Converter:
    settings: Settings
    folders: list[Path]
    beside: Path
    used: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def document(self, cluster: str) -> dict[str, Any]:
        model = self._model()
        plan = self._file("UPF")
        search = None if plan else self._search()
        if not (plan or search):
            self.notes.append("Neither UPF nor PARAM_SET_FILE is set, so this is a single run")
        metric = self._text("MODEL_RETURN") or self._text("OBJ_RETURN")
        # Supervisor maximises val_corr, and minimises a metric that it does not know.
        goal = "min" if metric and not direction(metric) else None
        goal = "max" if metric == "val_corr" else goal
        return _without_blanks(
            {
                "name": model["candle"]["model_name"] or model["candle"]["script"],
                "cluster": cluster,
                **model,
                "objective": {"metric": metric, "goal": goal},
                "plan": plan,
                "search": search,
                **self._allocation(reserved=2 if search else 1),
            }
        )

    def all_notes(self) -> list[str]:
        unused = [
            f"{name} ({place}) is not carried over: "
            + _REASONS.get(name, "an experiment file has no such setting")
            for name, place in self.settings.places.items()
            if name not in self.used and self.settings.variables.get(name)
        ]
        return [*self.notes, *unused, *self.settings.skipped]

    def _model(self) -> dict[str, Any]:
        name, script = self._text("MODEL_NAME"), self._text("MODEL_PYTHON_SCRIPT")
        if not (name or script):
            raise ValueError(
                "neither MODEL_NAME nor MODEL_PYTHON_SCRIPT is set. Give one with --set NAME=VALUE"
            )
        directory, upload = self._text("MODEL_PYTHON_DIR"), None
        if directory is None:
            self.notes.append("MODEL_PYTHON_DIR is not set: add code, or candle.dir")
        elif directory.startswith(("/", "~/")):
            self.notes.append(
                f"candle.dir is taken for a path on the cluster. If {directory} is on this "
                "machine only, move it to code.upload"
            )
        else:
            directory, upload = None, self._file("MODEL_PYTHON_DIR")
        timeout = self._number("BENCHMARK_TIMEOUT")
        candle = {"dir": directory, "script": script, "model_name": name, "timeout": timeout}
        return {"code": {"upload": upload}, "candle": candle}

    def _search(self) -> dict[str, Any] | None:
        if not (space := self._file("PARAM_SET_FILE")):
            return None
        search: dict[str, Any] = {"method": "bayes", "space": space}
        if space.lower().endswith(".json"):
            search["method"] = "genetic"
            search["design_size"] = search["propose_points"] = self._number("POPULATION_SIZE")
            search["max_iterations"] = self._number("NUM_ITERATIONS", least=0)
        else:
            for name in _MBO_COUNTS:
                search[name.lower()] = self._number(name, least=int(name != "MAX_ITERATIONS"))
        return search | {
            "seed": self._number("SEED", least=0),
            "warm_start": self._file("RESTART_FILE"),
        }

    def _allocation(self, reserved: int) -> dict[str, Any]:
        """CANDLE's one job. Packing needs a limit for each run, which CANDLE may not have."""
        processes, per_node = self._number("PROCS"), self._number("PPN") or 1
        if processes is not None and processes <= reserved:
            raise ValueError(
                f"PROCS is {processes}, and CANDLE reserves {reserved}: no run is left"
            )
        workers = processes and processes - reserved
        nodes = math.ceil((workers or 1) / per_node)
        job, run = self._walltime(), self._number("SH_TIMEOUT")
        if not run and (soft := self._number("BENCHMARK_TIMEOUT")):
            run = math.ceil(soft * _EPOCH_MARGIN)
        pack = None
        if job and run and run < job:
            pack = {"nodes": nodes, "walltime": write_duration(job)}
        elif job:
            run = job
            self.notes.append(
                "WALLTIME was for CANDLE's one job, and is now the limit of each run, in a job of "
                "its own, whatever PPN says. For one job, lower resources.walltime and add "
                f'pack: {{nodes: {nodes}, walltime: "{write_duration(job)}"}}'
            )
        resources = {
            "queue": self._text("QUEUE"),
            "allocation": self._text("PROJECT"),
            "walltime": run and write_duration(run),
        }
        return {"resources": resources, "max_concurrent": workers, "pack": pack}

    def _walltime(self) -> int | None:
        text = self._text("WALLTIME")
        if text is None:
            return None
        if clock := re.fullmatch(r"(\d{1,6}):(\d{1,6}):(\d{1,6})", text):
            text = "{}h{}m{}s".format(*clock.groups())  # schedulers take 00:90:00 too
        try:
            return read_duration(text)
        except ValueError as error:
            self.notes.append(
                f"WALLTIME ({self._place('WALLTIME')}) is not carried over: {error}. "
                "Then set the walltime of pack or of resources"
            )
            return None

    def _text(self, name: str) -> str | None:
        value = self.settings.variables.get(name, "").strip()
        if UNKNOWN in value and name not in self.used:
            self.notes.append(
                f"{name} ({self._place(name)}) is not carried over: it depends on a command or "
                "on a variable that is not set. Give what it needs with --set"
            )
        self.used.add(name)
        return None if UNKNOWN in value else value or None

    def _number(self, name: str, least: int = 1) -> int | None:
        text = self._text(name)
        if text is None or (name.endswith("_TIMEOUT") and text in ("-1", "0")):
            return None
        if not re.fullmatch(r"\d{1,10}", text) or int(text) < least:
            raise ValueError(
                f"{name} ({self._place(name)}) is {shown(text)}, not a whole number from {least}"
            )
        return int(text)

    def _file(self, name: str) -> str | None:
        """Settings that were copied from a cluster often have their files beside them."""
        value = self.settings.variables.get(name, "").strip()
        written = Path(os.path.expanduser(value))
        places = [written, *(it / end for end in (written, written.name) for it in self.folders)]
        found = next((place for place in places if value and os.path.exists(place)), None)
        if found is None:
            return self._text(name)
        self.used.add(name)
        return os.path.relpath(found.resolve(), self.beside.resolve())

    def _place(self, name: str) -> str:
        return self.settings.places.get(name, "from the environment")


def _without_blanks(mapping: dict[str, Any]) -> dict[str, Any]:
    tidy = {k: _without_blanks(it) if isinstance(it, dict) else it for k, it in mapping.items()}
    return {key: item for key, item in tidy.items() if item not in (None, {})}
