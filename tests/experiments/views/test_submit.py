import io
import tarfile
import zipfile
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from hypothesis import given, settings
from hypothesis import strategies as st

from clusters.accounts import create_account
from clusters.models import Cluster
from experiments.models import Experiment
from experiments.views.form import notation
from tests.experiments.views import made

URL = "/experiments/new/"
TYPED = {"name": "mnist", "cluster": "local", "command": "python train.py"}

pytestmark = pytest.mark.usefixtures("account")


def file(name, text):
    return SimpleUploadedFile(name, text if isinstance(text, bytes) else text.encode())


def as_shown(response):
    """What a browser would post from this page."""
    return {it.name: it.value() for it in response.context["form"] if isinstance(it.value(), str)}


def members(experiment):
    with tarfile.open(experiment.upload.archive.path) as tar:
        return sorted(it.name for it in tar if it.isfile())


def test_a_single_run_is_stored_as_typed_and_leads_to_its_page(client):
    more = {
        "command": "echo {{lr}}\r\necho {{tag}}",
        "params": "lr=1e-3\r\ntag: no",
        "env": "export A='b c'\r\n# note\r\nB=1.10",
        "modules": "gcc openmpi",
        "ranks_per_node": "2",
        "walltime": "90m",
        "extra": "timeline: true\nresources: {cpus_per_rank: 2}",
        "files": [file("train.py", ""), file("a.log", "x"), file(".gitignore", "*.log")],
    }
    response = client.post(URL, TYPED | more)
    experiment = Experiment.objects.get()
    spec, size = experiment.spec, experiment.spec.resources
    assert response.url == experiment.runs.get().get_absolute_url()
    assert (spec.command, spec.params) == ("echo {{lr}}\necho {{tag}}", {"lr": 0.001, "tag": "no"})
    assert (spec.env, spec.modules) == ({"A": "b c", "B": "1.10"}, ["gcc", "openmpi"])
    assert (size.ranks_per_node, size.cpus_per_rank, size.walltime) == (2, 2, 5400)
    assert spec.timeline
    assert members(experiment) == [".gitignore", "train.py"]


def test_an_archive_is_unpacked_without_its_top_folder(client):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("model/src/train.py", "")
    client.post(URL, TYPED | {"files": file("model.zip", data.getvalue())})
    assert members(Experiment.objects.get()) == ["src/train.py"]


@pytest.mark.parametrize(
    ("typed", "field", "said"),
    [
        ({"name": " "}, "name", "This is required"),
        ({"name": "a\0b"}, "name", "NUL"),
        ({"cluster": "elsewhere"}, "cluster", "no cluster elsewhere"),
        ({"project": "theirs"}, "project", "no owner or editor"),
        ({"walltime": "10:00"}, "walltime", "10:00"),
        ({"nodes": "two"}, "nodes", "whole number"),
        ({"command": "echo {{lr}}"}, "command", "lr"),
        ({"params": "a: [1"}, "params", "line 1"),
        ({"env": "A=1\nnonsense"}, "env", "line 2"),
        ({"env": "QBOARD_RANK=1"}, "env", "QBOARD_RANK"),
        ({"source": "git"}, "git", "required"),
        ({"source": "path", "path": "relative"}, "path", "must start with"),
        ({"upload": "unknown"}, "files", "id"),
        ({"kind": "plan"}, "plan", "required"),
        ({"kind": "plan", "plan": "id,a\nx,1\nx,2"}, "plan", "line 3"),
        ({"kind": "search", "space": "lr: {type: flaot}"}, "space", "flaot"),
        ({"pack_nodes": "1"}, "pack_walltime", "required"),
        ({"extra": "timelien: true"}, "extra", "Did you mean timeline"),
        ({"extra": "resources: {nodes: 0}"}, "extra", "resources.nodes"),
        ({"extra": "name: other"}, "extra", "also given above"),
        ({"extra": "- a"}, "extra", "found a list"),
    ],
)
def test_a_problem_shows_at_its_input_and_nothing_is_stored(client, typed, field, said):
    response = client.post(URL, TYPED | typed)
    errors = response.context["form"].errors
    assert list(errors) == [field]
    assert said in " ".join(errors[field])
    assert as_shown(response).items() >= typed.items()
    assert not Experiment.objects.exists()


def test_a_damaged_archive_is_refused_together_with_the_other_problems(client):
    response = client.post(URL, TYPED | {"files": file("a.zip", "junk"), "nodes": "0"})
    assert set(response.context["form"].errors) == {"files", "nodes"}
    assert not Experiment.objects.exists()


def test_a_refused_form_keeps_its_files(client):
    chosen = {"files": file("train.py", "pass"), "plan_file": file("runs.csv", "id;a\nx;0,5\ny;2")}
    refused = client.post(URL, TYPED | chosen | {"kind": "plan", "walltime": "soon"})
    assert "Use runs.csv" in refused.text
    assert "already uploaded (1 file" in refused.text
    response = client.post(URL, as_shown(refused) | {"walltime": "5m"})
    experiment = Experiment.objects.get()
    assert response.url == experiment.get_absolute_url()
    assert members(experiment) == ["train.py"]
    assert [run.params for run in experiment.runs.all()] == [{"a": 0.5}, {"a": 2}]


def test_inputs_behind_another_choice_do_not_count(client):
    left = {"source": "path", "path": "/code", "git": "-x", "kind": "single", "space": "?"}
    client.post(URL, TYPED | left | {"files": file("a.zip", "junk")})
    assert Experiment.objects.get().document["code"] == {"path": "/code"}


def test_a_form_sent_twice_submits_once_unless_it_was_changed(client):
    typed = as_shown(client.get(URL)) | TYPED
    first, second, changed = (
        client.post(URL, typed | {"files": file("a.py", text)}).url for text in ("1", "1", "2")
    )
    assert first == second != changed
    client.post(URL, as_shown(client.get(URL)) | TYPED | {"files": file("a.py", "1")})
    assert Experiment.objects.count() == 3


def test_the_preview_gives_script_runs_and_node_hours_and_stores_nothing(client):
    typed = {"name": "", "command": "echo {{a}}", "plan": "a\n1\n2\n3", "walltime": "30m"}
    shown = client.post(f"{URL}preview/", TYPED | typed).context["preview"]
    assert (shown.runs, shown.node_hours) == (3, 1.5)
    assert "echo 1" in shown.script
    assert not Experiment.objects.exists()


def test_only_the_users_clusters_are_offered_each_with_its_queues(client, owner):
    Cluster.objects.create(name="foreign", scheduler="slurm")
    big = Cluster.objects.create(name="big", transport="local", scheduler="slurm")
    create_account(owner, big, "owner")
    big.queues.create(name="debug", max_walltime=timedelta(hours=1))
    big.environments.create(name="gpu")
    places = dict(client.get(URL).context["form"].places())
    assert list(places) == ["big", "local"]
    assert "debug (up to 01:00:00)" in places["big"][0]
    assert "gpu" in places["big"][1]
    refused = client.post(URL, TYPED | {"cluster": "big", "queue": "debug", "walltime": "2h"})
    assert "allows 1 h" in refused.context["form"].errors["walltime"][0]


@pytest.mark.parametrize(
    "keys",
    [
        {
            "command": "echo {{args}}",
            "files": {"a.py": ""},
            "params": {"a": "1e-5", "b": 1e-5, "c": [True, None, "x: y"], "1": "no"},
            "env": {"A": ' "x"\ny', "B": "", "C": "'q'"},
            "timeline": True,
            "tensorboard": False,
            "tags": ["1.10"],
            "resources": {"memory": "1G", "walltime": "5m", "ranks_per_node": 2},
        },
        {"command": "echo {{a}}", "params": {"b": 1}, "plan": [{"id": "007", "a": 1.0}, {"a": 2}]},
        {
            "candle": {"script": "model", "framework": "pytorch"},
            "code": {"git": "git@example.org:a.git", "ref": "1.10"},
            "search": made.SEARCH | {"early_stopping": True, "asynchronous": True, "seed": 3},
            "objective": {"metric": "acc", "goal": "max"},
            "resources": {"walltime": "5m"},
            "pack": {"nodes": 1, "walltime": "1h", "idle_timeout": 30},
        },
        {"command": "echo {{lr}}", "search": made.SEARCH | {"early_stopping": {"factor": 2}}},
    ],
)
def test_an_unchanged_clone_is_the_same_experiment(client, submit, project, keys):
    original = submit(project=project.name, **keys)
    client.post(URL, as_shown(client.get(URL, {"clone": original.pk})))
    clone = Experiment.objects.exclude(pk=original.pk).get()
    assert (clone.document, clone.upload) == (original.document, original.upload)
    runs = [list(it.runs.values_list("label", "params_json")) for it in (clone, original)]
    assert runs[0] == runs[1]


def test_a_clone_never_shows_another_persons_variables(submit, project, visit, viewer, outsider):
    original = submit("true", project=project.name, env={"TOKEN": "s3cret"})
    create_account(viewer, Cluster.objects.create(name="big", scheduler="slurm"), "viewer")
    text = visit(viewer).get(URL, {"clone": original.pk}).text
    assert "# TOKEN=" in text
    assert "s3cret" not in text
    assert visit(outsider).get(URL, {"clone": original.pk}).status_code == 404


def test_a_folder_is_sifted_by_its_ignore_files(client):
    def sift(body):
        return client.post(f"{URL}sift/", body, content_type="application/json").json()

    files = [["a.py", 1], [".git/HEAD", 1], ["data/big", 2**40], ["src/b.tmp", 1], ["c.tmp", 1]]
    rules = [["", "data/"], ["src", "*.tmp"]]
    assert sift({"files": files, "rules": rules}) == {"paths": ["a.py", "c.tmp"]}
    assert "512 MB" in sift({"files": files, "rules": []})["error"]
    assert "error" in sift([1])


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
VALUES = st.recursive(
    TEXT | st.floats(allow_nan=False, allow_infinity=False) | st.booleans() | st.integers(-9, 9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


@settings(deadline=None, derandomize=True, max_examples=200)
@given(st.dictionaries(TEXT, VALUES, min_size=1, max_size=3), TEXT)
def test_what_a_text_area_is_given_reads_back_the_same(params, value):
    assert notation.read_params(notation.write_mapping(params)) == params
    assert notation.read_variables(notation.write_variables({"A": value})) == {"A": value}
