from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("experiments", "0010_metrics_files")]

    operations = [
        migrations.RenameField("attempt", "hunt_at", "scan_at"),
        migrations.RenameField("attempt", "hunted_at", "scanned_at"),
        migrations.RenameField("experiment", "barren_jobs", "empty_jobs"),
    ]
