"""From an ssh alias to a tested account."""

import os
import socket
from contextlib import suppress
from pathlib import Path

from qboard import accounts, polling
from qboard.accounts import Ask, OnStep
from qboard.connection import Connection
from qboard.errors import Invalid, PortalError
from qboard.json_type import Json

QUEUE_PATIENCE = 60  # seconds for which the self-test's job is awaited


def connect(
    api: Connection, alias: str, config: Path | None, given: Json, ask: Ask, on_step: OnStep | None
) -> Json:
    if config and not config.is_file():
        raise Invalid(f"There is no file {config}.")
    is_beside_portal = api.get("connect/")["unix_user"] == f"{os.getuid()}@{socket.gethostname()}"
    start = _start_by_alias if is_beside_portal else _start_by_address
    request = start(api, alias, str(config.absolute()) if config else "", given)
    route = f"accounts/{request['account']}/"
    try:
        test = accounts.follow(api, request, ask, on_step, QUEUE_PATIENCE)
        found = {"account": api.get(route), "cluster": _cluster(api, request)}
    finally:
        with suppress(PortalError):  # a mistyped alias leaves nothing behind
            if not (cluster := _cluster(api, request))["scheduler"] and is_beside_portal:
                api.call("DELETE", route, None, {})
                api.call("DELETE", f"clusters/{cluster['id']}/", None, {})
    return found | accounts.outcome(test)


def _start_by_alias(api: Connection, alias: str, config: str, given: Json) -> Json:
    agent = os.environ.get("SSH_AUTH_SOCK", "")
    own = {"ssh_config": config, "ssh_agent": agent and os.path.abspath(agent)}
    return api.post("connect/", {"alias": alias} | {k: v for k, v in own.items() if v} | given)


def _start_by_address(api: Connection, alias: str, config: str, given: Json) -> Json:
    from qboard import own_ssh

    if "scheduler" in given:
        raise Invalid("On a shared portal, a superuser chooses the scheduler in the admin panel.")
    route = own_ssh.hosts(alias, config)
    name = {"name": alias} if alias.replace("-", "_").isidentifier() and alias.isascii() else {}
    account = api.post("connect/host/", name | own_ssh.address(route) | given)
    if account["status"] in ("untested", "refused"):
        polling.log.warning("Adding the portal's key to ~/.ssh/authorized_keys on %s.", alias)
        own_ssh.install_key(route, account["public_key"])
    return api.post(f"accounts/{account['id']}/self-test/")


def _cluster(api: Connection, request: Json) -> Json:
    return next(api.rows("clusters/", name=request["cluster"]), {"scheduler": "removed"})
