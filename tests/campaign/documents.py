"""The experiment files that the campaign's users submit, and how many runs each gives."""

CODES = [0, 0, 0, 0, 0, 0, 1, 3]
SLOW, QUICK = [0.01, 0.2, 0.3, 0.4], [0.001, 0.01, 0.01, 0.1]  # pauses after a point
CONFIRM, SEARCHED = 2, 4  # a search's leaders, each run as often again; its points


class Documents:
    """Each method gives a file's keys and its number of runs. `x` names a run's setting."""

    def __init__(self, rng, truth, scheduler):
        self._rng, self._truth, self._scheduler = rng, truth, scheduler

    def work(self, pauses=SLOW, codes=CODES):
        choose = self._rng.choice
        return {"points": self._rng.randint(4, 30), "pause": choose(pauses), "code": choose(codes)}

    def pack(self):
        nodes = self._rng.choice([1, 1, 2])
        return {"nodes": nodes, "runs_per_node": 4 // nodes, "walltime": "1h", "idle_timeout": 20}

    def plan(self, size=None, pauses=SLOW, codes=CODES):
        size = size or self._rng.randint(1, 3)
        rows = [{"id": f"r{x}", "x": x, **self.work(pauses, codes)} for x in range(size)]
        return {"command": self._truth.command("{{x}}"), "plan": rows}, size

    def repeats(self):
        """With two seeds, one that fails leaves its group too few results to rank by its mean."""
        keys, size = self.plan(2, QUICK, [0, 0, 3])
        keys["command"] = self._truth.command("{{x}}", "{{seed}}")
        keys["repeats"] = self._rng.choice([2, 3])
        return keys, size * keys["repeats"]

    def search(self):
        search = {
            "method": self._rng.choice(["bayes", "random"]),
            "space": {"x": {"type": "int", "low": 0, "high": 999}},
            "design_size": SEARCHED - 1,
            "max_budget": SEARCHED,
            "asynchronous": self._rng.random() < 0.5,
            "seed": self._rng.randrange(1000),
            "confirm": CONFIRM,
        }
        keys = {"command": self._truth.command("{{x}}", "{{seed}}"), "search": search}
        keys["params"] = self.work(QUICK, [0, 0, 3]) | {"seed": 0}
        return keys, SEARCHED + CONFIRM**2

    def script(self, tasks=1):
        """It exits with 0 whatever becomes of its program."""
        setting = self._scheduler.task if tasks > 1 else "{{x}}"
        head = self._scheduler.directives("train", tasks, throttle=2)
        text = f"#!/bin/bash\n{head}{self._truth.command(setting)}\ntrue\n"
        params = self.work() | ({} if tasks > 1 else {"x": 7})
        return {"script": {"filename": "train.job", "text": text}, "params": params}, tasks

    def array(self):
        return self.script(self._rng.randint(2, 4))

    def step(self, parent, runs):
        """It inherits `x`."""
        keys = {"command": self._truth.command("{{x}}"), "params": self.work(QUICK)}
        return keys | {"after": {"experiment": parent, "runs": runs}}
