import pytest
from django.utils.html import escape

from experiments.files import log_search, segments
from tests.factories import jobs


@pytest.fixture
def attempt(submit):
    return jobs.started(submit("true").runs.get())


def test_lines_are_found_in_every_rank_across_blocks(client, attempt, monkeypatch):
    monkeypatch.setattr(segments, "SIZE", 16)
    jobs.log(attempt, b"one\ntwo\nthree\nfour \xff \xc3\x89rror\nfive\n")
    jobs.log(attempt, b"\xc3\xa9rror\rdrawn over\n\x1b[31m\xc3\xa9rror\x1b[0m", rank=1)
    reply = client.get(f"/api/v1/runs/{attempt.run_id}/logs/search/", {"q": "éRROR"}).json()
    found = [(hit["rank"], hit["line"], hit["text"]) for hit in reply["hits"]]
    assert (found, reply["complete"]) == ([(0, 4, "four \ufffd Érror"), (1, 2, "érror")], True)


def test_the_page_marks_the_text_and_keeps_it_text(client, attempt):
    jobs.log(attempt, f"before\n{jobs.MARKUP}\nafter\n".encode())
    page = client.get(f"/runs/{attempt.run_id}/logs/search/", {"q": "ALERT("}).text
    assert escape(jobs.MARKUP).replace("alert(", "<mark>alert(</mark>") in page
    assert "Rank 0 on node, line 2" in page
    assert page.index("before") < page.index("<mark>") < page.index("after")


def test_a_search_stops_at_its_limits_and_says_so(attempt, monkeypatch):
    log = jobs.change(jobs.log(attempt, b"hit\n" * 101), tail=b"the last words\n")
    assert len((found := log_search.search([log], "hit")).hits) == 100
    assert not found.complete
    assert [hit.line for hit in log_search.search([log], "last").hits] == [None]
    monkeypatch.setattr(log_search, "MAX_SCANNED", 10)
    assert log_search.search([log], "last") == log_search.SearchResult([], complete=False)


def test_text_is_found_where_a_progress_bar_crosses_into_another_file(attempt):
    bar = b"\rworking" * (segments.SIZE // 8 - 1)
    log = jobs.log(attempt, b"one\n" + bar + b"\rall done\n")
    found = log_search.search([log], "all done")
    assert ([(hit.line, hit.text) for hit in found.hits], found.complete) == (
        [(2, "all done")],
        True,
    )
