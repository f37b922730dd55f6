from typing import Any

from django.db import migrations

from experiments.models import variables
from experiments.models.fields import DocumentField


def encrypt(apps: Any, editor: Any) -> None:
    variables.change_stored(editor.connection, variables.encrypt)


def decrypt(apps: Any, editor: Any) -> None:
    variables.change_stored(editor.connection, variables.decrypt_or_fail)


def erase_plain_values(apps: Any, editor: Any) -> None:
    variables.erase_old_rows(editor.connection)


class Migration(migrations.Migration):
    atomic = False  # VACUUM cannot run in a transaction. Each step can be repeated.

    dependencies = [("experiments", "0002_code_hash")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField("experiment", "document", DocumentField()),
                migrations.AlterField("template", "document", DocumentField()),
            ]
        ),
        migrations.RunPython(encrypt, decrypt, atomic=True),
        migrations.RunPython(erase_plain_values, migrations.RunPython.noop),
    ]
