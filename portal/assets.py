"""Where templates and static files are: at the top of a checkout, or here in the wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

TEMPLATES = _ROOT / "templates"
STATIC = _ROOT / "static"
DEMO = _ROOT / "examples/quickstart/experiment.yaml"
