"""A typed-in secret does not come back, and is not logged. `test_routes` has the stored ones."""

import logging

import pytest
from django.test import Client
from django.urls import reverse

from clusters.transports import keys
from experiments.files.logs import of_run
from experiments.models import Job
from tests.factories.experiments import client_of, session_of
from tests.security import walking
from tests.security.world import PASSWORD

SECRET = "typed-in-secret"


def ways_in(world, key):
    """Each with a good value and with one that is refused, since an error likes to quote it."""
    account, asking = world.rows["account"].pk, world.rows["request"]
    for fields in ({"private_key": key}, {"private_key": key[:-60], "passphrase": SECRET}):
        yield "POST", "account-key", [account], fields
        yield "POST", "api:account-key", [account], fields
    yield "POST", "account-certificate", [account], {"certificate": key}
    yield "PUT", "api:account-certificate", [account], {"certificate": key}
    for sealing_key in (asking.sealing_key, "stale"):
        yield "POST", "request-answer", [asking.pk], {"key": sealing_key, "answer": SECRET}
        yield "POST", "api:request-answer", [asking.pk], {"key": sealing_key, "answers": [SECRET]}
    for host in ("https://hooks.invalid", "https://other.invalid", "https://["):
        yield "POST", "notifications", [], {"webhook": f"{host}/{SECRET}"}
        yield "PATCH", "api:notifications-settings", [], {"webhook": f"{host}/{SECRET}"}
    for old in (PASSWORD, SECRET):
        new = {"new_password1": SECRET, "new_password2": SECRET}
        yield "POST", "password_change", [], {"old_password": old} | new
        yield "POST", "login", [], {"username": "submitter", "password": old}
    code = {"git": f"https://ada:{SECRET}@git.invalid/a.git"}
    document = {"name": "a", "cluster": "site", "command": "true"}
    yield "POST", "api:experiment-list", [], document | {"code": code}
    yield "POST", "api:experiment-preview", [], document | {"env": {"KEY": SECRET}}


def test_what_is_typed_in_reaches_no_reply_log_or_table(world, caplog):
    for name in ("", "django.request", "axes", "portal", "experiments", "clusters"):
        caplog.set_level(logging.DEBUG, name)
    user, key, statuses = world.users["submitter"], keys.generate_key()[0], set()
    secrets = (SECRET, PASSWORD, key.splitlines()[4])
    for number, (method, name, ids, fields) in enumerate(ways_in(world, key)):
        with walking.undone():
            address = reverse(name, args=ids)
            if name.startswith("api:"):
                send, once = getattr(client_of(user), method.lower()), {"Idempotency-Key": "1"}
                response = send(address, fields, "application/json", headers=once)
            else:
                client = Client()
                client.cookies = session_of(user).cookies
                response = client.post(address, fields, follow=True)
            statuses.add(response.status_code)
            seen = f"{walking.said(response)} {caplog.text} {walking.tables()}"
        assert [it for it in secrets if it in seen] == [], (number, name)
    assert statuses == {200, 400, 409}


@pytest.mark.slow
def test_a_real_runs_env_reaches_no_script_log_or_colleague(submit, drive, project, viewer, caplog):
    """Bash cannot set UID, and a failed set-up is reported with its command."""
    caplog.set_level(logging.DEBUG, "experiments")
    caplog.set_level(logging.DEBUG, "clusters")
    for last in ("OTHER", "UID"):
        submit('test "$KEY"', project=project.name, env={"KEY": SECRET, last: SECRET})
    drive()
    client, seen = session_of(viewer), [caplog.text, str(Job.objects.values_list()[::1])]
    for experiment in project.experiments.all():
        run = experiment.runs.get()
        addresses = [f"{run.get_absolute_url()}?log={it.pk}" for it in of_run(run)]
        addresses += [f"/api/v1/runs/{run.pk}/", f"/api/v1/experiments/{experiment.pk}/"]
        addresses += [f"/experiments/new/?clone={experiment.pk}", "/api/v1/events/"]
        for response in map(client.get, addresses):
            assert response.status_code == 200
            seen.append(response.text)
    assert [it[max(at - 80, 0) : at] for it in seen if (at := it.find(SECRET)) >= 0] == []
    assert project.experiments.filter(state="succeeded").count() == 1
