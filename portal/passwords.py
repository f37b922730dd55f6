"""Changing one's password, or setting the first one after signing in by a link."""

from typing import Any

from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.contrib.auth.views import PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.forms import BaseForm
from django.urls import reverse_lazy


class PasswordView(SuccessMessageMixin[Any], PasswordChangeView):
    template_name = "registration/password.html"
    success_url = reverse_lazy("home")
    success_message = "Your password is saved."

    def get_form_class(self) -> type[BaseForm]:
        user = self.request.user
        has_one = isinstance(user, User) and user.password and user.has_usable_password()
        return PasswordChangeForm if has_one else SetPasswordForm
