"""Settings: what is refused, what follows from them, and what the docs and docker/ say of them."""

import importlib
import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import psycopg
import pytest
import yaml

from portal import environment
from portal.server import preflight
from qboard import cli
from tests.services import free_port
from tests.services.postgres import Postgres
from tests.services.service import DOCKER, example_variables, real_secrets

ROOT = DOCKER.parent
MODULES = sorted(path.stem for path in (ROOT / "portal/settings").glob("[a-z]*.py"))


@pytest.fixture
def load(monkeypatch):
    """load(**variables) gives the settings of a service, checked as at its start."""
    monkeypatch.setattr(environment, "secrets_read", set())

    def load(**variables):
        for name, value in (real_secrets() | variables).items():
            monkeypatch.setenv(name, str(value))
        preflight.check_secrets()
        files = [importlib.import_module(f"portal.settings.{it}").__file__ for it in MODULES]
        return {name: value for file in files for name, value in runpy.run_path(file).items()}

    return load


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("QBOARD_SECRET_KEY", "", "is not set"),
        ("QBOARD_SECRET_KEY", "k3Jf9sLq0Zx7", "fewer than 50"),
        (
            "QBOARD_SECRET_KEY",
            "django-insecure-k3Jf9sLq0Zx7Vb2Nm5Tr8Wy1Hd4Gc6Pa-9xQ",
            "placeholder",
        ),
        ("QBOARD_SECRET_KEY", "k3Jf9sLq0Z" * 6, "placeholder"),
        ("QBOARD_SECRET_KEY_FILE", "/dev/null", "Keep one"),
        ("QBOARD_ENCRYPTION_KEY", " ", "is not set"),
        ("QBOARD_ENCRYPTION_KEY", "A" * 43 + "=", "placeholder"),
        ("QBOARD_ENCRYPTION_KEY", "k3Jf9sLq0Zx7Vb2Nm5Tr8Wy1Hd4Gc6Pak3Jf9sLq0Zx7Vb2N", "Fernet"),
        ("QBOARD_METRICS_TOKEN", "s3cr3t", "fewer than 32"),
        ("QBOARD_PUBLIC_URL", "ml.example.org", "must be like"),
        ("QBOARD_PUBLIC_URL", "https://ml.example.org:99999", "must be like"),
        ("QBOARD_PUBLIC_URL", "https://ml.example.org/a/../b?c", "must be like"),
        ("QBOARD_TRUSTED_PROXIES", "nginx", "IPv4 or IPv6"),
        ("QBOARD_TIME_ZONE", "Mars/Base", "must be a name"),
        ("QBOARD_WORKER_THREADS", "many", "whole number"),
        ("QBOARD_LOG_FORMAT", "xml", "json or plain"),
        ("QBOARD_OIDC_ISSUER", "https://id.example.org", "needs all"),
        ("QBOARD_OIDC_REQUIRE", "groups", "must be like"),
        ("QBOARD_OIDC_CLIENT_SECRET_FILE", "/dev/null", "empty file"),
        ("DATABASE_URL_FILE", "/dev/null/url", "cannot be read"),
        ("DATABASE_URL", "mysql://u:s3cr3t@db/qboard", "must be like"),
        ("DATABASE_URL", "postgres://u:s3cr3t/x@db/qboard", "percent-encoded"),
        ("DATABASE_URL", "s3cr3t", "must be like"),
        ("REDIS_URL", "amqp://u:s3cr3t@mq", "must be like"),
    ],
)
def test_a_bad_setting_is_named(load, name, value, complaint):
    with pytest.raises(environment.Misconfigured, match=complaint) as refusal:
        load(**{name: value})
    assert name in str(refusal.value)
    assert "s3cr3t" not in str(refusal.value)


@pytest.mark.parametrize(("url", "complaint"), [("", "not set"), ("http://ml.lab", "https://")])
def test_a_service_needs_a_safe_address(settings, url, complaint):
    settings.PUBLIC_URL = url
    with pytest.raises(environment.Misconfigured, match=complaint):
        preflight.check_settings()


def test_a_service_needs_its_broker(settings):
    settings.CELERY_BROKER_URL = f"redis://127.0.0.1:{free_port()}/0"
    with pytest.raises(environment.Misconfigured, match="REDIS_URL cannot be used"):
        preflight.check_broker()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["web", "worker", "beat", "migrate"])
def test_no_process_starts_or_makes_up_keys_without_secrets(new_portal, command):
    portal = new_portal()
    done = portal.qboard(command, timeout=120)
    assert (done.returncode, done.stderr.count("\n"), portal.home.exists()) == (1, 1, False)
    assert "QBOARD_SECRET_KEY is not set" in done.stderr


@pytest.mark.slow
def test_a_database_that_is_down_is_one_line(new_portal):
    url = f"postgres://qboard:s3cr3t@127.0.0.1:{free_port()}/qboard"
    portal = new_portal(**real_secrets(), DATABASE_URL=url, QBOARD_PUBLIC_URL="https://localhost")
    (line,) = portal.qboard("web", timeout=120).stderr.splitlines()
    assert line.startswith("Error: The database cannot be used: ")
    assert "s3cr3t" not in line


@pytest.mark.parametrize(
    ("address", "mode"),
    [
        ("db.example.org/q", "verify-full"),
        ("db/q", "verify-full"),
        ("/q?host=db", "verify-full"),
        ("localhost/q?sslmode=require", "verify-full"),
        ("db/q?sslmode=disable", "disable"),
        ("db/q?sslmode=verify-ca", "verify-ca"),
        ("127.0.0.1:5432/q", None),
        ("[::1]:5432/q", None),
        ("%2Frun%2Fpostgresql/q", None),
    ],
)
def test_postgresql_on_another_host_is_verified(load, address, mode):
    options = load(DATABASE_URL=f"postgres://u:p@{address}")["DATABASES"]["default"]["OPTIONS"]
    assert options.get("sslmode") == mode


@pytest.mark.service
def test_postgresql_needs_a_trusted_certificate_for_its_name(load):
    with Postgres() as server:
        data = server._directory / "data"
        request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=x -keyout server.key -out server.crt"
        command = ["openssl", *request.split(), "-addext", "subjectAltName=DNS:localhost"]
        subprocess.run(command, cwd=data, check=True, capture_output=True, **server._identity)
        (data / "postgresql.auto.conf").write_text("ssl = on\n")
        server.stop()
        server.start()

        def connect(host, query=""):
            url = f"{server.url.replace('127.0.0.1', host)}?sslmode=require{query}"
            options = load(DATABASE_URL=url)["DATABASES"]["default"]["OPTIONS"]
            psycopg.connect(url, **options).close()

        trusted = f"&sslrootcert={data}/server.crt"
        connect("localhost", trusted)
        with pytest.raises(psycopg.OperationalError, match="certificate verify failed"):
            connect("localhost")
        with pytest.raises(psycopg.OperationalError, match="does not match host name"):
            connect("127.0.0.1", trusted)


def test_secrets_can_be_files(load, tmp_path):
    key = real_secrets()["QBOARD_SECRET_KEY"]
    (tmp_path / "key").write_text(f"{key}\n")
    assert load(QBOARD_SECRET_KEY="", QBOARD_SECRET_KEY_FILE=tmp_path / "key")["SECRET_KEY"] == key


def test_a_new_key_from_openssl_can_stand_before_a_poor_old_one(load):
    old = "A" * 43 + "="
    found = load(QBOARD_ENCRYPTION_KEY=f"k3Jf9sLq0Zx7Vb2Nm5Tr8Wy1Hd4Gc6Pa+/9xQ2uE7iA=, {old}")
    assert found["ENCRYPTION_KEY"].endswith(f"Pa-_9xQ2uE7iA=,{old}")
    assert old in environment.secrets_read


def test_one_address_gives_host_origin_cookies_and_prefix(load):
    found = load(QBOARD_PUBLIC_URL="HTTPS://ML.Example.org:443/tools/qboard/")
    assert found["PUBLIC_URL"] == "https://ml.example.org/tools/qboard"
    assert "ml.example.org" in found["ALLOWED_HOSTS"]
    assert found["CSRF_TRUSTED_ORIGINS"] == ["https://ml.example.org"]
    assert (found["SESSION_COOKIE_SECURE"], found["CSRF_COOKIE_PATH"]) == (True, "/tools/qboard/")
    assert found["STATIC_URL"] == "/tools/qboard/static/"
    assert not load(QBOARD_PUBLIC_URL="http://[::1]:8000")["SESSION_COOKIE_SECURE"]


def test_the_docs_list_each_setting_once(load, monkeypatch):
    read, get = set(), type(os.environ).__getitem__
    with monkeypatch.context() as patch:
        patch.setattr(type(os.environ), "__getitem__", lambda it, k: read.add(k) or get(it, k))
        load()
    options = [
        it.envvar for name in ("web", "worker") for it in cli.main.get_command(None, name).params
    ]
    read = {it for it in (*read, *options) if it and re.match("QBOARD_|DATABASE_|REDIS_", it)}
    section = (ROOT / "docs/deploy.md").read_text().partition("\n## Settings\n")[2]
    rows = re.findall(r"^\| `([A-Z_]+)`( †)? \|", section, re.MULTILINE)
    listed = [name for name, _ in rows] + [f"{name}_FILE" for name, secret in rows if secret]
    assert sorted(listed) == sorted(read)
    for_compose = set(re.findall(r"\$\{(\w+)", (DOCKER / "compose.yaml").read_text()))
    assert for_compose <= set(example_variables()) <= read | for_compose


def test_the_compose_file_fits_its_schema():
    import check_jsonschema.builtin_schemas
    import jsonschema

    compose = yaml.safe_load((DOCKER / "compose.yaml").read_text())
    schema = check_jsonschema.builtin_schemas.get_builtin_schema("vendor.compose-spec")
    jsonschema.validate(compose, schema)
    services = compose["services"]
    assert [name for name in services if "healthcheck" not in services[name]] == ["migrate"]
    assert [port for it in services.values() for port in it.get("ports", [])] == [
        "127.0.0.1:8000:8000"
    ]
    gateway = compose["networks"]["default"]["ipam"]["config"][0]["gateway"]
    assert example_variables()["QBOARD_TRUSTED_PROXIES"] == gateway


def test_the_image_has_the_whole_package_and_is_not_root():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    copied = re.findall(r"^!(.+)", (DOCKER / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert {*packages, project["project"]["readme"]} <= set(copied)
    assert all((ROOT / name).exists() for name in copied)
    assert re.search(r"^USER [1-9]", (DOCKER / "Dockerfile").read_text(), re.MULTILINE)


def test_help_and_health_checks_load_nothing_heavy():
    code = (
        "import sys, qboard.cli, qboard.cli.health\n"
        "qboard.cli.main(['--help'], standalone_mode=False)\n"
        "print({'django', 'celery', 'numpy', 'pydantic'} & set(sys.modules))"
    )
    shown = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert shown.endswith("set()\n")
    modules = Path(cli.__file__).parent.glob("*.py")
    commands = [
        it.stem for it in modules if re.search(r"\n(def command\(|command =)", it.read_text())
    ]
    assert sorted(cli.COMMANDS) == sorted(it.replace("_", "-") for it in commands)
