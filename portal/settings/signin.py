"""Passwords, limits on attempts, and single sign-on."""

import re
from datetime import timedelta

from portal import environment

AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "home"
SESSION_COOKIE_AGE = environment.number("QBOARD_SESSION_HOURS", 336, maximum=100_000) * 3600

AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_CALLABLE = "portal.users.lockout.lockout_response"
AXES_CLIENT_IP_CALLABLE = "portal.proxy.client_address"
AXES_SENSITIVE_PARAMETERS = ["username", "ip_address", "code", "state", "csrfmiddlewaretoken"]

OIDC_ISSUER = environment.text("QBOARD_OIDC_ISSUER")
OIDC_NAME = environment.text("QBOARD_OIDC_NAME", "single sign-on")
OIDC_RP_CLIENT_ID = environment.text("QBOARD_OIDC_CLIENT_ID")
OIDC_RP_CLIENT_SECRET = environment.secret("QBOARD_OIDC_CLIENT_SECRET")
OIDC_RP_SCOPES = environment.text("QBOARD_OIDC_SCOPES", "openid email profile")
OIDC_REQUIRE = [
    (name.strip(), value.strip())
    for name, _, value in (rule.partition("=") for rule in environment.words("QBOARD_OIDC_REQUIRE"))
]
OIDC_MAX_AGE = timedelta(
    hours=environment.number("QBOARD_OIDC_MAX_AGE_HOURS", 168, maximum=100_000)
)
OIDC_AUTHENTICATION_CALLBACK_URL = "sso-callback"
OIDC_USE_PKCE = True
OIDC_TIMEOUT = 10

_required = (OIDC_ISSUER, OIDC_RP_CLIENT_ID, OIDC_RP_CLIENT_SECRET)
if any(_required) and not all(_required):
    raise environment.Misconfigured(
        "Single sign-on needs all of QBOARD_OIDC_ISSUER, QBOARD_OIDC_CLIENT_ID and "
        "QBOARD_OIDC_CLIENT_SECRET."
    )
if OIDC_ISSUER and not re.fullmatch(
    r"(https://[^\s/?#]+|http://(localhost|127\.0\.0\.1)(:\d+)?)(/[^\s?#]*)?", OIDC_ISSUER
):
    raise environment.Misconfigured("QBOARD_OIDC_ISSUER must be an https:// address.")
if "openid" not in OIDC_RP_SCOPES.split():
    raise environment.Misconfigured("QBOARD_OIDC_SCOPES must include openid, with spaces between.")
if not all(map(all, OIDC_REQUIRE)):
    raise environment.Misconfigured("QBOARD_OIDC_REQUIRE must be like groups=ml,groups=staff.")
