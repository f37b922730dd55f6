"""`qboard serve`: a whole portal on one machine, from one command."""


class ServeError(Exception):
    """Why the portal cannot start or go on, for the person at the terminal."""
