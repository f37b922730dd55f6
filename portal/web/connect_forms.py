"""The forms of the guided page that connects a cluster."""

import re
from typing import Any

from django import forms
from django.contrib.auth.models import User

from clusters.models import Account
from clusters.sites import connecting

_ADDRESS = re.compile(
    r"(?:ssh\s+|ssh://)?(?:(?P<user>\S+)@)?"
    r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[^\s:@]+))(?:(?::|\s+-p\s*)(?P<port>[0-9]{1,5}))?"
)


def _line(example: str = "") -> forms.Widget:
    return forms.TextInput({"placeholder": example, "autocapitalize": "off", "spellcheck": "false"})


def _name_field(default: str) -> forms.Field:
    about = f"What experiments call it. By default, {default}."
    return forms.SlugField(required=False, max_length=50, widget=_line(), help_text=about)


def _split_address(text: str) -> tuple[str, str, int]:
    if not (found := _ADDRESS.fullmatch(text)):
        raise forms.ValidationError("Write it as login@host, or login@host:port.")
    return found["user"] or "", found["ipv6"] or found["host"], int(found["port"] or 22)


class AddressForm(forms.Form):
    prefix = "host"

    address = forms.CharField(
        label="Your login",
        widget=_line("ada@login.example.org"),
        help_text="As you give it to ssh. Add :PORT if that is not 22.",
    )
    name = _name_field("the host's name")
    jump = forms.CharField(
        label="Jump host",
        required=False,
        widget=_line(),
        help_text="Only if the portal must go through one. It gets the same login name.",
    )

    def clean_address(self) -> tuple[str, str, int]:
        parts = _split_address(self.cleaned_data["address"])
        if not parts[0]:
            raise forms.ValidationError(f"Add your login name there, as in ada@{parts[1]}.")
        return parts

    def clean_jump(self) -> tuple[str, str, int]:
        return _split_address(text) if (text := self.cleaned_data["jump"]) else ("", "", 22)

    def connect(self, user: User) -> Account:
        username, host, port = self.cleaned_data["address"]
        jump_user, jump_host, jump_port = self.cleaned_data["jump"]
        if jump_user not in ("", username):
            raise forms.ValidationError("The jump host must take the same login name.")
        address = connecting.Address(host, port, jump_host=jump_host, jump_port=jump_port)
        return connecting.connect_host(user, address, username, self.cleaned_data["name"])


class AliasForm(forms.Form):
    """Only for the user whose ssh set-up it is: see `machine_user`."""

    prefix = "alias"

    alias = forms.CharField(
        label="ssh alias",
        widget=_line("hpc"),
        help_text="From ~/.ssh/config on this machine. Its keys, agent and jump hosts are used.",
    )
    name = _name_field("the alias")

    def connect(self, user: User) -> Account:
        return connecting.connect_alias(user, **self.cleaned_data)


class FirstJobForm(forms.Form):
    command = forms.CharField(widget=_line(), initial='echo "Hello from $(hostname)"')

    def document(self, account: Account) -> dict[str, Any]:
        command = self.cleaned_data["command"]
        return {"name": "First job", "cluster": account.cluster.name, "command": command}
