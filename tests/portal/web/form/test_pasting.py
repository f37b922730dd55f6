import pytest

from experiments.spec.batch import advice
from portal.web.form import labels, pasting, rows
from portal.web.form.rows import Values

EMPTY = {"plan_column": ["", ""], "plan_id": ["", ""], "plan_cell": [""] * 4}
FILLED = {"plan_column": ["lr", "opt"], "plan_id": [""] * 3, "plan_cell": [*"1a2b3c"]}


@pytest.mark.parametrize(
    ("before", "text", "place", "plan"),
    [
        (EMPTY, "lr\tbatch\r\n0,1\t8\r\n", (1, 0), [{"lr": 0.1, "batch": 8}]),
        (EMPTY, '--lr,gpus\n0.5,"0,1"', (1, 1), [{"lr": 0.5, "gpus": "0,1"}]),
        (EMPTY, "opt\tact\nadam\trelu", (1, 0), [{"opt": "adam", "act": "relu"}]),
        (FILLED, "Label\tdepth\nx\t2", (2, 1), [{"id": "x", "depth": 2}]),
        (FILLED, "0.5,x\n2,y", (1, 1), [{"lr": 0.5, "opt": "x"}, {"lr": 2, "opt": "y"}]),
        (EMPTY | {"plan_column": ["lr", ""]}, "0,5\n0,01", (1, 1), [{"lr": 0.5}, {"lr": 0.01}]),
        (FILLED, "depth\n2\n4", (1, 1), [{"depth": 2}, {"depth": 4}]),
        (FILLED, "0,1\tx\n0,01\ty", (1, 1), [{"lr": 0.1, "opt": "x"}, {"lr": 0.01, "opt": "y"}]),
        (
            FILLED,
            "adam\nsgd",
            (1, 2),
            [{"lr": 1, "opt": "adam"}, {"lr": 2, "opt": "sgd"}, {"lr": 3, "opt": "c"}],
        ),
        (
            FILLED,
            "n\n7\n\n9",
            (0, 2),
            [{"lr": 1, "n": 7}, {"lr": 2}, {"lr": 3, "n": 9}],
        ),
    ],
)
def test_pasted_cells_give_the_runs_that_were_meant(before, text, place, plan):
    values, errors = Values({name: list(it) for name, it in before.items()}), []
    pasting.paste(values, text, *place)
    found = rows.read_plan(values, errors)
    named = [{k: it for k, it in run.items() if not str(it).startswith("run-")} for run in found]
    assert (named, errors) == (plan, [])


def test_advice_names_labels_and_leaves_the_users_words_alone():
    own = 'max_budget is "a max_budget" in {{ max_budget }}.'
    said = labels.for_keys(f"{own} Give it under params. Set objective.goal, `env` or env.")
    assert said == f"{own} Give it under Parameters. Set “Goal”, “Variables” or env."
    for command in ("bash a.sbatch", "#SBATCH -N 2\ntrue"):
        (said,) = map(labels.for_keys, advice.about_command(command))
        assert "“Batch script”" in said
        assert "`script" not in said
