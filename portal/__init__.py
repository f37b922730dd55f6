"""The Django project, and all that speaks HTTP."""
