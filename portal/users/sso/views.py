"""The redirect to the provider, and the callback from it."""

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


class _AuthorizationRequestView(OIDCAuthenticationRequestView):  # type: ignore[misc]
    get_settings = staticmethod(provider.setting)


@login_not_required
@require_GET
@never_cache
def start(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    try:
        url: str = _AuthorizationRequestView().get(request).url
    except provider.ERRORS as error:
        return _provider_error_response(request, error)
    # The library adds a `?` even to an endpoint that has a query of its own.
    endpoint, _, query = url.rpartition("?")
    return HttpResponseRedirect(f"{endpoint}{'&' if '?' in endpoint else '?'}{query}")


@login_not_required
@require_GET
@never_cache
def finish(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    state = request.session.get("oidc_states", {}).pop(request.GET.get("state"), None)
    request.session.modified = bool(state)
    if not request.GET.get("code"):
        log.info("The provider sent no code: %.100r", request.GET.get("error"))
        return _redirect_to_login(
            request, f"The sign-in with {settings.OIDC_NAME} was cancelled or refused."
        )
    if not state:
        return _redirect_to_login(
            request, "That sign-in was not started here, or is over. Try again."
        )
    next_url = request.session.pop("oidc_login_next", None)
    try:
        client = provider.OIDCClient()
        claims = client.authenticate(
            request, nonce=state["nonce"], code_verifier=state["code_verifier"]
        )
        user = users.user_for(claims)
    except provider.ERRORS as error:
        lockout.record_failure(request, lockout.PROVIDER)
        return _provider_error_response(request, error)
    except SignInRefused as refusal:
        lockout.record_failure(request, lockout.PROVIDER)
        log.info("Single sign-on of subject %r was refused: %s", claims["sub"], refusal)
        return _redirect_to_login(request, str(refusal))
    recheck.confirm(claims, client.token_response)
    login(request, user, "django.contrib.auth.backends.ModelBackend")
    request.session[SIGNED_IN_BY] = "provider"
    return HttpResponseRedirect(next_url or reverse("home"))


def _provider_error_response(request: HttpRequest, error: Exception) -> HttpResponse:
    log.error("Single sign-on failed: %s: %s", type(error).__name__, error)
    return _redirect_to_login(
        request, f"Signing in with {settings.OIDC_NAME} failed. The portal's log says why."
    )


def _redirect_to_login(request: HttpRequest, message: str) -> HttpResponse:
    messages.error(request, message)
    return redirect("login")
