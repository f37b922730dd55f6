"""Setting up a new portal: an admin, a cluster named `local`, a token, and the demo."""

import getpass
import os
from functools import partial
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction

from clusters.connections.accounts import create_account
from clusters.models import Cluster
from experiments.files import uploads
from experiments.models import Experiment
from experiments.services import submission
from experiments.spec import load
from experiments.spec.bundle import pack_directory
from portal.assets import DEMO
from portal.backup import upgrade
from portal.errors import ServeError
from portal.users import tokens

MIN_SLOTS = 4


def prepare() -> User:
    """Bring the database up to date. Returns the first admin."""
    upgrade.migrate()
    with transaction.atomic():
        if not User.objects.exists():
            _add_local_cluster(User.objects.create_superuser("admin"))
    return first_admin()


def first_admin() -> User:
    admin = User.objects.filter(is_superuser=True, is_active=True).order_by("pk").first()
    if admin is None:
        raise ServeError("This portal has no active admin. `qboard admin NAME` makes one.")
    return admin


def make_admin(name: str, *, promote: bool) -> User:
    try:
        name = User._meta.get_field("username").clean(User.normalize_username(name), None)
    except ValidationError as error:
        raise ServeError(f"{name!r} cannot be a user's name. {error.messages[0]}") from None
    user = User.objects.filter(username=name).first() or User.objects.create_superuser(name)
    if not (user.is_superuser and user.is_active):
        if not promote:  # with single sign-on, anybody may have come by that name
            kind = "an ordinary" if user.is_active else "a deactivated"
            raise ServeError(f"{name} is {kind} user. Add --promote to make that user an admin.")
        user.is_superuser = user.is_staff = user.is_active = True
        user.save()
    return user


def known_url() -> str:
    """The public address, or else the one that `qboard serve` last had."""
    try:
        return str(settings.PUBLIC_URL or (settings.HOME / "url").read_text().strip())
    except OSError:
        raise ServeError("QBOARD_PUBLIC_URL is not set, so no link can be made.") from None


def new_token(user: User, name: str) -> str:
    return tokens.issue(user, name)[1]


def write_client_files(url: str, admin: User) -> None:
    """Leave the files by which client commands on this machine find the portal."""
    home: Path = settings.HOME
    (home / "url").write_text(f"{url}\n")
    try:
        token = tokens.find((home / "token").read_text().strip())
    except (OSError, ValueError):
        token = None
    if token is None or token.expired:
        with open(os.open(home / "token", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as f:
            f.write(f"{new_token(admin, 'qboard serve')}\n")


def submit_demo(admin: User) -> Experiment | None:
    """Only a portal that has no experiments yet gets it."""
    if Experiment.objects.exists() or not admin.accounts.filter(cluster__name="local").exists():
        return None
    document = load(DEMO)
    upload = uploads.store(admin, partial(pack_directory, document["code"]["upload"]))
    return submission.submit(admin, document | {"code": {"upload": str(upload.id)}})


def _add_local_cluster(admin: User) -> None:
    cluster = Cluster.objects.create(
        name="local",
        description="This machine",
        transport=Cluster.Transport.LOCAL,
        scheduler="direct",
        workdir=str(settings.HOME / "work"),
        slots=max(os.cpu_count() or 1, MIN_SLOTS),
        poll_interval=2,
        max_polls_per_minute=600,
        file_interval=1,
        grace_period=3,
    )
    try:
        username = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        username = str(os.getuid())
    create_account(admin, cluster, username)
