import random
import shutil
from copy import copy

import pytest

from experiments.files import filestore, log_search, segments
from experiments.files.segments import Gap
from tests.factories import jobs

MB = 2**20
TOKEN = b"hf_Zk3vQ8pLw2Xn7RtY5bHc9JdM4sFg6AeU1o"
STARS = b"hf_" + b"*" * 34


@pytest.fixture
def log(submit):
    return jobs.log(jobs.started(submit("true").runs.get()), b"")


def on_disk(stream):
    path = filestore.location(stream)
    return sum(it.stat().st_size for it in [path, *path.parent.glob(f"{stream.pk}.d/*")])


def numbered(size):
    return b"".join(b"line %010d\n" % number for number in range(size // 16))


def as_released(stream, data, **fields):
    """Version 0.1 kept a plain file."""
    filestore.location(stream).parent.mkdir(parents=True, exist_ok=True)
    filestore.location(stream).write_bytes(data)
    return jobs.change(stream, **{"stored": len(data), "seen": len(data)} | fields)


def test_a_week_of_a_progress_bar_fits_although_it_comes_in_small_appends(log):
    draw, whole, seconds = random.Random(1), [], 0
    while log.stored < 2 * MB:  # ten drawings a second, polled every five seconds
        whole.append(
            "".join(
                f"\rEpoch 3: {n // 250:3}%|{'█' * (n // 2500):10}| {n}/25000 "
                f"[{n // 600:02}:{n // 10 % 60:02}<{41 - n // 600:02}:{59 - n // 10 % 60:02}, "
                f"{draw.uniform(9, 10):5.2f}it/s, "
                f"loss={draw.random():.4f}, acc={draw.random():.3f}]"
                for n in range(10 * seconds, 10 * seconds + 50)
            ).encode()
        )
        filestore.write(log, whole[-1])
        seconds += 5
    assert filestore.read(log) == b"".join(whole)
    assert on_disk(log) / seconds * 7 * 86400 < filestore.MAX_LOG_BYTES


def test_any_stretch_is_read_as_it_was_written(log):
    data = numbered(2 * MB + 100_000)
    filestore.write(log, data)
    for _ in range(2):
        for start in (0, 5, MB - 7, MB, 2 * MB - 1, len(data) - 3, len(data)):
            assert filestore.read(log, start, 50) == data[start : start + 50]
        assert filestore.log_tail(log) == data[-filestore.TAIL_BYTES :]
        filestore.finish_log(log)
    assert on_disk(log) < len(data) / 4


def test_a_write_that_is_repeated_late_changes_nothing(log):
    data = numbered(2 * MB + 160)
    filestore.write(log, data[: MB - 100])
    crashed, frozen = copy(log), copy(log)
    filestore.write(crashed, data[MB - 100 : MB + 500])
    assert filestore.read(log) == data[: MB - 100]
    filestore.write(log, data[MB - 100 :])
    filestore.write(frozen, data[MB - 100 : MB - 50])
    assert filestore.read(log) == data


def test_rows_of_a_backup_go_with_files_that_were_copied_later(log, monkeypatch):
    monkeypatch.setattr(filestore, "MAX_LOG_BYTES", 4 * MB)
    data = random.Random(1).randbytes(7 * MB)
    filestore.write(log, data[:1000])
    early = copy(log)
    filestore.write(log, data[1000 : 2 * MB + 10])
    overtaken = copy(log)
    filestore.write(log, data[2 * MB + 10 :])
    assert filestore.read(early) == data[:1000]
    filestore.write(overtaken, b"goes on")
    assert list(filestore.log_parts(overtaken)) == [data[:MB], Gap(MB, 2 * MB + 10), b"goes on"]


def test_past_the_cap_the_start_and_a_rolling_end_are_kept(log, monkeypatch):
    monkeypatch.setattr(filestore, "MAX_LOG_BYTES", 8 * segments.LEAST_CHARGE)
    trimmed = [filestore.write(log, bytes([65 + number]) * MB) for number in range(11)]
    assert trimmed == [False] * 8 + [True] * 3
    parts = [it if isinstance(it, Gap) else it[:1] for it in filestore.log_parts(log)]
    assert parts == [b"A", b"B", Gap(2 * MB, 5 * MB), b"F", b"G", b"H", b"I", b"J", b"K"]
    assert filestore.first_gap(log) == filestore.gap_at(log, 3 * MB) == parts[2]
    filestore.remove(log)
    assert not any(filestore.location(log).parent.iterdir())


def test_files_that_are_lost_or_damaged_are_gaps(log):
    filestore.write(log, numbered(3 * MB))
    directory = filestore.location(log).with_suffix(".d")
    (directory / "1").write_bytes((directory / "1").read_bytes()[:16] + b"rubbish")
    assert [it for it in filestore.log_parts(log) if isinstance(it, Gap)] == [Gap(MB, 2 * MB)]
    shutil.rmtree(directory)
    assert list(filestore.log_parts(log))[1:] == [Gap(MB, 3 * MB)]
    assert filestore.log_tail(log) == b""


@pytest.mark.parametrize("size", [0, 160, MB, MB + 160])
def test_a_released_log_is_masked_as_it_is_read_and_goes_on_growing(log, size):
    start, more = numbered(size)[:-8] + b" ", numbered(MB)
    as_released(log, start + TOKEN + b"\nnot committed", stored=len(start + TOKEN) + 1)
    assert filestore.read(log) == start + STARS + b"\n"
    assert filestore.read(log, len(start) + 10, 5) == b"*****"
    filestore.write(log, more)
    assert filestore.read(log) == start + STARS + b"\n" + more
    assert filestore.first_gap(log) is None


@pytest.mark.parametrize(("seen", "gap"), [(3 * MB, [Gap(MB, 3 * MB - 32)]), (MB + 16, [])])
def test_a_released_log_that_passed_its_cap_goes_on_from_its_last_lines(log, seen, gap):
    data = numbered(seen)
    as_released(log, data[:MB], seen=seen, tail=data[-32:])
    assert not log_search.search([log], "absent").complete
    filestore.write(log, b"more\n")
    assert (log.stored, log.tail) == (seen + 5, b"")
    assert [it for it in filestore.log_parts(log) if isinstance(it, Gap)] == gap
    assert filestore.read(log, 0, MB) == data[:MB]
    assert filestore.log_tail(log).endswith(data[-32:] + b"more\n")
