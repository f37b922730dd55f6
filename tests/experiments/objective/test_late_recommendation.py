from django.utils import timezone

from experiments.models import Experiment
from experiments.objective import recommendation


def test_a_stalled_worker_does_not_overwrite_a_later_recommendation(submit, monkeypatch):
    search = submit("true {{x}}", search={"space": {"x": [1, 2]}, "method": "grid"})
    first, second = search.runs.all()

    def stall(experiment):
        search.runs.update(finished_at=timezone.now())
        Experiment.objects.update(recommended_run=second)
        return first.pk

    monkeypatch.setattr(recommendation, "choose", stall)
    recommendation.update(search)
    assert Experiment.objects.get().recommended_run == second
    monkeypatch.setattr(recommendation, "choose", lambda _: first.pk)
    recommendation.update(search)
    assert Experiment.objects.get().recommended_run == first
