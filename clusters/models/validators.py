"""Checks on a site's description, made by the adapters and launchers that will have to use it."""

import re
import shlex
from dataclasses import replace
from datetime import timedelta

from django.core.exceptions import ValidationError

from clusters import launchers, schedulers
from clusters.resources import ResourceError, Resources
from clusters.schedulers import JobRequest
from clusters.schedulers.checks import check_request
from clusters.transports.keys import parse_host_keys

_SAMPLE = JobRequest("qb-sample", "/sample", Resources(walltime=3600))
_CLOCK = re.compile(r"(?:([0-9]{1,4})-)?([0-9]{1,6}):([0-5][0-9]):([0-5][0-9])")


def check_name(field: str, name: str) -> None:
    """A queue's or an allocation's name must fit into a directive."""
    try:
        check_request(replace(_SAMPLE, resources=Resources(**{field: name})))  # type: ignore[arg-type]
    except ResourceError as error:
        raise ValidationError(str(error)) from None


def check_options(scheduler: str, options: object) -> None:
    adapter = schedulers.get(scheduler)
    for name in _text_by_name(options, '{"gpu_resource": "gpu"}'):
        if name not in adapter.options:
            known = ", ".join(adapter.options) or "none"
            raise ValidationError(f"{adapter.title} has no option {name!r}. It has: {known}.")
    _check_job(scheduler, replace(_SAMPLE, options=options))  # type: ignore[arg-type]


def check_directives(scheduler: str, directives: tuple[str, ...]) -> None:
    if not scheduler:  # a draft's, which is not known yet
        return
    if directives and scheduler == "direct":
        raise ValidationError("This cluster has no scheduler to pass directives to.")
    _check_job(scheduler, replace(_SAMPLE, site_directives=directives))


def check_launcher_args(scheduler: str, flags: object) -> None:
    for name, text in _text_by_name(flags, '{"mpirun": "--bind-to none"}').items():
        try:
            launch = launchers.Launch(_SAMPLE.resources, scheduler, tuple(shlex.split(text)))
            launchers.get(name).command(launch)
        except ValueError as error:
            raise ValidationError(f"{name}: {error}") from None


def host_key_lines(text: str) -> str:
    try:
        return "\n".join(parse_host_keys(text))
    except ValueError as error:
        raise ValidationError(str(error)) from None


def read_walltime(text: str) -> timedelta:
    if not (clock := _CLOCK.fullmatch(text.strip())):
        raise ValidationError(
            f"Write {text!r} as HH:MM:SS, such as 01:30:00 or 48:00:00. Schedulers disagree on "
            "shorter forms."
        )
    days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
    return timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)


def _check_job(scheduler: str, request: JobRequest) -> None:
    try:
        schedulers.get(scheduler).directives(request)
    except ResourceError as error:
        raise ValidationError(str(error).removesuffix(" Ask its admin to correct it.")) from None


def _text_by_name(value: object, example: str) -> dict[str, str]:
    if not isinstance(value, dict) or not all(isinstance(v, str) for v in value.values()):
        raise ValidationError(f"Give names with text in double quotes, such as {example}.")
    return value
