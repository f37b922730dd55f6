"""`qboard rerun`"""

from qboard.cli.control import control_command

command = control_command(
    "rerun",
    "Give the failed and lost runs of experiment ID another attempt.\n\n"
    "Runs that somebody cancelled are left out, unless the whole experiment was cancelled and "
    "none failed. With --run, any failed or cancelled run can be rerun.",
)
