"""MLflow and stock TensorBoard, in a virtual environment of their own."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from benchmarks.harness.gauges import until
from tests.services import free_port

REQUIREMENTS = ("mlflow==3.18.2", "tensorboard==2.22.0")
VENV = Path(__file__).parents[2] / ".cache/peers"

_VARIABLES = {
    "PYTHONDONTWRITEBYTECODE": "",  # or each start might compile everything again
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


def install() -> None:
    receipt, wanted = VENV / "installed", " ".join(REQUIREMENTS)
    if receipt.exists() and receipt.read_text() == wanted:
        return
    print(f"Installing {wanted} into {VENV}", file=sys.stderr)
    subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    subprocess.run([VENV / "bin/pip", "install", "--quiet", *REQUIREMENTS], check=True)
    receipt.write_text(wanted)


@contextmanager
def serve(directory: Path, program: str, *arguments: str) -> Iterator[tuple[httpx.Client, int]]:
    """A client and the process id of a peer's server, as soon as that answers."""
    port, log = free_port(), directory / f"{program}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [VENV / "bin" / program, *arguments, "--host", "127.0.0.1", "--port", str(port)],
            cwd=directory,
            env=os.environ | _VARIABLES | {"PATH": f"{VENV}/bin:{os.environ['PATH']}"},
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False) as it:

            def answers() -> bool:
                if process.poll() is not None:
                    raise RuntimeError(f"{program} ended:\n{log.read_text()}")
                with suppress(httpx.TransportError):
                    return bool(it.get("/health").status_code)
                return False

            until(answers, program, pause=0.02)
            yield it, process.pid
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
