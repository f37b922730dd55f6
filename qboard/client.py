"""The Python client. docs/python.md describes it."""

from __future__ import annotations

import operator
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

from qboard import accounts, arrays, connecting, figures, importing, logins, logs, outputs, polling
from qboard.accounts import Ask, OnStep, ask_user
from qboard.code import download_code
from qboard.connection import Connection
from qboard.errors import Invalid, Refused
from qboard.json_type import Json
from qboard.mirror import Logdir

if TYPE_CHECKING:
    import pandas as pd

Id = SupportsIndex | Mapping[str, Any]  # a number, or the record that has it
PathName = str | os.PathLike[str]
Source = PathName | Mapping[str, Any]


class Client:
    """A portal. Experiments and runs are dicts, as the REST API gives them."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        """By default, the portal and the token that the command line would use."""
        self.url = logins.default_url() if url is None else logins.address(url)
        self._api = Connection(self.url, logins.token_for(self.url) if token is None else token)
        self._logdirs: list[Logdir] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def close(self) -> None:
        """Stop the threads of its log directories, and close its connections."""
        for logdir in self._logdirs:
            logdir.stop()
        self._api.close()

    def submit(
        self,
        source: Source,
        overrides: Mapping[str, Any] | None = None,
        *,
        cluster: str | None = None,
    ) -> Json:
        """Submit an experiment file or a mapping, with its code. `overrides` has dotted keys."""
        from qboard.documents import prepare, with_warnings

        notes: list[str] = []
        with tempfile.TemporaryFile() as code:
            document = prepare(source, _on_cluster(cluster, overrides), code, notes)
            if code.tell():
                document["code"]["upload"] = self._api.upload(code)
        return with_warnings(self._api.post("experiments/", document), notes)

    def preview(
        self,
        source: Source,
        overrides: Mapping[str, Any] | None = None,
        *,
        cluster: str | None = None,
    ) -> Json:
        """The `script`, `runs`, `node_hours` and `warnings` that `submit` would give."""
        from qboard.documents import prepare, with_warnings

        notes: list[str] = []
        with tempfile.TemporaryFile() as code:
            document = prepare(source, _on_cluster(cluster, overrides), code, notes)
        return with_warnings(self._api.post("experiments/preview/", document), notes)

    def attach(
        self,
        job: str | int,
        cluster: str,
        *,
        name: str = "",
        project: str = "",
        directory: str = "",
    ) -> Json:
        """The experiment that follows a job or an array that you sent by hand."""
        body = {"name": name, "project": project, "directory": directory}
        request = self._api.post("attach/", {"job": str(job), "cluster": cluster, **body})
        done = accounts.follow(self._api, request, ask_user)
        return self.experiment(done["result"]["experiment"])

    def attachable_jobs(self, cluster: str) -> list[Json]:
        """Your jobs there that qboard did not send, newest first."""
        request = self._api.post("attach/jobs/", {"cluster": cluster})
        return list(accounts.follow(self._api, request, ask_user)["result"]["jobs"])

    def import_runs(
        self, source: importing.Folders, *, name: str | None = None, project: str | None = None
    ) -> Json:
        """Make a run of each folder of `"CLUSTER:GLOB"`, or of folders on this machine.

        Gives the experiment once they are read. Its `imported` counts the runs that were `added`
        and `updated`.
        """
        news = importing.start(self._api, source, name, project)
        return self.wait(news.pop("experiment")) | {"imported": news}

    def wait(self, experiment: Id, timeout: float | None = None) -> Json:
        """The experiment once it has ended, in whatever state. Raises `TimeoutError`."""
        for now in polling.answers(partial(self.experiment, experiment), timeout):
            if now["finished"]:
                return now
        raise TimeoutError(f"Experiment {_pk(experiment)} has not ended in {timeout:g} s.")

    def experiments(self, *, limit: int | None = None, **filters: Any) -> list[Json]:
        """Newest first. The filters are those of `GET experiments/`."""
        return list(self._api.rows("experiments/", limit, **filters))

    def experiment(self, experiment: Id) -> Json:
        return self._one("experiment", experiment)

    def runs(self, experiment: Id, *, limit: int | None = None, **filters: Any) -> list[Json]:
        """The filters are those of `GET runs/`, such as `state`, `q` and `ordering`."""
        found = list(self._api.rows("runs/", limit, experiment=_pk(experiment), **filters))
        if not found:
            self.experiment(experiment)  # the list does not tell a wrong id from no match
        return found

    def run(self, run: Id) -> Json:
        return self._one("run", run)

    def groups(self, experiment: Id, *, limit: int | None = None, **filters: Any) -> list[Json]:
        """Its groups of runs, the best mean first. The filters are `state`, `q` and `ordering`."""
        return list(self._api.rows(f"experiments/{_pk(experiment)}/groups/", limit, **filters))

    def dataframe(
        self,
        experiment: Id,
        *,
        state: str | Sequence[str] = (),
        q: str = "",
        ordering: str = "",
        groups: bool = False,
    ) -> pd.DataFrame:
        """A row for each run or group, best first, with parameters and results. Needs pandas."""
        query: Json = {"state": state, "q": q, "ordering": ordering or "best"}
        if groups:
            return arrays.group_frame(self.groups(experiment, **query))
        return arrays.frame(self._api, _pk(experiment), query)

    def metrics(self, run: Id, tag: str | None = None, *, points: int = 0) -> list[arrays.Series]:
        """A series for each tag and source. `points` thins each to that many."""
        found = self._api.get(f"runs/{_pk(run)}/metrics/", tag=tag, points=points)
        return [arrays.series(it) for it in found["series"]]

    def chart(
        self,
        target: PathName,
        *,
        experiments: Iterable[Id] = (),
        runs: Iterable[Id] = (),
        kind: str = "curves",
        **options: Any,
    ) -> Path:
        """Save a chart as SVG or PDF, by the ending of `target`. `options` are the route's."""
        ids = [_pk(it) for it in experiments], [_pk(it) for it in runs]
        return figures.save(self._api, Path(target).expanduser(), kind, *ids, **options)

    def usage(self, run: Id, *, series: bool = True) -> Json:
        """What the run used on each node, the `findings`, and a `suggestion` for next time."""
        return self._api.get(f"runs/{_pk(run)}/usage/", series=series)

    def logs(
        self, run: Id, *, rank: int | None = None, attempt: int | None = None, follow: bool = False
    ) -> Iterator[logs.Line]:
        """The lines of the latest attempt. With `follow`, also those to come."""
        return logs.lines(self._api, self.run(run), rank, attempt, follow=follow)

    def files(self, run: Id, match: str = "") -> list[Json]:
        """The run's files on the cluster whose `path` holds the text `match`."""
        return outputs.listing(self._api, _pk(run), match)

    def download(self, run: Id, path: str, directory: PathName = ".") -> Path:
        """Fetch a listed file to `directory/path`."""
        return outputs.fetch(self._api, _pk(run), path, Path(directory).expanduser())

    def provenance(self, run: Id, *, attempt: int | None = None) -> Json:
        """Its `code_hash`, `commit`, `diff`, `packages`, `modules`, `image`, `hosts` and `gpus`."""
        return self._api.get(f"runs/{_pk(run)}/provenance/", attempt=attempt)

    def download_code(self, experiment: Id, target: PathName = ".") -> Path:
        """Save its frozen code as the gzip tar `target`, or in that directory."""
        return download_code(self._api, _pk(experiment), Path(target).expanduser())

    def logdir(
        self, directory: PathName, *, experiment: Id | None = None, run: Id | None = None
    ) -> Logdir:
        """Write TensorBoard's event files now, and in the background until it has ended."""
        if experiment is not None and run is None:
            subject = self.experiment(experiment)
        elif run is not None and experiment is None:
            subject = self.run(run)
        else:
            raise Invalid("Give either `experiment` or `run`.")
        self._logdirs.append(Logdir(self._api, subject, Path(directory).expanduser()))
        return self._logdirs[-1]

    def cancel(self, experiment: Id, runs: Iterable[Id] | None = None) -> Json:
        """Cancel the experiment, or only those of its runs."""
        return self._act("cancel", experiment, runs)

    def pause(self, experiment: Id, runs: Iterable[Id] | None = None) -> Json:
        """Start no more runs, or hold those that are named."""
        return self._act("pause", experiment, runs)

    def resume(self, experiment: Id, runs: Iterable[Id] | None = None) -> Json:
        return self._act("resume", experiment, runs)

    def rerun(self, experiment: Id, runs: Iterable[Id] | None = None) -> Json:
        """Give failed and lost runs another attempt, or those that are named."""
        return self._act("rerun", experiment, runs)

    def evaluate(self, experiment: Id, command: str) -> Json:
        """Run a command on its best run, with the same code and resources. Gives the new step."""
        return self._api.post(f"experiments/{_pk(experiment)}/evaluate/", {"command": command})

    def continue_run(self, run: Id, overrides: Mapping[str, Any] | None = None) -> Json:
        """Train a finished run further. Gives the new experiment. `overrides` has dotted keys."""
        from qboard.documents import as_json

        return self._api.post(f"runs/{_pk(run)}/continue/", {"set": as_json(overrides or {})})

    def extend(self, experiment: Id, runs: int) -> Json:
        """Let a search make that many more runs."""
        body = {"runs": operator.index(runs)}
        return self._api.post(f"experiments/{_pk(experiment)}/extend/", body)

    def set_objective(self, experiment: Id, metric: str | None = None, **keys: str) -> Json:
        """Rank its runs again. `keys` are `goal`, `pick` and `across`; what is not given stays."""
        objective = keys if metric is None else {"metric": metric, **keys}
        return self.request("PATCH", f"experiments/{_pk(experiment)}/", {"objective": objective})

    def set_groups(self, experiment: Id, over: Iterable[str] = (), *, seeds: bool = True) -> Json:
        """Group the runs that differ only in the parameters `over`, or in their seed."""
        body = {"group_over": [over] if isinstance(over, str) else [*over], "group_seeds": seeds}
        return self.request("PATCH", f"experiments/{_pk(experiment)}/", body)

    def compare(self, runs: Iterable[Id]) -> Json:
        """The `runs`, and the `parameters`, `setup`, `packages` and `code` in which they differ."""
        return self._api.get("comparison/", run=[_pk(run) for run in runs])

    def connect(
        self,
        alias: str,
        name: str | None = None,
        ssh_config: PathName | None = None,
        *,
        ask: Ask = ask_user,
        on_step: OnStep | None = None,
        **settings: str,
    ) -> Json:
        """Add the cluster that `ssh ALIAS` reaches, and test it.

        Gives the `cluster`, the `account`, whether the self-test `passed`, and its `steps`.
        `settings` are `scheduler`, `allocation` and `workdir`.
        """
        config = Path(ssh_config).expanduser() if ssh_config else None
        given = settings | ({"name": name} if name else {})
        return connecting.connect(self._api, alias, config, given, ask, on_step)

    def clusters(self) -> list[Json]:
        return list(self._api.rows("clusters/"))

    def cluster(self, name: str) -> Json:
        return accounts.find(self.clusters(), "name", name, "There is no cluster")

    def accounts(self) -> list[Json]:
        """Your logins on clusters."""
        return list(self._api.rows("accounts/"))

    def account(self, cluster: str) -> Json:
        return accounts.find(self.accounts(), "cluster", cluster, "You have no account on")

    def add_account(self, cluster: str, username: str, **settings: str) -> Json:
        """Install its `public_key` on the cluster. `settings` are `allocation` and `workdir`."""
        body = {"cluster": self.cluster(cluster)["name"], "username": username, **settings}
        return self._api.post("accounts/", body)

    def set_account(self, cluster: str, **settings: str) -> Json:
        """Change its `username`, `allocation` or `workdir`."""
        return self.request("PATCH", self._account_route(cluster), settings)

    def remove_account(self, cluster: str) -> None:
        self.request("DELETE", self._account_route(cluster))

    def self_test(
        self, cluster: str, *, ask: Ask = ask_user, on_step: OnStep | None = None
    ) -> Json:
        """Whether it `passed`, and its `steps`. `ask(prompt, echo)` answers the server."""
        request = self._api.post(f"{self._account_route(cluster)}self-test/")
        return accounts.outcome(accounts.follow(self._api, request, ask, on_step))

    def certify(self, cluster: str, **options: Any) -> Json:
        """Try launchers, packing and long runs there. Gives whether it `passed`, and its `checks`.

        `options` are those of `qboard certify`, with `timeout` in seconds.
        """
        from qboard.certification import certify

        return certify(self, cluster, **options)

    def sign_in(self, cluster: str, *, ask: Ask = ask_user) -> Json:
        """Log in where a password or a one-time code is needed. Gives the account."""
        accounts.follow(self._api, self._api.post(f"{self._account_route(cluster)}sign-in/"), ask)
        return self.account(cluster)

    def environments(self, cluster: str | None = None) -> list[Json]:
        """Your own. A cluster's record lists those that are for everyone."""
        name = cluster and self.account(cluster)["cluster"]
        return list(self._api.rows("personal-environments/", cluster=name))

    def set_environment(self, cluster: str, name: str, **parts: Any) -> Json:
        """Add one of your own, or change the `parts` that are given.

        They are `modules`, `conda`, `venv`, `container`, `setup`, `launcher_args` and `is_default`.
        """
        if not isinstance(parts.get("modules", ""), str):
            parts["modules"] = "\n".join(parts["modules"])
        if found := [it for it in self.environments(cluster) if it["name"] == name]:
            return self.request("PATCH", f"personal-environments/{found[0]['id']}/", parts)
        place = {"cluster": self.account(cluster)["cluster"], "name": name}
        return self._api.post("personal-environments/", place | parts)

    def remove_environment(self, cluster: str, name: str) -> None:
        found = accounts.find(self.environments(cluster), "name", name, "You have no environment")
        self.request("DELETE", f"personal-environments/{found['id']}/")

    def request(self, method: str, route: str, /, body: Json | None = None, **query: Any) -> Json:
        """Any route below /api/v1/ that answers with JSON."""
        return self._api.call(method.upper(), route, body, query)

    def _account_route(self, cluster: str) -> str:
        return f"accounts/{self.account(cluster)['id']}/"

    def _one(self, kind: str, record: Id) -> Json:
        try:
            return self._api.get(f"{kind}s/{_pk(record)}/")
        except Refused as error:
            if error.status != 404:
                raise
            raise Refused(f"There is no {kind} {_pk(record)} that you may see.", 404) from None

    def _act(self, verb: str, experiment: Id, runs: Iterable[Id] | None) -> Json:
        route = f"experiments/{_pk(experiment)}"
        if runs is None:
            return self._api.post(f"{route}/{verb}/")
        if chosen := [_pk(run) for run in runs]:
            self._api.post(f"{route}/runs/{verb}/", {"runs": chosen})
        return self.experiment(experiment)


def _on_cluster(cluster: str | None, overrides: Mapping[str, Any] | None) -> dict[str, Any]:
    return {**(overrides or {}), **({"cluster": cluster} if cluster else {})}


def _pk(record: Id) -> int:
    try:
        return operator.index(record["id"] if isinstance(record, Mapping) else record)
    except (KeyError, TypeError):
        raise Invalid(f"Expected an id, or a record that has one, not {record!r:.60}.") from None
