"""Errors of the commands that run on the portal's machine."""


class ServeError(Exception):
    """Why the portal cannot start or go on, for the person at the terminal."""
