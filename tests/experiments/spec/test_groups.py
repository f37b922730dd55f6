import pytest

from experiments.planning import planned_runs
from experiments.spec import PlannedRun, SpecError, parse, search_runs, seeds
from experiments.spec.groups import Grouping
from experiments.spec.warnings import spec_warnings

SEEDS = (
    "seed SEED --seed +seed random_seed random-seed randomSeed rng_seed manual_seed data_seed "
    "trainer.seed train/seed seed_everything random_state model__random_state PYTHONHASHSEED "
    "seed_value prng_key"
)
OTHERS = "num_seeds n_seeds use_seed seed_size seed.lr speed oilseed state fold lr"


def spec(command="train {{args}}", **keys):
    return parse({"name": "a", "cluster": "b", "command": command} | keys)


def grouped(rows, command="train {{args}}", **keys):
    """The labels in each group of several."""
    plan = spec(command, plan=rows, **keys)
    runs = planned_runs(plan)
    return [" ".join(runs[at].label for at in it) for it in Grouping.of(plan).partition(runs)[0]]


def rows(*params):
    return [{"id": label} | own for label, own in zip("abcdef", params, strict=False)]


def test_a_seed_is_known_by_its_name():
    assert [name for name in SEEDS.split() if not seeds.is_seed(name)] == []
    assert [name for name in OTHERS.split() if seeds.is_seed(name)] == []


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("train --seed {{n}} --lr {{lr}} --output_dir out/{{n}} > {{n}}.log", ["n"]),
        ('SEED="{{n}}" train model.random_state={{m}}', ["n", "m"]),
        ("train --seed {{n}} --config {{n}}.yaml", []),
        ("echo task $SGE_TASK_ID\nseed=$((SGE_TASK_ID + 1))", ["array_index"]),
        ("train --seed=${SEEDS[$SLURM_ARRAY_TASK_ID]}", ["array_index"]),
        ("SEED=$((SLURM_ARRAY_TASK_ID % 3))\nLR=${LRS[$((SLURM_ARRAY_TASK_ID / 3))]}", []),
        ("train --seed 1 $SLURM_ARRAY_TASK_ID", []),
    ],
)
def test_a_seed_is_known_by_how_it_is_passed(command, names):
    assert seeds.passed_as_seeds(command) == names


@pytest.mark.parametrize(
    ("plan", "groups"),
    [
        (rows({"lr": 1, "seed": 1}, {"lr": 2, "seed": 1}, {"seed": "2", "lr": 1.0}), ["a c"]),
        (rows({"lr": 1}, {"lr": 1, "seed": 2}, {"lr": True, "seed": 3}), ["a b"]),
        (rows({"t": {"seed": 1, "n": 1}}, {"t": {"seed": 2, "n": 1}}, {"t": {"n": 2}}), ["a b"]),
        (rows({"x": "--seed 1 -a"}, {"x": "--seed 2 -a"}, {"x": "--seed 3 -b"}), ["a b"]),
        (
            rows({"seed": 1, "out_dir": "o/2031-1-1/s1"}, {"seed": 2, "out_dir": "o/2031-1-2/s2"}),
            ["a b"],
        ),
        (rows({"seed": 1, "exp_name": "resnet18"}, {"seed": 2, "exp_name": "resnet50"}), []),
        (rows({"seed": 1, "name": "net_18"}, {"seed": 2, "name": "net_50"}), []),
        (rows({"seed": 1, "out": 10}, {"seed": 2, "out": 100}), []),
        (rows({"seed": 42}, {"seed": 42}), []),
        (rows({"seed": "Once upon"}, {"seed": "Call me"}), []),
        (rows({"fold": 1}, {"fold": 2}), []),
        (rows(*({"exp_id": it, "seed": n} for it in (1, 2) for n in (1, 2))), ["a b", "c d"]),
        ([{"id": f"{it}_{n}", "seed": n} for it in "xy" for n in (1, 2)], ["x_1 x_2", "y_1 y_2"]),
    ],
)
def test_runs_that_differ_only_in_their_seed_are_one_group(plan, groups):
    assert grouped(plan) == groups


def test_the_file_says_what_else_may_differ():
    plan = rows({"fold": 1, "seed": 1}, {"fold": 1, "seed": 2}, {"fold": 2, "seed": 1})
    assert grouped(plan) == ["a b"]
    assert grouped(plan, group_over="fold") == ["a b c"]
    assert grouped(plan, group_over=["fold"], group_seeds=False) == ["a c"]
    assert grouped(plan, "train {{args}} --config {{id}}.yaml") == []
    with pytest.raises(SpecError, match=r"group_over.*Did you mean fold"):
        grouped(plan, group_over="flod")


def test_folders_with_no_parameters_are_grouped_by_their_names():
    labels = ["adam/seed_1", "sgd/seed_1", "adam/seed_2", "sgd/seed_2", "v1", "v2"]
    runs = [PlannedRun(label, {}) for label in labels]
    assert Grouping.of(spec()).partition(runs) == ([[0, 2], [1, 3]], ["seed"])


def test_repeats_give_each_setting_the_seeds_from_one():
    plan = spec("t {{lr}} {{seed}}", plan=[{"id": "a", "lr": 1}, {"lr": 2}], repeats=2)
    assert planned_runs(plan) == [
        (f"{label}-seed-{seed}", {"lr": lr, "seed": seed})
        for label, lr in (("a", 1), ("run-2", 2))
        for seed in (1, 2)
    ]
    for command, name in (("t {{args}}", "trainer.seed"), ("t --seed {{s}}", "s")):
        runs = planned_runs(spec(command, params={name: 42}, repeats=2))
        assert [run.params for run in runs] == [{name: 1}, {name: 2}]
    grid = spec(search={"method": "grid", "space": {"lr": [1, 2]}}, repeats=3)
    assert sorted((*run.params.values(),) for run in planned_runs(grid)) == [
        (lr, seed) for lr in (1, 2) for seed in (1, 2, 3)
    ]


@pytest.mark.parametrize(
    ("command", "params", "name"),
    [
        ("t {{args}}", {"data_seed": 7}, "seed"),
        ("t {{args}}", {"data.seed": 7, "split_seed": 7, "model.seed": 7}, "model.seed"),
        ("t {{args}}", {"data_seed": 7, "random_seed": 7}, "random_seed"),
        ("t --data-seed {{data_seed}} --seed {{s}}", {"data_seed": 7, "s": 7}, "s"),
        ("t --data-seed {{data_seed}}", {"data_seed": 7}, "data_seed"),
    ],
)
def test_repeats_leave_the_seed_of_the_data_alone(command, params, name):
    runs = planned_runs(spec(command, params=params, repeats=2))
    assert [run.params for run in runs] == [params | {name: 1}, params | {name: 2}]


def test_a_seed_inside_another_parameter_is_the_one_that_is_repeated():
    def given(seed, epochs=9):
        return {"trainer": {"seed": seed, "epochs": epochs}, "data": {"seed": 7}}

    runs = planned_runs(spec(params=given(42), repeats=2))
    assert [run.params for run in runs] == [given(1), given(2)]

    plan = [{"id": "a"} | given(0, 1), {"id": "b"} | given(0, 2), {"id": "c"} | given(5, 2)]
    runs = planned_runs(spec(plan=plan, repeats=2))
    assert [run.params for run in runs] == [given(seed, n) for n in (1, 2) for seed in (1, 2)]
    assert grouped(plan, repeats=2) == ["a-seed-1 a-seed-2", "b-seed-1 b-seed-2"]

    search = spec(params=given(2), search={"space": {"lr": [1, 2]}, "confirm": 2})
    leader = planned_runs(search)[0]
    again = search_runs.confirming(search, leader, [2])
    assert [run.params for run in again] == [leader.params | given(seed) for seed in (1, 3)]
    confirms = [search_runs.is_confirming(search, run.params) for run in (leader, *again)]
    assert confirms == [False, True, True]


def test_repeats_whose_seed_never_reaches_the_program_are_warned_of():
    for keys in ({"repeats": 2}, {"search": {"space": {"lr": [1, 2]}, "confirm": 2}}):
        said = " ".join(spec_warnings(spec("t --seed 42", **keys)))
        assert "seed varies between runs, but the command never passes it" in said


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"repeats": 0}, "repeats"),
        ({"repeats": 2, "plan": [{"seed": 7}]}, "the plan gives too"),
        ({"repeats": 2, "plan": [{"trainer.seed": 7}]}, "sets trainer.seed"),
        ({"repeats": 2, "search": {"space": {"seed": [1, 2]}}}, "the search also varies"),
        ({"repeats": 1000, "plan": [{"n": n} for n in range(101)]}, "101,000 runs"),
    ],
)
def test_repeats_that_cannot_be_made_say_why(keys, said):
    with pytest.raises(SpecError, match=said):
        spec(**keys)
