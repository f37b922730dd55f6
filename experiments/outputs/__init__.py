"""A run's files on the cluster, which the worker lists and fetches for its submitter.

Their paths start at the run's directory: `1/model.pt`, `checkpoints/last.pt`.
"""
