"""The page on which users make and revoke their API tokens."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_variables
from django.views.decorators.http import require_http_methods, require_POST

from experiments.models.api import Token
from portal.users import tokens
from portal.users.current import current_user

_LIFETIMES = [
    (7, "In a week"),
    (30, "In 30 days"),
    (90, "In 90 days"),
    (365, "In a year"),
    (0, "Never"),
]


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, widget=forms.TextInput({"placeholder": "laptop"}))
    access = forms.ChoiceField(choices=[("write", "Read and write"), ("read", "Read only")])
    days = forms.TypedChoiceField(label="Expires", choices=_LIFETIMES, coerce=int, initial=90)

    def __init__(self, user: User, *args: Any) -> None:
        super().__init__(*args)
        self._user = user

    def clean_name(self) -> str:
        """This also keeps a reload from making a second token."""
        name: str = self.cleaned_data["name"]
        if Token.objects.filter(user=self._user, name=name).exists():
            raise forms.ValidationError("You have a token of this name. Its secret is shown once.")
        return name


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
@sensitive_variables("secret")
def token_list(request: HttpRequest) -> HttpResponse:
    """A new secret is in the POST's own reply, as a redirect would have to keep it somewhere."""
    user, made, secret = current_user(request), None, ""
    form = TokenForm(user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        data = form.cleaned_data
        end = timezone.now() + timedelta(days=data["days"]) if data["days"] else None
        read_only = data["access"] == "read"
        made, secret = tokens.issue(user, data["name"], read_only=read_only, expires_at=end)
        form = TokenForm(user)
    portal = request.build_absolute_uri(reverse("home")).rstrip("/")
    context = {"tokens": Token.objects.filter(user=user), "form": form, "portal": portal}
    # The secret is a callable, since Django's debug log prints a template's context.
    fresh = {"made": made, "secret": lambda: secret}
    return render(request, "profile/tokens.html", context | fresh)


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(Token, user=current_user(request), pk=pk)
    others = tokens.revoke(token) - 1
    also = f", with the {others} that it made" if others else ""
    messages.success(request, f"Token {token} is revoked{also}.")
    return redirect("tokens")
