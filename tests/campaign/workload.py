"""What the users submit, attach, import and cancel."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from clusters.models import Cluster
from experiments.models import Experiment, Run
from experiments.models.states import LIVE
from tests.campaign import by_hand
from tests.campaign.database import retry_query
from tests.campaign.documents import QUICK, Documents
from tests.campaign.users import ApiUser
from tests.cast import site_fields

# How many experiments each user has at once. The last one's account is often at rest.
AT_ONCE = (3, 3, 1)
AT_ONCE_LATER = (2, 1, 1)  # once there are enough runs, and more are only for the faults to hit
SMALLEST_PACK, LARGEST_PACK = 6, 60


class Workload:
    def __init__(self, testbed):
        self.testbed, options = testbed, testbed.options
        self.planned = {}  # the number of runs by experiment's name, where that is known at once
        self.runs = self.packed = 0  # as many as are expected
        self._begun = 0  # of the kinds of work
        self._rng, self._numbers = random.Random(options.seed), count(1)
        self._documents = Documents(self._rng, testbed.truth, testbed.scheduler)
        self._kinds, self._by_hand, self._pool = [], [], ThreadPoolExecutor(len(AT_ONCE))
        fields = {"workdir": f"{testbed.cluster_disk.path}/qboard", "grace_period": testbed.grace}
        fields = site_fields(testbed.scheduler) | fields | {"max_jobs": 8}
        cluster = Cluster.objects.create(**fields)
        users = [ApiUser(f"user{number}", cluster, testbed) for number in range(len(AT_ONCE))]
        self._users = {user.account_id: user for user in users}

    @property
    def is_complete(self):
        """Whether there have been enough runs, and work of each kind."""
        options = self.testbed.options
        return self.runs >= options.runs and self._begun >= len(options.work)

    def top_up(self):
        """Give more to each person with little to do. A step that waits does not count."""
        limits = AT_ONCE_LATER if self.is_complete else AT_ONCE
        for (account, user), at_once in zip(self._users.items(), limits, strict=True):
            mine = Experiment.objects.filter(account=account, finished_at=None, awaits_parent=False)
            if retry_query(mine.count) < at_once:
                self._begin(user)
                if self._rng.random() < 0.2:
                    self._cancel_something()
        for done in [it for it in self._by_hand if it.done()]:
            self._by_hand.remove(done)
            done.result()

    def finish(self):
        for future in self._by_hand:
            future.result()

    def get(self, experiment, path=""):
        """As its owner. Reading an unfinished experiment has the portal read its files promptly."""
        return self._users[experiment.account_id].get(f"experiments/{experiment.pk}/{path}")

    def cancel(self, run):
        self.testbed.truth.cancelled.add(run.pk)
        self._users[run.experiment.account_id].post(f"runs/{run.pk}/cancel/")

    def _begin(self, user):
        options, rng, documents = self.testbed.options, self._rng, self._documents
        owed = options.packed * (self.runs + LARGEST_PACK * options.packed) - self.packed
        if owed >= SMALLEST_PACK:
            keys, runs = documents.plan(min(int(owed), LARGEST_PACK), QUICK)
            self._submit(user, keys | {"pack": documents.pack()}, runs)
            return
        self._kinds = self._kinds or rng.sample(options.work, len(options.work))
        self._begun += 1
        match kind := self._kinds.pop():
            case "attach":
                tasks = rng.choice([1, 1, 3])
                self._start_by_hand(by_hand.attach, user, tasks, tasks, documents.work())
            case "import":
                works = [documents.work(codes=[0, 0, 3]) for _ in range(rng.randint(3, 4))]
                self._start_by_hand(by_hand.import_folders, user, len(works), works)
            case "held-steps":  # the order is known, so the scheduler can keep it
                keys, runs = documents.plan(rng.choice([1, 1, 2]), [0.2, 0.3], [0, 0, 0, 3])
                parent = self._submit(user, keys, runs)
                for _ in range(rng.choice([1, 2])):
                    chosen = "each" if runs > 1 else rng.choice(["best", "each"])
                    parent = self._submit_step(user, parent, chosen, runs)
            case "steps":  # the portal must first rank the parent's runs
                keys, runs = documents.plan(rng.randint(2, 3), QUICK, [0] * 9 + [3])
                self._submit_step(user, self._submit(user, keys, runs), "best", 1)
            case _:
                keys, runs = getattr(documents, kind)()
                if "command" in keys and rng.random() < options.packed:
                    keys["pack"] = documents.pack()
                parent = self._submit(user, keys, runs, is_certain=kind != "search")
                if kind in ("repeats", "search") and "steps" in options.work and rng.random() < 0.5:
                    chosen = rng.choice(["best", "best", "each"])
                    self._submit_step(user, parent, chosen, runs if chosen == "each" else 1)

    def _submit_step(self, user, parent, chosen, runs):
        keys = self._documents.step(parent, chosen)
        return self._submit(user, keys, runs, is_certain=chosen == "best")

    def _submit(self, user, keys, runs, *, is_certain=True):
        name = f"campaign-{next(self._numbers)}"
        document = {"name": name, "cluster": self.testbed.scheduler.scheduler, **keys}
        document |= {"resources": {"walltime": "20m"}, "retries": self._rng.choice([0, 2, 2])}
        experiment = user.post("experiments/", document)["id"]
        self.planned[name] = runs if is_certain else None
        self.runs += runs
        self.packed += runs * ("pack" in keys)
        return experiment

    def _start_by_hand(self, work, user, runs, *arguments):
        name = f"hand{next(self._numbers)}"
        self._by_hand.append(self._pool.submit(work, self.testbed, user, name, *arguments))
        self.planned[name] = runs
        self.runs += runs

    def _cancel_something(self):
        pick, whole = self._rng.random(), self._rng.random() < 0.3
        live = Run.objects.filter(state__in=LIVE).select_related("experiment")
        live = live.exclude(experiment__origin=Experiment.Origin.IMPORTED)
        if not (runs := retry_query(lambda: list(live.all()))):
            return
        run = runs[int(pick * len(runs))]
        if whole and sum(one.experiment_id == run.experiment_id for one in runs) < 20:
            self.testbed.truth.cancelled_experiments.add(run.experiment_id)
            self._users[run.experiment.account_id].post(f"experiments/{run.experiment_id}/cancel/")
        else:
            self.cancel(run)
