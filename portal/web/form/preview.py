"""The runs that the preview lists."""

from dataclasses import dataclass

from experiments.services import steps
from experiments.services.submission import Preview
from experiments.spec import Spec
from experiments.spec.placeholders import render_command
from experiments.spec.values import Params
from portal.templatetags.pages import brief

MAX_LISTED = 50


@dataclass(frozen=True)
class ListedRun:
    label: str
    text: str


def first_runs(preview: Preview) -> list[ListedRun]:
    spec, runs = preview.spec, preview.planned[:MAX_LISTED]
    return [ListedRun(it.label, _text(spec, steps.stand_ins(spec) | it.params)) for it in runs]


def _text(spec: Spec, params: Params) -> str:
    """Its command. A batch script or a CANDLE model has none, and shows its parameters."""
    if spec.command:
        return render_command(spec.command, params, spec.args)
    return " ".join(f"{name}={brief(value)}" for name, value in params.items())
