import pytest

from tests.factories.experiments import client_of

pytestmark = pytest.mark.django_db

JSON = "application/json"


@pytest.mark.parametrize(
    ("request_line", "body", "kind", "status", "field", "words"),
    [
        ("GET v1/nothing/", "", JSON, 404, "", "no such route"),
        ("GET v1/nothing", "", JSON, 404, "", "no such route"),
        ("POST v2/runs/", "", JSON, 404, "", "no such route"),
        ("POST v1/experiments", "{}", JSON, 404, "", "with a slash"),
        ("GET v1/runs/7/", "", JSON, 404, "", "No Run"),
        ("GET v1/runs/?page=2", "", JSON, 404, "", "no page 2"),
        ("GET v1/runs/?page_size=many", "", JSON, 400, "page_size", "integer"),
        ("GET v1/jobs/?ordering=colour", "", JSON, 400, "ordering", "-started_at"),
        ("PUT v1/runs/", "{}", JSON, 405, "", "not allowed"),
        ("OPTIONS v1/tokens/", "", JSON, 405, "", "not allowed"),
        ("POST v1/tokens/", "<a/>", "text/xml", 415, "Content-Type", "text/xml"),
        ("POST v1/tokens/", "{", JSON, 400, "", "JSON"),
        ("POST v1/tokens/", "[]", JSON, 400, "", "list"),
        ("POST v1/tokens/", '{"name": "\\u0000"}', JSON, 400, "name", "Null"),
        ("POST v1/tokens/", '{"name": "a", "readonly": true}', JSON, 400, "readonly", "read_only?"),
        ("POST v1/tokens/", '{"\\ud800": 1}', JSON, 400, "\ud800", "no such field"),
    ],
    ids=range(16),
)
def test_a_refusal_has_the_one_shape(owner, request_line, body, kind, status, field, words):
    method, route = request_line.split()
    response = client_of(owner).generic(method, f"/api/{route}", body, kind)
    (error,) = response.json()["errors"]
    assert (response.status_code, error["field"]) == (status, field)
    assert words in error["message"]
    assert error["message"] in response.json()["detail"]


def test_a_reading_without_its_slash_is_sent_on(owner):
    assert client_of(owner).get("/api/v1/runs?page=1")["Location"] == "/api/v1/runs/?page=1"
