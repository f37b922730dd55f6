"""A job's phase changes only as the transition table allows."""

import pytest

from experiments.models import Job
from experiments.models.states import JobPhase

ALLOWED = {
    ("unsent", "accepted"),
    ("unsent", "unknown"),
    ("unsent", "closed"),
    ("unknown", "accepted"),
    ("unknown", "unsent"),
    ("accepted", "closed"),
}


def test_listed_moves_are_saved_and_the_rest_change_nothing(submit):
    experiment = submit("true")
    for old in JobPhase.values:
        for new in JobPhase.values:
            job = Job.objects.create(experiment=experiment, cpus=1, nodes=1, phase=old)
            if old == new or (old, new) in ALLOWED:
                job.move(JobPhase(new), tries=2)
                expected = (new, 2)
            else:
                with pytest.raises(ValueError, match=f"cannot go from {old} to {new}"):
                    job.move(JobPhase(new), tries=2)
                expected = (old, 1)
            assert (job.phase, job.tries) == expected
            assert Job.objects.values_list("phase", "tries").get(pk=job.pk) == expected
