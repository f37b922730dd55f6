"""People who submit and cancel through the REST API, and try again when it does not answer."""

import random
import uuid
from itertools import count

import httpx
from django.contrib.auth.models import User

from clusters.connections.accounts import create_account
from clusters.models import Cluster
from experiments.models import Experiment, Run
from experiments.models.states import LIVE
from portal.users import tokens
from tests.campaign.processes import WEB_URL
from tests.campaign.watching import ask
from tests.cast import site_fields
from tests.services import wait_for

PEOPLE = 2  # each with an account


class Workload:
    def __init__(self, stage):
        self.stage, self.planned = stage, {}  # the number of runs, by experiment's name
        self._chance, self._numbers = random.Random(stage.options.seed), count(1)
        fields = {"workdir": f"{stage.cluster_disk.path}/qboard", "grace_period": stage.grace}
        cluster = Cluster.objects.create(**site_fields(stage.slurm) | fields | {"max_jobs": 8})
        self._tokens = {}
        for number in range(PEOPLE):
            user = User.objects.create_user(f"user{number}")
            stage.cluster.authorize(create_account(user, cluster, stage.cluster.user).public_key)
            self._tokens[user.pk] = tokens.issue(user, "campaign")[1]
        self._web = httpx.Client(base_url=f"{WEB_URL}/api/v1/", timeout=300, trust_env=False)

    @property
    def runs(self):
        return sum(self.planned.values())

    def top_up(self, behind):
        """Give each person with little to do more. Packed runs make up for being `behind`."""
        for user in self._tokens:
            mine = Experiment.objects.filter(account__user=user, finished_at=None)
            packed = ask(lambda mine=mine: list(mine.values_list("site__packed", flat=True)))
            if behind >= 6 and not any(packed):
                self._submit(user, self._packed(min(behind, 60)))
                behind = 0
            elif packed.count(False) < 2:
                self._submit(user, self._single_jobs())
            else:
                continue
            if self._chance.random() < 0.3:
                self._cancel_something()

    def cancel(self, run):
        self.stage.truth.cancelled.add(run.pk)
        self._insist(run.experiment.account.user_id, f"runs/{run.pk}/cancel/")

    def _plan(self, size, pauses):
        choose = self._chance.choice
        return [
            {
                "id": f"r{number}",
                "points": self._chance.randint(4, 30),
                "pause": choose(pauses),
                "code": choose([0, 0, 0, 0, 0, 0, 1, 3]),
            }
            for number in range(size)
        ]

    def _single_jobs(self):
        plan = self._plan(self._chance.randint(1, 3), [0.01, 0.2, 0.3, 0.4])
        return {"plan": plan, "retries": self._chance.choice([0, 2, 2])}

    def _packed(self, size):
        nodes = self._chance.choice([1, 1, 2])
        pack = {"nodes": nodes, "runs_per_node": 4 // nodes, "walltime": "1h", "idle_timeout": 20}
        return {"plan": self._plan(size, [0.001, 0.01, 0.01, 0.1]), "pack": pack}

    def _submit(self, user, keys):
        name = f"campaign-{next(self._numbers)}"
        document = {"name": name, "cluster": "slurm", "command": self.stage.truth.command(), **keys}
        document["resources"] = {"walltime": "20m"}
        self._insist(user, "experiments/", document)
        self.planned[name] = len(keys["plan"])

    def _cancel_something(self):
        pick, whole = self._chance.random(), self._chance.random() < 0.3
        live = Run.objects.filter(state__in=LIVE).select_related("experiment__account")
        if not (runs := ask(lambda: list(live.all()))):
            return
        run = runs[int(pick * len(runs))]
        if whole and sum(one.experiment_id == run.experiment_id for one in runs) < 20:
            others = run.experiment.runs
            self.stage.truth.cancelled |= ask(lambda: set(others.values_list("pk", flat=True)))
            self._insist(run.experiment.account.user_id, f"experiments/{run.experiment_id}/cancel/")
        else:
            self.cancel(run)

    def _insist(self, user, path, document=None):
        headers = {"Authorization": f"Bearer {self._tokens[user]}"}
        headers["Idempotency-Key"] = uuid.uuid4().hex

        def post():
            try:
                response = self._web.post(path, json=document, headers=headers)
            except httpx.TransportError:
                return False
            assert not response.is_client_error, response.text
            return response.is_success

        wait_for(post, f"an answer to {path}", timeout=600, pause=0.5)
