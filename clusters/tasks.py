from celery import shared_task
from django.db import close_old_connections

from clusters import requests


@shared_task(name=requests.TASK)
def serve_request(account_id: int, request_id: int) -> None:
    close_old_connections()
    requests.serve(request_id)
