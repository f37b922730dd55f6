"""The variables that the second of two runs on a node gets, and its container's flag."""

import subprocess

import pytest

from experiments import remote

NAMES = {it: f"{it}_VISIBLE_DEVICES" for it in ("CUDA", "HIP", "ROCR")} | {"ZE": "ZE_AFFINITY_MASK"}


def variables(text):
    return {NAMES[name]: value for name, value in (word.split("=") for word in text.split())}


def bash(tmp_path, tool, given, line):
    if tool:
        (tmp_path / tool).touch(0o755)
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin", **variables(given)}
    script = f"{remote.source('gpu_choice.sh')}\n{line}"
    return subprocess.check_output(["bash", "--norc", "-c", script], env=env, text=True)


@pytest.mark.parametrize(
    ("tool", "given", "count", "expected"),
    [
        ("", "", 2, "CUDA=2,3 ZE=2,3"),
        ("", "CUDA=GPU-a,GPU-b", 1, "CUDA=GPU-b"),
        ("", "CUDA=4,5,6", 2, "CUDA=6,4"),
        ("", "ROCR=3", 1, "ROCR=3"),
        ("", "ROCR=2,3", 1, "ROCR=3"),
        ("", "ROCR=4,5 HIP=0,1", 1, "ROCR=4,5 HIP=1"),
        ("", "ZE=0.0,0.1,1.0,1.1", 2, "ZE=1.0,1.1"),
        # Slurm sets every vendor's variable, unless gres.conf names one.
        ("nvidia-smi", "CUDA=2,3 ROCR=2,3", 1, "CUDA=3 ROCR=2,3"),
        ("rocm-smi", "CUDA=2,3 ROCR=2,3", 1, "ROCR=3"),
        ("rocm-smi", "CUDA=1 ROCR=1", 1, "ROCR=1"),
        ("", "CUDA=0,1 ROCR=0,1 ZE=0,1", 1, "CUDA=1 ROCR=0,1 ZE=1"),
    ],
)
def test_a_run_takes_its_share_of_the_gpus(tmp_path, tool, given, count, expected):
    printed = bash(tmp_path, tool, given, f"qboard_take_gpus 1 2 {count}; env")
    got = dict(line.split("=", 1) for line in printed.splitlines())
    assert {name: got[name] for name in NAMES.values() if name in got} == variables(expected)


@pytest.mark.parametrize(
    ("tool", "given", "asked", "printed"),
    [
        ("nvidia-smi", "", "", "|"),
        ("nvidia-smi", "CUDA=NoDevFiles", "", "|NoDevFiles"),
        ("", "", "1", "--nv|"),
        ("nvidia-smi", "CUDA=1 ROCR=1", "", "--nv|1"),
        ("rocm-smi", "", "1", "--rocm|"),
        ("", "ROCR=1", "", "--rocm|"),
    ],
)
def test_a_container_gets_the_nodes_driver_and_the_runs_gpus(tmp_path, tool, given, asked, printed):
    line = (
        f"QBOARD_CONTAINER_GPUS={asked} command='printf %s $CUDA_VISIBLE_DEVICES'\n"
        'qboard_pass_gpus_to_container; printf %s "$gpu_flag|"; env -i bash --norc -c "$command"'
    )
    assert bash(tmp_path, tool, given, line) == printed
