"""Working together: projects, profiles, and what people do to a stored experiment."""
