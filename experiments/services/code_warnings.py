"""An experiment's warnings, given what its uploaded code shows of how it takes parameters."""

import re
import tarfile
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePosixPath

from django.contrib.auth.models import User

from experiments.files import uploads
from experiments.models import Upload
from experiments.spec import Spec
from experiments.spec.archives import DAMAGE
from experiments.spec.arguments import DEFAULT_STYLE
from experiments.spec.placeholders import placeholders
from experiments.spec.warnings import PARAMS_FILE, spec_warnings

MAX_BYTES = 32 * 2**20  # of an upload, unpacked, that are looked through
MAX_FILE_BYTES = 2**20

_SOURCES = (".py", ".sh", ".r", ".jl")
_SIGNS = {
    "hydra": re.compile(r"^[ \t]*@hydra\.main\b|\bOmegaConf\.from_cli\(", re.M),
    "equals": re.compile(r"\bfire\.Fire\(|^[ \t]*from fire import|\bflags\.DEFINE_bool", re.M),
    "flags": re.compile(r"""["']store_true["']|\bnargs *= *(["'][*+]|\d)|\bis_flag *= *True"""),
    PARAMS_FILE: re.compile(PARAMS_FILE),
}
_ADVICE = {
    "hydra": "takes Hydra's overrides. Set args to hydra, and {{args}} writes model.lr=0.1.",
    "equals": "takes Python's values. Set args to equals, and {{args}} writes --amp=True.",
    "flags": "has switches or lists. Set args to flags, and {{args}} writes --amp --layers 64 32.",
}


def for_spec(user: User, spec: Spec) -> list[str]:
    upload = uploads.find(user, spec.code.upload) if spec.code and spec.code.upload else None
    signs = _signs(upload) if upload else {}
    reads_file = any(PARAMS_FILE in found for found in signs.values())
    return [*_style_advice(spec, signs), *spec_warnings(spec, reads_params_file=reads_file)]


def _style_advice(spec: Spec, signs: dict[str, list[str]]) -> list[str]:
    space = spec.search.space if spec.search else {}
    names = {*spec.params, *spec.plan_parameters, *space}
    text = spec.as_command().command or ""
    if spec.args != DEFAULT_STYLE or not text or names <= set(placeholders(text)):
        return []
    values = [*spec.params.values(), *(it for row in spec.plan or [] for it in row.params.values())]
    for dimension in space.values():
        values += dimension.get("values", [])
    has_switch_or_list = any(isinstance(it, bool | list) for it in values)
    words = set(re.findall(r"[\w./-]+", text))
    named = [path for path in signs if _is_named(path, words)]
    # The script that the command names may leave its arguments to another module.
    for path in named if any(signs[it] for it in named) else signs:
        for style in signs[path]:
            if style == "hydra" or (style in _ADVICE and has_switch_or_list):
                return [f"{path} {_ADVICE[style]}"]
    return []


def _is_named(path: str, words: set[str]) -> bool:
    module = path.removesuffix(".py").replace("/", ".")
    return module in words or any(f"/{path}".endswith(f"/{it.removeprefix('./')}") for it in words)


@lru_cache(maxsize=16)  # the form asks again after each change
def _signs(upload: Upload) -> dict[str, list[str]]:
    """For each source file, which of `_SIGNS` it has."""
    found = {}
    with (
        suppress(OSError, *DAMAGE),
        upload.archive.open("rb") as archive,
        tarfile.open(fileobj=archive, mode="r|gz", encoding="utf-8") as tar,
    ):
        for info in tar:
            if info.offset_data + info.size > MAX_BYTES:
                break
            is_source = PurePosixPath(info.name).suffix.lower() in _SOURCES and info.isfile()
            if is_source and info.size <= MAX_FILE_BYTES and (file := tar.extractfile(info)):
                text = file.read().decode(errors="replace")
                found[info.name] = [name for name, sign in _SIGNS.items() if sign.search(text)]
    return found
