"""The submission form: its fields, and their conversion to and from an experiment file."""
