"""What a new portal is given: an admin, a cluster named `local`, a token, and the demo."""

import getpass
import os
from functools import partial
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import transaction
from knox.auth import TokenAuthentication
from knox.models import AuthToken
from rest_framework.exceptions import AuthenticationFailed

from clusters.accounts import create_account
from clusters.models import Cluster
from experiments import submission, uploads
from experiments.models import Experiment
from experiments.spec import load
from experiments.spec.bundle import pack_directory
from portal.serve import ServeError

DEMO = Path(__file__).parents[1] / "demo" / "experiment.yaml"
FEWEST_SLOTS = 4


def prepare() -> User:
    """Bring the database up to date. Returns the first admin."""
    call_command("migrate", verbosity=0)
    with transaction.atomic():
        if not User.objects.exists():
            _add_local_cluster(User.objects.create_superuser("admin"))
    return first_admin()


def first_admin() -> User:
    admin = User.objects.filter(is_superuser=True, is_active=True).order_by("pk").first()
    if admin is None:
        raise ServeError("This portal has no active admin. `manage.py createsuperuser` makes one.")
    return admin


def new_token(user: User) -> str:
    return str(AuthToken.objects.create(user)[1])


def tell_clients(url: str, admin: User) -> None:
    """Leave the files by which client commands on this machine find the portal."""
    home: Path = settings.HOME
    (home / "url").write_text(f"{url}\n")
    try:
        TokenAuthentication().authenticate_credentials((home / "token").read_bytes().strip())
    except (OSError, ValueError, AuthenticationFailed):
        with open(os.open(home / "token", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as f:
            f.write(f"{new_token(admin)}\n")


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
        slots=max(os.cpu_count() or 1, FEWEST_SLOTS),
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
