"""A batch script from the command line, from Python and over REST."""

import tarfile

from experiments.models import Experiment
from qboard import Client

SCRIPT = '#!/bin/bash\n#SBATCH -J sweep -t 30 -a 1-3\npython src/a.py "$@"\n'


def test_a_script_is_sent_with_its_folder(web, file):
    script = file.with_name("train.sbatch")
    script.write_text(SCRIPT, "utf-8-sig", newline="\r\n")
    unplaced = web.qboard("submit", script)
    assert (unplaced.exit_code, "--cluster" in unplaced.stderr) == (2, True)
    assert "1.50 node-hours" in web.qboard("check", script).stdout
    result = web.qboard("submit", script, "--cluster", "local", "--", "--note", "a b")
    assert (result.exit_code, "no scheduler" in result.stderr) == (0, True)
    experiment = Experiment.objects.get()
    assert (experiment.name, experiment.runs.count()) == ("sweep", 3)
    assert (experiment.spec.script.text, experiment.spec.script_args) == (SCRIPT, "--note 'a b'")
    with tarfile.open(experiment.upload.archive.path) as code:
        assert {"train.sbatch", "src/a.py"} <= set(code.getnames())

    with Client() as client:
        one_task = client.preview(script, {"params.array_index": 2}, cluster="local")
        assert (one_task["runs"], one_task["node_hours"]) == (1, 0.5)
        sent = client.request("POST", "experiments/", {"cluster": "local", "script": SCRIPT})
        assert sent["spec"]["script"] == {"filename": "script.sh", "text": SCRIPT}


def test_a_command_that_runs_a_batch_script_points_to_script(web, file):
    file.with_name("job.sh").write_text(SCRIPT)
    refused = web.qboard("submit", file, "--set", "command=sbatch job.sh")
    warned = web.qboard("submit", file, "--set", "command=bash job.sh")
    assert (refused.exit_code, warned.exit_code) == (2, 0)
    assert all("`script: job.sh`" in it.stderr for it in (refused, warned))
