"""Send the deliveries that are due. One that fails is tried again, for about a day."""

import smtplib
from datetime import timedelta

from django.conf import settings
from django.core.mail import EmailMessage
from django.utils import timezone

from experiments.models.notice import Delivery, Notice
from experiments.notifications import subscriptions, webhooks

BATCH = 50
PAUSES = [timedelta(minutes=it) for it in (1, 5, 30, 180, 1200)]  # after each try but the last


def send_due() -> None:
    due = Delivery.objects.filter(due_at__lte=timezone.now()).select_related("notice__user")
    for delivery in due.order_by("tries", "id")[:BATCH]:
        row = Delivery.objects.filter(pk=delivery.pk)
        retry_at = timezone.now() + PAUSES[delivery.tries] if delivery.tries < len(PAUSES) else None
        # Claimed first: two workers never both send it, and one that dies leaves it to be retried.
        if row.filter(tries=delivery.tries).update(tries=delivery.tries + 1, due_at=retry_at):
            if problem := _send(delivery):
                row.update(error=problem)
            else:
                row.update(error="", due_at=None, sent_at=timezone.now())


def _send(delivery: Delivery) -> str:
    """Returns what went wrong, if anything."""
    notice = delivery.notice
    subscription = subscriptions.for_user(notice.user)
    if not notice.user.is_active or delivery.channel not in subscriptions.channels(subscription):
        return "Notifications of this kind were turned off before it was sent."
    link = f"{settings.PUBLIC_URL}/{notice.path}" if settings.PUBLIC_URL else ""
    try:
        if delivery.channel == Delivery.Channel.EMAIL:
            _mail(notice, link)
        else:
            webhooks.post(subscriptions.webhook(subscription), notice, link)
    except webhooks.WebhookError as error:
        return str(error)
    except (smtplib.SMTPException, OSError, ValueError) as error:
        return f"The mail server refused it: {str(error)[:300]}".replace("\0", "")
    return ""


def _mail(notice: Notice, link: str) -> None:
    body = f"{notice.text}\n\n{link}".strip() or notice.subject
    headers = {"Auto-Submitted": "auto-generated"}
    subject = notice.subject.replace("=?", "=\u200b?")  # or mail clients decode it (RFC 2047)
    EmailMessage(f"[qboard] {subject}", body, to=[notice.user.email], headers=headers).send()
