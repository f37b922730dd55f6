"""Create and manage projects. Roles are checked under the lock, as they may be changing."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.http import Http404

from clusters.text import UNSTORABLE
from experiments.errors import ActionError
from experiments.models import Membership, Project, Role
from experiments.services import locks, text_checks
from experiments.spec import SpecError

MAX_NAME = 160
MAX_DESCRIPTION = 2000


def create(user: User, name: str, description: str = "") -> Project:
    project = Project()
    _fill(project, name, description)
    with _unique_name(project):
        project.save()
        Membership.objects.create(project=project, user=user, role=Role.OWNER)
    return project


def change(
    project: Project, user: User, name: str | None = None, description: str | None = None
) -> None:
    with _locked_as_owner(project, user):
        _fill(project, name, description)
        with _unique_name(project):
            project.save(update_fields=["name", "description"])


def delete(project: Project, user: User) -> None:
    try:
        with _locked_as_owner(project, user):
            if project.is_private:
                raise ActionError("A private project cannot be deleted.")
            project.deleted.update(project_name=project.name)
            project.delete()
    except IntegrityError:  # also for an experiment that arrived meanwhile
        message = "It still holds experiments. Move or delete them first, archived ones too."
        raise ActionError(message) from None


def add_member(project: Project, user: User, name: str, role: str) -> Membership:
    with _locked_as_owner(project, user):
        if project.is_private:
            raise ActionError("A private project takes no members. Make a project to share.")
        member = _user_named(text_checks.clean_line("user", name, 150, "The user name"))
        if project.memberships.filter(user=member).exists():
            raise SpecError.at("user", f"{member} is already a member.")
        return Membership.objects.create(project=project, user=member, role=_role(role))


def set_role(project: Project, user: User, name: str, role: str) -> Membership:
    with _locked_as_owner(project, user):
        membership = _membership(project, name)
        if _role(role) != Role.OWNER:
            _require_another_owner(membership)
        membership.role = role
        membership.save(update_fields=["role"])
        return membership


def remove_member(project: Project, user: User, name: str) -> None:
    """Anyone may leave. They go on seeing their own experiments, but cannot delete or move them."""
    with locks.project(project) if name == user.username else _locked_as_owner(project, user):
        membership = _membership(project, name)
        _require_another_owner(membership)
        membership.delete()


def require_owner(project: Project, user: User) -> None:
    if not Project.objects.restrict(user, "manage").filter(pk=project.pk).exists():
        raise PermissionDenied("Only the project's owners may do this.")


def free_name(project: Project, name: str) -> str:
    name = text_checks.clean_line("name", name, MAX_NAME)
    if name == project.name:
        return name
    if project.is_private:
        raise SpecError.at("name", "A private project keeps its name.")
    if name.startswith("~"):
        raise SpecError.at("name", "Names that start with ~ are those of private projects.")
    if Project.objects.filter(name__iexact=name).exclude(pk=project.pk).exists():
        raise _name_taken(name)
    return name


def _fill(project: Project, name: str | None, description: str | None) -> None:
    if description is not None:
        project.description = text_checks.clean_text("description", description, MAX_DESCRIPTION)
    if name is not None:
        project.name = free_name(project, name)


@contextmanager
def _unique_name(project: Project) -> Iterator[None]:
    try:
        with transaction.atomic():
            yield
    except IntegrityError:
        raise _name_taken(project.name) from None


def _name_taken(name: str) -> SpecError:
    return SpecError.at("name", f"There is already a project {name}. Its owners can add you.")


@contextmanager
def _locked_as_owner(project: Project, user: User) -> Iterator[None]:
    with locks.project(project):
        require_owner(project, user)
        yield


def _user_named(name: str) -> User:
    ignoring_case = list(User.objects.filter(username__iexact=name, is_active=True))
    found = [it for it in ignoring_case if it.username == name] or ignoring_case
    if len(found) != 1:
        raise SpecError.at("user", f"There is no user {name}. Their profile page gives the name.")
    return found[0]


def _role(role: str) -> str:
    if role not in Role.values:
        raise SpecError.at("role", "The role is owner, editor or viewer.")
    return role


def _membership(project: Project, name: str) -> Membership:
    named = project.memberships.select_related("user").filter(user__username=name)
    membership = None if UNSTORABLE.search(name) else named.first()
    if membership is None:
        raise Http404("The project has no such member.")
    return membership


def _require_another_owner(leaving: Membership) -> None:
    if leaving.project.is_private:
        raise ActionError("Your private project stays yours.")
    owners = leaving.project.memberships.filter(role=Role.OWNER, user__is_active=True)
    if not owners.exclude(pk=leaving.pk).exists() and leaving.role == Role.OWNER:
        raise ActionError(f"{leaving.user} is the only owner. Make somebody else an owner first.")
