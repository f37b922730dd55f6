"""Relaying a server's questions to the browser, and the answers back, through a request's row.

Each question gets a key pair whose private half stays in the worker's memory, so neither the
database nor a backup of it ever holds an answer that can be read.
"""

import json
import time
from dataclasses import asdict
from datetime import timedelta

from django.utils import timezone
from django.views.decorators.debug import sensitive_variables
from nacl.public import PrivateKey, PublicKey, SealedBox

from clusters.errors import SignInNeeded
from clusters.models import Request
from clusters.transports.ssh import Challenge
from clusters.worker import requests

ANSWER_TIME = timedelta(seconds=110)  # sshd hangs up after 120 seconds by default
PAUSE = 0.2


@sensitive_variables()
def ask(request: Request, challenge: Challenge) -> list[str]:
    """In the worker: wait for the user's answers."""
    key = PrivateKey.generate()
    row, deadline = requests.serving(request), timezone.now() + ANSWER_TIME
    request.deadline += ANSWER_TIME
    row.update(
        state=Request.State.ASKING,
        challenge=asdict(challenge),
        sealing_key=bytes(key.public_key).hex(),
        deadline=request.deadline,
    )
    sealed: str | None = ""
    while sealed == "" and timezone.now() < deadline:  # None once the request is given up
        time.sleep(PAUSE)
        sealed = row.values_list("sealed_answer", flat=True).first()
    row.update(state=Request.State.SERVING, challenge={}, sealing_key="", sealed_answer="")
    if not sealed:
        raise SignInNeeded(f"{challenge.host} asked for a password or a code, and got no answer.")
    answers: list[str] = json.loads(SealedBox(key).decrypt(bytes.fromhex(sealed)))
    return answers


@sensitive_variables()
def answer(request: Request, sealing_key: str, answers: list[str]) -> bool:
    """In the web process. False if the prompt for `sealing_key` is no longer open."""
    if not sealing_key or sealing_key != request.sealing_key:
        return False
    sealed = SealedBox(PublicKey(bytes.fromhex(sealing_key))).encrypt(json.dumps(answers).encode())
    asking = Request.objects.filter(
        pk=request.pk, state=Request.State.ASKING, sealing_key=sealing_key
    )
    return bool(asking.update(state=Request.State.SERVING, sealed_answer=sealed.hex()))


def give_up(request: Request) -> None:
    asking = Request.objects.filter(pk=request.pk, state=Request.State.ASKING)
    requests.fail(asking, "You gave up this login.")
