"""Changing one's password, or setting the first one after signing in by a link."""

from typing import Any

from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.contrib.auth.views import PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.core.exceptions import PermissionDenied
from django.forms import BaseForm
from django.http import HttpResponse
from django.urls import reverse_lazy

from portal.models import Identity
from portal.users import tokens


class SetOrChangePasswordView(SuccessMessageMixin[Any], PasswordChangeView):
    template_name = "registration/password.html"
    success_url = reverse_lazy("profile")
    success_message = "Your password is saved."

    def get_form_class(self) -> type[BaseForm]:
        user = self.request.user
        has_password = isinstance(user, User) and user.password and user.has_usable_password()
        if (
            isinstance(user, User)
            and not has_password
            and Identity.objects.filter(user=user).exists()
        ):
            # A password would still work after the provider has removed the user.
            raise PermissionDenied("You sign in through single sign-on, and need no password here.")
        return PasswordChangeForm if has_password else SetPasswordForm

    def form_valid(self, form: Any) -> HttpResponse:
        tokens.mark_own_password_change(form.user)
        return super().form_valid(form)
