"""A POST that is repeated with the same Idempotency-Key takes effect once.

The key is claimed first. The work and its reply are then committed together, so a crash leaves
both or neither, and a repeat that comes meanwhile waits for the claim's row.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from typing import IO, Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.utils import timezone
from django.utils.crypto import salted_hmac
from rest_framework import exceptions, views
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.models import variables
from experiments.models.api import Receipt
from portal.api.formats import JSONRenderer
from portal.users.authentication import action_name

HEADER = "Idempotency-Key"
KEY = "[!-~]{1,255}"
RETENTION = timedelta(days=7)

Work = Callable[[], HttpResponseBase]


class KeyReused(exceptions.APIException):
    status_code = 422


class IdempotentAPIView(views.APIView):
    # POSTs that change nothing, which a read-only token may therefore send.
    read_actions: tuple[str, ...] = ()
    # POSTs whose body is a password, so not even its hash is stored.
    secret_actions: tuple[str, ...] = ()
    # POSTs too slow to hold SQLite's write lock. Each must be safe to run twice with one `seed`.
    slow_actions: tuple[str, ...] = ()
    secret_fields: tuple[str, ...] = ()  # fields of the reply that are null in a replay
    seed = ""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        is_post = request.method == "POST" and hasattr(self, "post")
        if is_post and HEADER in request.headers and self.takes_key():
            self.post: Callable[..., HttpResponseBase] = partial(self._post_once, self.post)

    def takes_key(self) -> bool:
        return action_name(self) not in (*self.read_actions, *self.secret_actions)

    def body_digests(self, request: Request) -> Iterable[object]:
        if not request.content_type.lower().startswith("multipart/"):
            return [hashlib.sha256(request.body).hexdigest()]
        # Its parts, as the boundary between them is new each time.
        files = [(name, list(map(digest, files))) for name, files in request.FILES.lists()]
        return [*sorted(request.POST.lists()), *sorted(files)]

    def _post_once(
        self, post: Callable[..., HttpResponseBase], request: Request, *args: Any, **kwargs: Any
    ) -> HttpResponseBase:
        receipt = self._claim(request)
        if receipt.status:
            return _replay(receipt)
        self.seed, work = receipt.seed, partial(post, request, *args, **kwargs)
        try:
            if action_name(self) in self.slow_actions:
                response = self._record(receipt, work())
            else:
                response = self._in_one_transaction(receipt, work)
        except Exception as error:
            response = self.handle_exception(error)  # re-raises unexpected errors
        if (
            response.status_code >= 400
        ):  # nothing was made, so the key can be used for a corrected request
            _unanswered(receipt).delete()
        return response

    def _claim(self, request: Request) -> Receipt:
        key = request.headers[HEADER]
        if not re.fullmatch(KEY, key):
            why = "Give 1 to 255 ASCII characters without spaces, such as a UUID."
            raise exceptions.ValidationError({HEADER: why})
        sent = json.dumps([request.get_full_path(), *self.body_digests(request)])
        fingerprint = salted_hmac(__name__, sent, algorithm="sha256").hexdigest()
        receipt, _ = Receipt.objects.get_or_create(
            user=request.user, key=key, defaults={"fingerprint": fingerprint}
        )
        if receipt.fingerprint != fingerprint:
            raise KeyReused({HEADER: "You have used this key for another route or body."})
        return receipt

    @transaction.atomic
    def _in_one_transaction(self, receipt: Receipt, work: Work) -> HttpResponseBase:
        if not _unanswered(receipt).update(status=None):  # takes the row's lock
            if done := Receipt.objects.filter(pk=receipt.pk).first():
                return _replay(done)
            raise KeyReused({HEADER: "A request with this key has just been refused. Try again."})
        return self._record(receipt, work())

    def _record(self, receipt: Receipt, response: HttpResponseBase) -> HttpResponseBase:
        if response.status_code >= 400 or not isinstance(response, Response):
            return response
        reply = response.data
        if self.secret_fields and isinstance(reply, dict):
            reply = {name: None if name in self.secret_fields else reply[name] for name in reply}
        is_first = _unanswered(receipt).update(
            status=response.status_code,
            location=response.get("Location", ""),
            reply=JSONRenderer().render(variables.map_values(reply, variables.encrypt)).decode(),
        )
        first = None if is_first else Receipt.objects.filter(pk=receipt.pk).first()
        return _replay(first) if first else response


def digest(file: IO[bytes]) -> str:
    hashed = hashlib.sha256()
    while data := file.read(2**20):
        hashed.update(data)
    file.seek(0)
    return hashed.hexdigest()


def remove_old() -> None:
    Receipt.objects.filter(created_at__lt=timezone.now() - RETENTION).delete()


def _unanswered(receipt: Receipt) -> QuerySet[Receipt]:
    return Receipt.objects.filter(pk=receipt.pk, status=None)


def _replay(receipt: Receipt) -> Response:
    headers = {"Idempotent-Replayed": "true"}
    if receipt.location:
        headers["Location"] = receipt.location
    reply = variables.map_values(json.loads(receipt.reply or "null"), variables.decrypt)
    return Response(reply, receipt.status, headers=headers)
