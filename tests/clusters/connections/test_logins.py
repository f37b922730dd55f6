"""The account pages, against real SSH servers."""

import logging
import re
import signal

import pytest
from django.urls import reverse

from clusters import shell
from clusters.connections import pool
from clusters.errors import SignInNeeded
from clusters.models import Account, Cluster, Lease, Request
from clusters.worker import prompts
from tests.clusters.pages import findings, latest_request, post, reply, self_test, text_of
from tests.services import wait_for
from tests.services.sshd import keygen

pytestmark = [pytest.mark.service, pytest.mark.usefixtures("worker")]


def sign_in(client, account, *answers):
    post(client, "account-sign-in", account.pk)
    if answers:
        reply(client, account.get_absolute_url(), *answers)
    request = latest_request()
    account.refresh_from_db()
    return request


@pytest.mark.slow
def test_a_user_adds_an_account_installs_its_key_and_passes(ada_client, sshd):
    cluster = Cluster.objects.create(
        name="box",
        host="127.0.0.1",
        port=sshd.port,
        host_keys=sshd.host_keys[0],
        scheduler="direct",
        poll_interval=1,
        grace_period=0,
    )
    fields = {"cluster": cluster.pk, "username": sshd.user}
    page = ada_client.post(reverse("accounts"), fields, follow=True)
    account = Account.objects.get()

    outcomes, text = self_test(ada_client, account)
    assert outcomes == {"REACH": "passed", "HOST_KEY": "passed", "LOGIN": "failed"}
    assert "authorized_keys" in text
    assert sshd.log().count("Connection from") == 1

    sshd.authorize(re.search(r'id="public-key">(.*?)<', page.text)[1])
    outcomes, text = self_test(ada_client, account)
    assert (outcomes["LOGIN"], outcomes["JOB"], account.status) == ("passed", "passed", "ok"), text
    assert Lease.objects.get().due_at, "its waiting experiments were not woken"
    assert list((sshd.home / "qboard").iterdir()) == []
    assert sshd.logins() == 1


def test_a_changed_host_key_shows_its_fingerprint(ada_client, account_on, sshd):
    account = account_on(sshd)
    sshd.change_host_key()
    outcomes, text = self_test(ada_client, account)
    assert outcomes == {"REACH": "passed", "HOST_KEY": "failed"}
    assert keygen("-lf", sshd.directory / "host_ed25519.pub").split()[1] in text
    assert sign_in(ada_client, account).state == "failed"
    assert (account.status, sshd.log().count("Connection from")) == ("suspended", 1)


def test_a_one_time_code_buys_a_kept_connection(ada_client, account_on, totp_sshd):
    account = account_on(totp_sshd, paused=True)
    with pytest.raises(SignInNeeded):
        pool.connect(account)
    assert "Needs sign-in" in text_of(ada_client.get(reverse("accounts")))

    post(ada_client, "account-test", account.pk)
    assert "One-time password" in reply(ada_client, account.get_absolute_url(), totp_sshd.code())
    assert findings(ada_client, account)[0]["WORKDIR"] == "passed"
    pool.close_stale()
    transport = pool.connect(account)
    assert shell.run(transport, "echo in").stdout == b"in\n"
    assert totp_sshd.logins() == 1

    totp_sshd.signal_connections(signal.SIGKILL)
    wait_for(lambda: not transport.is_alive(), "the connection to break")
    pool.close_stale()
    assert Account.objects.get().status == "needs_sign_in"
    assert sign_in(ada_client, account, totp_sshd.code()).state == "done"
    assert account.status == "ok"


def test_a_password_is_never_kept(ada_client, account_on, password_sshd, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    account, rows, real = account_on(password_sshd, authorized=False), [], prompts.answer

    def watched(*arguments):
        accepted = real(*arguments)
        rows.append(Request.objects.values().get())
        return accepted

    monkeypatch.setattr(prompts, "answer", watched)
    request = sign_in(ada_client, account, password_sshd.password)
    assert (account.status, request.sealed_answer, request.sealing_key) == ("ok", "", "")
    secret = password_sshd.password.split()[1]
    kept = f"{rows} {Request.objects.values()} {Account.objects.values()} {caplog.text}"
    assert secret not in kept
    assert secret.encode().hex() not in kept


@pytest.mark.slow
def test_a_wrong_password_is_not_asked_for_again(ada_client, account_on, password_sshd):
    account = account_on(password_sshd, authorized=False)
    assert "refused the password" in sign_in(ada_client, account, "wrong").error
    assert account.status == "refused"
    assert password_sshd.log().count("Failed password") == 1


def test_a_question_takes_only_its_own_answer(ada_client, root_client, account_on, totp_sshd):
    account = account_on(totp_sshd)
    post(ada_client, "account-sign-in", account.pk)
    request = latest_request("asking")
    poll = reverse("account-activity", args=[account.pk])
    assert ada_client.get(poll, {"shown": request.sealing_key}).status_code == 204

    stale = post(ada_client, "request-answer", request.pk, {"key": "00" * 32, "answer": "1"})
    assert "no longer open" in text_of(stale)
    right = {"key": request.sealing_key, "answer": totp_sshd.code()}
    assert post(root_client, "request-answer", request.pk, right).status_code == 404

    post(ada_client, "request-answer", request.pk, {"give_up": ""})
    assert latest_request().error == "You gave up this login."
    assert (Account.objects.get().status, totp_sshd.logins()) == ("needs_sign_in", 0)


def test_a_user_brings_a_key_with_a_passphrase(ada_client, account_on, sshd, tmp_path):
    account = account_on(sshd, authorized=False)
    keygen("-q", "-t", "ecdsa", "-N", "open sesame", "-f", tmp_path / "key")
    sshd.authorize((tmp_path / "key.pub").read_text())
    key = (tmp_path / "key").read_text()

    refused = post(ada_client, "account-key", account.pk, {"private_key": key, "passphrase": "no"})
    assert "passphrase is wrong" in text_of(refused)
    assert key.splitlines()[2] not in refused.text

    fields = {"private_key": key, "passphrase": "open sesame"}
    assert "PRIVATE KEY" not in post(ada_client, "account-key", account.pk, fields).text
    assert sign_in(ada_client, account).state == "done"


def test_a_certificate_lets_a_refused_account_in(ada_client, account_on, certificate_sshd):
    account = account_on(certificate_sshd, authorized=False)
    assert sign_in(ada_client, account).state == "failed"

    def upload(validity):
        certificate = certificate_sshd.certify(account.public_key, validity)
        fields = {"certificate": certificate}
        return text_of(post(ada_client, "account-certificate", account.pk, fields))

    assert "expired on" in upload("-2h:-1h")
    assert "valid until" in upload("-5m:+1h")
    assert latest_request().state == "done"
    assert Account.objects.get().status == "ok"


def test_a_jump_host_is_passed_with_the_same_key(ada_client, account_on, sshd, jump_sshd):
    account = account_on(
        sshd, jump_host="127.0.0.1", jump_port=jump_sshd.port, jump_host_keys=jump_sshd.host_keys[0]
    )
    jump_sshd.authorize(account.public_key)
    assert sign_in(ada_client, account).state == "done"
    assert (jump_sshd.logins(), sshd.logins()) == (1, 1)
