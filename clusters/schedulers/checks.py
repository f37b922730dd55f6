"""Checks on a request that hold for every scheduler."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping

from clusters.resources import ResourceError
from clusters.schedulers.base import JobRequest

# Each scheduler splits directives by rules of its own, so names hold nothing that needs quoting.
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+@/:,-]*")
_HOST = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")


def check_request(request: JobRequest) -> None:
    """Refuse values that could inject a directive, and jobs that could never start."""
    resources = request.resources
    for field, value in (("queue", resources.queue), ("allocation", resources.allocation)):
        if value and not _NAME.fullmatch(value):
            raise ResourceError(
                f"resources.{field}",
                f"The {field} {value!r} must start with a letter or digit, and hold only "
                "letters, digits and _.+@/:,-",
            )
    _check_hosts(resources.hosts, resources.nodes)
    for field, directive in _extra_directives(request):
        if not directive.isprintable():
            raise ResourceError(
                field, f"The directive {directive!r} must be one line without control characters."
            )
        if not directive.lstrip().startswith("-"):
            raise ResourceError(
                field,
                f"The directive {directive!r} must start with its flag. "
                "Leave out the scheduler's prefix, such as #SBATCH or #PBS.",
            )
    for name, value in request.options.items():
        if not value.isprintable():
            raise ResourceError("cluster", f"The cluster's option {name} must be one line.")


def refuse_flags(request: JobRequest, reasons: Mapping[str, str], *, getopt: bool = True) -> None:
    """Refuse the site's and the user's directives that use a flag of `reasons`.

    Each reason ends the sentence "... is not allowed: ". With `getopt`, a flag is also found with
    its value attached (`-ofile`, `--output=file`) and abbreviated (`--outp`).
    """
    for field, directive in _extra_directives(request):
        try:
            words = shlex.split(directive)
        except ValueError:
            raise ResourceError(
                field, f"The directive {directive!r} has an unclosed quote."
            ) from None
        for flag, reason in reasons.items():
            if any(_uses(word, flag) if getopt else word == flag for word in words):
                raise ResourceError(field, f"The directive {directive!r} is not allowed: {reason}.")


def clock(seconds: int) -> str:
    """HH:MM:SS, with as many hours as it takes."""
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def _uses(word: str, flag: str) -> bool:
    if flag.startswith("--"):
        name = word.partition("=")[0]
        return len(name) > 2 and flag.startswith(name)
    return word.startswith(flag)


def _extra_directives(request: JobRequest) -> Iterator[tuple[str, str]]:
    yield from (("cluster", directive) for directive in request.site_directives)
    yield from (("resources.directives", directive) for directive in request.resources.directives)


def _check_hosts(hosts: tuple[str, ...], nodes: int) -> None:
    field = "resources.hosts"
    for host in hosts:
        if not _HOST.fullmatch(host):
            raise ResourceError(field, f"{host!r} is not a host name. List each host on its own.")
    for host, count in Counter(host.lower() for host in hosts).items():
        if count > 1:
            raise ResourceError(
                field,
                f"Host {host} is named more than once, and such a job never starts. "
                "Name it once and raise ranks_per_node.",
            )
    if hosts and len(hosts) != nodes:
        raise ResourceError(field, f"Name one host for each node: {nodes}, and not {len(hosts)}.")
