"""What the client raises. Each message is fit to show to a person."""


class PortalError(Exception):
    """A call failed."""


class Unavailable(PortalError):
    """The portal gave no answer."""


class Invalid(PortalError, ValueError):
    """An experiment or an argument is wrong, and nothing was done. Each line is one problem."""


class Refused(PortalError):
    """A bad token, no permission, no such object, or a wrong state. `status` is the HTTP code."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status
