"""Getting into a real SSH server with the REST API alone."""

import pytest

from clusters.transports.keys import fingerprint
from tests.factories.experiments import client_of
from tests.services import wait_for

pytestmark = [pytest.mark.service, pytest.mark.usefixtures("worker")]


def post(api, route, **body):
    return api.post(f"/api/v1/{route}", body, "application/json")


def follow(api, started):
    """The request, once it has a question or is over."""
    assert started.status_code == 202, started.text

    def settled():
        shown = api.get(started["Location"]).json()
        return shown if shown["finished"] or shown["question"] else None

    return wait_for(settled, "the request", 120, 0.05)


@pytest.mark.slow
def test_an_admin_pins_a_host_and_a_user_passes_the_self_test(root, ada, sshd):
    admin, api = client_of(root), client_of(ada)
    address = {"name": "box", "host": "127.0.0.1", "port": sshd.port}
    pace = {"scheduler": "direct", "slots": 1, "poll_interval": 1, "grace_period": 0}
    cluster = post(admin, "clusters/", **address, **pace).json()
    scan = follow(admin, post(admin, f"clusters/{cluster['id']}/fetch-host-keys/"))
    known, pin = fingerprint(sshd.host_keys[0]), f"requests/{scan['id']}/pin/"
    assert known in [key["fingerprint"] for key in scan["result"]["keys"]]
    assert post(admin, pin, fingerprints=[known, "SHA256:another"]).status_code == 400
    assert post(admin, pin, fingerprints=[known]).status_code == 200

    account = post(api, "accounts/", cluster="box", username=sshd.user).json()
    route = f"accounts/{account['id']}/self-test/"
    refused = follow(api, post(api, route))
    assert (refused["result"], refused["steps"][-1]["step"]) == ({"passed": False}, "Log in")
    sshd.authorize(account["public_key"])
    assert follow(api, post(api, route))["result"] == {"passed": True}


def test_a_one_time_code_is_asked_for_and_answered(ada, account_on, totp_sshd):
    api, account = client_of(ada), account_on(totp_sshd, paused=True)
    started = post(api, f"accounts/{account.pk}/sign-in/")
    asked = follow(api, started)
    question, answer = asked["question"], f"requests/{asked['id']}/answer/"
    assert "One-time password" in question["prompts"][0]["text"]
    assert post(api, answer, key="stale", answers=["1"]).status_code == 409
    assert post(api, answer, key=question["key"], answers=[]).status_code == 400
    assert post(api, answer, key=question["key"], answers=[totp_sshd.code()]).status_code == 200
    assert follow(api, started)["state"] == "done"
    assert api.get(f"/api/v1/accounts/{account.pk}/").json()["status"] == "ok"
