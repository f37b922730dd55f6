"""The shared service of docker/compose.yaml as plain processes, behind docker/nginx.conf.

Commands, variables, replicas and health checks come from those files. Only addresses and paths are
changed, and each process gets a temporary directory of its own, as a container has.
"""

import base64
import json
import os
import re
import secrets
import signal
import ssl
import subprocess
from pathlib import Path

import httpx
import yaml

from tests.services import SEARCH_PATH, free_port, program, wait_for
from tests.services.portal import QBOARD, Portal

DOCKER = Path(__file__).parents[2] / "docker"


def real_secrets():
    return {
        "QBOARD_SECRET_KEY": secrets.token_hex(32),
        "QBOARD_ENCRYPTION_KEY": base64.b64encode(secrets.token_bytes(32)).decode(),
        "QBOARD_METRICS_TOKEN": secrets.token_hex(20),
    }


def example_variables():
    return dict(re.findall(r"^(\w+)=(.*)$", (DOCKER / "env.example").read_text(), re.MULTILINE))


def replaced(text, changes):
    for old, new in changes.items():
        assert old in text, old
        text = text.replace(old, str(new))
    return text


class Service(Portal):
    def __init__(self, directory, postgres, **variables):
        self.directory, self.postgres, self.processes = directory, postgres, {}
        self.web_port, self.redis_port, self.port, self.plain_port = (free_port() for _ in range(4))
        database = httpx.URL(postgres.create_database())
        given = example_variables() | real_secrets() | variables
        self.url = replaced(
            given["QBOARD_PUBLIC_URL"], {"ml.example.org": f"localhost:{self.port}"}
        )
        given |= {
            "QBOARD_PUBLIC_URL": self.url,
            "QBOARD_TRUSTED_PROXIES": "127.0.0.1",
            "QBOARD_PORT": str(self.web_port),
            "QBOARD_POSTGRES_PASSWORD": database.password,
            "QBOARD_REDIS_PASSWORD": secrets.token_hex(16),
        }
        text = (DOCKER / "compose.yaml").read_text()
        text = re.sub(r"\$\{(\w+):\?[^}]*\}", lambda found: given[found[1]], text)
        addresses = {
            "postgres:5432/qboard": f"127.0.0.1:{postgres.port}{database.path}",
            "redis:6379": f"127.0.0.1:{self.redis_port}",
            "0.0.0.0": "127.0.0.1",
            "pg_isready,": f"pg_isready, --port, '{postgres.port}',",
            "redis-server,": f"redis-server, --bind, 127.0.0.1, --port, '{self.redis_port}',",
            "redis-cli,": f"redis-cli, -p, '{self.redis_port}',",
        }
        self.services = yaml.safe_load(replaced(text, addresses))["services"]
        super().__init__(directory, **given, **self.services["web"]["environment"])
        self.env["PATH"] = f"{Path(QBOARD).parent}:{SEARCH_PATH}"

    def up(self):
        program("redis-server", "redis-server")
        self.launch("redis")
        self.until_healthy("postgres", "redis")
        assert self.launch("migrate").wait() == 0, self.logs()
        workers = [f"worker-{n}" for n in range(self.services["worker"]["deploy"]["replicas"])]
        for name in ("web", *workers, "beat"):
            self.launch(name)
        self._start_nginx()
        with self.client() as client:
            wait_for(lambda: self._alive() and client.get("healthz").is_success, self.logs, pause=1)
        self.until_healthy("web", *workers, "beat")

    def close(self):
        for process in reversed(self.processes.values()):
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def launch(self, name, command=None):
        with (self.directory / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                command or self._described(name)["command"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
                **self._container(name),
            )
        return self.processes[name]

    def is_healthy(self, name):
        kind, *command = self._described(name)["healthcheck"]["test"]
        assert kind == "CMD"
        return subprocess.run(command, capture_output=True, **self._container(name)).returncode == 0

    def until_healthy(self, *names):
        for name in names:
            wait_for(lambda it=name: self._alive() and self.is_healthy(it), self.logs, pause=1)

    def logs(self):
        return "\n".join(path.read_text() for path in sorted(self.directory.glob("*.log")))

    def records(self, name):
        lines = (self.directory / f"{name}.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines]

    def client(self, address="127.0.0.2", **options):
        """A browser on another machine than the proxy's, as far as addresses go."""
        trust = ssl.create_default_context(cafile=self.directory / "fullchain.pem")
        transport = httpx.HTTPTransport(verify=trust, local_address=address)
        return httpx.Client(
            base_url=self.url, transport=transport, timeout=60, trust_env=False, **options
        )

    def _alive(self):
        ended = {name for name, process in self.processes.items() if process.poll()}
        assert not ended, self.logs()
        return True

    def _described(self, name):
        return self.services.get(name.partition("-")[0], {})

    def _container(self, name):
        (own := self.directory / name).mkdir(exist_ok=True)
        variables = self._described(name).get("environment", {}) | {"TMPDIR": str(own)}
        return {"env": self.env | variables, "cwd": own}

    def _start_nginx(self):
        here = self.directory
        certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        certify += " -addext subjectAltName=DNS:localhost -keyout privkey.pem -out fullchain.pem"
        openssl = program("openssl", "openssl")
        subprocess.run([openssl, *certify.split()], cwd=here, check=True, capture_output=True)
        changes = {
            "listen 80": f"listen 127.0.0.1:{self.plain_port}",
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "https://ml.example.org": f"https://localhost:{self.port}",
            "ml.example.org": "localhost",
            "/etc/ssl/qboard": here,
            "127.0.0.1:8000": f"127.0.0.1:{self.web_port}",
        }
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        paths = "".join(f"{kind}_temp_path {here}/nginx/{kind};" for kind in kinds)
        site = replaced((DOCKER / "nginx.conf").read_text(), changes)
        (here / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {here}/nginx.pid; events {{}}\n"
            f"http {{ access_log {here}/nginx-access.log; {paths}\n{site}}}"
        )
        self.launch("nginx", [program("nginx", "nginx-light"), "-c", here / "nginx.conf"])
        wait_for(lambda: self._alive() and (here / "nginx.pid").exists(), self.logs)
