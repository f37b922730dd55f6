import pytest

from tests.factories.experiments import add_experiment, add_run
from tests.qboard.serving import Web


@pytest.fixture
def web(transactional_db, owner, monkeypatch, tmp_path):
    web = Web(owner, monkeypatch, tmp_path)
    yield web
    web.stop()


@pytest.fixture
def run(web, account, project):
    return add_run(add_experiment(account, project))


@pytest.fixture
def sweep(web, account, project):
    """Its best run is the second."""
    experiment = add_experiment(account, project, params={"lr": 1, "net": []})
    add_run(experiment, "slow", {"lr": 0.001, "net": [8, 8]}, 0.5, "succeeded")
    add_run(experiment, "[red]fast\x1b[2J", {"lr": 0.1, "net": [4]}, 0.25, "succeeded")
    add_run(experiment, "wild", {"lr": 10}, float("nan"), "failed", message="\x9b1mDiverged.")
    return experiment


@pytest.fixture
def file(tmp_path, account):
    folder = tmp_path / "code"
    (folder / "src").mkdir(parents=True)
    for name, text in {"src/a.py": "", "big.bin": "", ".gitignore": "*.bin"}.items():
        (folder / name).write_text(text)
    path = folder / "a.yaml"
    path.write_text(f"name: a\ncluster: {account.cluster}\ncommand: ls\ncode: {{upload: .}}\n")
    return path
