"""Projects, and the one rule for who may see and do what."""

from typing import ClassVar, Literal, Self, TypeVar

from django.conf import settings
from django.contrib.auth.models import AbstractBaseUser, AnonymousUser, User
from django.db import models
from django.urls import reverse

M = TypeVar("M", bound=models.Model)

# `manage` moves, deletes and adds members. It is for a project's owners, and for the submitter
# while they are a member.
# `operate` causes work under the submitter's cluster login, or shows their `env` values.
Action = Literal["view", "edit", "manage", "operate"]


class Role(models.TextChoices):
    OWNER = "owner"
    EDITOR = "editor"
    VIEWER = "viewer"


class RestrictedQuerySet(models.QuerySet[M]):
    """Pages, the API and TensorBoard reach their objects through `restrict` alone."""

    def restrict(self, user: AbstractBaseUser | AnonymousUser, action: Action = "view") -> Self:
        if not isinstance(user, User) or not user.is_active:
            return self.none()
        experiment: str | None = self.model.EXPERIMENT_PATH  # type: ignore[attr-defined]
        own = models.Q(**{f"{experiment}account__user": user})
        if action == "operate":
            return self.none() if experiment is None else self.filter(own)
        if user.is_superuser and experiment is not None:
            return self.all()
        memberships = Membership.objects.filter(user=user)
        if action == "manage":
            own &= models.Q(**{f"{experiment}project__in": memberships.values("project")})
        if action == "edit":
            memberships = memberships.exclude(role=Role.VIEWER)
        elif action == "manage":
            memberships = memberships.filter(role=Role.OWNER)
        projects = memberships.values("project")
        if experiment is None:
            return self.filter(pk__in=projects)
        return self.filter(own | models.Q(**{f"{experiment}project__in": projects}))


class Project(models.Model):
    EXPERIMENT_PATH: ClassVar[None] = None

    name = models.CharField(max_length=160, unique=True)
    description = models.TextField(blank=True)
    private_to = models.OneToOneField(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        null=True,
        editable=False,
        related_name="private_project",
    )

    objects: ClassVar[RestrictedQuerySet["Project"]] = RestrictedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("project", args=[self.pk])

    @property
    def is_private(self) -> bool:
        return self.private_to_id is not None

    @classmethod
    def private(cls, user: User) -> "Project":
        project = cls.objects.filter(private_to=user).first()
        if project is None:
            name = f"~{user.username}"
            if cls.objects.filter(name=name).exists():  # left by a user who was renamed
                name += f"-{user.pk}"
            project = cls.objects.create(private_to=user, name=name)
            Membership.objects.create(project=project, user=user, role=Role.OWNER)
        return project


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role, default=Role.VIEWER)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership")]

    def __str__(self) -> str:
        return f"{self.user} in {self.project}"
