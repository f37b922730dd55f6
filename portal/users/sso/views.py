"""Sending the browser to the provider, and taking it back."""

import logging

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET
from mozilla_django_oidc.views import OIDCAuthenticationRequestView

from portal.users import lockout
from portal.users.sso import SIGNED_IN_BY, SignInRefused, provider, recheck, users

log = logging.getLogger(__name__)


class _Start(OIDCAuthenticationRequestView):  # type: ignore[misc]
    get_settings = staticmethod(provider.setting)


@login_not_required
@require_GET
@never_cache
def start(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    try:
        url: str = _Start().get(request).url
    except provider.FAULTS as error:
        return _broken(request, error)
    # The library adds a `?` even to an endpoint that has a query of its own.
    endpoint, _, query = url.rpartition("?")
    return HttpResponseRedirect(f"{endpoint}{'&' if '?' in endpoint else '?'}{query}")


@login_not_required
@require_GET
@never_cache
def finish(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    begun = request.session.get("oidc_states", {}).pop(request.GET.get("state"), None)
    request.session.modified = bool(begun)
    if not request.GET.get("code"):
        log.info("The provider sent no code: %.100r", request.GET.get("error"))
        return _back(request, f"The sign-in with {settings.OIDC_NAME} was cancelled or refused.")
    if not begun:
        return _back(request, "That sign-in was not started here, or is over. Try again.")
    onward = request.session.pop("oidc_login_next", None)
    try:
        exchange = provider.CodeExchange()
        claims = exchange.authenticate(
            request, nonce=begun["nonce"], code_verifier=begun["code_verifier"]
        )
        user = users.user_for(claims)
    except provider.FAULTS as error:
        lockout.note_failure(request, lockout.PROVIDER)
        return _broken(request, error)
    except SignInRefused as refusal:
        lockout.note_failure(request, lockout.PROVIDER)
        log.info("Single sign-on of subject %r was refused: %s", claims["sub"], refusal)
        return _back(request, str(refusal))
    recheck.confirm(claims, exchange.answer)
    login(request, user, "django.contrib.auth.backends.ModelBackend")
    request.session[SIGNED_IN_BY] = "provider"
    return HttpResponseRedirect(onward or reverse("home"))


def _broken(request: HttpRequest, error: Exception) -> HttpResponse:
    log.error("Single sign-on failed: %s: %s", type(error).__name__, error)
    return _back(
        request, f"Signing in with {settings.OIDC_NAME} failed. The portal's log says why."
    )


def _back(request: HttpRequest, message: str) -> HttpResponse:
    messages.error(request, message)
    return redirect("login")
