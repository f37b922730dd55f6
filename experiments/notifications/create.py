"""Store each notice once, with a delivery for each of its user's channels."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.urls import get_script_prefix, reverse
from django.utils import timezone

from clusters.models import Account
from experiments.errors import ActionError
from experiments.models import Experiment
from experiments.models.notice import Delivery, Notice, Occasion
from experiments.notifications import subscriptions

MAX_TEXT = 2000
MIN_TEST_INTERVAL = timedelta(minutes=1)


def wants(experiment: Experiment, occasion: Occasion) -> bool:
    asked = experiment.spec.notify
    return occasion in (
        subscriptions.for_user(experiment.account.user).occasions if asked is None else asked
    )


def notify_experiment(
    experiment: Experiment,
    occasion: Occasion,
    title: str,
    text: str,
    path: str = "",
    *,
    is_wanted: bool | None = None,
) -> None:
    _record(
        Notice(
            user=experiment.account.user,
            experiment=experiment,
            occasion=occasion,
            is_wanted=wants(experiment, occasion) if is_wanted is None else is_wanted,
            subject=f"{experiment.name}: {title}",
            text=text,
            path=path or experiment.get_absolute_url(),
        )
    )


def notify_account(account: Account, text: str) -> None:
    _record(
        Notice(
            user=account.user,
            account=account,
            occasion=Occasion.SIGN_IN,
            is_wanted=Occasion.SIGN_IN in subscriptions.for_user(account.user).occasions,
            subject=f"{account}: {account.get_status_display().lower()}",
            text=text,
            path=account.get_absolute_url(),
        )
    )


def notify_test(user: User) -> Notice:
    if not subscriptions.channels(subscriptions.for_user(user)):
        raise ActionError("There is nowhere to send it. Set up e-mail or a webhook first.")
    tests = Notice.objects.filter(user=user, experiment=None, account=None)
    if tests.filter(created_at__gt=timezone.now() - MIN_TEST_INTERVAL).exists():
        raise ActionError("A test was sent less than a minute ago.")
    notice = Notice(
        user=user,
        occasion=Occasion.FINISH,
        is_wanted=True,
        subject="A test from qboard",
        text="This is a test. Notifications about your experiments will arrive like this one.",
        path=reverse("notifications"),
    )
    _record(notice)
    return notice


def _record(notice: Notice) -> None:
    notice.subject = " ".join(notice.subject.split())[:300]  # it becomes an e-mail's header
    notice.text, notice.path = notice.text[:MAX_TEXT], notice.path.removeprefix(get_script_prefix())
    sends = notice.is_wanted and notice.user.is_active
    channels = subscriptions.channels(subscriptions.for_user(notice.user)) if sends else []
    try:
        with transaction.atomic():
            notice.save()
            Delivery.objects.bulk_create(Delivery(notice=notice, channel=it) for it in channels)
    except IntegrityError:  # another worker was quicker, or the experiment has been deleted
        pass
