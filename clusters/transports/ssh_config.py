"""What `ssh` makes of an alias, by its configuration files."""

import re
from collections.abc import Sequence

from clusters.errors import Unreachable
from clusters.shell import decode_output
from clusters.transports.limits import CONNECT_TIMEOUT, Capture
from clusters.transports.process import Children

# ssh puts both names into ProxyCommand lines, which a shell then reads.
SAFE_NAME = re.compile(r"[\w:][\w.:@+-]*", re.ASCII)


def check_name(name: str) -> None:
    if not SAFE_NAME.fullmatch(name):
        raise Unreachable(f"{name!r} is not a host or user name that ssh can be given.")


def options(config: object = None, port: int | None = None, username: str = "") -> list[str]:
    given = (("-F", config), ("-p", port), ("-l", username))
    return [word for flag, value in given if value for word in (flag, str(value))]


def resolve(alias: str, flags: Sequence[str] = ()) -> dict[str, str]:
    """The settings by their lower-case names. This makes no connection."""
    check_name(alias)
    argv = ["ssh", *flags, "-G", "--", alias]
    output = Children().run(argv, (), Capture(CONNECT_TIMEOUT, 2**20))
    if output.exit_code:
        said = " ".join(decode_output(output.stderr[-500:]).split())
        raise Unreachable(f"ssh cannot read its configuration: {said}")
    return dict(line.partition(" ")[::2] for line in decode_output(output.stdout).splitlines())
