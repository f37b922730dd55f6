"""The type of an object from the REST API. It stands alone so that naming it loads no library."""

from typing import Any

Json = dict[str, Any]
