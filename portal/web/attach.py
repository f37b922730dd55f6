"""The page that lists the jobs that the user sent by hand, and attaches one."""

from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from clusters.models import Account, Request
from experiments.errors import ActionError
from experiments.models import Experiment, Project
from experiments.services import attachment
from experiments.spec import SpecError
from portal.users.current import current_user

FRESH_FOR = timedelta(minutes=1)  # an older list is made again when the page opens


@require_http_methods(["GET", "HEAD", "POST"])
def attach_page(request: HttpRequest) -> HttpResponse:
    """POST attaches `job`, or without one makes a new list."""
    user = current_user(request)
    own = Account.objects.filter(user=user).select_related("cluster").order_by("cluster__name")
    accounts = [it for it in own if attachment.is_supported(it)]
    named = (it for it in accounts if it.cluster.name == request.GET.get("cluster"))
    account = next(named, accounts[0] if accounts else None)
    if account is None:
        return render(request, "attach/page.html", {"has_accounts": bool(own)})
    refusal = ""
    if request.method == "POST":
        try:
            return _start(request, user, account)
        except SpecError as error:
            refusal = " ".join(problem.message for problem in error.problems)
        except ActionError as error:
            refusal = str(error)
    asked = request.GET.get("request", "")
    is_id = asked.isdecimal() and len(asked) < 19
    task = account.requests.filter(kind=attachment.ATTACH, pk=asked).first() if is_id else None
    if task and task.state == Request.State.DONE:
        page = reverse("experiment", args=[task.result["experiment"]])
        is_poll = "HX-Request" in request.headers
        return HttpResponse(headers={"HX-Redirect": page}) if is_poll else redirect(page)
    projects = Project.objects.restrict(user, "edit").filter(private_to=None)
    context: dict[str, Any] = {"accounts": accounts, "account": account, "task": task}
    context["projects"] = projects
    context |= {"refusal": refusal, "typed": request.POST or (task and task.arguments)}
    return render(request, "attach/page.html", context | _offered(user, account))


def _start(request: HttpRequest, user: User, account: Account) -> HttpResponse:
    query: dict[str, object] = {"cluster": account.cluster.name}
    if "job" in request.POST:
        given = {it: request.POST.get(it, "").strip() for it in ("project", "directory")}
        task = attachment.attach(user, account.cluster.name, request.POST["job"], **given)
        query["request"] = task.pk
    else:
        attachment.offer(user, account.cluster.name)
    return redirect(f"{reverse('attach')}?{urlencode(query)}")


def _offered(user: User, account: Account) -> dict[str, Any]:
    listing = account.requests.filter(kind=attachment.OFFER).last()
    jobs = listing.result.get("jobs", []) if listing else []
    visible = Experiment.objects.restrict(user).filter(pk__in=[it["experiment"] for it in jobs])
    still_there = set(visible.values_list("pk", flat=True))
    rows = [
        job
        | {
            "submitted_at": job["submitted_at"] and datetime.fromisoformat(job["submitted_at"]),
            "is_attached": job["experiment"] in still_there,
        }
        for job in jobs
    ]
    is_stale = listing is None or (
        not listing.is_open and timezone.now() - listing.created_at > FRESH_FOR
    )
    return {"listing": listing, "jobs": rows, "is_stale": is_stale}
