from experiments.models.experiment import Event, Experiment, Upload
from experiments.models.job import Attempt, Job, Stream
from experiments.models.project import Membership, Project, Role
from experiments.models.run import Run
from experiments.models.series import Chunk, Series

__all__ = [
    "Attempt",
    "Chunk",
    "Event",
    "Experiment",
    "Job",
    "Membership",
    "Project",
    "Role",
    "Run",
    "Series",
    "Stream",
    "Upload",
]
