"""A user's batch script, as the `script` of an experiment file."""
