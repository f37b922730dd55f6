"""Listing the jobs that a user has sent by hand, on schedulers that tell enough of them."""

from clusters.schedulers.listings.base import ListedJob, Listing, LogWriting, split_id
from clusters.schedulers.listings.gridengine import GridEngineListing
from clusters.schedulers.listings.pbs import PbsProListing, TorqueListing
from clusters.schedulers.listings.slurm import SlurmListing

__all__ = ["BY_SCHEDULER", "ListedJob", "Listing", "LogWriting", "split_id"]

BY_SCHEDULER: dict[str, Listing] = {
    "slurm": SlurmListing(),
    "gridengine": GridEngineListing(),
    "pbspro": PbsProListing(),
    "torque": TorqueListing(),
}
