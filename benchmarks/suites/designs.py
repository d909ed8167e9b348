"""Sobol' indices and Morris screening

Sampling, a trivial function (a weighted sum) and analysis together, through the public calls, on one worker. Both sides
get the same number of runs and of resamples, and neither computes second-order indices unless the case says so.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from SALib.analyze import morris as analyze_morris
from SALib.analyze import sobol as analyze_sobol
from SALib.sample import morris as sample_morris
from SALib.sample import sobol as sample_sobol
from SALib.sample.morris.local import LocalOptimisation
from scipy import stats

import robustfi as rfi
from benchmarks.harness import Row, duration, peak_bytes, race, seconds, verdict
from robustfi import functions
from robustfi.designs.sampling.trajectories import most_spread, spread_of, trajectory_distances


def trivial(X: np.ndarray) -> np.ndarray:
    return X @ np.linspace(1, 0, X.shape[1])


def problem(d: int) -> dict:
    return {"num_vars": d, "names": [f"x{j}" for j in range(d)], "bounds": [[0.0, 1.0]] * d}


def salib_sobol(d: int, n: int, pairs: bool = False, func=trivial) -> object:
    X = sample_sobol.sample(problem(d), n, calc_second_order=pairs, seed=1)
    return analyze_sobol.analyze(problem(d), func(X), calc_second_order=pairs, num_resamples=100, seed=1)


def scipy_sobol(d: int, n: int, marginal: object) -> object:
    return stats.sobol_indices(func=lambda X: trivial(X.T), n=n, dists=[marginal] * d, rng=1)


def salib_morris(d: int, trajectories: int) -> object:
    X = sample_morris.sample(problem(d), trajectories, seed=1)
    return analyze_morris.analyze(problem(d), X, trivial(X), num_resamples=100, seed=1)


def sobol_rows(d: int = 20, n: int = 16_384) -> Iterator[Row]:
    size, ours = f"d={d}, n={n:,}", partial(rfi.sobol, trivial, n=n, n_resamples=100)
    yield race(f"Sobol', 100 resamples, {size}", partial(ours, problem(d)), {"SALib": partial(salib_sobol, d, n)}, 10)
    for case, inputs, marginal, target in [
        ("bounds", problem(d), stats.uniform(), 1),
        ("named bounds (a DataFrame)", {f"x{j}": (0, 1) for j in range(d)}, stats.uniform(), None),
        ("normal inputs", [stats.norm()] * d, stats.norm(), None),
    ]:
        peer = {"SciPy": partial(scipy_sobol, d, n, marginal)}
        yield race(f"Sobol', no intervals, {case}, {size}", partial(ours, inputs, n_resamples=0), peer, target)
    for few, pairs in [(3, False), (10, True)]:
        case = f"Sobol'{' with pairs' * pairs}, 100 resamples, d={few}, n=1,024"
        peer = {"SALib": partial(salib_sobol, few, 1024, pairs)}
        yield race(case, partial(ours, problem(few), n=1024, pairs=pairs), peer, None)
    design = rfi.sobol_design(problem(d), n)
    y = design.evaluate(trivial)
    y.iloc[7] = 1e6
    design.analyze(y)
    shuffled = y.sample(frac=1, random_state=0)
    yield Row(
        f"Analysing shuffled outputs with one outlier, {size}", duration(seconds(partial(design.analyze, shuffled)))
    )


def many_output_rows(days: int = 365) -> Iterator[Row]:
    time = np.arange(days) / days

    def hydrograph(X: np.ndarray) -> np.ndarray:
        return X[:, [0]] * np.exp(-3 * time * X[:, [1]]) + X[:, [2]] * time

    for case, func in [("one output", lambda X: hydrograph(X)[:, -1]), (f"{days} outputs", hydrograph)]:
        yield Row(f"Sobol', d=6, n=1,024, {case}", duration(seconds(partial(rfi.sobol, func, problem(6)))))


def morris_rows(d: int = 500, wide: int = 5000) -> Iterator[Row]:
    for inputs, trajectories, target in [(d, 50, 5), (8, 20, None)]:
        case = f"Morris, 100 resamples, d={inputs}, {trajectories} trajectories"
        ours = partial(rfi.morris, trivial, problem(inputs), trajectories, n_resamples=100)
        yield race(case, ours, {"SALib": partial(salib_morris, inputs, trajectories)}, target)
    ours, case = partial(rfi.morris, trivial, problem(wide), 20), f"Morris, d={wide:,}, 20 trajectories"
    yield Row(case, duration(seconds(ours)))
    yield Row(f"{case}: peak memory", f"{peak_bytes(ours) / 1e6:.0f} MB")
    mixed = {"a": (0, 1), "b": stats.norm(), "c": ["on", "off"]}
    singly = partial(rfi.morris, lambda run: run["a"] * run["b"] + (run["c"] == "on"), mixed, 500, vectorized=False)
    yield Row("Morris, 2,000 runs of mixed inputs, one at a time", duration(seconds(singly)))


def selection_rows(candidates: int = 200, sizes: tuple[int, ...] = (10, 20, 50)) -> Iterator[Row]:
    for d in sizes:
        case = f"Choosing 10 of {candidates} trajectories, d={d}"
        peer = {"SALib": partial(sample_morris.sample, problem(d), candidates, optimal_trajectories=10, seed=1)}
        yield race(case, partial(rfi.morris_design, problem(d), 10, candidates=candidates), peer, 10)
        pool = rfi.morris_design(problem(d), candidates)
        distances = trajectory_distances(pool.blocks)
        chosen = LocalOptimisation().find_local_maximum(pool.to_frame().to_numpy(), candidates, d, 10)
        ours, theirs = spread_of(distances, most_spread(distances, 10)), spread_of(distances, chosen)
        goal = verdict("no worse", ours >= theirs * (1 - 1e-12))
        yield Row(
            f"{case}: spread, from the same candidates",
            f"{ours:.1f}",
            f"SALib: {theirs:.1f}",
            f"{ours / theirs:.4f}",
            goal,
        )


def accuracy_rows(n: int = 4096, seeds: int = 60) -> Iterator[Row]:
    for name, known in {
        "Ishigami": functions.ishigami(),
        "G": functions.sobol_g(),
        "additive, d=20": functions.additive(20),
        "nearly additive, d=20": functions.nearly_additive(20),
        "interaction-dominated, d=20": functions.interaction_dominated(20),
    }.items():
        uniforms, errors = [stats.uniform(low, high - low) for low, high in known.inputs], []
        for seed in range(seeds):
            result = rfi.sobol(known, known.inputs, n, n_resamples=0, rng=seed)
            peer = stats.sobol_indices(func=lambda X, f=known: f(X.T), n=n, dists=uniforms, rng=seed)
            found = [result.to_frame().loc[result.features, ["s1", "st"]].T, [peer.first_order, peer.total_order]]
            errors.append(np.abs(np.array(found) - [known.s1, known.st]).max(axis=(1, 2)))
        ours, theirs = np.mean(errors, axis=0)
        yield Row(
            f"Largest error of `s1` and `st`, mean of {seeds} seeds, n={n:,}: {name}",
            f"{ours:.4f}",
            f"SciPy: {theirs:.4f}",
        )


def rows() -> Iterator[Row]:
    yield from sobol_rows()
    yield from many_output_rows()
    yield from morris_rows()
    yield from selection_rows()
    yield from accuracy_rows()
