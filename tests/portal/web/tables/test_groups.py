import math
import statistics

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from scipy.stats import ttest_ind

from experiments.models import Experiment
from experiments.notifications import triggers
from experiments.objective import recommendation
from experiments.services import cloning, objective_changes, submission
from experiments.spec import search_runs
from tests.factories.jobs import change
from tests.factories.results import finish, shown
from tests.portal.web.tables.test_export import rows

STEADY, LUCKY = [0.29, 0.30, 0.31, 0.292, 0.313], [0.2, 0.35, 0.4, 0.42, 0.585]


def groups(client, experiment, **query):
    return client.get(f"/api/v1/experiments/{experiment.pk}/groups/", query).json()["results"]


def table(client, experiment, **query):
    found = client.get(experiment.get_absolute_url(), query).context["table"]
    return [(row.group.rank, row.label) for row in found.rows]


def test_the_best_mean_wins_everywhere_over_the_luckiest_seed(client, seeded):
    experiment = seeded({"B": LUCKY, "A": STEADY})
    ids = list(experiment.runs.values_list("pk", flat=True))
    first, second = groups(client, experiment)
    assert [(it["params"], it["count"], it["runs"]) for it in (first, second)] == [
        ({"lr": 2}, 5, ids[5:]),
        ({"lr": 1}, 5, ids[:5]),
    ]
    assert (first["mean"], first["std"]) == (statistics.mean(STEADY), statistics.stdev(STEADY))
    assert first["p_value"] == pytest.approx(ttest_ind(STEADY, LUCKY, equal_var=False).pvalue)
    assert "A and B, cannot be told apart" in first["warning"]
    (listed,) = client.get("/api/v1/experiments/").json()["results"]
    assert (listed["best_run"]["label"], listed["best_group"]["mean"]) == ("A-seed-1", 0.301)

    page = client.get(experiment.get_absolute_url())
    assert table(client, experiment) == [(1, "A"), (2, "B")]
    for text in ("0.301 ± 0.0103", "0.391 ± 0.138", "0.699 ± 0.0103", "cannot be told apart"):
        assert text in page.text
    assert [it.key for it in page.context["table"].headings[3:]] == ["params.lr", "metrics.acc"]
    assert "0.301 ± 0.01<" in client.get("/").text
    assert "Best mean loss: 0.301 ± 0.0103 over 5 runs (A)." in triggers._summary(experiment)

    url = f"/api/v1/experiments/{experiment.pk}/export/"
    runs = rows(client.get(url))
    assert [(it["label"], it["group.mean"]) for it in runs[::5]] == [
        ("A-seed-1", "0.301"),
        ("B-seed-1", "0.391"),
    ]
    found = rows(client.get(url, {"table": "groups"}))
    assert [(it["label"], it["count"], it["metrics.acc.mean"]) for it in found] == [
        ("A", "5", "0.699"),
        ("B", "5", "0.609"),
    ]


def test_a_maximised_objective_and_groups_that_are_apart(client, seeded):
    objective = {"metric": "acc", "goal": "max"}
    experiment = seeded({"a": [0.5, 0.51, 0.52], "b": [0.9, 0.91, 0.92]}, objective=objective)
    first = groups(client, experiment)[0]
    assert (first["label"], first["mean"], first["warning"]) == ("b", 0.91, "")
    assert first["best_run"] == first["runs"][2]


def test_survivors_and_early_finishers_do_not_win(client, seeded):
    experiment = seeded(
        {
            "survivor": [0.01, "failed", "lost"],
            "early": [0.02, "running", "waiting"],
            "wild": [0.03, 0.03, math.nan],
            "none": ["failed"] * 3,
            "huge": [1e308, 1e308, 1e307],
            "whole": [0.5, 0.5, 0.5],
            "most": [0.4, 0.4, "failed"],
        }
    )
    found = groups(client, experiment)
    assert [(it["label"], it["count"], len(it["failed"]), it["rank"]) for it in found] == [
        ("most", 2, 1, 1),
        ("whole", 3, 0, 2),
        ("huge", 3, 0, 3),
        ("survivor", 1, 2, 4),
        ("early", 1, 0, 5),
        ("wild", 2, 1, 6),
        ("none", 0, 3, None),
    ]
    assert {len(it["runs"]) for it in found} == {3}
    page = client.get(experiment.get_absolute_url()).text
    for text in ("Of 3 runs: 1 failed.", "1 diverged", "1 lost", "too few of its runs"):
        assert text in page


def test_a_recommended_run_is_the_best_and_one_stopped_early_is_marked(client, sweep):
    run = change(sweep.runs.get(label="a"), state="stopped", reason="early_stop")
    change(sweep, recommended_run=run)
    page = client.get(sweep.get_absolute_url())
    assert (page.context["best"], shown(page)) == (run, list("abcdef"))
    assert 'id="best-stopped"' in page.text
    assert client.get(f"/api/v1/experiments/{sweep.pk}/").json()["best_run"]["id"] == run.pk
    assert [it["label"] for it in groups(client, sweep)] == list("abcdef")


def test_groups_are_filtered_and_sorted_and_keep_their_rank(client, seeded):
    experiment = seeded({"B": LUCKY, "A": STEADY, "C": [0.9] * 4 + ["failed"]})
    assert table(client, experiment, q="lr=1 or failed") == [(2, "B"), (3, "C")]
    assert table(client, experiment, q="0.391 ± 0.138") == [(2, "B")]
    for ordering, labels in {
        "-metrics.acc": "ABC",
        "params.lr": "BAC",
        "-objective": "CBA",
    }.items():
        assert [it for _, it in table(client, experiment, ordering=ordering)] == list(labels)
    page = client.get(experiment.get_absolute_url(), {"group": 1})
    assert shown(page) == [f"B-seed-{seed}" for seed in range(1, 6)]
    assert {row.place for row in page.context["table"].rows} == {"2"}
    assert shown(client.get(experiment.get_absolute_url(), {"state": "failed"})) == ["C-seed-5"]


def test_tables_for_a_paper_keep_text_as_text(client, seeded):
    experiment = seeded({"[b]|50% _x_": [*LUCKY[:4], "failed"], "\\a--&$λ": STEADY})
    change(experiment, state="failed")

    def exported(kind, root=""):
        url = f"{root}/experiments/{experiment.pk}/export/"
        return client.get(url, {"table": kind, "column": "params.lr"}).getvalue().decode()

    assert exported("markdown").splitlines()[:4] == [
        "| Group | lr | loss ↓ | n | Note |",
        "| :--- | ---: | ---: | ---: | :--- |",
        r"| \\a--\&\$λ | 2 | **0.301 ± 0.010** | 5 |  |",
        r"| \[b\]\|50% \_x\_ | 1 | 0.343 ± 0.099 | 4 | 1 failed |",
    ]
    assert exported("latex", "/api/v1").splitlines()[2:] == [
        r"\begin{tabular}{lrrrl}",
        r"\hline",
        r"Group & lr & loss $\downarrow$ & n & Note \\",
        r"\hline",
        r"\textbackslash{}a-{}-\&\$$\lambda$ & 2 & \textbf{0.301 $\pm$ 0.010} & 5 &  \\",
        r"{[}b{]}\textbar{}50\% \_x\_ & 1 & 0.343 $\pm$ 0.099 & 4 & 1 failed \\",
        r"\hline",
        r"\end{tabular}",
    ]


def test_an_editor_marks_a_parameter_and_comes_back_to_the_same_table(client, submit):
    plan = [{"lr": lr, "fold": fold} for lr in (1, 2) for fold in (1, 2)]
    experiment = submit("echo {{args}}", plan=plan)
    page = f"{experiment.get_absolute_url()}?q=lr%3D1&column=none"
    url, origin = (
        f"{experiment.get_absolute_url()}objective/",
        {"Referer": f"http://testserver{page}"},
    )
    refused = client.post(url, {"group_over": "flod"}, follow=True)
    assert "Also average over" in str(*refused.context["messages"])
    assert client.post(url, {"group_over": "fold"}, headers=origin)["Location"] == page
    assert [it["params"] for it in groups(client, experiment)] == [{"lr": 1}, {"lr": 2}]
    experiment = Experiment.objects.get()
    assert cloning.clone(experiment, experiment.account.user).document["group_over"] == ["fold"]
    url = f"/api/v1/experiments/{experiment.pk}/"
    assert client.patch(url, {"group_over": []}, "application/json").json()["grouped_over"] == []
    assert len(groups(client, experiment)) == 4


def test_what_an_earlier_release_ranked_stays_until_an_editor_asks(client, submit):
    experiment = submit(
        "echo {{args}}", plan=[{"lr": a, "seed": b} for a in (1, 2) for b in (1, 2)]
    )
    for run, loss in zip(experiment.runs.all(), (0.1, 0.9, 0.3, 0.4), strict=True):
        finish(change(run, group_number=None), loss)
    del experiment.document["group_seeds"]
    change(experiment, document=experiment.document, grouped_over=[])
    page = client.get(experiment.get_absolute_url())
    assert (page.context["best"].number, 'id="ungrouped"' in page.text) == (1, True)
    asked = {"group_over": "", "group_seeds": "on"}
    page = client.post(f"{experiment.get_absolute_url()}objective/", asked, follow=True)
    assert (page.context["best"].number, 'id="ungrouped"' in page.text) == (3, False)


def test_clones_of_repeats_are_grouped_too(seeded, submit):
    experiment = seeded({"a": [1, 2], "b": [3, 4]})
    user, ids = experiment.account.user, [experiment.runs.last().pk]
    for asked, labels in (
        ({}, ["a-seed-1", "a-seed-2", "b-seed-1", "b-seed-2"]),
        ({"runs": ids}, ["b-seed-2"]),
        ({"runs": ids, "seeds": 2}, ["b-seed-1", "b-seed-3"]),
    ):
        clone = submit(**cloning.clone(experiment, user, **asked).document)
        assert [run.label for run in clone.runs.all()] == labels
        assert clone.grouped_over == ["seed"] * (len(labels) > 1)


def test_query_counts_do_not_grow_with_groups(client, seeded):
    def counts(size):
        for _ in range(size):
            experiment = seeded({f"g{n}": [0.1, 0.2] for n in range(size + 2)})
        page, api = experiment.get_absolute_url(), f"/api/v1/experiments/{experiment.pk}/"
        for url in (
            *("/", "/api/v1/experiments/", page, f"{page}?q=lr>0&ordering=metrics.acc"),
            *(f"{api}groups/", f"{api}export/", f"{api}export/?table=groups"),
            *(f"{api}export/?table=latex", f"{page}?rows=runs"),
        ):
            with CaptureQueriesContext(connection) as queries:
                assert client.get(url).getvalue()
            yield len(queries)

    assert list(counts(1)) == list(counts(4))


def test_a_wide_spread_does_not_round_another_result_away(client, seeded):
    experiment = seeded({"steady": [0.301, 0.301], "wild": [10, 90]})
    url = f"/experiments/{experiment.pk}/export/"
    assert "**0.301 ± 0.000**" in client.get(url, {"table": "markdown"}).getvalue().decode()


@pytest.mark.parametrize("state", ["waiting", "cancelled"])
def test_leaders_stay_ahead_while_their_confirmation_is_missing(client, submit, project, state):
    search = {"method": "grid", "space": {"x": [1, 2, 3]}, "confirm": 2}
    experiment = submit("t {{args}}", search=search, project=project.name)
    first = sorted(experiment.runs.all(), key=lambda run: run.params["x"])
    for run in first:
        finish(run, run.params["x"])
    again = [it for run in first[:2] for it in search_runs.confirming(experiment.spec, run, [1])]
    submission.add_runs(experiment, again, first=4)
    experiment.runs.filter(score=None).update(state=state)
    recommendation.update(experiment)
    assert [it["params"]["x"] for it in groups(client, experiment)] == [1, 2, 3]
    assert client.get(f"/api/v1/experiments/{experiment.pk}/").json()["best_run"]["id"] == (
        first[0].pk
    )
    assert "Ranked low" not in client.get(experiment.get_absolute_url()).text

    experiment.runs.filter(label__startswith=f"{first[0].label}-").update(state="failed")
    assert [it["params"]["x"] for it in groups(client, experiment)] == [2, 3, 1]


def test_a_goal_that_changes_during_the_fit_decides_the_recommendation(submit, owner, monkeypatch):
    experiment = submit("t {{args}}", search={"method": "grid", "space": {"x": [1, 2]}})
    for run in experiment.runs.all():
        change(finish(run, run.params["x"]), printed_result=str(run.params["x"]))
    choose = recommendation.choose

    def overtaken(stale):
        chosen = choose(stale)
        monkeypatch.setattr(recommendation, "choose", choose)
        objective_changes.change(Experiment.objects.get(), owner, {"goal": "max"})
        return chosen

    monkeypatch.setattr(recommendation, "choose", overtaken)
    recommendation.update(experiment)
    assert Experiment.objects.get().recommended_run.params == {"x": 2}
