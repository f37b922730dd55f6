"""Running the portal's processes: one at a time for a shared service, or all by `qboard serve`."""


class ServeError(Exception):
    """Why the portal cannot start or go on, for the person at the terminal."""
