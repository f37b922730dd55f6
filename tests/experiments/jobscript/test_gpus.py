"""The GPUs that a job is charged for."""

from dataclasses import asdict

import pytest

from clusters.resources import Resources
from experiments.jobscript import gpus


@pytest.mark.parametrize(
    ("scheduler", "directive", "keys", "expected"),
    [
        ("slurm", "--exclusive", {}, 0),
        ("slurm", "--exclusive", {"gpus_per_node": 2}, 2),
        ("slurm", "--gres=gpu:a100:4", {"gpus_per_node": 2}, 4),
        ("slurm", "--gres gpu", {}, 1),
        ("slurm", "--gpus-per-node=v100:2", {}, 2),
        ("slurm", "--gpus-per-task=1", {}, 3),
        ("slurm", "-G 3", {}, 1.5),
        ("slurm", "--constraint=gpu --comment={{x}}", {}, 0),
        ("slurm", "--gpus=8", {"from_script": True, "gpus_per_node": 8}, 4),
        ("slurm", "-n 8 --gpus-per-task=1", {"from_script": True, "gpus_per_node": 8}, 4),
        ("pbspro", "-l ngpus=4", {}, 2),
        ("pbspro", "-l select=2:ngpus=4", {"from_script": True, "gpus_per_node": 4}, 4),
        ("gridengine", "-l gpu=2", {}, 2),
        ("cobalt", "--attrs gpus=2", {"gpus_per_node": 8}, 8),
    ],
)
def test_any_way_of_asking_counts(scheduler, directive, keys, expected):
    def site(own, of_site):
        resources = Resources(nodes=2, ranks_per_node=3, directives=own, **keys)
        return {"scheduler": scheduler, "resources": asdict(resources), "directives": of_site}

    assert gpus.per_node(site((directive,), []), 2) == expected
    assert gpus.per_node(site((), [directive]), 2) == expected


def test_grid_engine_may_count_them_for_each_slot():
    resources = Resources(nodes=2, ranks_per_node=2, cpus_per_rank=2, directives=("-l gpu=1",))
    site = {"scheduler": "gridengine", "resources": asdict(resources)}
    assert gpus.per_node(site | {"options": {"gpus_per": "slot"}}, 2) == 4
