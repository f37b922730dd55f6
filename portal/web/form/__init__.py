"""The submission form: its fields, and their way to and from an experiment file."""
