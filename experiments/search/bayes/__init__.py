"""Bayesian optimisation with a Gaussian process."""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_ndtr

from experiments.search.bayes.acquisition import climb, log_expected_improvement, mutate
from experiments.search.bayes.kernel import Geometry
from experiments.search.bayes.knobs import K
from experiments.search.bayes.process import Process, fit
from experiments.search.cube import Params
from experiments.search.study import Study


def propose(study: Study) -> Iterator[Params]:
    cube, rng = study.cube, study.rng
    geometry = Geometry(cube.ordered)
    evidence = study.evidence.thinned(250, rng)
    every, good = geometry.filled(evidence.rows), np.isfinite(evidence.values)
    rows = every[good]
    kernel, values = fit(geometry, rows, evidence.values[good])
    process = Process.given(kernel, rows, values)
    means = process.predict(rows)[0]
    best = means.min()
    risk = None
    if not good.all():
        k2, v2 = fit(geometry, every, (~good).astype(float))
        risk, border = Process.given(k2, every, v2), (v2.min() + v2.max()) / 2
        for row in every[~good]:
            process = process.assuming(row, best)
    leaders = evidence.rows[good][np.argsort(means)[:5]]
    leaders = cube.snap(np.where(np.isnan(leaders), rng.random(leaders.shape), leaders))

    def assume(row):
        nonlocal process, best
        if K["lie"] == "believe":
            best = min(best, process.predict(row[None])[0][0])
            process = process.assuming(row)
        else:
            process = process.assuming(row, best)

    for row in geometry.filled(study.unfinished()[-200:]):
        assume(row)
    while True:
        mode = K["plan"][(len(study.history) + len(study.batch)) % 5]

        def score(candidates):
            filled = geometry.filled(cube.mask(candidates))
            mean, deviation = process.predict(filled)
            if mode in "Ge":
                deviation = deviation * (0.1 if mode == "G" else K["beta"])
            total = log_expected_improvement(mean, deviation, best)
            if K["edge"]:
                c = 2 * filled[:, cube.levels == 0] - 1
                total -= K["edge"] * (c**4).sum(axis=1)
            if risk:
                m, d = risk.predict(filled)
                total += K.get("rw", 2) * log_ndtr((border - m) / np.sqrt(d**2 + risk.kernel.noise))
            return total

        pool = np.vstack(
            [
                cube.snap(rng.random((400, cube.width))),
                mutate(cube, leaders, 200, (0.01, 0.3), rng),
                mutate(cube, leaders[:1], 100, (0.001, 0.1), rng),
            ]
        )
        params = next(study.new_points(climb(cube, score, pool, rng)), None)
        if params is None:
            return
        yield params
        if (row := cube.encode(params)) is not None:
            assume(geometry.filled(row))
