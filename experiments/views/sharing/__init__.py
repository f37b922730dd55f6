"""The pages for profiles, projects, notes and an experiment's settings."""
