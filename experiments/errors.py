"""Why a service refused what a person asked for."""


class ActionError(Exception):
    """The action makes no sense in the experiment's present state."""
