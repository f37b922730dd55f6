"""Single sign-on through OpenID Connect."""

SIGNED_IN_BY = "signed_in_by"  # in the session: "provider" or "link"


class SignInRefused(Exception):
    """Why somebody whom the provider knows may not come in, for that person to read."""


class ProviderError(Exception):
    """The provider's answer is unusable. The message is for the log."""
