"""Why a cluster could not be used. Each message is written to be shown to the user."""


class ClusterError(Exception):
    """The cluster gave no usable answer. A command that was sent may or may not have run."""

    reason = "cluster_error"


class Unreachable(ClusterError):
    reason = "unreachable"


class HostKeyRejected(ClusterError):
    """The server's key is not one of the pinned ones, or none is pinned yet."""

    reason = "host_key"


class LoginRefused(ClusterError):
    reason = "login_refused"


class SignInNeeded(ClusterError):
    """The server asks for a password or a one-time code, and nobody is there to answer."""

    reason = "needs_sign_in"


class CommandInterrupted(ClusterError):
    """A command passed its deadline or byte cap, or its connection broke."""

    reason = "interrupted"
