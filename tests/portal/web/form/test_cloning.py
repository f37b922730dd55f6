import pytest

from clusters.connections.accounts import create_account
from clusters.models import Cluster
from experiments.models import Experiment
from tests.factories import jobs
from tests.factories.experiments import client_of
from tests.portal.web.form.form_data import URL, as_shown, code_of, file, mistakes

pytestmark = pytest.mark.usefixtures("account")

CONDITIONAL = {
    "method": "grid",
    "space": {
        "opt": ["adam", "sgd"],
        "m": {"type": "int", "low": 1, "high": 2, "requires": 'opt == "sgd"'},
    },
}


def cloned(client, original, typed=(), **query):
    response = client.post(
        URL, as_shown(client.get(URL, {"clone": original.pk, **query})) | dict(typed)
    )
    assert response.status_code == 302, response.context["form"].input_errors
    return Experiment.objects.first()


def runs_of(experiment):
    return {run.label: run.params for run in experiment.runs.all()}


@pytest.mark.parametrize(
    "keys",
    [
        {
            "command": "echo {{args}}",
            "files": {"a.py": ""},
            "params": {"a": "1e-5", "b": 1e-5, "c": [True, None, "x: y"], "1": "no"},
            "env": {"A": ' "x"\ny', "B": "", "C": "'q'"},
            "timeline": True,
            "retries": 2,
            "continuation": {"signal": "none"},
            "notify": False,
            "tensorboard": False,
            "tags": ["1.10"],
            "resources": {"memory": "1G", "walltime": "5m", "ranks_per_node": 2},
        },
        {"command": "echo {{a}}", "params": {"b": 1}, "plan": [{"id": "007", "a": 1.0}, {"a": 2}]},
        {
            "candle": {"script": "model", "framework": "pytorch"},
            "code": {"git": "git@example.org:a.git", "ref": "1.10"},
            "search": jobs.SEARCH | {"early_stopping": True, "asynchronous": True, "seed": 3},
            "objective": {"metric": "acc", "goal": "max"},
            "resources": {"walltime": "5m"},
            "pack": {"nodes": 1, "walltime": "1h", "idle_timeout": 30},
        },
        {"command": "echo {{args}}", "params": {"fold": 1}, "repeats": 2, "group_over": ["fold"]},
        {"command": "echo {{seed}}", "repeats": 2, "group_seeds": False},
        {"command": "echo {{args}}", "search": jobs.SEARCH | {"confirm": 2}},
        {"command": "echo {{a}}", "notify": ["nan"], "plan": [{"a": n} for n in range(200)]},
        {"command": "echo {{lr}}", "search": jobs.SEARCH | {"early_stopping": {"factor": 2}}},
    ],
)
def test_an_unchanged_clone_is_the_same_experiment(client, submit, project, keys):
    original = submit(project=project.name, **keys)
    clone = cloned(client, original)
    assert clone != original
    marked = original.document | {"name": "test (2)", "cloned_from": original.pk}
    assert (clone.document, clone.upload) == (marked, original.upload)
    runs = [list(it.runs.values_list("label", "params_json")) for it in (clone, original)]
    assert runs[0] == runs[1]


def test_a_clone_never_shows_another_persons_variables(submit, project, visit, viewer, outsider):
    original = submit("true", project=project.name, env={"TOKEN": "s3cret"})
    create_account(viewer, Cluster.objects.create(name="big", scheduler="slurm"), "viewer")
    text = visit(viewer).get(URL, {"clone": original.pk}).text
    assert "# TOKEN=" in text
    assert "s3cret" not in text
    assert visit(outsider).get(URL, {"clone": original.pk}).status_code == 404


def test_a_clone_takes_the_name_and_tags_of_today(client, submit):
    original = jobs.change(submit("true", tags=["old"]), name="renamed")
    original.tags.update(name="new")
    clone = cloned(client, original)
    assert (clone.name, clone.spec.tags) == ("renamed (2)", ["new"])
    assert [cloned(client, it).name for it in (original, clone)] == ["renamed (3)", "renamed (4)"]


def test_steps_pass_through_a_clone_and_the_inputs(client, submit):
    parent = submit("echo {{a}}", plan=[{"a": 1}, {"a": 2}])
    for runs in ("best", "each", [parent.runs.last().pk]):
        step = submit("echo {{a}}", after={"experiment": parent.pk, "runs": runs})
        assert as_shown(client.get(URL, {"clone": step.pk}))["extra"] == [""]
        assert cloned(client, step).spec.after == step.spec.after
    text = "{name: a, cluster: local, steps: [{name: b, command: x}, {name: c, command: y}]}"
    client.post(URL, as_shown(client.post(URL, {"view": "yaml", "yaml": text, "do": "inputs"})))
    assert Experiment.objects.first().parent.name == "a: b"


def test_single_files_replace_their_namesakes_in_a_clone(client, submit):
    code = {"src/train.py": "old", "a/util.py": "", "b/util.py": "", "model.py": "kept"}
    original = submit("true", files=code)
    chosen = [file("train.py", "fixed"), file("new.py", "added"), file(".env", "KEY=1")]
    clone = cloned(client, original, {"files": chosen})
    assert code_of(clone) == code | {"src/train.py": "fixed", "new.py": "added"}
    assert code_of(original) == code
    shown = as_shown(client.get(URL, {"clone": original.pk}))
    refused = client.post(URL, shown | {"files": file("util.py", "")})
    assert "could replace" in mistakes(refused)["files", 0]
    alone = cloned(client, original, {"upload": [], "files": file("train.py", "alone")})
    assert code_of(alone) == {"train.py": "alone"}


def test_ticked_runs_of_a_search_become_a_plan_on_the_same_commit(client, submit):
    code = {"git": "git@example.org:a.git", "ref": "main"}
    original = submit("echo {{opt}} {{m}}", search=CONDITIONAL, params={"n": 1}, code=code)
    jobs.change(original, commit="ab" * 20)
    first, _, last = original.runs.all()
    clone = cloned(client, original, {"memory": "32G"}, run=[first.pk, last.pk])
    assert runs_of(clone) == {first.label: first.params | {"m": None}, last.label: last.params}
    spec = clone.spec
    assert (spec.search, spec.resources.memory, spec.code.ref) == (None, 32768, "ab" * 20)


def test_seeds_repeat_the_best_run_with_seeds_that_it_has_not_had(client, submit):
    original = submit("echo {{args}}", search=CONDITIONAL, params={"random_seed": 2})
    assert "no best run yet" in client.get(URL, {"clone": original.pk, "seeds": 2}).text
    best = jobs.change(original.runs.last(), score=0.1)
    jobs.change(original.runs.first(), score=0.5)
    repeats = cloned(client, original, seeds=2)
    assert runs_of(repeats) == {
        f"{best.label}-seed-{seed}": best.params | {"random_seed": seed} for seed in (1, 3)
    }
    assert list(runs_of(cloned(client, repeats, seeds=1))) == [f"{best.label}-seed-2"]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ({"seeds": "five"}, "not a number of seeds"),
        ({"seeds": 1001}, "1,000 seeds"),
        ({"run": 999}, "Run 999"),
    ],
)
def test_a_copy_that_cannot_be_made_says_why(client, submit, query, said):
    assert said in client.get(URL, {"clone": submit("true").pk, **query}).text


def test_the_api_gives_a_document_that_can_be_submitted(submit, project, owner, viewer, outsider):
    plan = [{"id": "a", "x": 1}, {"id": "b", "x": 2}]
    original = submit("echo {{args}}", plan=plan, project=project.name, env={"TOKEN": "s3cret"})
    url = f"/api/v1/experiments/{original.pk}/clone/"
    own = client_of(owner).get(url, {"run": original.runs.last().pk, "seeds": 1}).json()
    assert (
        client_of(owner)
        .post("/api/v1/experiments/", own["document"], "application/json")
        .status_code
        == 201
    )
    assert runs_of(Experiment.objects.first()) == {"b-seed-1": {"x": 2, "seed": 1}}
    theirs = client_of(viewer).get(url).json()
    assert (theirs["withheld_env"], theirs["document"].keys() & {"env", "project"}) == (
        ["TOKEN"],
        set(),
    )
    assert client_of(outsider).get(url).status_code == 404
    assert client_of(owner).get(url, {"seeds": 0}).status_code == 400


def test_a_repeat_of_a_path_keeps_the_frozen_code_unless_that_is_cleared(client, submit):
    original = jobs.change(submit("true", code={"path": "/model"}), directory="/work/key")
    assert cloned(client, original, seeds=2).spec.code.frozen_by == original.pk
    assert cloned(client, original, {"frozen_by": ""}, seeds=2).spec.code.frozen_by is None
