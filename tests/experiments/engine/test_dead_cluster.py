import socket
import threading

import pytest
from django.db import connection

from clusters.connections.accounts import create_account
from clusters.models import Cluster, Lease
from clusters.transports import keys
from experiments.engine import tasks
from experiments.models import Run
from tests.services import wait_for


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_run_ends_while_the_worker_still_waits_for_a_cluster_that_hangs(submit, account):
    def work(account):
        try:
            tasks.sync(account.pk)
        finally:
            connection.close()

    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = {"host": "127.0.0.1", "port": silent.getsockname()[1]}
        host_key = keys.generate_key()[1]
        cluster = Cluster.objects.create(
            name="dead", scheduler="direct", host_keys=host_key, **address
        )
        stuck = create_account(account.user, cluster, "owner")
        waiting = submit("true", cluster="dead")
        thread = threading.Thread(target=work, args=[stuck])
        thread.start()
        with silent.accept()[0]:
            submit("true")
            succeeded = Run.objects.filter(state="succeeded")
            wait_for(lambda: work(account) or succeeded.exists(), "the other cluster's run")
            assert thread.is_alive()
    thread.join()
    assert waiting.runs.get().reason == "unreachable"
    assert Lease.objects.get(account=stuck).failures == 1
