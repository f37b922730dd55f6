"""One guided page, from a cluster's address or a login name to the first job."""

from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import IntegrityError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from clusters import selftest
from clusters.models import Account, Request
from clusters.selftest.steps import Progress, Step, StepStatus
from clusters.sites import connecting, setup
from clusters.transports.keys import fingerprint
from clusters.worker import discovery
from experiments.services import submission
from experiments.spec import SpecError
from portal.users import machine_user
from portal.users.account_forms import SettingsForm
from portal.users.current import current_user
from portal.web.accounts import own_account
from portal.web.connect_forms import AddressForm, AliasForm, FirstJobForm


@require_http_methods(["GET", "HEAD", "POST"])
def start(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    if not user.is_superuser:
        raise PermissionDenied("Only a superuser may add a cluster.")
    kinds: list[type[AliasForm | AddressForm]]
    kinds = [AliasForm, AddressForm] if machine_user.is_machine_user(user) else [AddressForm]
    sent = request.POST.get("form")
    forms = {f"{it.prefix}_form": it(request.POST if it.prefix == sent else None) for it in kinds}
    for form in filter(lambda it: it.is_valid(), forms.values()):
        try:
            account = form.connect(user)
        except ValidationError as error:
            form.add_error(None, error.messages)
        except IntegrityError:
            form.add_error(None, "Another request has just taken this name.")
        else:
            _advance_if_unattended(user, account)
            return redirect("account-connect", account.pk)
    return render(request, "connect/start.html", forms)


@require_safe
@never_cache
def page(request: HttpRequest, pk: int) -> HttpResponse:
    return _page(request, own_account(request, pk))


@require_POST
def advance(request: HttpRequest, pk: int) -> HttpResponse:
    """Take what the present step has asked for, and begin the next."""
    user, account = current_user(request), own_account(request, pk)
    if "username" in request.POST:
        form = SettingsForm(request.POST, instance=own_account(request, pk))
        if not form.is_valid():
            return _page(request, account, settings_form=form)
        form.apply()
    try:
        if "fingerprint" in request.POST:
            _pin(user, account, request.POST["fingerprint"])
        else:
            _begin_request(user, account)
    except ValidationError as error:
        messages.error(request, error.messages[0])
    return redirect("account-connect", pk)


@require_POST
def discard(request: HttpRequest, pk: int) -> HttpResponse:
    account = own_account(request, pk)
    if not account.user.is_superuser:
        return redirect(account)
    connecting.discard_draft(account.cluster)
    return redirect("connect")


@require_POST
def first_job(request: HttpRequest, pk: int) -> HttpResponse:
    account, form = own_account(request, pk), FirstJobForm(request.POST)
    if form.is_valid():
        try:
            return redirect(submission.submit(account.user, form.document(account)).runs.get())
        except SpecError as error:
            form.add_error("command", [it.message for it in error.problems])
    return _page(request, account, job_form=form)


def _pin(user: User, account: Account, chosen: str) -> None:
    task = _latest_request(account)
    if not (_may_pin(user, account) and task and task.state == Request.State.DONE):
        raise ValidationError("No host key is waiting to be confirmed.")
    setup.pin(task, [chosen])
    account.cluster.refresh_from_db()
    if task.account_id:  # it came through the jump host, so the user's key is installed
        _begin_request(user, account)


def _may_pin(user: User, account: Account) -> bool:
    return user.is_superuser and account.cluster.lacks_host_keys


def _advance_if_unattended(user: User, account: Account) -> None:
    """A login with the portal's key waits until the user has installed that."""
    if account.cluster.acts_as_portal or account.cluster.lacks_host_keys:
        with suppress(ValidationError):  # the page offers to try again, and then says why
            _begin_request(user, account)


def _begin_request(user: User, account: Account) -> None:
    cluster = account.cluster
    if _may_pin(user, account):
        setup.ask_for_keys(user, cluster, jump=_lacks_jump_keys(account))
    else:
        connecting.start_self_test(account)


def _lacks_jump_keys(account: Account) -> bool:
    return bool(account.cluster.jump_host and not account.cluster.jump_host_keys)


def _latest_request(account: Account) -> Request | None:
    """That of the present step."""
    cluster = account.cluster
    if not _may_pin(account.user, account):
        return account.requests.filter(kind=selftest.SELF_TEST).last()
    task = cluster.requests.filter(user=account.user, kind=discovery.HOST_KEYS).last()
    wanted = discovery.host_key_arguments(cluster, jump=_lacks_jump_keys(account))
    return task if task and task.arguments == wanted else None


def _page(request: HttpRequest, account: Account, **bound_forms: object) -> HttpResponse:
    task = _latest_request(account)
    if task and task.state == Request.State.ASKING and task.sealing_key == request.GET.get("shown"):
        return HttpResponse(status=204)  # drawing the question again would wipe what was typed
    account.refresh_from_db()  # at least as new as the task
    context: dict[str, object] = {"account": account, "task": task, "is_guided": True}
    context |= {"settings_form": SettingsForm(instance=account), "job_form": FirstJobForm()}
    return render(request, "connect/page.html", context | _step(account, task) | bound_forms)


def _step(account: Account, task: Request | None) -> dict[str, Any]:
    if task and task.kind == discovery.HOST_KEYS:
        keys = [(key.split()[0], fingerprint(key)) for key in task.result.get("keys", [])]
        return {"host_keys": keys, "needs_key": bool(task.account_id and task.error)}
    progress = Progress.load(task.result) if task else Progress()
    login = progress.findings.get(Step.LOGIN)
    is_refused = bool(login and login.outcome is StepStatus.FAILED)
    return {
        "progress": progress,
        "has_sent_job": bool(progress.job and progress.job.id),
        "needs_key": not account.cluster.acts_as_portal
        and not _lacks_jump_keys(account)
        and (task is None or is_refused),
        "has_passed": bool(task and task.state == Request.State.DONE and not progress.has_failed),
    }
