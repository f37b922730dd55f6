from experiments.models import api, notice, provenance
from experiments.models.attached import EarlierFile, SeenJob
from experiments.models.deletion import DeletedExperiment, DeletedJob
from experiments.models.event import Event, EventKind
from experiments.models.experiment import Experiment, Tag, Upload
from experiments.models.imported import ImportedFolder
from experiments.models.job import Attempt, Job
from experiments.models.profile import Profile
from experiments.models.project import Membership, Project, Role
from experiments.models.run import Run
from experiments.models.series import Chunk, RankResult, Series
from experiments.models.stream import MetricsFolder, PendingReread, Stream
from experiments.models.template import Template
from experiments.models.usage import NodeUsage

__all__ = [
    "Attempt",
    "Chunk",
    "DeletedExperiment",
    "DeletedJob",
    "EarlierFile",
    "Event",
    "EventKind",
    "Experiment",
    "ImportedFolder",
    "Job",
    "Membership",
    "MetricsFolder",
    "NodeUsage",
    "PendingReread",
    "Profile",
    "Project",
    "RankResult",
    "Role",
    "Run",
    "SeenJob",
    "Series",
    "Stream",
    "Tag",
    "Template",
    "Upload",
    "api",
    "notice",
    "provenance",
]
