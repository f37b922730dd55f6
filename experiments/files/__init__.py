"""Stored logs and uploads, and the listing and download of a run's files on the cluster."""
