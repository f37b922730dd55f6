import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from cryptography.fernet import Fernet
from django.db import connection
from django.utils import timezone

from clusters import encryption, shell
from clusters.connections import accounts, logins
from clusters.connections import pool as connections
from clusters.errors import ClusterError, HostKeyRejected, LoginRefused, SignInNeeded, Unreachable
from clusters.models import Account, Cluster, Lease, Usage, Worker
from clusters.transports import keys
from tests.services import wait_for

pytestmark = pytest.mark.service


def status(account):
    return Account.objects.get(pk=account.pk).status


def connect_at_once(account):
    def attempt(_):
        try:
            return connections.connect(account)
        except ClusterError as error:
            return error
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        return list(pool.map(attempt, range(6)))


def test_the_private_key_is_encrypted_at_rest(account_on, sshd):
    account = account_on(sshd)
    assert "PRIVATE" not in str(Account.objects.values().get())
    assert keys.import_key(encryption.decrypt(account.encrypted_key))[1] == account.public_key


def test_threads_share_one_counted_login(transactional_db, account_on, sshd):
    account = account_on(sshd)
    [transport] = set(connect_at_once(account))
    connections.close_stale()
    assert shell.run(transport, "echo hi").stdout == b"hi\n"
    assert (sshd.logins(), Usage.objects.get().logins, status(account)) == (1, 1, "ok")


def test_a_refused_key_is_tried_once_only(transactional_db, account_on, sshd):
    account = account_on(sshd, authorized=False)
    errors = connect_at_once(account) + connect_at_once(account)
    assert {type(error) for error in errors} == {LoginRefused}
    assert sshd.log().count("Connection from") == 1
    assert status(account) == "refused"


def test_a_dead_connection_is_reopened(account_on, sshd):
    account = account_on(sshd)
    first = connections.connect(account)
    sshd.signal_connections(signal.SIGKILL)
    wait_for(lambda: not first.is_alive(), "the connection to break")
    assert shell.run(connections.connect(account), "true").exit_code == 0


def test_a_new_key_gets_a_new_connection(account_on, sshd):
    account = account_on(sshd)
    first = connections.connect(account)
    accounts.set_key(account, *keys.generate_key())
    with pytest.raises(LoginRefused):
        connections.connect(account)
    assert not first.is_alive()


def test_an_unreachable_cluster_is_tried_again(account_on, sshd):
    account = account_on(sshd)
    sshd.stop()
    with pytest.raises(Unreachable):
        connections.connect(account)
    assert status(account) == "unreachable"
    sshd.start()
    connections.connect(account)
    assert status(account) == "ok"


def test_a_changed_host_key_suspends_every_account(account_on, sshd, root):
    account = account_on(sshd)
    other = accounts.create_account(root, account.cluster, sshd.user)
    sshd.change_host_key()
    for each in (account, other):
        with pytest.raises(HostKeyRejected, match="not pinned"):
            connections.connect(each, ask=lambda challenge: [])
    assert (status(account), status(other)) == ("suspended", "suspended")
    assert sshd.log().count("Connection from") == 1


def test_a_suspension_during_the_login_stands(account_on, sshd, monkeypatch):
    account, opened = account_on(sshd), []
    real = logins.SshTransport.connect

    def suspended_meanwhile(*args, **kwargs):
        opened.append(real(*args, **kwargs))
        accounts.suspend(account.cluster, "The host changed.")
        return opened[0]

    monkeypatch.setattr(logins.SshTransport, "connect", suspended_meanwhile)
    with pytest.raises(Unreachable, match="changed during"):
        connections.connect(account)
    assert status(account) == "suspended"
    assert not opened[0].is_alive()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"maintenance": True}, "in maintenance"),
        ({"host": ""}, "fill in its host"),
        ({"host_keys": ""}, "confirm its host keys"),
        ({"transport": "local"}, "only superusers"),
        ({"transport": "openssh"}, "only superusers"),
    ],
)
def test_some_clusters_are_not_dialled(account_on, sshd, fields, message):
    account = account_on(sshd, **fields)
    with pytest.raises(ClusterError, match=message):
        connections.connect(account)
    assert "Connection from" not in sshd.log()
    assert status(account) not in Account.BLOCKED


def test_a_lost_encryption_key_is_named(account_on, sshd, settings):
    account = account_on(sshd)
    settings.ENCRYPTION_KEY = Fernet.generate_key().decode()
    with pytest.raises(LoginRefused, match="encryption key has changed"):
        connections.connect(account)


@pytest.mark.parametrize(
    "change",
    [
        lambda account: type(account.user).objects.update(is_active=False),
        lambda account: Cluster.objects.update(maintenance=True),
        lambda account: accounts.suspend(account.cluster, "Why."),
        lambda account: Account.objects.all().delete(),
        lambda account: Account.objects.update(username="another"),
        lambda account: Lease.objects.create(account=account, holder="another-worker"),
    ],
    ids=["deactivated", "maintenance", "suspended", "deleted", "renamed", "taken"],
)
def test_tidying_closes_what_is_no_longer_wanted(account_on, sshd, change):
    account = account_on(sshd)
    transport = connections.connect(account)
    change(account)
    connections.close_stale()
    assert not transport.is_alive()


def test_a_sign_in_lasts_as_long_as_its_worker(account_on, sshd):
    account = account_on(sshd)
    Account.objects.update(is_interactive=True, status="ok")
    Lease.objects.create(account=account, holder="another")
    Worker.objects.create(name="another", seen_at=timezone.now())
    connections.close_stale()
    assert status(account) == "ok"
    Worker.objects.update(seen_at=timezone.now() - timedelta(minutes=1))
    connections.close_stale()
    assert status(account) == "needs_sign_in"
    with pytest.raises(SignInNeeded):
        connections.connect(account)
    assert "Connection from" not in sshd.log()
