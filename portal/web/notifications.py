"""The page on which a user chooses their notifications, and sees the latest."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from experiments.errors import ActionError
from experiments.models.notice import Notice, Occasion
from experiments.notifications import create, subscriptions
from portal.forms import MergingForm
from portal.users.current import current_user
from portal.web.form_errors import as_form_errors

SHOWN = 20


class SubscriptionForm(MergingForm, forms.Form):
    occasions = forms.MultipleChoiceField(
        choices=Occasion.choices, required=False, widget=forms.CheckboxSelectMultiple
    )
    by_email = forms.BooleanField(required=False)
    webhook = forms.CharField(
        label="Webhook URL", required=False, widget=forms.PasswordInput({"autocomplete": "off"})
    )
    remove_webhook = forms.BooleanField(required=False)


@require_http_methods(["GET", "HEAD", "POST"])
def notifications_page(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    present = subscriptions.read(user)
    if request.method != "POST":
        form = SubscriptionForm(initial=present)
    elif (form := SubscriptionForm(request.POST, initial=present)).is_valid():
        given = dict(form.cleaned_data)
        if not (given["webhook"] or given["remove_webhook"]):
            del given["webhook"]
        with as_form_errors(form):
            subscriptions.change(user, given)
            messages.success(request, "Your choices are saved.")
            return redirect("notifications")
    notices = list(
        Notice.objects.filter(user=user, is_wanted=True).prefetch_related("deliveries")[:SHOWN]
    )
    context = {
        "form": form,
        "webhook_host": present["webhook_host"],
        "allowed_hosts": settings.WEBHOOK_HOSTS,
        "has_mail_server": bool(settings.EMAIL_HOST),
        "notices": notices,
        "is_sending": any(
            it.due_at and not it.error for notice in notices for it in notice.deliveries.all()
        ),
    }
    return render(request, "profile/notifications.html", context)


@require_POST
def send_test(request: HttpRequest) -> HttpResponse:
    try:
        create.notify_test(current_user(request))
    except ActionError as error:
        messages.error(request, str(error))
    return redirect("notifications")
