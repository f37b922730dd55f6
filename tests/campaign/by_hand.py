"""Work that a user starts without the portal, and then attaches or imports."""

import shutil
from contextlib import ExitStack

from tests.services import wait_for

CRASH = 'Traceback (most recent call last):\n  File "train.py", line 9\nValueError: bad batch\n'


def attach(testbed, user, name, tasks, work):
    """The job stays half-way until it is attached, as the scheduler may soon forget it."""
    scheduler, directory = testbed.scheduler, testbed.own_folders / name
    numbers = range(1, tasks + 1)
    _make(testbed, directory, *(directory / f"task{number}" for number in numbers))
    task = scheduler.task if tasks > 1 else "1"
    head = scheduler.directives(name, tasks, throttle=2, log="task{task}/metrics.log")
    body = _command(testbed, name, task, f"{directory}/task{task}", work, task)
    (directory / "train.job").write_text(f"#!/bin/bash\n{head}{body}\n")

    def send():
        testbed.as_user(f"cd {directory} && {scheduler.submit} train.job")
        return scheduler.submitted_id(name)

    with ExitStack() as holds:
        for number in numbers:
            holds.enter_context(testbed.truth.holding(f"{name}-{number}"))
        with testbed.scheduler_is_up:  # or a submission with no answer might be sent twice
            job = wait_for(send, f"the scheduler to take {name}", timeout=300, pause=1)
        user.request("attach/", {"cluster": scheduler.scheduler, "job": job, "name": name})


def import_folders(testbed, user, name, works):
    """Two seeds of each setting. The last folder is made after a first import, for a second."""
    directory = testbed.own_folders / name
    for number, work in enumerate(works):
        folder, (x, seed) = directory / f"run{number}", divmod(number, 2)
        _make(testbed, directory, folder)
        (folder / "hparams.yaml").write_text(f"x: {x}\nseed: {seed + 1}\n")
        command = _command(testbed, name, number, folder, work | {"pause": 0.001}, x, seed + 1)
        if testbed.as_user(f"{command} >{folder}/metrics.log").returncode:
            with (folder / "metrics.log").open("a") as log:
                log.write(CRASH)
        if number >= len(works) - 2:
            where = {"cluster": testbed.scheduler.scheduler, "glob": f"{directory}/run*"}
            user.request("imports/", where | {"name": name})


def _command(testbed, name, number, folder, work, *given):
    program = testbed.truth.command(*map(str, given))
    for key, value in work.items():
        program = program.replace("{{" + key + "}}", str(value))
    return f"HAND_RUN={name}-{number} HAND_METRICS={folder}/metrics.jsonl {program}"


def _make(testbed, *directories):
    for directory in directories:
        directory.mkdir(parents=True, exist_ok=True)
        shutil.chown(directory, testbed.cluster.user)
