"""The commit and the diff of each kind of code; browsing, downloading and comparing it."""

import io
import subprocess
import tarfile
from functools import partial

import pytest
from django.test import Client

from clusters.models import Request
from clusters.worker import requests
from experiments.files import code_copies, uploads
from experiments.models.provenance import AttemptRecord, CodeCopy, Record
from experiments.spec.bundle import pack_directory, repack_archive
from portal.users import tokens
from tests.experiments.engine.test_code import git
from tests.factories import experiments

TOKEN = "hf_" + "PlantedToken0123456789abcdefghijkl"
ENV_VALUE = "planted-in-env"
SECRETS = (TOKEN[3:], ENV_VALUE, "planted-password", "planted-in-file")
TRAIN = "".join(f"step_{number} = {number}\n" for number in range(20))


@pytest.fixture
def checkout(tmp_path):
    path = tmp_path / "my project"
    (path / "src").mkdir(parents=True)
    git(path, "init", "-b", "main")
    git(path, "remote", "add", "origin", "https://ada:planted-password@git.invalid/a.git")
    files = {"src/train.py": f"lr = 0.1\n{TRAIN}", "old.py": "gone\n", ".gitignore": ".env\n"}
    for name, text in files.items():
        (path / name).write_text(text)
    git(path, "add", ".")
    git(path, "commit", "-m", "First")
    (path / "src/train.py").write_text(f"lr = 0.5 # <b>\n{TRAIN}login('{TOKEN}', '{ENV_VALUE}')\n")
    (path / "new é.py").write_text("added = 1\n")
    (path / "secrets.yaml").write_text("database: planted-in-file\n")
    (path / ".env").write_text("A=planted-in-file\n")
    (path / "link").symlink_to("src/train.py")
    (path / "old.py").unlink()
    return path


def sent_by_client(owner, path):
    packed = io.BytesIO()
    pack_directory(path, packed)
    return uploads.store(owner, partial(repack_archive, packed, "code", drop_top=False, as_is=True))


def sent_as_tar(owner, path):
    packed = io.BytesIO(subprocess.run(["tar", "-czC", path, "."], capture_output=True).stdout)
    return uploads.store(owner, partial(repack_archive, packed, "code", drop_top=False))


def unpacked(reply):
    with tarfile.open(fileobj=io.BytesIO(reply.getvalue())) as tar:
        members = [it for it in tar if not it.isdir()]
        return {it.name: it.linkname or tar.extractfile(it).read().decode() for it in members}


def test_every_kind_of_code_has_its_commit_and_diff_and_no_secret(
    submit, drive, owner, project, viewer, client, checkout
):
    sources = {
        "git": {"git": str(checkout)},
        "path": {"path": str(checkout)},
        "client": {"upload": str(sent_by_client(owner, checkout).id)},
        "tar": {"upload": str(sent_as_tar(owner, checkout).id)},
    }
    keys = {"project": project.name, "env": {"DB_PASSWORD": ENV_VALUE}}
    made = {kind: submit("ls -A", code=code, **keys) for kind, code in sources.items()}
    drive()
    again = submit("true", code=sources["path"] | {"frozen_by": made["path"].pk}, **keys)
    commit = git(checkout, "rev-parse", "HEAD")
    git(checkout, "commit", "-am", "Later")
    drive()
    client.force_login(viewer)
    runs = {kind: it.runs.get().pk for kind, it in (made | {"again": again}).items()}
    found = {it: client.get(f"/api/v1/runs/{pk}/provenance/").json() for it, pk in runs.items()}
    assert {it["commit"] for it in found.values()} == {commit}
    assert found["git"]["diff"] == ""
    assert found["client"]["code_hash"] == found["tar"]["code_hash"] != found["git"]["code_hash"]
    for kind in ("path", "client", "tar", "again"):
        lines = found[kind]["diff"].splitlines()
        assert {"-lr = 0.1", "+lr = 0.5 # <b>", "+added = 1", "-gone"} <= set(lines), kind
        assert (found[kind]["branch"], found[kind]["remote"]) == (
            "main",
            "https://git.invalid/a.git",
        )
        experiment = made.get(kind, again).pk
        pair = f"?run={runs['git']}&run={runs[kind]}"
        pages = [f"/runs/{runs[kind]}/", f"/compare/{pair}"]
        pages += [f"/experiments/{experiment}/code/?path=src/train.py"]
        texts = [client.get(page).text for page in pages]
        assert all("lr = 0.5 # &lt;b&gt;" in text for text in texts), kind
        [change] = client.get(f"/api/v1/comparison/{pair}").json()["code"]
        assert {"-lr = 0.1", "+added = 1", "-gone"} <= set(change["diff"].splitlines())
        code = f"/api/v1/experiments/{experiment}/code/"
        files = unpacked(client.get(f"{code}archive/"))
        assert files.keys() == {".gitignore", "link", "new é.py", "src/train.py"}
        assert client.get(f"{code}file/?path=secrets.yaml").status_code == 409
        assert client.get(f"{code}file/?path=../env.sh").status_code == 404
        one = client.get(f"{code}file/?path=src/train.py").getvalue().decode()
        shown = str([found[kind], texts, change, files, one])
        assert [secret for secret in SECRETS if secret in shown] == [], kind
    client.force_login(owner)
    own = unpacked(client.get(f"/experiments/{made['path'].pk}/code/download/"))
    assert own["src/train.py"] == (checkout / "src/train.py").read_text()
    secret = tokens.issue(owner, "reader", read_only=True)[1]
    reader = Client(headers={"Authorization": f"Bearer {secret}"})
    masked = unpacked(reader.get(f"/api/v1/experiments/{made['client'].pk}/code/archive/"))
    assert [it for it in SECRETS if it in str(masked)] == []
    copies = dict(CodeCopy.objects.values_list("experiment", "archive"))
    assert copies[made["path"].pk] == copies[again.pk]


def test_compiled_python_goes_only_to_the_submitter(
    project, owner, viewer, client, submit, tmp_path
):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/train.pyc").write_text(f"\0{TOKEN}")
    upload = str(sent_by_client(owner, tmp_path / "code").id)
    experiment = submit("true", code={"upload": upload}, project=project.name)
    code = f"/api/v1/experiments/{experiment.pk}/code/"
    for user, status, names in ((viewer, 409, []), (owner, 200, ["train.pyc"])):
        client.force_login(user)
        assert client.get(f"{code}file/?path=train.pyc").status_code == status
        assert list(unpacked(client.get(f"{code}archive/"))) == names


def test_what_does_not_fit_is_fetched_by_the_submitter_and_a_copy_goes_with_its_experiment(
    submit, drive, owner, client, tmp_path, monkeypatch, settings
):
    monkeypatch.setattr(code_copies, "FIRST_BYTES", 6000)
    monkeypatch.setattr(code_copies, "PIECE", 100)
    (tmp_path / "code").mkdir()
    files = {"train.py": "#" * 3000, "back\\slash.txt": "a", "data.csv": "1" * 2000}
    for name, text in files.items():
        (tmp_path / "code" / name).write_text(text)
    experiment = submit("true", code={"path": str(tmp_path / "code")})
    drive()
    client.force_login(owner)
    code = f"/api/v1/experiments/{experiment.pk}/code/"
    listed = client.get(code).json()
    assert [it["size"] for it in listed["files"]] == [1, None, 3000]
    assert (listed["complete"], listed["fetchable"]) == (False, True)
    assert client.get(f"{code}archive/").status_code == 409
    assert "Fetch from the cluster" in client.get(f"/experiments/{experiment.pk}/code/").text
    requests.serve(client.post(code).json()["id"])
    assert Request.objects.values_list("state", "error").get() == ("done", "")
    assert unpacked(client.get(f"{code}archive/")) == files
    monkeypatch.setattr(code_copies, "UNUSED_KEPT_FOR", -code_copies.UNUSED_KEPT_FOR)
    for rows, left in ((CodeCopy.objects.none(), 1), (CodeCopy.objects.all(), 0)):
        rows.delete()
        code_copies.remove_unused()
        assert len(list(code_copies._folder().iterdir())) == left


def test_compare_names_the_packages_that_changed_and_claims_nothing_of_an_older_run(
    account, project, owner, client
):
    installed = [{"PyYAML": "6.0", "numpy": "1.26", "six": "1"}, {"pyyaml": "6.0", "numpy": "2.0"}]
    experiment = experiments.add_experiment(account, project)
    runs = [experiments.add_run(experiment, label) for label in "abc"]
    for run, packages in zip(runs, installed, strict=False):
        python = {"executable": "/python", "version": "3.12.1", "packages": packages}
        record = Record.of({"modules": [f"cuda/{run.label}"], "pythons": [python]})
        run.attempts.update(started_at=experiment.created_at)
        AttemptRecord.objects.create(attempt=run.attempts.get(), record=record)
    client.force_login(owner)
    query = "?" + "&".join(f"run={run.pk}" for run in runs)
    found = client.get(f"/api/v1/comparison/{query}").json()
    assert found["packages"] == [
        {"name": "numpy", "values": ["1.26", "2.0", "not recorded"]},
        {"name": "six", "values": ["1", None, "not recorded"]},
    ]
    assert (found["same_packages"], found["code"]) == (1, [])
    modules = {"name": "Loaded modules", "values": ["cuda/a", "cuda/b", "not recorded"]}
    assert found["environment"] == [modules]
    assert "not installed" in client.get(f"/compare/{query}").text
    alone = client.get(f"/compare/?run={runs[0].pk}&run={runs[2].pk}").text
    assert "Packages cannot be compared" in alone
    older = client.get(f"/api/v1/runs/{runs[2].pk}/provenance/").json()
    assert (older["packages"], older["commit"], older["diff"]) == ({}, None, None)
