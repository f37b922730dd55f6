from celery import shared_task
from django.db import close_old_connections

from clusters import selftest
from clusters.worker import discovery, requests

requests.register(selftest.SELF_TEST, selftest.self_test)
requests.register(selftest.SIGN_IN, selftest.sign_in)
requests.register(discovery.HOST_KEYS, discovery.fetch_host_keys)
requests.register(discovery.QUEUES, discovery.fetch_queues)


@shared_task(name=requests.TASK)
def serve_request(account_id: int, request_id: int) -> None:
    close_old_connections()
    requests.serve(request_id)
