"""A child of `qboard serve`: `web DESCRIPTOR`, `worker` or `beat`."""

import os
import sys

import django

from portal.monitoring import crashes

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
django.setup()
crashes.send_to_log()

if sys.argv[1] == "web":
    from portal.serve import web

    web.run(int(sys.argv[2]), processes=1, patience=5)
else:
    from portal.serve import background

    {"worker": background.run_worker, "beat": background.run_beat}[sys.argv[1]]()
