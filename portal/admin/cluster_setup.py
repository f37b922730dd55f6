"""The superuser's steps that need the cluster: pinning its host keys and discovering its queues."""

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.html import format_html

from clusters.models import Account, Cluster, Request
from clusters.models.site import lines
from clusters.sites import setup
from clusters.text import counted
from clusters.transports.keys import fingerprint
from clusters.worker import discovery
from portal.admin.base import render_page
from portal.users.current import current_user


def setup_view(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = get_object_or_404(Cluster, pk=pk)
    account = cluster.accounts.filter(user=current_user(request)).first()
    if request.method == "POST":
        try:
            return _run_step(request, cluster)
        except ValidationError as error:
            messages.error(request, error.messages[0])
            return redirect_to_setup(cluster)
    hops = [
        {"title": title, "step": step, "host": host, "pinned": list(map(fingerprint, lines(keys)))}
        for title, step, host, keys in (
            ("the jump host", "jump_host_keys", cluster.jump_host, cluster.jump_host_keys),
            ("the login host", "host_keys", cluster.host, cluster.host_keys),
        )
        if host
    ]
    suspended = cluster.accounts.filter(status=Account.Status.SUSPENDED)
    context: dict[str, object] = {"cluster": cluster, "account": account, "hops": hops}
    context["suspended"] = suspended
    context["obstacle"] = setup.reason_not_to_resume(cluster) if suspended else ""
    return render_page(request, Cluster, "setup", "Host keys and queues", **context)


def request_view(request: HttpRequest, pk: int) -> HttpResponse:
    """Follow a request, and then let the administrator pick from what it found."""
    kinds = (discovery.HOST_KEYS, discovery.QUEUES)
    task = get_object_or_404(Request, pk=pk, user=current_user(request), kind__in=kinds)
    cluster, is_keys = task.cluster, task.kind == discovery.HOST_KEYS
    if request.method == "POST" and task.state == Request.State.DONE:
        try:
            (_pin if is_keys else _adopt)(request, task, request.POST.getlist("chosen"))
            return redirect_to_setup(cluster)
        except ValidationError as error:
            messages.error(request, error.messages[0])
    keys = [
        {
            "type": key.split()[0],
            "fingerprint": fingerprint(key),
            "is_pinned": key in lines(getattr(cluster, task.arguments["field"])),
        }
        for key in task.result.get("keys", [])
    ]
    title = "Confirm host keys" if is_keys else "Discover queues"
    response = render_page(
        request, Cluster, "request", title, cluster=cluster, task=task, keys=keys
    )
    if task.is_open and task.state != Request.State.ASKING:
        response["Refresh"] = "1"
    return response


def redirect_to_setup(cluster: Cluster) -> HttpResponse:
    return redirect("admin:clusters_cluster_setup", cluster.pk)


def warn_of_suspension(request: HttpRequest, cluster: Cluster, count: int) -> None:
    if count:
        text = 'That suspended {}. <a href="{}">Check the keys and resume them</a>.'
        link = reverse("admin:clusters_cluster_setup", args=[cluster.pk])
        messages.warning(request, format_html(text, counted(count, "account"), link))


def _run_step(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    user, step = current_user(request), request.POST.get("step")
    if step == "resume":
        count = setup.resume_accounts(user, cluster)
        messages.success(request, f"Resumed {counted(count, 'account')}.")
        return redirect_to_setup(cluster)
    if step == "queues":
        task = setup.ask_for_queues(user, cluster)
    else:
        task = setup.ask_for_keys(user, cluster, jump=step == "jump_host_keys")
    return redirect("admin:clusters_cluster_request", task.pk)


def _pin(request: HttpRequest, task: Request, chosen: list[str]) -> None:
    done, suspended = setup.pin(task, chosen)
    messages.success(request, done)
    warn_of_suspension(request, task.cluster, suspended)


def _adopt(request: HttpRequest, task: Request, chosen: list[str]) -> None:
    messages.success(request, setup.adopt(task, chosen))
