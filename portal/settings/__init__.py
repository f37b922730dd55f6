"""Settings come from the environment; docs/deploy.md lists them."""

from portal.settings.address import *
from portal.settings.api import *
from portal.settings.base import *
from portal.settings.database import *
from portal.settings.logs import *
from portal.settings.notifications import *
from portal.settings.retention import *
from portal.settings.signin import *
from portal.settings.tasks import *
