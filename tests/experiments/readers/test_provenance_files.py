"""The GPU tools' answers here follow their documentation. None was recorded from a real GPU."""

import pytest

from experiments.readers.provenance import read_gpus, read_software

NVIDIA = "nvidia-smi\t0, GPU-aa, T400, 550.54\nnvidia-smi\t1, GPU-bb, A100, 550.54\n"
AMD = (
    "rocm-smi\tWARNING: a GPU is in a low-power state\n"
    'rocm-smi\t{"card0": {"Card Series": "MI250X"}, "card1": {"Card series": "N/A", '
    '"Card model": "0x740c"}, "system": {"Driver version": "6.3.6"}}\n'
)
INTEL = 'xpu-smi\t{\nxpu-smi\t"device_name": "Max 1550",\nxpu-smi\t"driver_version": "I915_23"}\n'


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        (NVIDIA, [("A100", "550.54"), ("T400", "550.54")]),
        (f"visible\t1\n{NVIDIA}", [("A100", "550.54")]),
        (f"visible\tGPU-aa\n{NVIDIA}", [("T400", "550.54")]),
        (f"visible\t\n{NVIDIA}", []),
        ("visible\tMIG-cc\nnvidia-smi\t0, GPU-bb, A100, [N/A]\n", [("A100", "")]),
        ("nvidia-smi\tNo devices were found\nrocm-smi\t{\n", []),
        (AMD, [("0x740c", "6.3.6"), ("MI250X", "6.3.6")]),
        (INTEL, [("Max 1550", "I915_23")]),
    ],
)
def test_the_gpus_that_a_run_could_use(text, kinds):
    assert [(it["model"], it["driver"]) for it in read_gpus(text)] == kinds


@pytest.mark.parametrize(
    ("events", "first"),
    [
        ("start 1.0 7 a|start 2.0 8 b|stop 8.0 8|stop 9.0 7|end 9.0", "b"),
        ("start 1.0 7 a|stop 8.0 7|start 8.0 8 b|stop 9.0 8|end 99.0", "a"),
        ("start 1.0 7 a|stop 8.0 7|start 8.0 8 b", "b"),
        ("start|stop x|start 1.0 8 b|start 1e9 7 a", "b"),
    ],
)
def test_the_python_that_ran_longest_comes_first(events, first):
    text = "".join(f"python\t{it}\t/{it}\t3.9\t{it}/1\t\t\t{it} 1\tbad\n" for it in "ab")
    found = read_software(text + events.replace(" ", "\t").replace("|", "\n") + "\npython\tcut")
    assert (found["pythons"][0]["packages"], found["modules"]) == ({first: "1"}, [f"{first}/1"])
