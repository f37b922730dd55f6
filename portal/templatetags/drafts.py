from django import template
from django.contrib.auth.models import User
from django.utils.crypto import salted_hmac

register = template.Library()


@register.filter
def draft_key(user: User) -> str:
    """Encrypts this user's unsent forms in the browser. A new password gives a new key."""
    return salted_hmac(__name__, f"{user.pk} {user.password}", algorithm="sha256").hexdigest()
