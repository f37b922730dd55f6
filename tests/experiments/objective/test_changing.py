import pytest

from experiments.models import Event, Experiment
from experiments.services import cloning
from tests.experiments.engine.multi_run import GATE, release, states
from tests.factories.jobs import change
from tests.factories.objectives import address, best, end, objectives, plan

SPACE = {"x": {"type": "int", "low": 1, "high": 1000}}


@pytest.fixture
def patch(client):
    def patch(experiment, status=200, by=client, **objective):
        answer = by.patch(address(experiment), {"objective": objective}, "application/json")
        assert answer.status_code == status, answer.text
        return answer.json()

    return patch


@pytest.fixture
def trained(submit, project):
    def trained(**keys):
        experiment, runs = plan(submit, "abc", project=project.name, **keys)
        end(runs["a"], {"val_loss": [0.1, 0.3], "val_acc": [0.95, 0.5], "y": 1})
        end(runs["b"], {"val_loss": [0.2, 0.4], "val_acc": [0.6, 0.9], "y": 2})
        end(runs["c"], {"val_loss": 0.5})
        return experiment

    return trained


def test_runs_are_ranked_again_from_their_curves(trained, patch, client, owner):
    experiment = trained()
    answer = patch(experiment, metric="val_acc")
    assert (answer["best_run"]["label"], answer["spec"]["objective"]["goal"]) == ("b", "max")
    assert objectives(experiment) == {"a": 0.5, "b": 0.9, "c": None}
    assert experiment.runs.get(label="c").message.endswith("reported no val_acc.")
    patch(experiment, pick="best")
    patch(experiment, pick="best")
    assert best(client, experiment) == ("a", "val_acc", "max")
    assert experiment.events.filter(kind="objective_changed", user=owner).count() == 2
    copy = cloning.clone(Experiment.objects.get(), owner).document
    assert copy["objective"] == {"metric": "val_acc", "pick": "best"}
    patch(experiment, metric=None)
    assert objectives(experiment) == {"a": 0.1, "b": 0.2, "c": 0.5}
    assert {run.message for run in experiment.runs.all()} == {""}


@pytest.mark.parametrize(
    ("given", "field", "said"),
    [
        ({"metric": "y"}, "objective.goal", "min or max"),
        ({"metric": "val_auc"}, "objective.metric", "Did you mean val_acc?"),
        ({"metric": ["a"]}, "objective.metric", "expected text"),
        ({"direction": "max"}, "objective.direction", "Did you mean goal?"),
    ],
)
def test_a_refused_change_changes_nothing(given, field, said, trained, patch, client):
    experiment = trained()
    (error,) = patch(experiment, 400, **given)["errors"]
    assert (error["field"], said in error["message"]) == (field, True)
    assert best(client, experiment) == ("a", "val_loss", "min")


def test_an_editor_changes_it_on_the_page_and_a_viewer_cannot(
    trained, patch, visit, teammate, viewer
):
    experiment = trained()
    page, form = experiment.get_absolute_url(), {"metric": "y", "goal": "", "pick": "last"}
    patch(experiment, 403, visit(viewer), metric="val_acc")
    assert visit(viewer).post(f"{page}objective/", form).status_code == 403
    assert "min or max" in visit(teammate).post(f"{page}objective/", form, follow=True).text
    changed = visit(teammate).post(f"{page}objective/", form | {"goal": "max"}, follow=True)
    assert "y, maximised" in changed.text
    assert objectives(experiment) == {"a": 1, "b": 2, "c": None}


def test_curves_that_were_never_kept_are_not_ranked_by(trained, patch):
    experiment = trained(tensorboard=False, objective={"metric": "val_loss"})
    experiment.runs.update(started_at=experiment.created_at)
    assert "kept only the curves" in patch(experiment, 409, metric="val_acc")["detail"]
    patch(experiment, pick="best")
    assert objectives(experiment) == {"a": 0.1, "b": 0.2, "c": 0.5}


def test_after_retention_only_the_goal_can_change(trained, patch, client):
    experiment = trained(objective={"metric": "val_acc", "goal": "min"})
    experiment.series.all().delete()
    Event.objects.create(experiment=experiment, kind="points_removed")
    assert "no longer keeps its curves" in patch(experiment, 409, metric="val_loss")["detail"]
    assert patch(experiment, goal="max")["warnings"] == []
    assert objectives(experiment) == {"a": 0.5, "b": 0.9, "c": None}
    assert best(client, experiment) == ("b", "val_acc", "max")


def test_a_run_that_ends_during_the_change_is_measured_by_the_new_objective(submit, patch):
    experiment, runs = plan(submit, "a")
    assert runs["a"].experiment.spec.objective.metric is None
    patch(experiment, metric="val_acc")
    end(runs["a"], {"val_loss": 0.1, "val_acc": 0.8})
    assert runs["a"].score == -0.8


def test_a_warm_start_from_an_experiment_is_measured_again(trained, submit, patch):
    search = submit("true", search={"space": SPACE, "warm_start": trained().pk})

    def scores():
        return [score for _, score in Experiment.objects.get(pk=search.pk).prior]

    assert scores() == [0.3, 0.4, 0.5]
    patch(search, metric="val_acc")
    assert scores() == [-0.5, -0.9, None]
    patch(search, metric="f1")
    assert scores() == []


def test_a_warm_start_from_a_file_turns_with_the_goal_and_goes_with_its_metric(submit, patch):
    settings = {"space": SPACE, "warm_start": [{"params": {"x": 1}, "y": 2}]}
    search = submit("true", search=settings, objective={"metric": "y", "goal": "min"})
    patch(search, goal="max")
    assert Experiment.objects.get().prior == [[{"x": 1}, -2]]
    assert "warm_start" not in patch(search, metric="val_acc")["spec"]["search"]
    assert Experiment.objects.get().prior == []
    assert "without it" in search.events.last().message


def test_a_search_that_had_no_objective_succeeds_with_one(submit, patch):
    search = submit("true", search={"space": SPACE, "max_budget": 1})
    end(search.runs.get(), {"y": 1})
    change(search, state="failed", reason="no_objective", message="No run gave an objective.")
    answer = patch(search, metric="y", goal="max")
    assert (answer["state"], answer["reason"], answer["message"]) == ("succeeded", "", "")


def test_results_of_the_earlier_release_stay_when_a_later_run_has_a_better_metric(submit):
    experiment, runs = plan(submit, "ab")
    end(runs["a"], {"loss": 1, "eval_loss": 2})
    experiment.runs.filter(label="a").update(objective_text="1.0", score=1)
    Experiment.objects.update(objective_metric="loss", objective_status="fixed")
    end(runs["b"], {"loss": 3, "eval_loss": 4})
    assert objectives(experiment) == {"a": 1, "b": 3}


@pytest.mark.slow
def test_a_live_search_proposes_and_stops_runs_by_the_new_values(submit, drive, patch, monkeypatch):
    from experiments import search

    histories, suggest = [], search.suggest
    line = (
        """printf '{"step": 1, "val_loss": %s, "val_acc": %s}\\n' {{x}} {{x}} >>$QBOARD_METRICS"""
    )
    settings = {"space": SPACE, "design_size": 3, "max_budget": 4, "early_stopping": True}
    experiment = submit(f"{line}; {GATE}", search=settings)
    monkeypatch.setattr(
        search, "suggest", lambda *a, **k: histories.append(a[1]) or suggest(*a, **k)
    )
    patch(experiment, metric="val_acc")
    drive(lambda: states(experiment)["stopped"] == 2)
    first = [run.params["x"] for run in experiment.runs.all()]
    assert experiment.runs.get(state="running").params["x"] == max(first)
    release(experiment)
    drive()
    assert [value for _, value in histories[0]] == [-x for x in first]
