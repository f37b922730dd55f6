import json
from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

from experiments.models import variables


class ExactJSONField(models.JSONField[Any, Any]):
    """JSON kept as text, since PostgreSQL's jsonb reorders keys and respells numbers."""

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return "text"

    def get_db_prep_value(
        self, value: Any, connection: BaseDatabaseWrapper, prepared: bool = False
    ) -> str:
        return json.dumps(value)


class DocumentField(ExactJSONField):
    """An experiment file, whose `env` values are encrypted in the database."""

    def get_db_prep_value(
        self, value: Any, connection: BaseDatabaseWrapper, prepared: bool = False
    ) -> str:
        return json.dumps(variables.map_values(value, variables.encrypt))

    def from_db_value(self, value: Any, expression: Any, connection: BaseDatabaseWrapper) -> Any:
        document = super().from_db_value(value, expression, connection)
        return variables.map_values(document, variables.decrypt)
