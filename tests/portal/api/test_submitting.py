import io
import json
import tarfile
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from experiments.files import uploads
from experiments.models import Experiment, Upload
from tests.factories.experiments import client_of, session_of

pytestmark = pytest.mark.django_db

EXPERIMENTS, UPLOADS = "/api/v1/experiments/", "/api/v1/uploads/"


@pytest.fixture(params=["token", "session"])
def api(request, owner):
    if request.param == "token":
        return client_of(owner)
    web = session_of(owner)
    web.cookies["qboard_csrf"] = web.defaults["HTTP_X_CSRFTOKEN"] = "a" * 32
    return web


@pytest.fixture
def document(account, project):
    return {"name": "a", "cluster": account.cluster.name, "project": project.name, "command": "ls"}


def archive(name="src/train.py"):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as opened:
        opened.writestr(name, "print(1)")
    return data.getvalue()


@pytest.mark.parametrize(
    "kind", ["application/json", "application/yaml", "application/x-www-form-urlencoded"]
)
def test_an_experiment_file_is_the_body(api, document, kind):
    lines = "".join(f"{key}: {value}\n" for key, value in document.items()) + "params: {lr: 1e-5}"
    body = json.dumps(document | {"params": {"lr": 1e-5}}) if "json" in kind else lines
    response = api.post(EXPERIMENTS, body, kind)
    created = response.json()
    assert (response.status_code, created["state"], created["finished"]) == (201, "waiting", False)
    assert created["url"] == f"http://testserver/experiments/{created['id']}/"
    assert api.get(response["Location"]).json() == created
    (run,) = api.get("/api/v1/runs/", {"experiment": created["id"]}).json()["results"]
    assert run["params"] == {"lr": 1e-5}


def test_a_wrong_spec_names_each_field_and_stores_nothing(api, document):
    wrong = document | {"resources": {"walltime": "10:00"}, "comand": "x", "plan": "/etc/hosts"}
    response = api.post(EXPERIMENTS, wrong, "application/json")
    fields = {error["field"] for error in response.json()["errors"]}
    assert (response.status_code, fields) == (400, {"resources.walltime", "comand", "plan"})
    assert not Experiment.objects.exists()


@pytest.mark.parametrize("body", [b"", b"[]", b"{", b"\xff\x00", b"[" * 9999, b'{"\\ud800": 1}'])
def test_a_body_that_is_no_experiment_is_refused(owner, body):
    assert client_of(owner).post(EXPERIMENTS, body, "application/json").status_code == 400


def test_env_values_are_shown_to_the_submitter_alone(document, owner, teammate):
    body = document | {"env": {"KEY": "hunter2"}}
    created = client_of(owner).post(EXPERIMENTS, body, "application/json")
    assert created.json()["spec"]["env"] == {"KEY": "hunter2"}
    assert client_of(teammate).get(created["Location"]).json()["spec"]["env"] == {"KEY": "(hidden)"}
    assert "hunter2" not in client_of(teammate).post(f"{created['Location']}pause/").text


def test_an_action_that_makes_no_sense_gives_409_with_the_reason(api, document):
    location = api.post(EXPERIMENTS, document, "application/json")["Location"]
    response = api.post(f"{location}resume/")
    assert (response.status_code, response.json()["detail"]) == (409, "It is not paused.")
    assert api.post(f"{location}extend/", {"runs": "x"}).json()["errors"][0]["field"] == "runs"
    assert api.post(f"{location}extend/", "[" * 9999, "application/json").status_code == 400


@pytest.mark.parametrize("multipart", [True, False])
def test_uploaded_code_keeps_its_top_folder_and_can_be_submitted(api, document, multipart):
    if multipart:
        response = api.post(UPLOADS, {"file": SimpleUploadedFile("code.zip", archive())})
    else:
        response = api.post(UPLOADS, archive(), "application/zip")
    assert response.status_code == 201
    api.post(
        EXPERIMENTS, document | {"code": {"upload": response.json()["id"]}}, "application/json"
    )
    with tarfile.open(Experiment.objects.get().upload.archive.path) as stored:
        assert stored.extractfile("src/train.py").read() == b"print(1)"


@pytest.mark.parametrize(
    "body", [b"", b"not an archive", archive()[:-9], archive("../up")], ids=len
)
def test_a_bad_archive_is_refused_and_not_kept(api, body):
    assert api.post(UPLOADS, body, "application/zip").status_code == 400
    assert api.post(UPLOADS, {"file": SimpleUploadedFile("a.zip", body)}).status_code == 400
    assert not Upload.objects.exists()


def test_a_body_over_the_cap_gives_413(api, document, settings, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_BODY_BYTES", 10)
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 10
    assert api.post(UPLOADS, archive(), "application/zip").status_code == 413
    assert api.post(EXPERIMENTS, document, "application/json").status_code == 413


def test_a_preview_gives_the_script_and_the_cost_and_stores_nothing(api, document):
    plan = {"plan": [{"lr": 1}, {"lr": 2}], "resources": {"walltime": "90m"}}
    shown = api.post(f"{EXPERIMENTS}preview/", document | plan, "application/json").json()
    assert (shown["runs"], shown["node_hours"]) == (2, 3)
    assert shown["script"].startswith("#!")
    assert "lr" in shown["warnings"][0]
    assert not Experiment.objects.exists()
