"""The REST API."""

from portal.settings.base import HOME, env

API_RATE = env.int("QBOARD_API_RATE", default=1200)
API_FAILURE_RATE = env.int("QBOARD_API_FAILURE_RATE", default=30)
API_COUNTERS_URL = env.str("REDIS_URL", default="")
API_COUNTERS_FILE = HOME / "throttle"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "experiments.api.authentication.ScopedToken",
        "experiments.api.authentication.Session",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["experiments.api.formats.JSONRenderer"],
    "DEFAULT_FILTER_BACKENDS": [
        "django_filters.rest_framework.DjangoFilterBackend",
        "experiments.api.ordering.Ordering",
    ],
    "DEFAULT_THROTTLE_CLASSES": ["experiments.api.throttling.PerUser"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "experiments.api.formats.Negotiation",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_PAGINATION_CLASS": "experiments.api.formats.Pages",
    "DEFAULT_SCHEMA_CLASS": "experiments.api.schema.AutoSchema",
    "EXCEPTION_HANDLER": "experiments.api.errors.handle",
    "PAGE_SIZE": 100,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "qboard",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {
        "RunState": "experiments.states.RunState",
        "ExperimentState": "experiments.states.ExperimentState",
        "AccountStatus": "clusters.models.account.Account.Status",
        "RequestState": "clusters.models.request.Request.State",
    },
    "POSTPROCESSING_HOOKS": [
        "drf_spectacular.hooks.postprocess_schema_enums",
        "experiments.api.schema.add_refusals",
    ],
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
}
