"""HDMR

`hdmr()` with its defaults, intervals included. Accuracy is the root mean square error of `s1` over all features and
repeated random samples, against SALib's `rbd_fast` on the same rows. SALib's `hdmr` runs with its defaults: second
order, and 20 refits on half of the rows for its intervals. It refuses fewer than 300 rows.
"""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from SALib.analyze import hdmr, rbd_fast

import robustfi as rfi
from benchmarks.harness import Row, duration, race, seconds, verdict
from robustfi.datasets import diamonds
from robustfi.functions import KnownFunction, interaction_dominated, ishigami, nearly_additive, sobol_g

FUNCTIONS = {"Ishigami": ishigami(), "Sobol' G": sobol_g()}


def problem(function: KnownFunction) -> dict[str, object]:
    d = len(function.inputs)
    return {"num_vars": d, "names": [f"x{j}" for j in range(d)], "bounds": function.inputs}


def accuracy(name: str, function: KnownFunction, n: int, repeats: int, target: float | None = 0.9) -> Row:
    errors = []
    for seed in range(repeats):
        X = function.sample(n, seed)
        result = rfi.hdmr(X, function(X))
        peer = rbd_fast.analyze(problem(function), X, function(X), num_resamples=2)["S1"]
        errors.append(np.array([result.to_frame()["s1"][result.features], peer]) - function.s1)
    ours, peer = np.sqrt(np.square(errors).mean(axis=(0, 2)))
    goal = "" if target is None else verdict(f"at most {target}", ours <= target * peer)
    case = f"RMSE of `s1`, {name}, {n:,} rows, {repeats} samples"
    return Row(case, f"{ours:.2g}", f"SALib rbd_fast: {peer:.2g}", f"{ours / peer:.2f}", goal)


def salib_hdmr(function: KnownFunction, X: np.ndarray, y: np.ndarray, **options: int) -> None:
    with warnings.catch_warnings(action="ignore"):
        hdmr.analyze(problem(function), X, y, seed=1, **options)


def speed(name: str, function: KnownFunction, n: int, order: int = 2) -> Row:
    X = function.sample(n)
    y = function(X)
    peer = {"SALib hdmr": partial(salib_hdmr, function, X, y, maxorder=order)}
    return race(f"{name}, {n:,} x {X.shape[1]}, order {order}", lambda: rfi.hdmr(X, y, order=order).to_frame(), peer)


def hundred_features(n: int) -> Iterator[Row]:
    function = interaction_dominated(100)
    X = function.sample(n)
    job = partial(rfi.hdmr, X, function(X))
    found = sum(function.s2[int(first[1:]), int(second[1:])] for first, second in job().pairs.index)
    yield Row(f"Mostly interactions, {n:,} x 100, order 2", duration(seconds(job)))
    yield Row("Of its pairs' variance, the share in the pairs that were fitted", f"{found / 0.9:.3f}")


def rows() -> Iterator[Row]:
    for name, function in FUNCTIONS.items():
        for n, repeats in [(250, 100), (1000, 100), (10_000, 30)]:
            yield accuracy(name, function, n, repeats)
    yield accuracy("100 nearly additive inputs", nearly_additive(100), 1000, 10, target=None)
    for name, function in FUNCTIONS.items():
        for n in (1000, 10_000):
            yield speed(name, function, n)
    yield speed("Nearly additive", nearly_additive(100), 2000, order=1)
    for n in (2000, 10_000):
        yield from hundred_features(n)
    yield Row("Diamonds, 53,940 x 9 with categories", duration(seconds(partial(rfi.hdmr, diamonds(), "price"))))
    shuffled = diamonds().sample(frac=1, random_state=0)
    yield Row("The same in random order, so without blocks", duration(seconds(partial(rfi.hdmr, shuffled, "price"))))
