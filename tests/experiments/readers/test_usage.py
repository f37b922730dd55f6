import pytest

from experiments.readers.usage import MAX_SAMPLES, NodeRecord
from tests.factories.usage import MB, START, lines, record

WEEK = 7 * 86400


def test_a_week_stays_small_and_keeps_its_totals_its_spike_and_its_mean():
    spike = {WEEK // 3: 9000}
    busy = [lambda second: 90 if second <= WEEK / 2 else 10] * 8
    data = lines(WEEK, 4, lambda second: spike.get(second, 100), busy, count=3024).splitlines(True)
    found = NodeRecord()
    for start in range(0, len(data), 900):
        found.add(b"".join(data[start : start + 900]))
        found = NodeRecord.decode(found.encode())
    assert len(found.samples) <= MAX_SAMPLES
    assert len(found.encode()) < 30_000
    assert found.totals[0] == 4 * WEEK
    assert found.peak_memory == max(it.memory for it in found.samples) == 9000 * MB
    assert [gpu.overall.percent for gpu in found.gpus.values()] == [pytest.approx(50, 0.01)] * 8


def test_cpu_time_is_the_ranks_own_count_and_what_nobody_waited_for():
    first = f"begin {START}.0\nsample {START + 1}.00 900 300 10 0 10 0 0 0 0\n"
    first += f"exit {START + 2}.0 1000 5 0\nexit {START + 2}.0 500 5 0\n"
    assert record(first.encode()).totals[:2] == [1.8, 10]
    late_rank = f"begin {START + 3}.0\nexit {START + 4}.0 200 0 0\n"
    assert record(first.encode(), late_rank.encode()).totals[0] == 2


@pytest.mark.parametrize(
    "damage",
    [b"\x1esample 17000", b"\0\xff\n", b"\x1egpu 1700000001.00 7 1 5 5 5 5\n", b"largest -1\n"],
)
def test_a_garbled_line_is_passed_over(damage):
    rows = lines(60, gpus=[50]).splitlines(True)
    assert record(b"".join([*rows[:9], damage, *rows[9:]])) == record(b"".join(rows))
