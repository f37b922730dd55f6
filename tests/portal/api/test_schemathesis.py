"""Generated requests to every route: none may fail, or get a reply that the schema lacks."""

import socket
from collections import defaultdict

import pytest
import schemathesis
from django.core import signals
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.factories.experiments import token_of

pytestmark = [pytest.mark.django_db, pytest.mark.slow]

SEED = 1
EXAMPLES = {GenerationMode.POSITIVE: 10, GenerationMode.NEGATIVE: 5}
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture
def schema(owner, monkeypatch):
    def refuse(self, address):
        pytest.fail(f"A request made the portal connect to {address}.")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    bounds = (signals.request_started, signals.request_finished)
    for signal in bounds:  # it would close the connection that holds the test's transaction
        signal.disconnect(close_old_connections)
    headers = {"Authorization": f"Bearer {token_of(owner)}"}
    found = schemathesis.openapi.from_wsgi(
        "/api/v1/schema/", get_wsgi_application(), headers=headers
    )
    found.config.update(headers=headers)
    found.config.generation.update(with_security_parameters=False)
    yield found
    for signal in bounds:
        signal.connect(close_old_connections)


def known_good(world):
    """Queries and bodies that chance would not find, so that successes are checked too."""
    run, experiment = world.rows["runs"], world.rows["experiments"]
    file = {"name": "a", "cluster": "local", "command": "true"}
    return {
        "POST experiments/": {"body": file},
        "POST experiments/preview/": {"body": file},
        "POST presets/": {"body": {"preset": "slurm"}},
        "POST clusters/": {"body": {"name": "new", "scheduler": "slurm"}},
        "POST queues/": {"body": {"cluster": "site", "name": "new"}},
        "POST environments/": {"body": {"cluster": "site", "name": "new"}},
        "GET runs/": {"query": {"experiment": experiment.pk, "ordering": "objective"}},
        "GET comparison/": {"query": {"run": [run.pk, run.pk - 1]}},
        "GET overlay/": {"query": {"run": [run.pk]}},
        "GET overlay/figure/": {"query": {"run": [run.pk]}},
        "GET overlay/points/": {"query": {"line": [run.pk], "tag": "loss"}},
        "GET runs/{id}/charts/points/": {"query": {"line": [run.series.first().pk], "tag": "loss"}},
        "GET experiments/{id}/code/file/": {"query": {"path": "train.py"}},
        "GET node-hours/": {"query": {"cluster": "site"}},
        "POST accounts/{id}/key/": {"body": {}},
        "POST requests/{id}/answer/": {"body": {"key": "09" * 32, "answers": ["1"]}},
        "POST experiments/{id}/runs/cancel/": {"body": {"runs": [run.pk]}},
        "POST templates/": {"body": {"name": "new", "document": file}},
    }


def send(case, ids):
    """Each request meets the same rows."""
    case.path_parameters = ids
    with transaction.atomic():
        response = case.call(headers=case.operation.schema.config.headers)
        transaction.set_rollback(True)
    assert response.status_code != 401
    case.validate_response(response, checks=CHECKS)
    return response.status_code


def fuzz(operation, mode, ids, statuses):
    @seed(SEED)
    @settings(
        max_examples=EXAMPLES[mode],
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode, path_parameters=ids))
    def check(case):
        statuses.add(send(case, ids))

    check()


def test_every_route_keeps_to_the_schema(schema, world, subtests):
    statuses, good = defaultdict(set), known_good(world)
    for operation in (it.ok() for it in schema.get_all_operations()):
        path = operation.path.removeprefix("/api/v1/")
        route, ids = f"{operation.method.upper()} {path}", world.ids(path)
        with subtests.test(route):
            if route in good:
                media_type = "application/json" if "body" in good[route] else None
                status = send(operation.Case(**good[route], media_type=media_type), ids)
                assert status < 300
            fuzz(operation, GenerationMode.POSITIVE, ids, statuses[route])
            if operation.query or operation.body:
                fuzz(operation, GenerationMode.NEGATIVE, ids, statuses[route])
    never_read = {it for it in statuses if it.startswith("GET") and 200 not in statuses[it]}
    assert never_read - good.keys() == set()
