from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("clusters", "0006_needs_control")]

    operations = [
        migrations.AddField(
            model_name="queue",
            name="max_walltime_by_nodes",
            field=models.TextField(
                blank=True,
                db_default="",
                default="",
                help_text="Shorter limits for some sizes of job, one on a line: 10-24 03:00:00",
            ),
        ),
        *(
            migrations.AlterField(
                model_name=name,
                name="launcher_args",
                field=models.JSONField(
                    blank=True,
                    default=dict,
                    help_text='Flags by launcher: {"mpirun": "--bind-to none"}',
                ),
            )
            for name in ("environment", "personalenvironment")
        ),
    ]
