"""Reads what `remote/provenance.sh` has recorded of a run."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

MAX_PYTHONS = 8
MAX_PACKAGES = 5000
_LONGEST = 1000  # of one field

Fields = list[str]


def package_key(name: str) -> str:
    """The same for all spellings of a name, as in PEP 503."""
    return re.sub(r"[-_.]+", "-", name).lower()


def read_software(text: str) -> dict[str, Any]:
    """Its `pythons` start with the one that ran longest. Nothing in it is particular to one run."""
    modules, image, pythons = "", None, {}
    scripts: list[str] = []
    lines = _lines(text)
    for fields in lines:
        match fields:
            case ["modules", loaded]:
                modules = loaded
            case ["image", path, *about]:
                image = _image(path, *about[:2])
            case ["python", key, executable, version, loaded, inside, script, *packages]:
                python = {"executable": executable[:_LONGEST], "version": version[:_LONGEST]}
                pythons[key] = python | {"packages": _packages(packages)}, loaded, inside
                scripts += [script[:_LONGEST]] if script else []
    seconds = _seconds_in_front(lines)
    ranked = [pythons[key] for key in sorted(pythons, key=lambda key: -seconds.get(key, 0))]
    if ranked:  # the command may have loaded modules itself, or started a container
        _, loaded, inside = ranked[0]
        modules = loaded or modules
        image = image or (_image(inside) if inside else None)
    distinct = {json.dumps(python): python for python, _, _ in ranked}
    return {
        "modules": [name[:_LONGEST] for name in modules.split(":") if name],
        "image": image,
        "outside_scripts": sorted(set(scripts))[:MAX_PYTHONS],
        "pythons": list(distinct.values())[:MAX_PYTHONS],
    }


def read_gpus(text: str) -> list[dict[str, str]]:
    """The `model` and `driver` of each kind of GPU that the run could use on one host."""
    said: dict[str, list[str]] = {}
    for tool, *rest in _lines(text):
        said.setdefault(tool, []).append(" ".join(rest))
    found = [
        *_nvidia(said.get("nvidia-smi", []), said.get("visible", [None])[0]),
        *_amd(_json(said.get("rocm-smi", []))),
        *_intel(_json(said.get("xpu-smi", []))),
    ]
    kinds = sorted({(_known(model), _known(driver)) for model, driver in found})
    return [{"model": model, "driver": driver} for model, driver in kinds if model][:16]


def _lines(text: str) -> list[Fields]:
    """The last may still be being written."""
    return [line.split("\t") for line in text.replace("\0", "").split("\n")[:-1]]


def _image(path: str, size: str = "", changed: str = "") -> dict[str, Any]:
    is_known = re.fullmatch(r"\d{1,18} \d{1,10}", f"{size} {changed}", re.ASCII)
    about = {"bytes": int(size), "changed": int(changed)} if is_known else {}
    return {"path": path[:_LONGEST], **about}


def _packages(fields: Sequence[str]) -> dict[str, str]:
    found = (re.fullmatch(r"([\w.-]{1,200}) ([\w.!+-]{1,200})", it) for it in fields)
    pairs = [(it[1], it[2]) for it in found if it][:MAX_PACKAGES]
    return dict(sorted(pairs, key=lambda pair: package_key(pair[0])))


def _seconds_in_front(lines: Sequence[Fields]) -> dict[str, float]:
    """For each key, how long one of its processes was the newest that ran.

    So a Python that only starts another gets little, and one that is still running gets most.
    """
    events = [
        (float(it[1]), it)
        for it in lines
        if it[0] in ("start", "stop", "end") and re.fullmatch(r"\d{1,12}\.\d+", "".join(it[1:2]))
    ]
    seconds: dict[str, float] = defaultdict(float)
    running: dict[str, str] = {}
    last = 0.0
    for moment, fields in [*sorted(events), (math.inf, ["end"])]:
        if running:
            seconds[next(reversed(running.values()))] += moment - last
        last = moment
        match fields:
            case ["start", _, pid, key]:
                running[pid] = key
            case ["stop", _, pid]:
                running.pop(pid, None)
            case ["end", *_]:
                running.clear()
    return seconds


def _nvidia(lines: Sequence[str], visible: str | None) -> list[tuple[str, str]]:
    rows = [row for line in lines if len(row := line.split(", ")) >= 4 and row[0].isdigit()]
    if visible in ("", "-1", "NoDevFiles"):  # how schedulers say that the job has none
        return []
    wanted = [it.strip() for it in (visible or "").split(",") if it.strip()]
    # A MIG device's name does not say which GPU it is a part of.
    own = [row for row in rows if any(it == row[0] or row[1].startswith(it) for it in wanted)]
    return [(", ".join(row[2:-1]), row[-1]) for row in own or rows]


def _amd(answer: dict[str, Any]) -> Iterator[tuple[object, object]]:
    """Its keys' letter case differs between versions."""
    parts = {
        name: {key.lower(): value for key, value in part.items()}
        for name, part in answer.items()
        if isinstance(part, dict)
    }
    driver = parts.get("system", {}).get("driver version")
    for name, part in parts.items():
        if name.startswith("card"):
            yield _known(part.get("card series")) or part.get("card model"), driver


def _intel(answer: dict[str, Any]) -> list[tuple[object, object]]:
    return [(answer.get("device_name"), answer.get("driver_version"))]


def _json(lines: Sequence[str]) -> dict[str, Any]:
    """A tool may print warnings around it."""
    text = "\n".join(lines)
    try:
        return dict(json.JSONDecoder().raw_decode(text, text.index("{"))[0])
    except (ValueError, RecursionError):
        return {}


def _known(value: object) -> str:
    text = "".join(filter(str.isprintable, value)).strip() if isinstance(value, str) else ""
    return "" if text.strip("[]").lower() in ("n/a", "unknown error") else text[:200]
