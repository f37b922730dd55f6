"""Forms for a user's own cluster accounts. The pages, the admin and the API share them."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.views.decorators.debug import sensitive_variables

from clusters import selftest
from clusters.connections import accounts
from clusters.models import Account, Cluster
from clusters.models.validators import check_name
from clusters.transports import keys
from clusters.worker import requests
from experiments import masking
from portal.forms import MergingForm

_KEY_TEXTAREA_ATTRS = {"rows": 4, "spellcheck": "false", "autocomplete": "off"}


def available_clusters(user: User) -> QuerySet[Cluster]:
    """The clusters on which this user could add an account."""
    clusters = Cluster.objects.exclude(accounts__user=user).exclude(scheduler="")
    return clusters if user.is_superuser else clusters.filter(transport=Cluster.Transport.SSH)


def without_credentials(setup: str) -> str:
    """Checks the set-up script of a user's own environment."""
    if masking.text(setup) != setup:
        raise forms.ValidationError(
            "This holds a credential, which a project's members would see in the job script. "
            "Set it in the experiment, or read it from a file on the cluster."
        )
    return setup


class SettingsForm(MergingForm, forms.ModelForm[Account]):
    class Meta:
        model = Account
        fields = ["username", "allocation", "workdir"]
        help_texts = {"username": "Your user name on the cluster."}

    def clean_allocation(self) -> str:
        allocation: str = self.cleaned_data["allocation"]
        check_name("allocation", allocation)
        return allocation

    def apply(self) -> None:
        self.instance.save(update_fields=self.changed_data)  # workers write the rest
        if "username" in self.changed_data:
            accounts.reset_status(self.instance)


class NewAccountForm(SettingsForm):
    cluster = forms.ModelChoiceField(Cluster.objects.none(), empty_label=None)
    field_order = ["cluster"]

    def __init__(self, user: User, data: Mapping[str, Any] | None = None) -> None:
        super().__init__(data, initial={"username": user.username.partition("@")[0]})
        self.fields["cluster"].queryset = available_clusters(user)  # type: ignore[attr-defined]


class KeyForm(forms.Form):
    """The key is never sent back to the browser, not even when the form has an error."""

    private_key = forms.CharField(
        widget=forms.Textarea(_KEY_TEXTAREA_ATTRS),
        help_text="It is stored encrypted and never shown. Use a key that opens only this cluster.",
    )
    passphrase = forms.CharField(
        required=False,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="Used once to read the key, and not kept.",
    )

    @sensitive_variables()
    def clean(self) -> dict[str, Any]:
        data, self.data = self.cleaned_data, {}
        if self.errors:
            return data
        try:
            return {"pair": keys.import_key(data["private_key"], data["passphrase"])}
        except ValueError as error:
            raise forms.ValidationError({"private_key": str(error)}) from None


class CertificateForm(MergingForm, forms.Form):
    certificate = forms.CharField(
        required=False,
        max_length=keys.MAX_KEY_LENGTH,
        widget=forms.Textarea(_KEY_TEXTAREA_ATTRS),
        help_text="The -cert.pub file that the site issued for this key. Empty removes it.",
    )

    def __init__(self, account: Account, data: Mapping[str, Any] | None = None) -> None:
        super().__init__(data, initial={"certificate": account.certificate})
        self._account = account

    def clean_certificate(self) -> str:
        certificate: str = self.cleaned_data["certificate"]
        if certificate:
            try:
                keys.check_certificate(certificate, self._account.public_key)
            except ValueError as error:
                self.data = {}  # it may be a private key, pasted into the wrong box
                raise forms.ValidationError(str(error)) from None
        return certificate

    def apply(self) -> None:
        """A login that was refused is tried again with the new certificate."""
        account, certificate = self._account, self.cleaned_data["certificate"]
        same_key = Account.objects.filter(pk=account.pk, public_key=account.public_key)
        same_key.update(certificate=certificate)
        if certificate and account.status == Account.Status.REFUSED:
            requests.create(account, selftest.SIGN_IN)
