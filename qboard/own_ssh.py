"""`connect` for a portal on another machine, which cannot use the caller's ssh set-up.

That set-up supplies the address and the host keys, and installs the account's own key.
"""

import os
import subprocess
from dataclasses import dataclass

from clusters.errors import ClusterError
from clusters.shell import quote
from clusters.transports import ssh_config
from qboard.errors import Invalid, PortalError
from qboard.json_type import Json

_INSTALL = """\
umask 077 && mkdir -p ~/.ssh && touch ~/.ssh/authorized_keys || exit
grep -qF {key} ~/.ssh/authorized_keys || printf '\\n%s qboard\\n' {key} >>~/.ssh/authorized_keys
"""
_ONE_COMMAND = ("-T", "-oRemoteCommand=none", "-oClearAllForwardings=yes")


@dataclass(frozen=True)
class Host:
    alias: str
    flags: list[str]
    settings: dict[str, str]


def hosts(alias: str, config: str) -> list[Host]:
    """The login host, and then its jump host if it has one."""
    host = _resolve(alias, ssh_config.options(config))
    jump = host.settings.get("proxyjump")
    if not jump:
        return [host]
    if "," in jump:
        raise Invalid(f"{alias} has several jump hosts, and a shared portal can use only one.")
    name, _, port = jump.removeprefix("ssh://").partition(":")
    via = _resolve(name, ssh_config.options(config, int(port) if port.isdecimal() else None))
    if via.settings["user"] != host.settings["user"]:
        raise Invalid(f"A shared portal needs the same login name on {alias} and its jump host.")
    return [host, via]


def address(route: list[Host]) -> Json:
    """The body for `POST connect/host/`."""
    found: Json = {"username": route[0].settings["user"]}
    for prefix, host in zip(("", "jump_"), route, strict=False):
        found[f"{prefix}host"] = host.settings["hostname"]
        found[f"{prefix}port"] = int(host.settings["port"])
        found[f"{prefix}host_keys"] = _known_keys(host)
    return found


def install_key(route: list[Host], public_key: str) -> None:
    """ssh asks its questions on the terminal. A jump host may give no shell, or share the home."""
    script = _INSTALL.format(key=quote(public_key)).encode()
    for host in route:
        argv = ["ssh", *host.flags, *_ONE_COMMAND, "--", host.alias, "sh"]
        done = subprocess.run(argv, input=script, stdout=subprocess.DEVNULL, check=False)
        if done.returncode and host is route[0]:
            raise PortalError(
                f"The portal's key could not be installed on {host.alias}. Add this line to "
                f"~/.ssh/authorized_keys there, and connect again:\n{public_key} qboard"
            )


def _resolve(alias: str, flags: list[str]) -> Host:
    try:
        return Host(alias, flags, ssh_config.resolve(alias, flags))
    except ClusterError as error:
        raise Invalid(str(error)) from None


def _known_keys(host: Host) -> str:
    settings = host.settings
    name, port = settings["hostname"], settings["port"]
    name = settings.get("hostkeyalias") or (name if port == "22" else f"[{name}]:{port}")
    files = f"{settings['userknownhostsfile']} {settings['globalknownhostsfile']}".split()
    keys = []
    for file in map(os.path.expanduser, files):
        argv = ["ssh-keygen", "-F", name, "-f", file]
        found = subprocess.run(argv, capture_output=True, text=True, check=False).stdout
        keys += [line.split()[1:3] for line in found.splitlines() if line[:1] not in "#@"]
    if not keys:
        raise PortalError(
            f"The key of {host.alias} is not in your known_hosts. Run `ssh {host.alias}` once, "
            "and check the fingerprint that it shows."
        )
    return "\n".join(map(" ".join, keys))
