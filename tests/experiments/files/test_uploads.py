from datetime import timedelta
from pathlib import Path

from django.db.models import F

from experiments.files import uploads
from experiments.models import Experiment, Upload


def test_only_old_uploads_that_no_experiment_uses_are_removed(submit):
    used, abandoned, fresh = (submit("true", {"a": ""}).upload for _ in range(3))
    Experiment.objects.exclude(upload=used).update(upload=None)
    Upload.objects.exclude(pk=fresh.pk).update(created_at=F("created_at") - timedelta(days=8))
    uploads.remove_unused()
    assert set(Upload.objects.all()) == {used, fresh}
    kept = [Path(one.archive.path).exists() for one in (used, abandoned, fresh)]
    assert kept == [True, False, True]
