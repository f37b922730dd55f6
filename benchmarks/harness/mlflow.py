"""MLflow's server. Data that would take it minutes to accept is put in by SQL."""

import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.harness import gauges, peers, samples


class MLflow:
    def __init__(self, stack: ExitStack, directory: Path) -> None:
        self.database = directory / "mlflow.sqlite3"
        self._running = stack.enter_context(ExitStack())
        self._start()

    def _start(self) -> None:
        flags = ("--backend-store-uri", f"sqlite:///{self.database}", "--workers", "1")
        server = peers.serve(self.database.parent, "mlflow", "server", *flags)
        self.client, self.pid = self._running.enter_context(server)

    def post(self, path: str, **body: object) -> Any:
        return self.client.post(f"/api/2.0/mlflow/{path}", json=body).raise_for_status().json()

    def new_run(self) -> dict[str, str]:
        """In an experiment of its own."""
        experiment = self.post("experiments/create", name=uuid.uuid4().hex)
        return dict(self.post("runs/create", **experiment, start_time=0)["run"]["info"])

    @cached_property
    def million(self) -> tuple[str, int]:
        """The id of a run with a million points of `loss`, and the bytes that they take."""
        run = self.new_run()["run_id"]
        first, *rest = samples.curve(samples.MILLION).tolist()
        before = gauges.database_bytes(self.database)
        self.post("runs/log-batch", run_id=run, metrics=[metric("loss", *first)])
        with self.sql() as database:
            rows = ({"step": s, "timestamp": int(t * 1000), "value": v} for s, t, v in rest)
            copy(database, "metrics", run, rows)
        return run, gauges.database_bytes(self.database) - before

    @contextmanager
    def sql(self) -> Iterator[sqlite3.Connection]:
        """The server is stopped meanwhile, as open connections would not see the statistics."""
        self._running.close()
        with closing(sqlite3.connect(self.database, timeout=60)) as database:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA cache_size = -500000")
            yield database
            database.execute("ANALYZE")
            database.commit()
        self._start()


def metric(tag: str, step: int, time: float, value: float) -> dict[str, object]:
    return {"key": tag, "step": step, "timestamp": int(time * 1000), "value": value}


def copy(
    database: sqlite3.Connection, table: str, run: str, changes: Iterable[Mapping[str, object]]
) -> None:
    """Add rows like one that MLflow wrote for `run`."""
    model = dict(database.execute(f"SELECT * FROM {table} WHERE run_uuid = ?", [run]).fetchone())
    insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(model))})"
    database.executemany(insert, (tuple({**model, **change}.values()) for change in changes))
