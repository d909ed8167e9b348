"""Main-effect importance

`importance()` through the public call. "By hand" is the NumPy version of `sd`, `mad` and `mad2`: for each column an
argsort, a split into the same number of bins, and their means and medians.
"""

import os
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from SALib.analyze import delta

import robustfi as rfi
from benchmarks.harness import Row, duration, in_new_process, peak_bytes, race, ratio_row, seconds, verdict
from robustfi.bins.edges import default_bins

three_indices = partial(rfi.importance, indices=("sd", "mad", "mad2"), n_resamples=0)
FIRST_CALLS = """
from time import perf_counter as now
start = now()
import robustfi, numpy
imported = now()
X = numpy.random.default_rng(0).random((10_000, 2))
robustfi.importance(X, X[:, 0], indices=["sd", "mad", "mad2"], n_resamples=0)
textbook = now()
robustfi.importance(X, X[:, 0])
print(imported - start, textbook - imported, now() - imported)
"""


def by_hand(X: np.ndarray, y: np.ndarray) -> list[tuple[float, float, float]]:
    indices = []
    for column in X.T:
        groups = np.array_split(y[np.argsort(column)], default_bins(len(y)))
        shares = np.array([len(group) for group in groups]) / len(y)
        means, medians = (np.array([summary(group) for group in groups]) for summary in (np.mean, np.median))
        means, medians = means - shares @ means, medians - shares @ medians
        indices.append((np.sqrt(shares @ means**2), shares @ np.abs(means), shares @ np.abs(medians)))
    return indices


def table(n: int, d: int, shape: str = "normal") -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)).round(2) if shape == "rounded" else getattr(rng, shape)(size=(n, d))
    return X, 2 * X[:, 0] + X[:, 1] + rng.normal(size=n)


def against_numpy() -> Iterator[Row]:
    for n, d, needed in [(50_000, 10, 6), (1_000_000, 20, 8), (1000, 2000, 4)]:
        for shape in ("normal", "lognormal", "rounded"):
            X, y = table(n, d, shape)
            peer = {"by hand": seconds(partial(by_hand, X, y), budget=2)}
            for case, job, target in [
                ("Three indices, array", partial(three_indices, X, y), needed),
                ("Three indices, DataFrame", partial(three_indices, pd.DataFrame(X), y), needed),
                ("Default call, array", partial(rfi.importance, X, y), 1.5),
            ]:
                job()
                yield ratio_row(f"{case}, {n:,} x {d:,} {shape}", seconds(job), peer, target)
        share = peak_bytes(partial(three_indices, X, y)) / X.nbytes
        yield Row(f"Extra memory over the input's, {n:,} x {d:,}", f"{share:.2f}", target=verdict("1", share <= 1))


def rows() -> Iterator[Row]:
    yield from against_numpy()
    small, large = (seconds(partial(three_indices, *table(n, 20)), budget=2) for n in (100_000, 1_000_000))
    growth = large / small
    yield Row("Time at 1,000,000 x 20 over 100,000 x 20", f"{growth:.1f}", target=verdict("13", growth <= 13))
    X, y = table(50_000, 10)
    problem = {"num_vars": 10, "names": list("abcdefghij"), "bounds": [[-5, 5]] * 10}
    salib = partial(delta.analyze, problem, X, y, num_resamples=100, method="sobol", seed=1)
    ours = partial(rfi.importance, X, y, n_resamples=100)
    yield race("Four indices, 100 resamples, 50,000 x 10", ours, {"SALib delta, `s1` only": salib}, 40)
    walks = X.cumsum(axis=0)
    yield Row("Default call, time series, 50,000 x 10", duration(seconds(partial(rfi.importance, walks, y.cumsum()))))
    X, y = table(1000, 2)
    yield race("Three indices, 1,000 x 2", partial(three_indices, X, y), {"by hand": partial(by_hand, X, y)}, None)
    yield Row("Default call, 1,000 x 2", duration(seconds(partial(rfi.importance, X, y))))
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (in_new_process(FIRST_CALLS, os.environ | {"NUMBA_CACHE_DIR": cache}) for _ in range(2))
    yield Row("`import robustfi`", duration(warm[0]))
    yield Row("Very first call (compiles), three indices", duration(cold[1]), target=verdict("4 s", cold[1] < 4))
    yield Row("Very first call (compiles), default", duration(cold[2]), target=verdict("4 s", cold[2] < 4))
    yield Row("First default call of a later process", duration(warm[2]))
