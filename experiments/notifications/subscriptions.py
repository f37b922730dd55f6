"""Read and change a user's notification settings."""

import contextlib
from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User

from clusters import encryption
from clusters.errors import LoginRefused
from experiments.models.notice import Delivery, Occasion, Subscription
from experiments.notifications import webhooks
from experiments.spec import SpecError


def for_user(user: User) -> Subscription:
    return Subscription.objects.filter(user=user).first() or Subscription(user=user)


def channels(subscription: Subscription) -> list[str]:
    usable = {
        Delivery.Channel.EMAIL: settings.EMAIL_HOST
        and subscription.by_email
        and subscription.user.email,
        Delivery.Channel.WEBHOOK: subscription.encrypted_webhook,
    }
    return [channel for channel, is_usable in usable.items() if is_usable]


def webhook(subscription: Subscription) -> str:
    """Its URL, or an empty string if there is none or it cannot be decrypted."""
    with contextlib.suppress(LoginRefused):
        return subscription.encrypted_webhook and encryption.decrypt(subscription.encrypted_webhook)
    return ""


def read(user: User) -> dict[str, Any]:
    """The settings as shown to the user. The webhook's URL is a secret, so only its host is."""
    subscription = for_user(user)
    return {
        "occasions": subscription.occasions,
        "by_email": subscription.by_email,
        "webhook_host": webhooks.host_of(webhook(subscription)),
    }


def change(user: User, given: Mapping[str, Any]) -> None:
    """What is not given stays as it is. An empty `webhook` removes it."""
    fields: dict[str, Any] = {}
    if "occasions" in given:
        fields["occasions"] = [it for it in Occasion.values if it in given["occasions"]]
    if "by_email" in given:
        fields["by_email"] = given["by_email"]
    if "webhook" in given:
        url = given["webhook"]
        if url and (problem := webhooks.refusal_reason(url)):
            raise SpecError.at("webhook", problem)
        fields["encrypted_webhook"] = url and encryption.encrypt(url)
    Subscription.objects.update_or_create(user=user, defaults=fields)
