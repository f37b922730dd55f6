"""Whose file it is, where several jobs use one directory. Times are in seconds."""

import pytest

from experiments.engine.attached.attribution import Writer, possible_writers
from experiments.engine.ingest.outside_files import OutsideFile

EVENTS = "events.out.tfevents.1798176555"


def job(job_id, start, end=float("inf"), directory="/p", name="train", **fields):
    return Writer(job_id, directory, start, end, name, **fields)


def writers(jobs, listed_at=1000):
    def of(files):
        found = {f"/p/{path}": OutsideFile(1, *times) for path, times in files.items()}
        result = possible_writers("/p", found, jobs, listed_at)
        return [" ".join(sorted(it.id for it in result.get(path, ()))) for path in found]

    return of


def test_a_file_is_the_job_s_that_ran_at_its_last_change():
    of = writers([job("1", 100, 200), job("2", 300)])
    files = {"a.csv": (110, 200.9), "b.csv": (310, 320), "c.csv": (110, 320), "d.csv": (210, 220)}
    assert of(files) == ["1", "2", "2", ""]


def test_jobs_that_start_together_cannot_be_told_apart_by_counters_or_dates():
    of = writers([job("1", 100), job("2", 100)])
    for template in ("logs/version_{}/metrics.csv", "outputs/2026-12-30/11-05-0{}/metrics.csv"):
        assert of({template.format(n): (101, 150) for n in (1, 2)}) == ["1 2", "1 2"]


def test_a_path_with_the_job_s_number_is_that_job_s():
    of = writers([job("4711", 100), job("4712", 100)])
    assert of({"run-4712/metrics.csv": (101, 150), "metrics.csv": (101, 150)}) == [
        "4712",
        "4711 4712",
    ]


def test_a_later_job_gets_the_next_version_while_the_first_writes_on():
    of = writers([job("11", 100), job("12", 200)])
    files = {"logs/version_0/metrics.csv": (105, 300), "logs/version_1/metrics.csv": (205, 300)}
    assert of(files) == ["11", "12"]
    assert of({"train/log.csv": (105, 300), "val/log.csv": (205, 300)})[1] == "11 12"
    # The first may have gone on to its next fold.
    assert of(files | {"logs/version_0/metrics.csv": (105, 204)})[1] == "11 12"


def test_a_second_job_of_the_same_name_may_write_to_the_first_one_s_file():
    files = {"metrics.csv": (105, 300)}
    assert writers([job("11", 100), job("12", 200)])(files) == ["11 12"]
    assert writers([job("11", 100), job("12", 200, 210, name="prepare")])(files) == ["11"]


def test_event_files_name_their_host_and_process():
    of = writers([job("11", 100, hosts=("n1.site",)), job("12", 100, hosts=("n2",))])
    assert of({f"a/{EVENTS}.n1.7.0": (101, 150), f"b/{EVENTS}.n2.7.0": (101, 150)}) == ["11", "12"]
    of = writers([job("11", 100, hosts=("n1",)), job("12", 200, hosts=("n1",))])
    files = {f"train/{EVENTS}.n1.7.0": (105, 300), f"val/{EVENTS}.n1.7.1": (205, 300)}
    assert of(files | {f"other/{EVENTS}.n1.9.0": (206, 300)}) == ["11", "11", "12"]


def test_the_job_in_the_nearest_directory_wins():
    of = writers([job("11", 100, directory="/"), job("12", 100), job("13", 100, directory="/p/b")])
    assert of({"a/metrics.csv": (101, 150), "b/metrics.csv": (101, 150)}) == ["12", "13"]


@pytest.mark.parametrize("template", ["out/{task}/m.csv", "seed_{task}.csv", "5000_{task}/m.csv"])
def test_an_array_s_files_go_by_task(template):
    of = writers([job(f"5000_{task}", 100) for task in range(3)])
    files = {template.format(task=task): (101, 150) for task in range(3)}
    assert of(files) == ["5000_0", "5000_1", "5000_2"]


@pytest.mark.parametrize("has_births", [True, False])
def test_a_task_that_has_started_since_the_last_poll_takes_no_file_from_the_others(has_births):
    def files(**times):
        return {
            f"{it}/m.csv": (born if has_births else None, at) for it, (born, at) in times.items()
        }

    tasks = [job("7_1", 100, 151), job("7_2", 100, 151)]
    found = files(task1=(101, 150), task2=(101, 150), task3=(152, 160))
    assert writers(tasks, listed_at=151)(found) == ["7_1", "7_2", ""]
    # Long before that poll, it shows that the numbers are not the tasks'.
    found = files(task1=(101, 120), task2=(101, 120), task3=(121, 130))
    assert set(writers(tasks, listed_at=151)(found)) == {"7_1 7_2"}


def test_slurm_s_number_for_a_task_names_it():
    numbers = {0: "5001", 1: "5000"}
    of = writers([job(f"5000_{task}", 100, task_number=it) for task, it in numbers.items()])
    assert of({f"{it}/m.csv": (101, 150) for it in numbers.values()}) == ["5000_0", "5000_1"]


@pytest.mark.parametrize("seeds", [(1, 2, 3), (1, 2)])
def test_seeds_that_are_not_the_tasks_name_none(seeds):
    of = writers([job(f"5000_{task}", 100) for task in range(3)])
    found = of({f"seed{seed}/m.csv": (101, 150) for seed in seeds})
    assert set(found) == {"5000_0 5000_1 5000_2"}


def test_numbers_that_fit_both_tasks_and_slurm_s_numbers_for_them_are_tasks():
    of = writers([job(f"1_{task}", 100, task_number=it) for task, it in {1: "2", 2: "1"}.items()])
    assert of({f"seed{task}/m.csv": (101, 150) for task in (1, 2)}) == ["1_1", "1_2"]


def test_two_arrays_with_the_same_tasks_need_their_numbers_in_the_path():
    of = writers([job(f"{array}_{task}", 100) for array in (5000, 6000) for task in (0, 1)])
    assert of({f"seed{task}/m.csv": (101, 150) for task in (0, 1)})[0] == "5000_0 6000_0"
    assert of({f"6000/{task}/m.csv": (101, 150) for task in (0, 1)}) == ["6000_0", "6000_1"]
