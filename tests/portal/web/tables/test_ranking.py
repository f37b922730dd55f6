import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.factories.jobs import change
from tests.factories.results import finish, record, shown

ORDERS = {
    "objective": "bacdef",
    "-objective": "cabdef",
    "params.lr": "cbaedf",
    "-params.lr": "deabcf",
    "params.opt": "afcbde",
    "metrics.loss": "abcdef",
    "-metrics.loss": "cbadef",
    "metrics.absent": "abcdef",
    "duration": "badcef",
    "-duration": "cdabef",
    "-label": "fedcba",
}
FILTERS = {
    "lr<0.01": "bc",
    "lr >= 9": "de",
    "lr=1e-3": "b",
    "lr=10.0": "d",
    "lr!=9": "bacdf",
    "opt=adam": "af",
    'opt="adam w"': "c",
    "opt!=sgd lr<1": "ac",
    "bn=False": "b",
    "bn=null": "f",
    "bn>0": "",
    "epochs==5 objective>0": "ba",
    "acc<=-0.25": "c",
    "loss>0.3": "bc",
    "metrics.loss=2": "b",
    '"OUT of memory"': "e",
    "sgd lr>1": "de",
    "%": "",
    "lr<1 and opt=sgd": "b",
    "lr<1 && opt == sgd, bn=false": "b",
    "lr>9 OR lr<0.001": "cd",
    "opt=adam or opt=sgd and lr<1": "baf",
    "(opt=adam or opt=sgd) and lr<1": "ba",
    "(lr<1": "bac",
    "opt='adam'": "af",
    "opt=“adam w”": "c",
    "failed": "e",
    "Waiting or nan": "df",
    "state!=succeeded": "ef",
    "label=c": "c",
    "objective=NaN": "d",
    "1e-05": "c",
    "\N{MINUS SIGN}0.25": "c",
    "opt=ad…w": "c",
    f"lr<{'9' * 30} lr>1e-999": "bacde",
}
PROBLEMS = {
    "q=lr<": "needs a value",
    "q=lr<fast": "needs a number, not fast",
    "q=lr<1e999": "needs a number",
    "q=objective=good": "needs a number",
    "q=state=done": "Choose from waiting",
    "q=<3": "needs a name",
    "q=los<1": "Did you mean loss?",
    "q=" + "a+" * 13: "at most 12",
    "state=odd": "odd",
    "ordering=speed": "cannot be ordered by speed",
}


def listed(client, experiment, **query):
    reply = client.get("/api/v1/runs/", {"experiment": experiment.pk, **query}).json()
    return [run["label"] for run in reply["results"]]


def test_page_and_api_order_alike_with_missing_values_last(client, sweep):
    for ordering, labels in ORDERS.items():
        page = client.get(sweep.get_absolute_url(), {"ordering": ordering})
        assert shown(page) == listed(client, sweep, ordering=ordering) == list(labels), ordering


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_a_listed_run_reads_as_it_does_alone(zone, client, sweep, settings):
    settings.TIME_ZONE = zone
    for run in client.get("/api/v1/runs/?ordering=objective").json()["results"]:
        assert run.items() <= client.get(f"/api/v1/runs/{run['id']}/").json().items()


def test_pages_of_any_size_join_up(client, sweep):
    for ordering in ("objective", "-metrics.loss"):
        for size in (1, 2, 3, 4):
            pages = [
                listed(client, sweep, ordering=ordering, page_size=size, page=page)
                for page in range(1, -(-6 // size) + 1)
            ]
            assert "".join(map("".join, pages)) == ORDERS[ordering]


def test_page_and_api_filter_alike(client, sweep):
    queries = [({"q": q}, labels) for q, labels in FILTERS.items()]
    queries += [({"state": ["failed", "waiting"]}, "ef"), ({"reason": "memory"}, "e")]
    for query, labels in queries:
        page = client.get(sweep.get_absolute_url(), query)
        assert shown(page) == listed(client, sweep, ordering="objective", **query), query
        assert (shown(page), page.context["page"].paginator.count) == (list(labels), len(labels))
    assert listed(client, sweep, q="lr<0.01", ordering="-metrics.loss") == ["c", "b"]


def test_a_value_copied_from_a_cell_finds_its_run(client, submit):
    plan = [{"lr": 0.00123456789, "net": [64, 32], "tag": "größe", "n": 1000001}, {"n": 1000000}]
    experiment = submit("echo {{args}}", plan=plan)
    record(finish(experiment.runs.first(), 0.987654321), "mAP50(B)", [1234567.8])
    copied = {"lr": "0.00123457", "objective": "0.987654", "mAP50(B)": "1.23457e+06"}
    for name, cell in (copied | {"net": "[64, 32]", "tag": "größe", "n": "1000001"}).items():
        assert f">{cell}<" in client.get(experiment.get_absolute_url()).text
        for q in (cell, f"{name}={cell}", f"{name} = {cell} and n>0"):
            assert listed(client, experiment, q=q) == ["run-1"], q
    assert listed(client, experiment, q="objective<=0.987654") == ["run-1"]
    assert listed(client, experiment, q="lr=0.00123456") == []


def test_a_filter_that_finds_nothing_gives_a_hint_and_others_keep_the_rank(client, sweep):
    def table(**query):
        return client.get(sweep.get_absolute_url(), query).context["table"]

    for q, said in {
        "opt=Adam": "Its values are: adam, adam w, sgd.",
        "objective>1": "Results go from -0.25 to 0.9.",
        "lr=9 lr=10": "no run matches them all",
        "sgd banana": "“banana” is in no run",
    }.items():
        assert said in table(q=q).hint
    assert "matches 1 other run" in table(q="lr=10", state="failed").hint
    assert [row.place for row in table(q="adam").rows] == ["2", "3", ""]
    assert [row.place for row in table(ordering="label").rows] == ["2", "1", "3", "", "", ""]


def test_a_filter_that_cannot_be_read_says_why_and_matches_nothing(client, sweep):
    for query, said in PROBLEMS.items():
        page = client.get(f"{sweep.get_absolute_url()}?{query}")
        assert (said in page.context["table"].problem, shown(page)) == (True, []), query
        for path in (f"runs/?experiment={sweep.pk}&", f"experiments/{sweep.pk}/export/?"):
            reply = client.get(f"/api/v1/{path}{query}")
            (error,) = reply.json()["errors"]
            assert (reply.status_code, error["field"]) == (400, query.partition("=")[0])
            assert said in error["message"]
    awkward = dict.fromkeys(["q", "reason", "column", "page"], "\0") | {"ordering": "params.\0"}
    assert len(shown(client.get(sweep.get_absolute_url(), awkward))) == 6


def test_a_run_is_ranked_once_by_its_first_visible_curve(client, sweep):
    run = sweep.runs.get(label="c")
    record(run, "loss", [-1], rank=1)
    record(run, "loss", [-2], kind="printed")
    record(run, "loss", [-3], kind="events", hidden=True)
    assert listed(client, sweep, ordering="metrics.loss") == list("abcdef")
    assert listed(client, sweep, q="loss<0") == []


@pytest.mark.parametrize("name", ["0", "a.b", "é'%s\\", 'q"[1]'])
def test_any_name_of_a_parameter_can_order_runs(name, client, submit):
    values = ["1", 2**62 + 1, [1, 2], 2**62, -1.5]
    plan = [{"id": f"r{n}", name: value} for n, value in enumerate(values)]
    experiment = submit("true", plan=plan)
    assert listed(client, experiment, ordering=f"params.{name}") == ["r4", "r3", "r1", "r0", "r2"]
    if '"' not in name:
        for value, label in ((1, "r0"), (2**62 + 1, "r1"), ('"[1, 2]"', "r2")):
            assert listed(client, experiment, q=f"{name}={value}") == [label]


def test_labels_count_as_people_do_and_the_table_is_paged(client, submit):
    experiment = submit("echo {{n}}", plan=[{"n": n} for n in range(60)])
    page = client.get(experiment.get_absolute_url(), {"ordering": "label", "page": 2})
    assert shown(page) == [f"run-{n}" for n in range(51, 61)]
    assert 'href="?ordering=-label"' in page.text


def test_columns_are_what_varies_unless_others_are_chosen(client, sweep):
    def columns(**query):
        page = client.get(sweep.get_absolute_url(), query)
        return [column.key for column in page.context["table"].headings[3:-1]]

    assert columns() == ["params.lr", "params.opt", "params.bn", "metrics.loss"]
    assert columns(column="params.opt", ordering="-metrics.x") == ["params.opt", "metrics.x"]
    assert columns(column="none") == []
    page = client.get(sweep.get_absolute_url(), {"state": "failed"})
    assert page.context["best"].label == "b"
    assert ">NaN<" in client.get(sweep.get_absolute_url()).text


def test_a_ranking_holds_only_what_the_user_may_see(sweep, submit, visit, viewer, outsider):
    private = submit("true")
    record(finish(private.runs.get(), 0), "loss", [0])
    for ordering in ("objective", "metrics.loss", "params.lr"):
        everything = visit(viewer).get("/api/v1/runs/", {"ordering": ordering}).json()
        assert [run["label"] for run in everything["results"]] == list(ORDERS[ordering])
        assert listed(visit(viewer), private, ordering=ordering) == []
        assert listed(visit(outsider), sweep, ordering=ordering, q="los<1") == []


@pytest.mark.parametrize("size", [1, 30])
def test_query_counts_do_not_grow(size, client, submit):
    experiment = submit("echo {{n}}", plan=[{"n": n} for n in range(size + 1)])
    for run in experiment.runs.all()[:size]:
        record(finish(run, 1.0), "loss", [2, 1])
        other = change(submit("true", tags=["tag"]), state="failed", finished_at=run.finished_at)
        record(other.runs.get(), "loss", [2, 1])

    def count(url):
        with CaptureQueriesContext(connection) as queries:
            assert client.get(url).getvalue()
        return len(queries)

    page, api = experiment.get_absolute_url(), f"/api/v1/runs/?experiment={experiment.pk}"
    urls = ["/", page, f"{page}?ordering=metrics.loss&q=n>-1", f"{page}export/"]
    urls += [f"{page}export/points/", f"{api}&ordering=metrics.loss", "/api/v1/overview/"]
    assert [count(url) for url in urls] == [22, 22, 22, 10, 9, 11, 9]
