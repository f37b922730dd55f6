"""The list of projects, and a project's page."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, F, OuterRef, QuerySet, Subquery, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from experiments.models import Experiment, Job, Project, Role, Run
from experiments.queries import usage
from experiments.services import projects
from portal.forms import MergingForm
from portal.users.current import current_user
from portal.web.form_errors import as_form_errors, as_messages

PAGE_SIZE = 25
DELETIONS_SHOWN = 10


class ProjectForm(MergingForm, forms.Form):
    name = forms.CharField(
        max_length=projects.MAX_NAME, help_text="Experiment files give it as their project."
    )
    description = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 3, "class": "prose"})
    )


class MemberForm(forms.Form):
    user = forms.CharField(
        label="User name",
        max_length=150,
        widget=forms.TextInput({"autocapitalize": "none", "autocomplete": "off"}),
    )
    role = forms.ChoiceField(choices=Role.choices, initial=Role.EDITOR)


@require_http_methods(["GET", "HEAD", "POST"])
def project_list(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    form = ProjectForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with as_form_errors(form):
            return redirect(projects.create(user, **form.cleaned_data))
    own = usage.overview(user).prefetch_related("memberships__user")
    context = {"form": form, "projects": own.order_by(F("private_to").asc(nulls_last=True), "name")}
    return render(request, "projects/list.html", context)


@require_safe
def project_page(request: HttpRequest, pk: int) -> HttpResponse:
    return _page(request, pk)


@require_POST
def change(request: HttpRequest, pk: int) -> HttpResponse:
    project = _find_owned(request, pk)
    form = ProjectForm(request.POST, initial=vars(project).copy())
    if form.is_valid():
        with as_form_errors(form):
            projects.change(project, current_user(request), **form.cleaned_data)
            messages.success(request, "The project is saved.")
            return redirect(project)
    return _page(request, pk, form=form)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    project = _find(request, pk)
    with as_messages(request):
        projects.delete(project, current_user(request))
        messages.success(request, f"{project} is deleted.")
        return redirect("projects")
    return redirect("project", pk)


@require_POST
def add_member(request: HttpRequest, pk: int) -> HttpResponse:
    project, form = _find_owned(request, pk), MemberForm(request.POST)
    if form.is_valid():
        with as_form_errors(form):
            name, role = form.cleaned_data["user"], form.cleaned_data["role"]
            added = projects.add_member(project, current_user(request), name, role)
            messages.success(request, f"{added.user} has joined as {role}.")
            return redirect(project)
    return _page(request, pk, member_form=form)


@require_POST
def set_role(request: HttpRequest, pk: int) -> HttpResponse:
    project = _find(request, pk)
    name, role = request.POST.get("user", ""), request.POST.get("role", "")
    with as_messages(request):
        projects.set_role(project, current_user(request), name, role)
        messages.success(request, f"{name} is now {'a' if role == Role.VIEWER else 'an'} {role}.")
    return redirect(project)


@require_POST
def remove_member(request: HttpRequest, pk: int) -> HttpResponse:
    project, user, name = _find(request, pk), current_user(request), request.POST.get("user", "")
    with as_messages(request):
        projects.remove_member(project, user, name)
        if name == user.username:
            messages.success(request, f"You have left {project}.")
            return redirect("projects")
        kept = project.experiments.filter(account__user__username=name).exists()
        rest = " They can still see their own experiments here, but not delete or move them."
        messages.success(request, f"{name} is no longer a member.{rest if kept else ''}")
    return redirect(project)


def _find(request: HttpRequest, pk: int) -> Project:
    return get_object_or_404(Project.objects.restrict(request.user), pk=pk)


def _find_owned(request: HttpRequest, pk: int) -> Project:
    project = _find(request, pk)
    projects.require_owner(project, current_user(request))
    return project


def _page(request: HttpRequest, pk: int, **bound_forms: forms.Form) -> HttpResponse:
    project = get_object_or_404(usage.overview(current_user(request)), pk=pk)
    experiments = Experiment.objects.restrict(request.user).filter(project=project)
    page = Paginator(experiments, PAGE_SIZE).get_page(request.GET.get("page"))
    members = project.memberships.select_related("user").order_by("user__username")
    context = {
        "project": project,
        "page": page,
        "experiments": _with_list_columns(experiments)[(page.number - 1) * PAGE_SIZE :][:PAGE_SIZE],
        "members": members,
        "hours": usage.hours_by_user(project),
        "roles": Role.choices,
        "deleted": project.deleted.select_related("user", "cluster")[:DELETIONS_SHOWN],
        "form": ProjectForm(initial={"name": project.name, "description": project.description}),
        "member_form": MemberForm(),
    }
    return render(request, "projects/detail.html", context | bound_forms)


def _with_list_columns(experiments: QuerySet[Experiment]) -> QuerySet[Experiment]:
    runs = Run.objects.filter(experiment=OuterRef("pk")).order_by().values("experiment")
    jobs = Job.objects.filter(experiment=OuterRef("pk")).order_by().values("experiment")
    return (
        experiments.select_related("account__user")
        .defer("document", "site", "prior", "notes")
        .annotate(
            run_count=Subquery(runs.annotate(n=Count("pk")).values("n")),
            node_hours=Subquery(jobs.annotate(n=Sum(F("node_seconds") / 3600)).values("n")),
        )
    )
