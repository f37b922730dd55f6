"""The sampler beside real processes, with no job around them."""

import os
import subprocess
import sys
from pathlib import Path

from experiments import remote
from experiments.readers.usage import NodeRecord
from tests.services import wait_for

# What rank.sh does around a program
RANK = """
source "$QBOARD_BIN/usage.sh"
QBOARD_METRICS=$QBOARD_ATTEMPT_DIR/ranks/0.jsonl bash -c "$2" &
program=$!
qboard_start_usage "$program"
wait "$program"
code=$?
qboard_end_usage
qboard_exit_with_usage "$code"
"""
PRELUDE = """
import os, sys, time
def burn(seconds):
    while time.process_time() < seconds: pass
def until_written(text, count=1):
    path = os.environ["QBOARD_ATTEMPT_DIR"] + "/ranks/usage@n1"
    while not os.path.exists(path): time.sleep(0.05)
    start = open(path).read().count(text)
    while open(path).read().count(text) < start + count: time.sleep(0.05)
"""


class Node:
    def __init__(self, directory):
        self.directory = directory
        (directory / "ranks").mkdir(parents=True)

    def start(self, command, **variables):
        env = {
            "PATH": f"{self.directory}/bin:{os.environ['PATH']}",
            "QBOARD_BIN": str(Path(remote.__file__).parent),
            "QBOARD_ATTEMPT_DIR": str(self.directory),
            "QBOARD_HOST": "n1",
        }
        words = ["bash", "-c", RANK, "rank.sh", self.directory, command]
        return subprocess.Popen(words, env=env | variables, stderr=subprocess.PIPE)

    def python(self, text):
        (self.directory / "main.py").write_text(PRELUDE + text)
        return f"{sys.executable} -IS {self.directory}/main.py"

    def finish(self, *ranks, code=0):
        for rank in ranks:
            assert (rank.communicate(timeout=60)[1], rank.returncode) == (b"", code)
        wait_for(lambda: not self.helpers(), "the sampler to end")
        record = NodeRecord()
        record.add((self.directory / "ranks/usage@n1").read_bytes())
        return record

    def helpers(self):
        """The live processes of the sampler's group."""
        lines = (self.directory / "ranks/n1.pids").read_text().splitlines()
        groups = {line.split()[1] for line in lines if line.startswith("s ")}
        listed = subprocess.check_output(["ps", "-eo", "pgid=,stat=,pid="], text=True).splitlines()
        return [it.split()[2] for it in listed if it.split()[0] in groups and "Z" not in it]
