"""Every Redis client checks the certificate's chain and its host name."""

import subprocess

import pytest

from tests.services import free_port, program
from tests.services.redis import Redis

pytestmark = [pytest.mark.service, pytest.mark.slow]

CLIENTS = """
from django.core.cache import caches
from portal.celery import app
from portal.server import preflight
def broker():
    with app.connection_for_write() as connection:
        connection.channel().client.ping()
for client in (broker, lambda: caches["redis"].add("x", 0), preflight.check_broker):
    try:
        client()
        print("connected")
    except Exception as error:
        print("refused" if "CERTIFICATE_VERIFY_FAILED" in str(error) else repr(error))
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The port and the certificate of a Redis whose only name is localhost."""
    key, certificate = (tmp_path_factory.mktemp("tls") / "pem" for _ in range(2))
    request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=x -addext subjectAltName=DNS:localhost"
    command = [program("openssl", "openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    port = str(free_port())
    files = ["--tls-key-file", key, "--tls-cert-file", certificate]
    with Redis("--tls-port", port, "--tls-auth-clients", "no", *files):
        yield port, certificate


@pytest.mark.parametrize(
    ("url", "outcome"),
    [
        ("rediss://localhost:{}/0", "refused"),
        ("rediss://127.0.0.1:{}/0?ssl_ca_certs={}", "refused"),
        ("rediss://localhost:{}/0?ssl_ca_certs={}", "connected"),
    ],
)
def test_only_a_trusted_certificate_for_the_host_is_accepted(server, new_portal, url, outcome):
    assert new_portal(REDIS_URL=url.format(*server)).python(CLIENTS).splitlines() == [outcome] * 3
