"""What `remote/search.sh` needs to find metrics files, as bash text."""

from collections.abc import Mapping

from clusters.shell import join
from experiments.readers import kinds
from experiments.spec import Spec
from experiments.spec.placeholders import render_command

GLOB_VARIABLES = (
    f"qboard_globs=({join(kinds.GLOBS)})\n"
    f"qboard_broad_globs=({join(kinds.BROAD_GLOBS)})\n"
    f"qboard_skipped=({join(kinds.SKIPPED_FOLDERS)})"
)


def folder_commands(spec: Spec, params: Mapping[str, object]) -> list[str]:
    """The job runs these after its set-up, which may define the variables in a path."""
    words = spec.metrics.path_words()
    return [render_command(f"qboard_add_folder {word}", params) for word in words]
