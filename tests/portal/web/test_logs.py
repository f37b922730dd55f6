import pytest

from experiments.files import filestore, segments
from portal.web import logs
from tests.factories import jobs


@pytest.fixture
def attempt(submit):
    return jobs.started(submit("true").runs.get())


@pytest.fixture
def read(client, attempt):
    def read(stream, query=""):
        return client.get(f"/runs/{attempt.run_id}/logs/{stream.pk}/?{query}").json()

    return read


def opened(client, attempt, query=""):
    return client.get(attempt.run.get_absolute_url() + query).context["log"]


def test_following_gives_each_line_once_wherever_the_log_is_cut(attempt, read):
    data = "héllo\n 10%\r 50%\r100%\n\x1b[31mred\x1b[0m\r\nend".encode()
    stream, end, text = jobs.log(attempt, b""), 0, ""
    for byte in data:
        part = read(jobs.append(stream, bytes([byte])), f"from={end}")
        end, text = part["end"], text + part["text"]
    assert (text, part["rest"]) == ("héllo\n100%\nred\n", "end")


def test_a_big_log_opens_at_its_end_and_is_read_back_in_windows(attempt, read):
    whole = "".join(f"line {n}\n" for n in range(40_000))
    stream = jobs.log(attempt, whole.encode())
    part = read(stream)
    text = part["text"]
    while part["start"]:
        assert len(part["text"]) <= logs.WINDOW
        part = read(stream, f"before={part['start']}")
        text = part["text"] + text
    assert text == whole


@pytest.mark.parametrize("piece", [b"\rbar 50%", b"x"])
def test_a_line_longer_than_a_window_does_not_stall_the_follower(attempt, read, piece):
    stream = jobs.log(attempt, piece * (3 * logs.WINDOW // len(piece)) + b"\ndone\n")
    parts = [read(stream, "from=0")]
    while parts[-1]["has_more"]:
        parts.append(read(stream, f"from={parts[-1]['end']}"))
    text = "".join(part["text"] for part in parts)
    assert text.endswith("\ndone\n")
    assert len(text) < 20_000


def test_a_follower_that_is_far_behind_skips_to_the_end(attempt, read):
    stream = jobs.log(attempt, b"old\n" * logs.MAX_BEHIND + b"new\n")
    assert read(stream, "from=0")["text"].endswith("new\n")


@pytest.mark.parametrize("query", ["from=-1", "from=x", f"before={'9' * 30}", "before=999"])
def test_an_odd_offset_gives_the_log(attempt, read, query):
    assert read(jobs.log(attempt, b"text\n"), query)["text"] == "text\n"


def test_the_cap_is_explained_in_the_page_and_in_the_download(client, attempt, read):
    stream = jobs.change(jobs.log(attempt, b"\xffstart\n"), tail=b"the end\n")
    rest = read(stream)["rest"]
    assert "keeps the first" in rest
    assert rest.endswith("the end\n")
    response = client.get(f"/runs/{attempt.run_id}/logs/{stream.pk}/download/")
    assert response["Content-Disposition"].startswith("attachment")
    assert response.getvalue() == b"\xffstart\n" + rest.encode()


@pytest.fixture
def capped(attempt, monkeypatch):
    """Of its 10 files of 4 lines each, the first 2 and the last 6 are kept."""
    monkeypatch.setattr(segments, "SIZE", 32)
    monkeypatch.setattr(filestore, "MAX_LOG_BYTES", 8 * segments.LEAST_CHARGE)
    return jobs.log(attempt, b"".join(b"line %02d\n" % number for number in range(40)))


def assert_shows_the_gap(text):
    lines = [line for line in text.splitlines() if line]
    assert lines.pop(8).startswith("[qboard does not keep 64\xa0bytes of this log here.")
    assert lines == [f"line {number:02}" for number in (*range(8), *range(16, 40))]


def test_the_page_and_the_download_show_a_gap(client, attempt, read, capped):
    parts = [read(capped)]
    assert "the first 64\xa0bytes and the last 192\xa0bytes" in parts[0]["gap"]
    assert parts[0]["gap"] in client.get(attempt.run.get_absolute_url()).text
    while parts[0]["start"]:
        parts.insert(0, read(capped, f"before={parts[0]['start']}"))
    assert_shows_the_gap("".join(part["text"] for part in parts))
    parts = [read(capped, "from=0")]
    while parts[-1]["has_more"]:
        parts.append(read(capped, f"from={parts[-1]['end']}"))
    assert_shows_the_gap("".join(part["text"] for part in parts))
    download = client.get(f"/runs/{attempt.run_id}/logs/{capped.pk}/download/")
    assert_shows_the_gap(download.getvalue().decode())


def test_the_api_shows_a_gap_and_its_search_says_so(client, attempt, capped):
    route = f"/api/v1/runs/{attempt.run_id}/logs"
    parts = [client.get(f"{route}/{capped.pk}/", {"offset": at}).json() for at in (0, 64, 128)]
    assert [(it["next_offset"], it["gap"]) for it in parts] == [(64, 0), (128, 64), (320, 0)]
    assert_shows_the_gap("".join(part["text"] for part in parts))
    found = client.get(f"{route}/search/", {"q": "7"}).json()
    assert [hit["line"] for hit in found["hits"]] == [8, None, None, None]
    assert (found["complete"], "middle of a log" in found["reason"]) == (False, True)


def test_the_log_that_opens_is_the_most_telling_one(client, attempt):
    job_log = jobs.log(attempt, b"prologue failed\n", kind="job_log")
    launch = jobs.log(attempt, b"", kind="launch_log")
    assert opened(client, attempt) == job_log
    jobs.append(launch, b"no such module\n")
    assert opened(client, attempt) == launch
    ranks = [jobs.log(attempt, b"text\n", rank) for rank in range(3)]
    assert opened(client, attempt) == ranks[0]
    jobs.change(attempt, failed_rank=2)
    assert opened(client, attempt) == ranks[2]
    again = jobs.log(jobs.started(attempt.run), b"again\n")
    assert opened(client, attempt) == again
    assert opened(client, attempt, f"?log={ranks[1].pk}") == ranks[1]
