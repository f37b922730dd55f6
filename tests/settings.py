"""The portal's settings, with a throwaway home and no broker."""

import atexit
import os
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="qboard-home-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
os.environ["QBOARD_HOME"] = _home
os.environ["DATABASE_URL"] = os.environ.get("QBOARD_TEST_DATABASE_URL", "")
os.environ.pop("REDIS_URL", None)

from portal.settings import *  # noqa: E402, F403
from portal.settings import DATABASES  # noqa: E402

if not os.environ["DATABASE_URL"]:
    # A file, so that threads share it the way processes do.
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/test.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
CELERY_BROKER_URL = "memory://"
CELERY_BROKER_TRANSPORT = None
CELERY_BROKER_TRANSPORT_OPTIONS = {}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
API_RATE = API_FAILURE_RATE = 0  # user ids repeat between tests
