"""Secrets, apps, middleware and files."""

import zoneinfo

import django_stubs_ext
from cryptography.fernet import Fernet, MultiFernet
from csp.constants import NONE, SELF

from portal import assets, environment, home

django_stubs_ext.monkeypatch()

HOME = home.prepare()
SECRET_KEY = environment.secret("QBOARD_SECRET_KEY") or home.secret("secret.key")
_given = environment.secret("QBOARD_ENCRYPTION_KEY") or home.secret("encryption.key")
# There are several during a rotation. openssl's base64 has two other characters than Fernet's.
_keys = [key.strip().replace("+", "-").replace("/", "_") for key in _given.split(",")]
ENCRYPTION_KEY = ",".join(_keys)
environment.secrets_read.update([SECRET_KEY, *_keys])
try:
    MultiFernet([Fernet(key) for key in _keys])
except ValueError:
    raise environment.Misconfigured(
        "QBOARD_ENCRYPTION_KEY is not a Fernet key. Make one with `openssl rand -base64 32`."
    ) from None

TIME_ZONE = environment.text("QBOARD_TIME_ZONE", "UTC")
try:
    zoneinfo.ZoneInfo(TIME_ZONE)
except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
    raise environment.Misconfigured(
        f"QBOARD_TIME_ZONE must be a name like America/Costa_Rica, not {TIME_ZONE!r}."
    ) from None

WEB_PROCESSES = environment.number("QBOARD_WEB_PROCESSES", 2, maximum=256)
WORKER_NAME = environment.text("QBOARD_WORKER_NAME")
DEBUG = False

INSTALLED_APPS = [
    "portal",
    "experiments",
    "clusters",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    "portal.proxy.forwarded_request_middleware",
    "portal.monitoring.access.access_log_middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "portal.users.sso.recheck.session_expiry_middleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "portal.users.time_zones.time_zone_middleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "portal.web.table_state.table_state_middleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "portal.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [assets.TEMPLATES],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "portal.monitoring.health.portal_status",
            ],
            "libraries": {"labels": "portal.web.form.labels"},
        },
    }
]

USE_I18N = False

MEDIA_ROOT = HOME / "files"
FILE_UPLOAD_HANDLERS = [
    "experiments.files.uploads.SizeLimitUploadHandler",
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "django.core.files.uploadhandler.TemporaryFileUploadHandler",
]
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700
DATA_UPLOAD_MAX_MEMORY_SIZE = 64 * 2**20
DATA_UPLOAD_MAX_NUMBER_FILES = 5000
DATA_UPLOAD_MAX_NUMBER_FIELDS = 6000
STATICFILES_DIRS = [assets.STATIC]
WHITENOISE_USE_FINDERS = True

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "object-src": [NONE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}
