"""`qboard pause`"""

from qboard.cli.control import control_command

command = control_command(
    "pause", "Start no more runs of experiment ID. Jobs that the scheduler has go on."
)
