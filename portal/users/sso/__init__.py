"""Single sign-on through OpenID Connect."""

SIGNED_IN_BY = "signed_in_by"  # in the session: "provider" or "link"


class SignInRefused(Exception):
    """The provider authenticated the user, but the portal refuses. The user sees the message."""


class ProviderError(Exception):
    """The provider's answer is unusable. The message is for the log."""
