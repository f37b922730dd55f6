"""The OpenID Connect client: mozilla-django-oidc, with discovery and stricter checks."""

import time
from functools import lru_cache
from typing import Any
from urllib.parse import quote_plus

import jwt
import requests
from django.conf import settings
from mozilla_django_oidc.auth import OIDCAuthenticationBackend

from portal.users.sso import ProviderError, SignInRefused

Claims = dict[str, Any]

ERRORS = (ProviderError, requests.RequestException, jwt.PyJWTError)

_ENDPOINTS = {
    "OIDC_OP_AUTHORIZATION_ENDPOINT": "authorization_endpoint",
    "OIDC_OP_TOKEN_ENDPOINT": "token_endpoint",
    "OIDC_OP_USER_ENDPOINT": "userinfo_endpoint",
    "OIDC_OP_JWKS_ENDPOINT": "jwks_uri",
}
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_CLOCK_SKEW = 60


def setting(name: str, *default: Any) -> Any:
    """The library's settings, with those that the provider publishes about itself."""
    metadata = _metadata(settings.OIDC_ISSUER, int(time.monotonic() // 3600))
    if name == "OIDC_TOKEN_USE_BASIC_AUTH":
        # Basic is the specification's default, also for a client that is registered without one.
        methods = metadata.get("token_endpoint_auth_methods_supported") or []
        return "client_secret_basic" in methods or "client_secret_post" not in methods
    return metadata[_ENDPOINTS[name]] if name in _ENDPOINTS else getattr(settings, name, *default)


@lru_cache(maxsize=1)
def _metadata(issuer: str, hour: int) -> Claims:
    metadata = _fetch(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
    if metadata.get("issuer") != issuer:
        raise ProviderError(f"QBOARD_OIDC_ISSUER must be exactly {metadata.get('issuer')!r}.")
    if missing := [key for key in _ENDPOINTS.values() if not metadata.get(key)]:
        raise ProviderError(f"The provider's description has no {missing[0]}.")
    return metadata


def _fetch(url: str) -> Claims:
    response = requests.get(url, timeout=settings.OIDC_TIMEOUT)
    response.raise_for_status()
    if not isinstance(answer := response.json(), dict):
        raise ProviderError(f"{url} gives no JSON object.")
    return answer


class OIDCClient(OIDCAuthenticationBackend):  # type: ignore[misc]
    """`authenticate` exchanges the request's code for verified claims.

    It is not one of Django's backends: the library's would match users by e-mail, and keep the
    sessions of deactivated ones alive.
    """

    get_settings = staticmethod(setting)
    token_response: Claims  # the latest from the token endpoint

    def get_token(self, payload: dict[str, str]) -> Claims:
        if setting("OIDC_TOKEN_USE_BASIC_AUTH"):  # RFC 6749 asks for this, and the library omits it
            payload = payload | {"client_secret": quote_plus(payload["client_secret"])}
        self.token_response = super().get_token(payload)
        if not (isinstance(self.token_response, dict) and self.token_response.get("access_token")):
            raise ProviderError("The token endpoint gave no access token.")
        return self.token_response

    def refresh(self, refresh_token: str) -> Claims:
        """Raises `SignInRefused` only if the provider rejects this refresh token itself."""
        credentials = {
            "client_id": self.OIDC_RP_CLIENT_ID,
            "client_secret": self.OIDC_RP_CLIENT_SECRET,
        }
        grant = {"grant_type": "refresh_token", "refresh_token": refresh_token}
        try:
            return self.get_token(credentials | grant)
        except requests.HTTPError as error:
            if error.response is not None and '"invalid_grant"' in error.response.text:
                raise SignInRefused("The refresh token is no longer valid.") from None
            raise

    def refreshed_claims(self, answer: Claims, subject: str) -> Claims:
        id_token = answer.get("id_token", "")
        payload = self.verify_token(id_token) if id_token else {"sub": subject}
        if payload["sub"] != subject:
            raise ProviderError("The token is about another subject.")
        return self.get_or_create_user(answer["access_token"], id_token, payload)

    def verify_token(self, token: str, **expected: Any) -> Claims:
        # The library checks neither audience nor issuer, and needs a key id that is optional.
        wanted = jwt.get_unverified_header(token).get("kid")
        keys = jwt.PyJWKSet.from_dict(_fetch(self.OIDC_OP_JWKS_ENDPOINT)).keys
        usable = [it for it in keys if wanted in (None, it.key_id) and it.public_key_use != "enc"]
        if not usable:
            raise ProviderError("The token is signed with a key that the provider does not list.")
        claims: Claims = jwt.decode(
            token,
            usable[0].key,
            _ALGORITHMS,
            audience=self.OIDC_RP_CLIENT_ID,
            issuer=settings.OIDC_ISSUER,
            leeway=_CLOCK_SKEW,
            # Signed user information also comes here, with no nonce and no expiry.
            options={"require": ["sub", "exp", "nonce"] if expected else ["sub"]},
        )
        if expected and claims["nonce"] != expected["nonce"]:
            raise ProviderError("The token answers another sign-in.")
        if claims.get("azp", self.OIDC_RP_CLIENT_ID) != self.OIDC_RP_CLIENT_ID:
            raise ProviderError("The token was issued to another client.")
        return claims

    def get_or_create_user(self, access_token: str, id_token: str, payload: Claims) -> Claims:
        information = self.get_userinfo(access_token, id_token, payload)
        if not isinstance(information, dict) or information.get("sub") != payload["sub"]:
            raise ProviderError("The user information is not about the token's subject.")
        return information | payload
