"""A PBS Pro that runs nothing and costs nothing: whatever it is asked about is running."""

from pathlib import Path

from tests.services.sshd import Sshd

RECORD = "Job Id: %s\n    job_state = R\n    queue = batch\n    Resource_List.nodect = 1\n\n"


def install(directory: Path) -> Path:
    """Returns the directory of its commands. Each call adds its time to the file `NAME.calls`."""
    programs = directory / "bin"
    programs.mkdir()
    for name, body in (("qstat", f"shift 3; printf '{RECORD}' \"$@\""), ("qsub", "echo $$.pbs")):
        (calls := programs / f"{name}.calls").touch()
        calls.chmod(0o666)
        (programs / name).write_text(f"#!/bin/sh\ndate +%s.%N >>{calls}\n{body}\n")
        (programs / name).chmod(0o755)
    return programs


def install_behind(sshd: Sshd) -> Path:
    programs = install(sshd.home)
    (sshd.home / ".bash_profile").write_text(f"PATH={programs}:$PATH\n")
    return programs


def calls(programs: Path, name: str) -> list[float]:
    return [float(line) for line in (programs / f"{name}.calls").read_text().split()]
