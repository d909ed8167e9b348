"""Permutation importance

Every peer gets all cores: boosted trees through their own threads, and other models through worker processes where
those are faster. ranger runs with its defaults and 100 trees, and is timed inside R; its importance step is its time
with permutation importance less its time without. robustfi's importance step is the whole public call on a fitted
forest, with screening and intervals. Agreement with ranger is the largest difference between the means of five seeds,
over the standard error that one run's interval gives. scikit-learn and hidimstat get the same number of repeats as
robustfi. The conditional error is the root mean square against the exact values, over eight data sets (three at 50
repeats).
"""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from hidimstat import CFI
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import inspection
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVR
from xgboost import XGBRegressor

import robustfi as rfi
from benchmarks.harness import Row, duration, peak_bytes, race, ratio_row, seconds, verdict
from robustfi.datasets import diamonds
from robustfi.permutation.forest_fitting import default_forest

ONCE = 1e-9  # A budget that one run outlasts
WARM_ROWS = 200  # For a first call, which compiles, or starts the workers
RANGER = """
arguments <- commandArgs(TRUE)
cells <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), as.integer(arguments[2]))
x <- as.data.frame(cells[, -1])
grow <- function(kind, seed) ranger::ranger(x = x, y = cells[, 1], num.trees = 100, importance = kind, seed = seed,
                                            num.threads = as.integer(arguments[3]), verbose = FALSE)
for (seed in seq_len(as.integer(arguments[4]))) {
  without <- if (seed <= 3) system.time(grow("none", seed))[["elapsed"]] else Inf
  with <- system.time(forest <- grow("permutation", seed))[["elapsed"]]
  cat(without, with, forest$variable.importance, "\n")
}
"""


def friedman(n: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.random((n, d))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    return X, y + rng.normal(size=n)


def has_ranger() -> bool:
    command = ["Rscript", "-e", "library(ranger)"]
    return bool(shutil.which("Rscript")) and subprocess.run(command, capture_output=True).returncode == 0


def ranger(X: np.ndarray, y: np.ndarray, seeds: int) -> np.ndarray:
    """A row per seed: seconds without and with importance, then the importances."""
    with tempfile.TemporaryDirectory() as folder:
        script, data = Path(folder, "run.R"), Path(folder, "cells")
        script.write_text(RANGER)
        np.c_[y, X].T.tofile(data)
        printed = subprocess.check_output(
            ["Rscript", script, data, *map(str, (len(y), os.cpu_count(), seeds))], text=True
        )
    return np.loadtxt(printed.splitlines(), ndmin=2)


def against_ranger(n: int, d: int) -> Iterator[Row]:
    X, y = friedman(n, d)
    size, forest = f"{n:,} x {d}", default_forest(d, 100).set_params(n_jobs=-1, random_state=0).fit(X, y)
    step, whole = partial(rfi.forest_importance, X, y, forest=forest), partial(rfi.forest_importance, X, y, n_trees=100)
    step()
    step_time = seconds(step)
    if d >= 100:
        theirs = seconds(partial(inspection.permutation_importance, forest, X, y, n_repeats=1, random_state=0))
        yield ratio_row(f"Out-of-bag step, {size}", step_time, {"scikit-learn, one repeat": theirs}, 50)
    if not has_ranger():
        yield Row(f"Out-of-bag step, {size}", duration(step_time), "ranger is not installed")
        return
    runs = ranger(X, y, 5)
    without, with_importance = runs[:, :2].min(axis=0)
    yield ratio_row(f"Out-of-bag step, {size}", step_time, {"ranger": with_importance - without}, 4)
    results = []
    whole_time = min(seconds(lambda: results.append(whole(rng=len(results))), budget=ONCE) for _ in range(5))
    yield ratio_row(f"Fit and importance, {size}", whole_time, {"ranger": with_importance}, 1.5)
    frames = [result.to_frame().loc[[f"x{j}" for j in range(d)]] for result in results]
    ours, theirs = sum(frames) / 5, runs[:, 2:].mean(axis=0)
    gap = (abs(ours["pvim"] - theirs) / ((ours["pvim_high"] - ours["pvim_low"]) / 3.92)).max()
    values = [", ".join(f"{value:.2f}" for value in side[:5]) for side in (ours["pvim"].to_numpy(), theirs)]
    yield Row(f"PVIM of the five real features, {size}", values[0], f"ranger: {values[1]}")
    yield Row(f"Largest gap to ranger in standard errors, {size}", f"{gap:.1f}", target=verdict("2", gap <= 2))


def versus_scikit_learn(
    case: str, model: object, X: Any, y: Any, target: float | None, repeats: int = 5, processes: bool = True
) -> Row:
    ours = partial(rfi.permutation_importance, model, n_repeats=repeats)
    theirs = partial(inspection.permutation_importance, model, n_repeats=repeats, random_state=0)
    ours(X[:WARM_ROWS], y[:WARM_ROWS])
    our_time, peers = seconds(partial(ours, X, y)), {"scikit-learn": seconds(partial(theirs, X, y))}
    if processes and peers["scikit-learn"] > 0.1:  # Long enough for worker processes to pay, on either side
        for method in (ours, theirs):
            method(X[:WARM_ROWS], y[:WARM_ROWS], n_jobs=-1)
        peers["scikit-learn, all cores"] = seconds(partial(theirs, X, y, n_jobs=-1))
        our_time = min(our_time, seconds(partial(ours, X, y, n_jobs=-1), 0.3))
    return ratio_row(case, our_time, peers, target)


def share_in_predict(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    spent = []

    def predict(rows: np.ndarray) -> np.ndarray:
        start = time.perf_counter()
        predictions = model.predict(rows)
        spent.append(time.perf_counter() - start)
        return predictions

    whole = seconds(partial(rfi.permutation_importance, predict, X, y), budget=ONCE)
    return sum(spent) / whole


def against_scikit_learn(n: int) -> Iterator[Row]:
    X, y = friedman(n, 20)
    linear = make_pipeline(StandardScaler(), Ridge()).fit(X, y)
    yield versus_scikit_learn(f"Linear Pipeline, {n:,} x 20", linear, X, y, 2)
    yield versus_scikit_learn(f"Linear Pipeline, {n:,} x 20, one repeat", linear, X, y, None, 1)
    yield versus_scikit_learn("Linear Pipeline, 200 x 20", linear, X[:200], y[:200], 2)
    stones = diamonds().sample(n, random_state=0)
    features, price = stones.drop(columns="price"), stones["price"]
    encode = make_column_transformer((OneHotEncoder(), ["cut", "color", "clarity"]), remainder=StandardScaler())
    logistic = make_pipeline(encode, LogisticRegression()).fit(features, price > 2400)
    yield versus_scikit_learn(f"Logistic Pipeline with strings, {n:,} diamonds", logistic, features, price > 2400, 2)
    boosted = make_pipeline(encode, HistGradientBoostingRegressor(random_state=0)).fit(features, price)
    few = n // 5
    yield versus_scikit_learn(
        f"Boosting Pipeline with strings, {few:,} diamonds", boosted, features[:few], price[:few], 2
    )
    for name, model, target in [
        ("Random forest", RandomForestRegressor(random_state=0), 2),
        ("Boosting", HistGradientBoostingRegressor(random_state=0), 2),
        ("Quadratic Pipeline", make_pipeline(PolynomialFeatures(), Ridge()), 1),
        ("Nearest neighbours", KNeighborsRegressor(), 1),
        ("Support vectors", SVR(epsilon=3), 1),
    ]:
        yield versus_scikit_learn(f"{name}, {few:,} x 20", model.fit(X[-few:], y[-few:]), X[:few], y[:few], target)
    quadratic = make_pipeline(PolynomialFeatures(), Ridge()).fit(X[-few:], y[-few:])
    share = share_in_predict(quadratic, X[:few], y[:few])
    yield Row("Quadratic Pipeline: the share of the call that is its own `predict`", f"{share:.0%}")
    X, y = friedman(20 * n, 20)
    share = peak_bytes(partial(rfi.permutation_importance, linear.predict, X, y)) / X.nbytes
    yield Row(f"Peak memory over the input's, any model, {20 * n:,} x 20", f"{share:.1f}")


def boosted_trees(n: int, d: int, n_trees: int) -> Iterator[Row]:
    X, y = friedman(2 * n, d)
    size = f"{n_trees} trees, {n:,} x {d}"
    for name, model, target in [
        ("XGBoost", XGBRegressor(n_estimators=n_trees), 5),
        ("LightGBM", LGBMRegressor(n_estimators=n_trees, verbose=-1), 5),
        ("HistGradientBoosting", HistGradientBoostingRegressor(max_iter=n_trees, early_stopping=False), 5),
        ("XGBoost of depth 9", XGBRegressor(n_estimators=n_trees, max_depth=9, learning_rate=0.05), 2),
    ]:
        yield versus_scikit_learn(f"{name}, {size}", model.fit(X[n:], y[n:]), X[:n], y[:n], target, processes=False)
    stones = diamonds().sample(2 * n, random_state=0)
    features, dear = stones.drop(columns="price"), stones["price"] > 2400
    encode = make_column_transformer((OneHotEncoder(), ["cut", "color", "clarity"]), remainder="passthrough")
    pipeline = make_pipeline(encode, LGBMClassifier(n_estimators=n_trees, verbose=-1)).fit(features[n:], dear[n:])
    case = f"LightGBM Pipeline with strings, {n:,} diamonds"
    yield versus_scikit_learn(case, pipeline, features[:n], dear[:n], 2, processes=False)


def correlated(n: int, d: int, seed: int) -> tuple[LinearRegression, np.ndarray, np.ndarray, np.ndarray]:
    """A linear model on a chain of correlated normal features, and its exact conditional PVIM."""
    rng, slopes = np.random.default_rng(seed), np.resize([1, 0, 0.5], d)
    covariance = 0.8 ** abs(np.subtract.outer(np.arange(d), np.arange(d)))
    X = rng.multivariate_normal(np.zeros(d), covariance, n)
    exact = 2 * slopes**2 / np.diag(np.linalg.inv(covariance))
    return LinearRegression().fit(X, X @ slopes), X, X @ slopes + rng.normal(size=n), exact


def our_conditional(model: LinearRegression, X: np.ndarray, y: np.ndarray, repeats: int) -> np.ndarray:
    result = rfi.permutation_importance(model, X, y, conditional=True, n_repeats=repeats)
    return result.to_frame()["pvim"].reindex(result.features).to_numpy()


def their_conditional(model: LinearRegression, X: np.ndarray, y: np.ndarray, repeats: int) -> np.ndarray:
    return CFI(model, n_permutations=repeats, random_state=0).fit_importance(X, y)


def against_hidimstat(n: int, d: int, repeats: int, samples: int) -> Iterator[Row]:
    cases, size = [correlated(n, d, seed) for seed in range(samples)], f"{n:,} x {d}, {repeats} repeats"
    ours, theirs = (partial(method, *cases[0][:3], repeats) for method in (our_conditional, their_conditional))
    yield race(f"Conditional, {size}", ours, {"hidimstat CFI": theirs}, 2)
    errors = [
        np.sqrt(np.mean([(method(*case, repeats) - exact) ** 2 for *case, exact in cases]))
        for method in (our_conditional, their_conditional)
    ]
    equal = verdict("within 10%", errors[0] <= 1.1 * errors[1])
    yield Row(f"Conditional error, {size}", f"{errors[0]:.4f}", f"hidimstat CFI: {errors[1]:.4f}", target=equal)


def rows() -> Iterator[Row]:
    yield from against_ranger(2000, 200)
    yield from against_ranger(10_000, 20)
    yield from against_scikit_learn(10_000)
    yield from boosted_trees(10_000, 30, 300)
    for n, d, repeats, samples in [(1000, 20, 5, 8), (10_000, 20, 5, 8), (2000, 50, 50, 3)]:
        yield from against_hidimstat(n, d, repeats, samples)
    stones = diamonds().sample(5000, random_state=0)
    yield Row(
        "Default forest call, 5,000 diamonds (two fits)",
        duration(seconds(partial(rfi.forest_importance, stones, "price"))),
    )
