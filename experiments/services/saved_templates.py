"""Saved templates: experiment files that may lack a name, a cluster and a command."""

from typing import Any

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction

from clusters.models import Cluster
from clusters.resources import ResourceError
from clusters.sites import environments, limits
from clusters.text import UNSTORABLE, shown, unstorable
from experiments.files import uploads
from experiments.models import Template, variables
from experiments.spec import Problem, Spec, SpecError, chains, credentials
from experiments.spec.fields import one_line, plain_key
from experiments.spec.limits import MAX_NAME

MAX_DESCRIPTION = 300


def save(template: Template, user: User) -> None:
    """Raises `SpecError`."""
    describe(template)
    check_document(template, user)
    _store(template)


def rename(template: Template, name: str, description: str) -> None:
    """The document is not checked again, as its cluster may have changed since it was saved."""
    template.name, template.description = name, description
    describe(template)
    _store(template)


def describe(template: Template) -> None:
    """Clean and check its name and description."""
    template.name = _line("name", template.name, MAX_NAME)
    about = template.description.strip()
    template.description = about and _line("description", about, MAX_DESCRIPTION)
    others = Template.objects.filter(user=template.user, name=template.name).exclude(pk=template.pk)
    if others.exists():
        raise _name_taken(template)


def check_document(template: Template, user: User) -> None:
    """Check its experiment file, and link it to its upload so that the upload is kept."""
    template.document = {key: it for key, it in template.document.items() if it not in (None, "")}
    try:
        spec, given = _parse_with_placeholders(template.document)
        variables.require_values(spec.env)
        template.document = credentials.move_to_env(template.document)
        if "cluster" in given:
            _check_cluster(spec, template)
        key = spec.code and spec.code.upload
        template.upload = uploads.find(user, key) if key else None
        if key and template.upload is None:
            raise SpecError.at("code.upload", "This is not the id of code that you have uploaded.")
    except SpecError as error:
        fields = ((f"document.{it.field}".rstrip("."), it.message) for it in error.problems)
        raise SpecError(Problem(*it) for it in fields) from None


def _parse_with_placeholders(document: dict[str, Any]) -> tuple[Spec, set[str]]:
    given = set(map(plain_key, document))
    has_program = given & {"candle", "script", chains.KEY}
    missing = {"name", "cluster", *(() if has_program else ["command"])} - given
    return chains.parse_steps(dict.fromkeys(missing, "later") | document)[0][1], given


def _check_cluster(spec: Spec, template: Template) -> None:
    """Limits are left for the submission, when the run's size is known."""
    named = Cluster.objects.filter(name__iexact=spec.cluster)
    cluster = named.filter(name=spec.cluster).first() or named.first()
    if cluster is None:
        raise SpecError.at("cluster", f"There is no cluster {spec.cluster}.")
    try:
        if spec.resources.queue:
            limits.choose_queue(list(cluster.queues.all()), spec.resources.queue)
    except ResourceError as error:
        raise SpecError.at(error.field, str(error)) from None
    # A template for everyone has no user, and so cannot name a personal environment.
    account = cluster.accounts.filter(user=template.user_id).first()
    known = environments.available(account) if account else cluster.environments.all()
    if spec.environment and spec.environment not in map(str, known):
        message = f"Cluster {cluster} has no environment {spec.environment}."
        raise SpecError.at("environment", message)


def _line(field: str, text: str, longest: int) -> str:
    if found := UNSTORABLE.search(text):
        raise SpecError.at(field, unstorable(found[0]))
    try:
        return one_line(text, longest)
    except ValueError as error:
        raise SpecError.at(field, str(error)) from None


def _store(template: Template) -> None:
    try:
        with transaction.atomic():
            template.save()
    except IntegrityError:  # another request took the name meanwhile
        raise _name_taken(template) from None


def _name_taken(template: Template) -> SpecError:
    return SpecError.at("name", f"There is already a template {shown(template.name)}.")
