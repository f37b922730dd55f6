"""Single sign-on through OpenID Connect."""


class Refused(Exception):
    """Why somebody whom the provider knows may not come in, for that person to read."""


class ProviderError(Exception):
    """The provider's answer is unusable. The message is for the log."""
