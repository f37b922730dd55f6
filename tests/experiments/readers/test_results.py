"""Folders of results: which are runs, the order of their files, and their configs."""

import pytest

from experiments.readers.results import configs, files, runs
from experiments.readers.results.files import ResultFile

EVENTS = "events.out.tfevents.1700000000.node.1.0"
MLFLOW_A, MLFLOW_B = f"mlruns/0/{'a' * 32}", f"mlruns/0/{'b' * 32}"


def found(paths, tops=("",), each=False, known=()):
    def absolute(names):
        return [f"/top/{it}".rstrip("/") for it in names]

    wanted = files.wanted(absolute(paths.split()))
    return [it[5:] for it in runs.find(absolute(tops), wanted, each=each, known=absolute(known))]


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("slurm-1.out", [""]),
        ("a/slurm-1.out", ["a"]),
        ("r10/train.log r9/metrics.csv empty/model.pt summary.csv all.log", ["r9", "r10"]),
        (f"train/{EVENTS} validation/{EVENTS}", [""]),
        (f"{EVENTS} loss_a/{EVENTS} loss_b/{EVENTS}", [""]),
        (f"a/logs/train/{EVENTS} a/slurm-1.out b/tb/{EVENTS}", ["a", "b"]),
        ("checkpoint-1/trainer_state.json checkpoint-2/trainer_state.json", [""]),
        ("train.log data/train.csv", [""]),
        ("train.log lightning_logs/version_0/hparams.yaml", [""]),
        ("version_0/hparams.yaml version_1/hparams.yaml", ["version_0", "version_1"]),
        (
            "day/0/.hydra/config.yaml day/0/x/metrics.csv day/1/.hydra/config.yaml "
            "day/.submitit/7_0/7_0_0_log.out",
            ["day/0", "day/1"],
        ),
        ("wandb/debug.log wandb/r1/run-a.wandb wandb/r2/run-b.wandb", ["wandb/r1", "wandb/r2"]),
        (f"{MLFLOW_A}/metrics/val/loss {MLFLOW_B}/params/lr", [MLFLOW_A, MLFLOW_B]),
        ("a.out model.e10.pt lr1.e4/model.pt wandb/debug-internal.log", []),
    ],
)
def test_one_folder_is_searched_for_runs(paths, expected):
    assert found(paths) == expected


def test_a_patterns_match_is_one_run_unless_it_holds_hydras_runs():
    paths = "a/v0/hparams.yaml a/v1/hparams.yaml b/0/.hydra/config.yaml b/1/.hydra/config.yaml"
    assert found(paths, ["a", "b"], each=True) == ["a", "b/0", "b/1"]


def test_a_match_with_different_hyperparameters_holds_several_runs():
    paths = ["/a/logs/version_0/hparams.yaml", "/a/logs/version_1/hparams.yaml"]
    for texts, count in ((b"lr: 1", b"lr: 1"), 1), ((b"lr: 1", b"lr: 2"), 2):
        contents = dict(zip(paths, texts, strict=True))
        assert len(runs.find(["/a"], paths, each=True, contents=contents)) == count


def test_a_run_stays_the_same_folder_when_its_neighbours_change():
    versions = "lightning_logs/version_0/hparams.yaml lightning_logs/version_1/hparams.yaml"
    assert found(f"train.log {versions}", known=[""]) == [""]
    version = "lightning_logs/version_0"
    assert found(f"train.log {version}/hparams.yaml", known=[version]) == [version]


def test_the_files_of_successive_executions_form_one_chain():
    names = ["slurm-10.out", "slurm-9.out", "rank1.log", "version_10/metrics.csv"]
    names += ["version_2/metrics.csv", "checkpoint-5/trainer_state.json", "trainer_state.json"]
    listing = {f"/r/{name}": ResultFile(size, 0) for size, name in enumerate(names)}
    assert {it.origin: (it.rank, it.paths) for it in files.chains("/r", listing)} == {
        "slurm-N.out": (0, ["/r/slurm-9.out", "/r/slurm-10.out"]),
        "rank1.log": (1, ["/r/rank1.log"]),
        "metrics.csv": (None, ["/r/version_2/metrics.csv", "/r/version_10/metrics.csv"]),
        "trainer_state.json": (None, ["/r/trainer_state.json"]),
    }


def test_hydras_config_has_dotted_names_and_resolved_references():
    text = b"lr: 1e-3\nopt: {rate: '${lr}', same: '${.rate}', at: '${now:}'}\nid: '007'\nl: [6, 3]"
    assert configs.read(text) == {
        "lr": 0.001,
        "opt.rate": 0.001,
        "opt.same": 0.001,
        "opt.at": "${now:}",
        "id": "007",
        "l": [6, 3],
    }


def test_python_tags_give_values_and_run_nothing(tmp_path):
    text = f"""\
betas: !!python/tuple [0.9, 0.99]
act: !!python/name:torch.nn.modules.activation.ReLU ''
root: !!python/object/apply:pathlib.PosixPath [/, data, x]
args: &args !!python/object:argparse.Namespace {{depth: 3, again: *args}}
call: !!python/object/apply:os.mkdir [{tmp_path}/made]
top: .inf
"""
    assert configs.read(text.encode()) == {
        "betas": [0.9, 0.99],
        "act": "torch.nn.modules.activation.ReLU",
        "root": "/data/x",
        "args.depth": 3,
        "args.again": None,
        "call": f"{tmp_path}/made",
        "top": "Infinity",
    }
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_that_an_editor_has_saved_gives_the_same(encoding):
    assert configs.read("name: café\r\nlr: 0.1\r\n".encode(encoding)) == {"name": "café", "lr": 0.1}


ALIASES = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(22))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a: 1\nb: [", "line 2"), ("- 1", "not a mapping"), (ALIASES, "aliases"), ("[" * 999, "YAML")],
    ids=["cut", "list", "aliases", "deep"],
)
def test_a_config_that_cannot_be_used_says_why(text, cause):
    with pytest.raises(ValueError, match=cause):
        configs.read(text.encode())
