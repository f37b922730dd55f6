"""`qboard resume`"""

from qboard.cli.control import control_command

command = control_command("resume", "Let the paused experiment ID start runs again.")
