import io
import tarfile
import zipfile
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from clusters.connections.accounts import create_account
from clusters.models import Cluster
from experiments.models import Experiment, Template
from tests.portal.web.form.form_data import TYPED, URL, as_shown, file, mistakes

pytestmark = pytest.mark.usefixtures("account")

PLAN = {
    "kind": "plan",
    "plan_column": ["a"],
    "plan_id": ["x", "", "y"],
    "plan_cell": ["1", "", "2"],
}
SPACE = {
    "kind": "search",
    "method": "random",
    "space_name": ["", "lr"],
    "space_type": ["float"] * 2,
}
SPACE |= {"space_low": ["", "0"], "space_high": ["", "1"]}
R_SET = """makeParamSet(
  makeIntegerParam("batch", 5, 7, trafo = function(x) 2^x),
  makeDiscreteParam("opt", values = c("adam", "sgd")),
  makeNumericParam("m", 0, 0.9, requires = quote(opt == "sgd")))"""


def members(experiment):
    with tarfile.open(experiment.upload.archive.path) as tar:
        return sorted(it.name for it in tar if it.isfile())


def test_a_single_run_is_stored_as_typed_and_leads_to_its_page(client):
    more = {
        "command": "echo {{lr}}\r\necho {{tag}}",
        "params_name": ["--lr ", "", "tag"],
        "params_value": ["1e-3", "", "no"],
        "env": "export A='b c'\r\n# note\r\nB=1.10",
        "modules": "module load gcc openmpi",
        "ranks_per_node": "2",
        "walltime": "90m",
        "continuation": "true",
        "notify": "chosen",
        "notify_on": ["nan"],
        "extra": "timeline: true\nresources: {cpus_per_rank: 2}",
        "files": [file("train.py", ""), file("a.log", "x"), file(".gitignore", "*.log")],
    }
    response = client.post(URL, as_shown(client.get(URL)) | TYPED | more)
    experiment = Experiment.objects.get()
    spec, size = experiment.spec, experiment.spec.resources
    assert response.url == experiment.runs.get().get_absolute_url()
    assert (spec.command, spec.params) == ("echo {{lr}}\necho {{tag}}", {"lr": 0.001, "tag": "no"})
    assert (spec.env, spec.modules) == ({"A": "b c", "B": "1.10"}, ["gcc", "openmpi"])
    assert (size.ranks_per_node, size.cpus_per_rank, size.walltime) == (2, 2, 5400)
    assert (bool(spec.timeline), bool(spec.continuation), spec.notify) == (True, True, ["nan"])
    assert members(experiment) == [".gitignore", "train.py"]


def test_an_archive_is_unpacked_without_its_top_folder(client):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("model/src/train.py", "")
    client.post(URL, TYPED | {"files": file("model.zip", data.getvalue())})
    assert members(Experiment.objects.get()) == ["src/train.py"]


@pytest.mark.parametrize(
    ("typed", "place", "said"),
    [
        ({"name": " "}, "name", "This is required"),
        ({"name": "a\0b"}, "name", "NUL"),
        ({"cluster": "elsewhere"}, "cluster", "no cluster elsewhere"),
        ({"project": "theirs"}, "project", "no owner or editor"),
        ({"walltime": "10:00"}, "walltime", "10:00"),
        ({"nodes": "two"}, "nodes", "whole number"),
        ({"command": "echo {{lr}}"}, "command", "lr"),
        (
            {"command": "echo {{a}}", "params_name": ["a"], "params_value": ["[1"]},
            "params_value",
            "Close it",
        ),
        ({"params_name": ["a", "a"], "params_value": ["1", "2"]}, ("params_name", 1), "twice"),
        ({"env": "A=1\r\nnonsense"}, "env", "line 2"),
        ({"env": "QBOARD_RANK=1"}, "env", "QBOARD_RANK"),
        ({"source": "upload"}, "files", "choose No code"),
        ({"command": ""}, "command", "This is required"),
        ({"hosts": "a a"}, "hosts", "set “Ranks per node”"),
        ({"pack_nodes": "1", "pack_walltime": "1h"}, "pack_nodes", "needs “Walltime”,"),
        ({"source": "git"}, "git", "required"),
        ({"source": "path", "path": "relative"}, "path", "must start with"),
        ({"program": "candle"}, "candle_script", "required"),
        ({"upload": "unknown"}, "files", "Choose its files"),
        ({"kind": "plan"}, "plan", "Fill in a row"),
        (
            PLAN | {"plan_id": ["x", "", "x"]},
            ("plan_id", 2),
            'Row 3: id "x" is already used on row 1',
        ),
        (PLAN | {"plan_cell": ["1", "", "0,5"]}, ("plan_cell", 2), "Write 0.5 or [0,5]"),
        (PLAN | {"plan_column": [""]}, "plan_column", "Name column 2"),
        ({"kind": "search"}, "space", "Fill in a row"),
        (SPACE | {"space_log": ["", "true"]}, ("space_low", 1), "above 0"),
        (SPACE | {"space_low": ["", "2"]}, ("space_name", 1), "above the upper"),
        (SPACE | {"space_requires": ["", "opt == 1"]}, ("space_requires", 1), "opt is not"),
        (SPACE | {"early_stopping": "true", "factor": "1"}, "factor", "at least 2"),
        ({"continuation": "true", "max_attempts": "1"}, "max_attempts", "at least 2"),
        ({"pack_nodes": "1"}, "pack_walltime", "required"),
        ({"extra": "timelien: true"}, "extra", "Did you mean timeline"),
        ({"extra": "resources: {nodes: 0}"}, "extra", "resources.nodes"),
        ({"extra": "name: other"}, "extra", "also given above"),
        ({"extra": "- a"}, "extra", "found a list"),
    ],
)
def test_a_problem_shows_at_its_input_and_what_was_typed_stays(client, typed, place, said):
    response = client.post(URL, TYPED | typed)
    place = place if isinstance(place, tuple) else (place, 0)
    assert list(mistakes(response)) == [place]
    assert said in mistakes(response)[place]
    lists = {name: it if isinstance(it, list) else [it] for name, it in typed.items()}
    assert as_shown(response).items() >= lists.items()
    assert not Experiment.objects.exists()


def test_a_damaged_archive_is_refused_together_with_the_other_problems(client):
    response = client.post(URL, TYPED | {"files": file("a.zip", "junk"), "nodes": "0"})
    assert set(response.context["form"].errors) == {"files", "nodes"}
    assert not Experiment.objects.exists()


@pytest.mark.parametrize(("more", "shown"), [(0, 'value="0.5"'), (200, "Use runs.csv")])
def test_a_refused_form_keeps_its_files(client, more, shown):
    plan = file("runs.csv", "id;a\nx;0,5\ny;2" + "\n;3" * more)
    chosen = {"files": file("train.py", "pass"), "plan_file": plan}
    refused = client.post(URL, TYPED | chosen | {"kind": "plan", "walltime": "soon"})
    assert shown in refused.text
    assert "already uploaded (1 file" in refused.text
    response = client.post(URL, as_shown(refused) | {"walltime": "5m"})
    experiment = Experiment.objects.get()
    assert response.url == experiment.get_absolute_url()
    assert members(experiment) == ["train.py"]
    assert [run.params["a"] for run in experiment.runs.all()] == [0.5, 2] + [3] * more


def test_an_uploaded_space_fills_the_rows_and_a_broken_one_names_its_line(client):
    typed = TYPED | {"kind": "search"}
    rows = (
        client.post(f"{URL}table/", typed | {"space_file": file("a.R", R_SET)})
        .context["form"]
        .space_rows()
    )
    assert [(it["name"], it["high"], it["values"], it["requires"]) for it in rows] == [
        ("batch", "7", "", ""),
        ("opt", "", "adam, sgd", ""),
        ("m", "0.9", "", 'opt == "sgd"'),
    ]
    refused = client.post(URL, typed | {"space_file": file("a.R", R_SET.replace("5, 7", "7, 5"))})
    assert "a.R line 2" in mistakes(refused)["space", 0]


def test_inputs_behind_another_choice_do_not_count(client):
    left = SPACE | {"source": "path", "path": "/code", "git": "-x", "kind": "single", "signal": "?"}
    client.post(URL, TYPED | left | {"files": file("a.zip", "junk")})
    spec = Experiment.objects.get().spec
    assert (spec.code.path, spec.search, spec.continuation) == ("/code", None, None)


def test_a_form_sent_twice_submits_once_unless_it_was_changed(client):
    typed = as_shown(client.get(URL)) | TYPED
    first, second, changed = (
        client.post(URL, typed | {"files": file("a.py", text)}).url for text in ("1", "1", "2")
    )
    assert first == second != changed
    client.post(URL, as_shown(client.get(URL)) | TYPED | {"files": file("a.py", "1")})
    assert Experiment.objects.count() == 3


def test_the_preview_gives_script_runs_and_node_hours_and_stores_nothing(client):
    typed = PLAN | {
        "name": "",
        "command": "echo {{a}}",
        "setup": "x \u2013lr \u201cx\u201d",
        "walltime": "45m",
    }
    response = client.post(f"{URL}preview/", TYPED | typed | {"withheld": "TOKEN"})
    shown = response.context["preview"]
    assert (shown.runs, shown.node_hours) == (2, 1.5)
    assert [(it.label, it.text) for it in response.context["runs"]] == [
        ("x", "echo 1"),
        ("y", "echo 2"),
    ]
    assert list(mistakes(response)) == [("name", 0)]
    for said in ("Not ready to submit", "has curly quotes", "has a long dash", "also set TOKEN"):
        assert said in response.text
    assert not Experiment.objects.exists()


def test_only_the_users_clusters_are_offered_each_with_its_queues(client, owner):
    Cluster.objects.create(name="foreign", scheduler="slurm")
    big = Cluster.objects.create(name="big", transport="local", scheduler="slurm")
    create_account(owner, big, "owner")
    big.queues.create(name="debug", max_walltime=timedelta(hours=1), min_nodes=1, max_nodes=4)
    big.environments.create(name="gpu")
    places = dict(client.get(URL).context["form"].inputs_by_cluster())
    assert list(places) == ["big", "local"]
    assert "Queue debug: nodes 1 to 4 · walltime up to 1 h" in places["big"][0]
    assert "gpu" in places["big"][1]
    refused = client.post(URL, TYPED | {"cluster": "big", "queue": "debug", "walltime": "2h"})
    assert "allows 1 h" in mistakes(refused)["walltime", 0]


def test_a_projects_page_can_choose_the_project(client, project):
    assert as_shown(client.get(URL, {"project": project.name}))["project"] == [project.name]


def test_queries_grow_with_neither_runs_nor_clusters_nor_templates(client, submit, owner):
    def queries(size):
        experiment = submit("echo {{a}}", plan=[{"a": n} for n in range(size)])
        for name in (f"{size}-{n}" for n in range(size)):
            Template.objects.create(user=owner, name=name, document={})
            create_account(owner, Cluster.objects.create(name=name, scheduler="slurm"), "owner")
        with CaptureQueriesContext(connection) as captured:
            for url in (f"{URL}?clone={experiment.pk}", "/templates/"):
                assert client.get(url).status_code == 200
        return len(captured)

    queries(1)  # fills what the first request caches
    assert queries(2) == queries(5) <= 30


def test_a_folder_is_sifted_by_its_ignore_files(client):
    def sift(body):
        return client.post(f"{URL}sift/", body, content_type="application/json").json()

    files = [["a.py", 1], [".git/HEAD", 1], ["data/big", 2**40], ["src/b.tmp", 1], ["c.tmp", 1]]
    rules = [["", "data/"], ["src", "*.tmp"]]
    answer = sift({"files": [*files, [".env", 1]], "rules": rules})
    assert (answer["paths"], ": .env, " in answer["note"]) == (["a.py", "c.tmp"], True)
    assert "512 MB" in sift({"files": files, "rules": []})["error"]
    assert "error" in sift([1])
