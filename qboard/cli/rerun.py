"""`qboard rerun`"""

from qboard.cli.control import control_command

command = control_command(
    "rerun", "Give the failed, lost and cancelled runs of experiment ID another attempt."
)
