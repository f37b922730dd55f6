import pytest
from django.test import Client


@pytest.fixture
def visit():
    """visit(user) is a client that is signed in."""

    def visit(user, **options):
        client = Client(**options)
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        return client

    return visit


@pytest.fixture
def client(visit, owner):
    return visit(owner)
