import pytest

from experiments.diagnosis.usage import UsageEvidence, diagnose
from tests.factories.usage import MB, lines, record


def findings(seconds, *nodes, **keys):
    records = {f"n{at}": record(lines(seconds, **it)) for at, it in enumerate(nodes, 1)}
    given = {"cpus": 4, "gpus": len(nodes[0].get("gpus", ())), "memory": 4096 * MB}
    given |= {"seconds_left": 7200, "finished": False, "crashed": False}
    return diagnose(UsageEvidence(records, **given | keys))


def until(moment, before, after):
    return lambda second: before if second < moment else after


@pytest.mark.parametrize(
    ("seconds", "nodes", "keys", "code", "quoted"),
    [
        (900, [{"gpus": [0]}], {}, "idle_gpu", "GPU 0 on n1 was idle for all 15 min, with 2 GB"),
        (30, [{"gpus": [0]}], {"finished": True}, "idle_gpu", "all 30 s"),
        (3600, [{"gpus": [until(1801, 90, 0)]}], {}, "idle_gpu", "the last 30 min"),
        (900, [{"gpus": [95, 0, 0, 0]}], {}, "unused_gpus", "Only 1 of 4 GPUs is in use"),
        (
            900,
            [{"gpus": [20], "cores": 3.9}],
            {},
            "starved_gpu",
            "20% busy, while the run kept 3.9",
        ),
        (900, [{"gpus": [20], "cores": 1}], {}, "starved_gpu", "num_workers"),
        (900, [{"gpus": [20], "cores": 0.2, "read_rate": 5e7}], {}, "starved_gpu", "its files"),
        (900, [{"gpus": [95]}, {"gpus": [52]}, {"gpus": [97]}], {}, "slow_node", "n2 used 52%"),
        (900, [{"cores": 1}, {"cores": 4}], {}, "slow_node", "n1 used 1.00 CPUs"),
        (1800, [{"megabytes": lambda s: 200 + s}], {}, "growing_memory", "used up 35 min later"),
        (30, [{"megabytes": lambda s: 120 * s}], {"finished": True}, "growing_memory", "3.52 GB"),
    ],
)
def test_a_finding_has_its_evidence(seconds, nodes, keys, code, quoted):
    (found,) = findings(seconds, *nodes, **keys)
    assert found.code == code
    assert quoted in f"{found.title} {found.evidence} {found.advice}"


@pytest.mark.parametrize(
    ("seconds", "nodes", "keys"),
    [
        pytest.param(3600, [{"gpus": [95] * 4, "cores": 4}] * 2, {}, id="healthy"),
        pytest.param(300, [{"gpus": [0]}], {}, id="still loading"),
        pytest.param(3600, [{"gpus": [until(1200, 0, 90)]}], {}, id="slow start"),
        pytest.param(3600, [{"gpus": [until(3400, 90, 0)]}], {"finished": True}, id="saving"),
        pytest.param(30, [{"gpus": [0]}], {"finished": True, "crashed": True}, id="crashed"),
        pytest.param(3600, [{"gpus": ["-"]}], {}, id="MIG"),
        pytest.param(3600, [{"gpus": [0]}], {"gpus": 0}, id="not asked for"),
        pytest.param(3600, [{"megabytes": until(2500, 500, 3900)}], {}, id="one step up"),
        pytest.param(3600, [{"megabytes": lambda s: 500 + s / 10}], {}, id="ends in time"),
        pytest.param(3600, [{"megabytes": lambda s: s, "mapped": lambda s: s}], {}, id="mmap"),
        pytest.param(3600, [{"cores": 0.01}, {"cores": 0.1}], {}, id="both asleep"),
    ],
)
def test_an_ordinary_run_has_none(seconds, nodes, keys):
    assert findings(seconds, *nodes, **keys) == []
