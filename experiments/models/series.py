from typing import Any, ClassVar

from django.db import models

from experiments.models.experiment import Experiment
from experiments.models.project import RestrictedQuerySet
from experiments.models.run import Run
from experiments.readers import tag_aliases


class Series(models.Model):
    """The points of one (run, source, tag), and their summary."""

    EXPERIMENT_PATH: ClassVar[str] = "run__experiment__"

    class Kind(models.TextChoices):
        """Those that the portal treats specially. `readers.kinds` has them all."""

        LINES = "lines"
        EVENTS = "events"
        PRINTED = "printed"

    run = models.ForeignKey(Run, models.CASCADE, related_name="series")
    # The run's, repeated so that one index ranks an experiment's runs by a metric.
    experiment = models.ForeignKey(
        Experiment, models.CASCADE, related_name="series", db_index=False
    )
    kind = models.CharField(max_length=10)
    origin = models.CharField(max_length=400)  # the same on any host, so attempts form one curve
    tag = models.CharField(max_length=255)
    name = models.CharField(max_length=700, default="")  # the tag with its directory's phase
    source = models.CharField(max_length=700)  # the name that TensorBoard shows
    node = models.CharField(max_length=255, null=True)  # noqa: DJ001
    rank = models.PositiveIntegerField(null=True)
    hidden = models.BooleanField(default=False)  # a duplicate, or kept only for the objective
    counted = models.BooleanField(default=False)  # its steps only count its points
    attempt = models.PositiveIntegerField(default=0)  # the latest that gave points

    count = models.PositiveBigIntegerField(default=0)
    first_step = models.BigIntegerField(default=0)
    last_step = models.BigIntegerField(default=0)
    first_time = models.FloatField(default=0)
    last_time = models.FloatField(default=0)
    last_text = models.CharField(max_length=32, default="nan")  # SQLite turns NaN into NULL
    last_value = models.FloatField(null=True)  # the same if it is finite, for ranking
    low = models.FloatField(null=True)  # of the finite values
    high = models.FloatField(null=True)
    first_nonfinite_step = models.BigIntegerField(null=True)

    objects: ClassVar[RestrictedQuerySet["Series"]] = RestrictedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        verbose_name_plural = "series"
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["run", "kind", "origin", "tag"], name="one_series")
        ]
        indexes = [
            models.Index(fields=["experiment", "name", "last_value", "run"], name="ranking"),
            models.Index(fields=["experiment", "name", "origin"], name="origins"),
        ]

    def __init__(self, *row: Any, **fields: Any) -> None:
        super().__init__(*row, **fields)
        if fields and self.run_id and not self.experiment_id:
            self.experiment_id = self.run.experiment_id
        if fields and not self.name:
            self.name = tag_aliases.name(self.tag, self.origin)

    def __str__(self) -> str:
        return f"{self.source}: {self.tag}"

    @property
    def last(self) -> float:
        return float(self.last_text)


class RankResult(models.Model):
    """One rank's last `result:` line, in a run of several ranks."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="rank_results", db_index=False)
    rank = models.PositiveIntegerField()
    text = models.CharField(max_length=32)  # SQLite turns NaN into NULL

    class Meta:
        ordering = ["rank"]
        constraints = [models.UniqueConstraint(fields=["run", "rank"], name="one_rank_result")]

    def __str__(self) -> str:
        return self.text


class Chunk(models.Model):
    """Points in the order written; `experiments.metrics.encoding` gives the format."""

    series = models.ForeignKey(Series, models.CASCADE, related_name="chunks", db_index=False)
    attempt = models.PositiveIntegerField()
    host = models.CharField(max_length=255, blank=True)
    superseded = models.BooleanField(default=False)  # a later attempt went over these steps
    is_open = models.BooleanField(default=False)  # appends go here
    count = models.PositiveIntegerField()
    low_step = models.BigIntegerField()
    high_step = models.BigIntegerField()
    # What a chart needs of a full chunk: see `experiments.metrics.chunk_summaries`.
    extremes = models.BinaryField(default=b"")
    outline = models.BinaryField(default=b"")
    data = models.BinaryField()

    class Meta:
        ordering = ["id"]
        indexes = [
            # A chart of a very long series reads this index alone.
            models.Index(
                fields=["series", "high_step", "low_step", "superseded", "count", "extremes"],
                name="chunk_ranges",
            ),
            models.Index(fields=["series"], condition=models.Q(is_open=True), name="open_chunks"),
        ]

    def __str__(self) -> str:
        return f"steps {self.low_step} to {self.high_step}"
