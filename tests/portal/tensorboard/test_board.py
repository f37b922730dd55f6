import csv
import json
import math
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from tensorboardX.proto.summary_pb2 import HistogramProto, Summary

from experiments.files import filestore
from experiments.metrics import records
from experiments.models import Project, Stream
from experiments.readers import events
from portal.tensorboard import views
from tests.factories.experiments import (
    EPOCH,
    add_attempt,
    add_events,
    add_experiment,
    add_points,
    add_run,
    add_stream,
    client_of,
    everything,
    session_of,
    written,
)

pytestmark = pytest.mark.django_db

ANY_STATUS = ["STATUS_UNKNOWN", "STATUS_SUCCESS", "STATUS_FAILURE", "STATUS_RUNNING"]
DATA_ROUTES = [
    "",
    "data/runs",
    "data/environment",
    "data/plugins_listing",
    "data/plugin/timeseries/tags",
    "experiment/defaultExperimentId/data/plugin/timeseries/tags",
    "data/plugin/scalars/scalars?run=train&tag=accuracy",
    "data/plugin/histograms/histograms?run=train&tag=weights",
    "data/plugin/distributions/distributions?run=train&tag=weights",
    "data/plugin/images/images?run=train&tag=digits",
    "data/plugin/text/text?run=train&tag=notes/text_summary",
    "data/plugin/hparams/experiment?request={}",
]


@pytest.fixture
def experiment(account, project):
    return add_experiment(account, project)


@pytest.fixture
def run(experiment):
    return add_run(experiment)


@pytest.fixture
def web(viewer):
    return session_of(viewer)


def board(run, rest=""):
    return reverse("run-board", args=[run.pk]) + rest


def whole(experiment, rest=""):
    return reverse("experiment-board", args=[experiment.pk]) + rest


def compared(runs, rest=""):
    return reverse("compare-board", args=[",".join(str(run.pk) for run in runs)]) + rest


def summary(writer, step=0, **value):
    writer.file_writer.add_summary(Summary(value=[Summary.Value(**value)]), step)


def table(web, experiment, *columns):
    query = {"allowedStatuses": ANY_STATUS, "sliceSize": 100, "colParams": columns}
    url = whole(experiment, "data/plugin/hparams/session_groups")
    return web.post(url, json.dumps(query), "text/plain")


@pytest.mark.parametrize("who", ["anonymous", "outsider", "viewer", "teammate", "owner"])
def test_only_members_reach_any_route_of_any_board(request, run, who):
    add_events(run, everything)
    user = None if who == "anonymous" else request.getfixturevalue(who)
    expected = {"anonymous": 302, "outsider": 404}.get(who, 200)
    for client in [client_of(user), *([session_of(user)] if user else [])]:
        for mount in (board(run), whole(run.experiment), compared([run])):
            statuses = {route: client.get(mount + route).status_code for route in DATA_ROUTES}
            assert statuses == dict.fromkeys(DATA_ROUTES, expected)
            form = {"tag": "accuracy", "runs": "train"}
            posted = client.post(f"{mount}data/plugin/scalars/scalars_multirun", form)
            assert posted.status_code == expected
            assert client.delete(mount).status_code == 405


def test_an_id_or_key_of_another_run_gives_nothing_of_it(run, account, owner, web):
    private = add_run(add_experiment(account, Project.private(owner)))
    add_events(private, everything, "secret")
    add_points(run, [1], "open")
    images = "data/plugin/images/images?run=secret&tag=digits"
    query = session_of(owner).get(board(private, images)).json()[0]["query"]
    image = f"data/plugin/images/individualImage?{query}"
    assert session_of(owner).get(board(private, image))["Content-Type"] == "image/png"

    assert web.get(board(run, image)).status_code == 404
    assert web.get(board(run, images)).status_code == 404
    key = query.removeprefix("blob_key=")
    assert web.get(board(run, f"data/plugin/timeseries/imageData?imageId={key}")).status_code == 404
    header = {"Tensorboard-Experiment-Id": str(private.pk)}
    for rest in ("data/runs", f"experiment/{private.pk}/data/runs"):
        assert web.get(board(run, rest), headers=header).json() == ["open"]
    assert web.get(compared([run, private], "data/runs")).json() == [f"{run.label}/open"]
    assert web.get(compared([private])).status_code == 404


def test_runs_are_named_by_source_and_by_a_unique_label_when_there_are_several(
    account, project, web
):
    first, second = (add_run(add_experiment(account, project), "a/b") for _ in range(2))
    for source in ("rank10", "rank2"):
        add_points(first, [1], source)
    add_points(second, [2], "rank2")
    assert web.get(board(first, "data/runs")).json() == ["rank2", "rank10"]
    assert web.get(compared([first, second], "data/runs")).json() == [
        f"mnist #{first.experiment_id}: a_b/rank2",
        f"mnist #{first.experiment_id}: a_b/rank10",
        f"mnist #{second.experiment_id}: a_b/rank2",
    ]
    twin = add_run(second.experiment, "a/b")
    add_points(twin, [3], "rank2")
    link = compared([first, second, twin], "data/")
    first.experiment.delete()
    assert web.get(f"{link}runs").json() == [f"a_b #{it.pk}/rank2" for it in (second, twin)]
    assert "mnist (without 1 that" in web.get(f"{link}environment").json()["data_location"]


def test_two_curves_with_one_source_and_tag_both_show(run, web):
    add_points(run, [1])
    add_points(run, [2], kind="events")
    tags = web.get(board(run, "data/plugin/scalars/tags")).json()
    route = board(run, "data/plugin/scalars/scalars")
    found = {
        tag: web.get(route, {"run": "node1", "tag": tag}).json()[0][2] for tag in tags["node1"]
    }
    assert found == {"loss": 1, "loss (events)": 2}


def test_values_arrive_exactly_with_nan_and_infinities(run, web):
    add_points(run, [0.1, math.nan, math.inf, -math.inf])
    points = web.get(board(run, "data/plugin/scalars/scalars?run=node1&tag=loss")).json()
    values = [0.1, "NaN", "Infinity", "-Infinity"]
    assert points == [[EPOCH + step, step, value] for step, value in enumerate(values)]


def test_tensorboard_false_shows_nothing(account, project, web):
    run = add_run(add_experiment(account, project, tensorboard=False))
    add_events(run, everything)
    assert web.get(board(run, "data/runs")).json() == []


def test_boards_are_capped(experiment, web, monkeypatch):
    monkeypatch.setattr(views, "MAX_EXPERIMENT_RUNS", 2)
    monkeypatch.setattr(views, "MAX_COMPARED_RUNS", 2)
    runs = [add_run(experiment, objective=loss, state="succeeded") for loss in (2.0, 1.0)]
    runs.append(add_run(experiment))
    for run in runs:
        add_points(run, [1])
    assert web.get(whole(experiment, "data/runs")).json() == ["run-2/node1", "run-3/node1"]
    assert "2 of its runs" in web.get(whole(experiment, "data/environment")).text
    assert web.get(compared(runs)).status_code == 400


def test_queries_do_not_grow_with_runs(experiment, web):
    def queries():
        for _ in range(2):
            add_events(add_run(experiment, params={"lr": 1}), everything)
        wanted = json.dumps([{"plugin": "scalars", "tag": "accuracy"}])
        with CaptureQueriesContext(connection) as captured:
            web.get(whole(experiment, "data/plugin/timeseries/tags"))
            web.post(whole(experiment, "data/plugin/timeseries/timeSeries"), {"requests": wanted})
            table(web, experiment)
        return len(captured)

    queries()  # which marks the experiment as watched
    assert queries() == queries()


def test_all_boards_share_one_cacheable_script(experiment, web, client):
    pages = [web.get(board(add_run(experiment))) for _ in range(2)]
    (script,) = {re.search('<script src="([^"]+)"', page.text)[1] for page in pages}
    font = re.search(r"/font-roboto/[\w-]+\.woff2", pages[0].text)[0]
    assert script.startswith("/tensorboard/index.js")
    for url in (script, font):
        response = client.get(url)
        assert "immutable" in response["Cache-Control"]
        assert "Cookie" not in response.get("Vary", "")
    assert "https:" not in pages[0]["Content-Security-Policy"]


@pytest.mark.parametrize(
    "content", [b'<svg xmlns="http://www.w3.org/2000/svg"><script/></svg>', b"<html><script>"]
)
def test_an_image_is_never_served_as_a_document(run, web, content):
    image = Summary.Image(height=1, width=1, encoded_image_string=content)
    add_events(run, lambda writer: summary(writer, tag="x", image=image))
    query = web.get(board(run, "data/plugin/images/images?run=train&tag=x")).json()[0]["query"]
    key = query.removeprefix("blob_key=")
    for route in (f"images/individualImage?{query}", f"timeseries/imageData?imageId={key}"):
        response = web.get(board(run, f"data/plugin/{route}"))
        assert response.content == content
        assert response["Content-Type"] == "application/octet-stream"
        assert response["X-Content-Type-Options"] == "nosniff"
        assert "sandbox" in response["Content-Security-Policy"]


@pytest.mark.parametrize("markdown", ["true", "false"])
def test_text_brings_no_script_and_no_image(run, web, markdown):
    text = '![a](http://a.invalid/) <img src="//a.invalid"><script>1</script> [b](javascript:1)'
    add_events(run, lambda writer: writer.add_text("t", text))
    route = f"data/plugin/text/text?run=train&tag=t/text_summary&markdown={markdown}"
    html = web.get(board(run, route)).json()[0]["text"]
    assert "&lt;script&gt;" in html
    assert not re.search("<img|<script|href", html)


def test_a_malformed_summary_leaves_the_others_readable(run, web):
    def write(writer):
        summary(writer, 9, tag="weights", histo=HistogramProto(bucket=[1, 2, 3]))
        everything(writer)

    add_events(run, write)
    for plugin in ("histograms", "distributions"):
        steps = web.get(board(run, f"data/plugin/{plugin}/{plugin}?run=train&tag=weights")).json()
        assert [step for _time, step, _buckets in steps] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("writer", ["tensorflow1", "tensorflow2", "keras3-train"])
def test_every_listed_summary_of_a_real_framework_can_be_read(request, run, web, writer):
    recorded = request.path.parents[2] / f"experiments/readers/recorded/{writer}.tfevents"
    reading = events.read(recorded.read_bytes(), {}, now=EPOCH, final=True)
    add_stream(run, Stream.Kind.EVENTS, reading.records, origin="train")
    found = []
    for plugin in ("histograms", "images", "text"):
        for tag in web.get(board(run, f"data/plugin/{plugin}/tags")).json().get("train", ()):
            route = board(run, f"data/plugin/{plugin}/{plugin}")
            found.append(web.get(route, {"run": "train", "tag": tag}).json())
    assert found
    assert all(found)


def test_a_later_attempt_wins_the_steps_that_it_repeats(run, web):
    add_events(run, lambda writer: [writer.add_text("t", "old", step) for step in range(4)])
    add_attempt(run)
    add_events(run, lambda writer: writer.add_text("t", "new", 2))
    steps = web.get(board(run, "data/plugin/text/text?run=train&tag=t/text_summary")).json()
    assert [re.search("old|new", step["text"])[0] for step in steps] == ["old", "old", "new"]


def test_a_growing_file_is_read_once_and_kept_to_evenly_spaced_steps(run, monkeypatch):
    def notes(steps):
        return lambda writer: [writer.add_text("t", "x", step) for step in steps]

    monkeypatch.setattr(records, "MAX_STEPS", 10)
    stream = add_events(run, notes(range(30)))
    records.series_by_tag(stream)
    filestore.location(stream).write_bytes(bytes(stream.stored))  # a second reading would fail
    add_events(run, notes(range(30, 68)), stream=stream)
    with filestore.location(stream).open("ab") as file:  # written, but not yet committed
        file.write(written(notes([99])))

    (track,) = records.series_by_tag(stream).values()
    assert [place.step for place in track.places] == [*range(0, 65, 8), 67]


def test_files_that_were_dropped_from_memory_are_indexed_again(experiment, monkeypatch):
    monkeypatch.setattr(records, "MAX_INDEX_BYTES", 1)
    first, second = (add_events(add_run(experiment), everything) for _ in range(2))
    before = records.series_by_tag(first)
    records.series_by_tag(second)
    assert list(records._indexes) == [filestore.location(second)]
    assert records.series_by_tag(first) == before


def test_hparams_has_a_row_for_each_run_and_sorts_by_objective(experiment, web):
    for host, (lr, layers, objective) in enumerate(
        [(0.1, 1, 3.0), (1, [2], 1.0), (9, 3, math.nan)]
    ):
        run = add_run(experiment, f"lr-{lr}", {"lr": lr, "layers": layers}, objective)
        for rank in (1, 0):
            add_points(run, [objective + rank], f"host{host}/rank{rank}", rank=rank)
    by_objective = {
        "metric": {"tag": "objective"},
        "order": "ORDER_ASC",
        "filterInterval": {"minValue": "-Infinity", "maxValue": "Infinity"},
    }
    rows = [
        (it["name"], it["hparams"], {m["name"]["tag"]: m["value"] for m in it["metricValues"]})
        for it in table(web, experiment, by_objective).json()["sessionGroups"]
    ]
    assert rows == [
        ("lr-1", {"lr": 1, "layers": "[2]"}, {"objective": 1, "loss": 1.5}),
        ("lr-0.1", {"lr": 0.1, "layers": "1"}, {"objective": 3, "loss": 3.5}),
        ("lr-9", {"lr": 9, "layers": "3"}, {}),
    ]
    chart = json.dumps({"sessionName": "lr-1", "metricName": {"tag": "loss"}})
    url = whole(experiment, "data/plugin/hparams/metric_evals")
    assert web.post(url, chart, "text/plain").json() == [[EPOCH, 0, 1]]
    matching = table(web, experiment, {"hparam": "layers", "filterRegexp": r"\["}).json()
    assert [row["name"] for row in matching["sessionGroups"]] == ["lr-1"]
    assert table(web, experiment, {"hparam": "layers", "filterRegexp": "("}).status_code == 400


def test_parameters_stay_text_in_the_hparams_spreadsheet(experiment, web):
    add_run(experiment, params={"a": "=1+1", "b": -0.5})
    query = {
        "format": "csv",
        "columnsVisibility": "[true, true]",
        "request": json.dumps({"allowedStatuses": ANY_STATUS, "sliceSize": 9}),
    }
    response = web.get(whole(experiment, "data/plugin/hparams/download_data"), query)
    assert list(csv.reader(response.text.splitlines())) == [["a", "b"], ["'=1+1", "-0.5"]]


@pytest.mark.parametrize(
    "rest",
    [
        "data/plugin/images/images?run=train&tag=digits&sample=x",
        "data/plugin/images/individualImage?blob_key=%00",
        "data/plugin/histograms/histograms",
        "data/plugin/timeseries/timeSeries?requests=[1]",
        "data/plugin/hparams/download_data",
        "data/plugin/projector/runs",
        "images",
        "%00",
    ],
)
def test_a_wrong_request_is_refused(run, web, rest):
    add_events(run, everything)
    assert web.get(board(run, rest)).status_code in (400, 404)
