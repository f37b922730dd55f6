"""The pages on which users connect their accounts. Nobody else reaches them, not even an admin."""

from typing import Any

from django.contrib import messages
from django.db import IntegrityError, transaction
from django.db.models import ProtectedError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from clusters import selftest
from clusters.connections import accounts
from clusters.models import Account, Request
from clusters.selftest.steps import Progress
from clusters.transports import keys
from clusters.worker import prompts, requests
from portal.users.account_forms import (
    CertificateForm,
    KeyForm,
    NewAccountForm,
    SettingsForm,
)
from portal.users.current import current_user

_NEW_KEY = "The key is replaced. Install its public half on the cluster, and run the self-test."


@require_http_methods(["GET", "HEAD", "POST"])
def account_list(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    form = NewAccountForm(user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            with transaction.atomic():
                account = accounts.create_account(user, **form.cleaned_data)
        except IntegrityError:  # the form was sent twice
            return redirect("accounts")
        return redirect("account-connect", account.pk)
    context = {"accounts": user.accounts.select_related("cluster"), "form": form}
    return render(request, "accounts/list.html", context)


@require_safe
@never_cache
def account_page(request: HttpRequest, pk: int) -> HttpResponse:
    account = own_account(request, pk)
    return redirect("account-connect", pk) if account.cluster.is_draft else _page(request, account)


@require_safe
@never_cache
def activity(request: HttpRequest, pk: int) -> HttpResponse:
    """The part of the page that follows a self-test or a sign-in."""
    context = _activity(own_account(request, pk))
    task = context["task"]
    if task and task.state == Request.State.ASKING and task.sealing_key == request.GET.get("shown"):
        return HttpResponse(status=204)  # rendering the form again would clear it
    return render(request, "accounts/activity.html", context)


@require_POST
def start(request: HttpRequest, pk: int, kind: str) -> HttpResponse:
    account = own_account(request, pk)
    requests.create(account, kind)
    return redirect(account)


@require_POST
@sensitive_post_parameters()
def answer(request: HttpRequest, pk: int) -> HttpResponse:
    """Answer a server's question, or give up the login that it belongs to."""
    task = get_object_or_404(Request, pk=pk, account__user=current_user(request))
    if "give_up" in request.POST:
        prompts.give_up(task)
    elif not prompts.answer(task, request.POST.get("key", ""), request.POST.getlist("answer")):
        messages.error(request, "That question is no longer open, so the answer was not sent.")
    if "guided" in request.POST:
        return redirect("account-connect", task.account_id)
    if task.kind in (selftest.SELF_TEST, selftest.SIGN_IN):
        return redirect("account", task.account_id)
    return redirect("admin:clusters_cluster_request", task.pk)


@require_POST
def save_settings(request: HttpRequest, pk: int) -> HttpResponse:
    account = own_account(request, pk)
    form = SettingsForm(request.POST, instance=own_account(request, pk))
    if not form.is_valid():
        return _page(request, account, settings_form=form)
    form.apply()
    messages.success(request, "The settings are saved.")
    return redirect(account)


@require_POST
@sensitive_post_parameters()
def upload_key(request: HttpRequest, pk: int) -> HttpResponse:
    account, form = own_account(request, pk), KeyForm(request.POST)
    if not form.is_valid():
        return _page(request, account, key_form=form)
    accounts.set_key(account, *form.cleaned_data["pair"])
    messages.success(request, "The account now uses your key. Run the self-test.")
    return redirect(account)


@require_POST
def generate_key(request: HttpRequest, pk: int) -> HttpResponse:
    account = own_account(request, pk)
    accounts.set_key(account, *keys.generate_key())
    messages.success(request, _NEW_KEY)
    return redirect(account)


@require_POST
@sensitive_post_parameters()
def save_certificate(request: HttpRequest, pk: int) -> HttpResponse:
    account = own_account(request, pk)
    form = CertificateForm(account, request.POST)
    if not form.is_valid():
        return _page(request, account, certificate_form=form)
    form.apply()
    certificate = form.cleaned_data["certificate"]
    messages.success(request, f"The certificate is {'saved' if certificate else 'removed'}.")
    return redirect(account)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    account = own_account(request, pk)
    try:
        account.delete()
    except ProtectedError:
        messages.error(request, accounts.IN_USE)
        return redirect(account)
    advice = "" if account.cluster.acts_as_portal else " Take its key out of authorized_keys too."
    messages.success(request, f"{account} is removed.{advice}")
    return redirect("accounts")


def own_account(request: HttpRequest, pk: int) -> Account:
    return get_object_or_404(current_user(request).accounts.select_related("cluster"), pk=pk)


def _tasks(account: Account) -> list[Request]:
    """The latest self-test and the latest sign-in, open ones first and then the newer."""
    latest = (
        account.requests.filter(kind=k).last() for k in (selftest.SELF_TEST, selftest.SIGN_IN)
    )
    return sorted(filter(None, latest), key=lambda task: (not task.is_open, -task.pk))


def _activity(account: Account) -> dict[str, Any]:
    task = next(iter(_tasks(account)), None)
    account.refresh_from_db()  # at least as new as the task
    is_test = task and task.kind == selftest.SELF_TEST
    progress = Progress.load(task.result) if task and is_test else None
    return {"account": account, "task": task, "progress": progress}


def _page(request: HttpRequest, account: Account, **bound_forms: object) -> HttpResponse:
    context = {
        "certificate_note": _certificate_note(account),
        "settings_form": SettingsForm(instance=account),
        "key_form": KeyForm(),
        "certificate_form": CertificateForm(account),
    }
    return render(request, "accounts/detail.html", context | _activity(account) | bound_forms)


def _certificate_note(account: Account) -> str:
    if not account.certificate:
        return ""
    try:
        end = keys.check_certificate(account.certificate, account.public_key)
    except ValueError as error:
        return str(error)
    return f"The certificate is valid {f'until {end:%Y-%m-%d %H:%M} UTC' if end else 'for ever'}."
