"""Users who submit and cancel through the REST API, and try again when it does not answer."""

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
from tests.campaign.database import retry_query
from tests.campaign.processes import WEB_URL
from tests.cast import site_fields
from tests.services import wait_for

USERS = 2  # each with an account


class Workload:
    def __init__(self, testbed):
        self.testbed, self.planned = testbed, {}  # the number of runs, by experiment's name
        self._rng, self._numbers = random.Random(testbed.options.seed), count(1)
        fields = {"workdir": f"{testbed.cluster_disk.path}/qboard", "grace_period": testbed.grace}
        cluster = Cluster.objects.create(**site_fields(testbed.slurm) | fields | {"max_jobs": 8})
        self._tokens = {}
        for number in range(USERS):
            user = User.objects.create_user(f"user{number}")
            testbed.cluster.authorize(
                create_account(user, cluster, testbed.cluster.user).public_key
            )
            self._tokens[user.pk] = tokens.issue(user, "campaign")[1]
        self._web = httpx.Client(base_url=f"{WEB_URL}/api/v1/", timeout=300, trust_env=False)

    @property
    def runs(self):
        return sum(self.planned.values())

    def top_up(self, behind):
        """Give each person with little to do more. Packed runs make up for being `behind`."""
        for user in self._tokens:
            mine = Experiment.objects.filter(account__user=user, finished_at=None)
            packed = retry_query(
                lambda mine=mine: list(mine.values_list("site__packed", flat=True))
            )
            if behind >= 6 and not any(packed):
                self._submit(user, self._packed(min(behind, 60)))
                behind = 0
            elif packed.count(False) < 2:
                self._submit(user, self._single_jobs())
            else:
                continue
            if self._rng.random() < 0.3:
                self._cancel_something()

    def cancel(self, run):
        self.testbed.truth.cancelled.add(run.pk)
        self._post_until_answered(run.experiment.account.user_id, f"runs/{run.pk}/cancel/")

    def _plan(self, size, pauses):
        choose = self._rng.choice
        return [
            {
                "id": f"r{number}",
                "points": self._rng.randint(4, 30),
                "pause": choose(pauses),
                "code": choose([0, 0, 0, 0, 0, 0, 1, 3]),
            }
            for number in range(size)
        ]

    def _single_jobs(self):
        plan = self._plan(self._rng.randint(1, 3), [0.01, 0.2, 0.3, 0.4])
        return {"plan": plan, "retries": self._rng.choice([0, 2, 2])}

    def _packed(self, size):
        nodes = self._rng.choice([1, 1, 2])
        pack = {"nodes": nodes, "runs_per_node": 4 // nodes, "walltime": "1h", "idle_timeout": 20}
        return {"plan": self._plan(size, [0.001, 0.01, 0.01, 0.1]), "pack": pack}

    def _submit(self, user, keys):
        name = f"campaign-{next(self._numbers)}"
        document = {
            "name": name,
            "cluster": "slurm",
            "command": self.testbed.truth.command(),
            **keys,
        }
        document["resources"] = {"walltime": "20m"}
        self._post_until_answered(user, "experiments/", document)
        self.planned[name] = len(keys["plan"])

    def _cancel_something(self):
        pick, whole = self._rng.random(), self._rng.random() < 0.3
        live = Run.objects.filter(state__in=LIVE).select_related("experiment__account")
        if not (runs := retry_query(lambda: list(live.all()))):
            return
        run = runs[int(pick * len(runs))]
        if whole and sum(one.experiment_id == run.experiment_id for one in runs) < 20:
            others = run.experiment.runs
            self.testbed.truth.cancelled |= retry_query(
                lambda: set(others.values_list("pk", flat=True))
            )
            self._post_until_answered(
                run.experiment.account.user_id, f"experiments/{run.experiment_id}/cancel/"
            )
        else:
            self.cancel(run)

    def _post_until_answered(self, user, path, document=None):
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
