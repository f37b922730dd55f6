"""The REST API."""

from typing import Any

from portal import environment
from portal.settings.address import FORCE_SCRIPT_NAME
from portal.settings.base import HOME
from portal.settings.tasks import REDIS_URL

API_RATE = environment.number("QBOARD_API_RATE", 1200, minimum=0)
API_FAILURE_RATE = environment.number("QBOARD_API_FAILURE_RATE", 30, minimum=0)
API_TOKEN_SUSPENSION_CHECK = "portal.users.sso.recheck.token_suspension_reason"

CACHES: dict[str, dict[str, Any]] = {
    "default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
    "file": {"BACKEND": "portal.users.cache.AtomicFileCache", "LOCATION": HOME / "cache"},
}
if REDIS_URL:
    CACHES["redis"] = {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        "LOCATION": [REDIS_URL],  # in a list, since Django splits a string at commas
        "KEY_PREFIX": "qboard",
        "OPTIONS": {"socket_timeout": 1, "socket_connect_timeout": 1},
    }

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "portal.users.authentication.ScopedTokenAuthentication",
        "portal.users.authentication.CookieAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["portal.api.formats.JSONRenderer"],
    "DEFAULT_FILTER_BACKENDS": [
        "django_filters.rest_framework.DjangoFilterBackend",
        "portal.api.ordering.OrderingFilter",
    ],
    "DEFAULT_THROTTLE_CLASSES": ["portal.users.throttling.UserThrottle"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "portal.api.formats.ContentNegotiation",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_PAGINATION_CLASS": "portal.api.formats.Pagination",
    "DEFAULT_SCHEMA_CLASS": "portal.api.schema.AutoSchema",
    "EXCEPTION_HANDLER": "portal.api.errors.exception_handler",
    "PAGE_SIZE": 100,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "qboard",
    "VERSION": "1",
    "SERVERS": [{"url": FORCE_SCRIPT_NAME or "/"}],
    "TAGS": [{"name": "experiments"}, {"name": "runs"}],  # these come first
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {
        "RunState": "experiments.models.states.RunState",
        "ExperimentState": "experiments.models.states.ExperimentState",
        "AccountStatus": "clusters.models.account.Account.Status",
        "Occasion": "experiments.models.notice.Occasion",
        "RequestState": "clusters.models.request.Request.State",
    },
    "POSTPROCESSING_HOOKS": [
        "drf_spectacular.hooks.postprocess_schema_enums",
        "portal.api.schema.add_error_responses",
    ],
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
}
