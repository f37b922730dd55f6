"""The profile page."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from experiments.models.profile import zone_names
from portal.forms import MergingForm
from portal.users import profiles
from portal.users.current import current_user
from portal.web.form_errors import as_form_errors


def _zones() -> list[tuple[str, str]]:
    named = [(name, name.replace("_", " ")) for name in sorted(zone_names())]
    return [("", f"The portal's ({settings.TIME_ZONE})"), *named]


class ProfileForm(MergingForm, forms.Form):
    first_name = forms.CharField(max_length=150, required=False)
    last_name = forms.CharField(max_length=150, required=False)
    email = forms.EmailField(
        label="E-mail", max_length=254, required=False, help_text="Notifications go here."
    )
    time_zone = forms.ChoiceField(
        choices=_zones, required=False, help_text="Every page gives its times in this zone."
    )


@require_http_methods(["GET", "HEAD", "POST"])
def profile_page(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    if request.method != "POST":
        form = ProfileForm(initial=profiles.read(user))
    elif (form := ProfileForm(request.POST, initial=profiles.read(user))).is_valid():
        with as_form_errors(form):
            given = {name: it for name, it in form.cleaned_data.items() if name in request.POST}
            profiles.change(user, given)
            messages.success(request, "Your profile is saved.")
            return redirect("profile")
    accounts = user.accounts.select_related("cluster")
    context = {"form": form, "accounts": accounts, "portal_zone": settings.TIME_ZONE}
    return render(request, "profile/page.html", context)
