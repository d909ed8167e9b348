"""Dependent features and distributions

`delta` is timed on 100 resamples against SALib's plain ("raw") estimate alone, without the two variants that its
`analyze` adds. Its error is the root mean square over four features and five samples (three of 5,000 rows),
against exact values for a sum of normal inputs. "By hand" is the textbook accumulated local effect in NumPy: two model
calls a feature, `sd` only. robustfi reads a tree model's steps from its trees, but must call a function just as often.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from SALib.analyze import delta
from scipy.stats import norm
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from xgboost import XGBRegressor

import robustfi as rfi
from benchmarks.harness import Row, duration, race, seconds, verdict
from robustfi.bins.edges import default_bins
from robustfi.datasets import diamonds
from robustfi.inputs.dependence import dependent_groups
from robustfi.inputs.tables import as_table

SLOPES = np.array([3, 1.5, 0.7, 0])


def normal_sum(n: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, len(SLOPES)))
    return X, X @ SLOPES + rng.normal(size=n)


def exact_delta(slope: float) -> float:
    correlation = slope / np.sqrt(SLOPES @ SLOPES + 1)
    x, y = norm.ppf((np.arange(2000) + 0.5) / 2000), np.linspace(-8, 8, 2001)
    given_x = norm.pdf(y, correlation * x[:, None], np.sqrt(1 - correlation**2))
    return float(np.trapezoid(np.abs(given_x - norm.pdf(y)), y).mean() / 2)


def our_delta(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return rfi.importance(X, y, indices=["delta"], n_resamples=100).to_frame()["delta"].sort_index().to_numpy()


def salib_delta(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The steps of `delta.analyze` that lead to `delta_raw`."""
    np.random.seed(1)  # noqa: NPY002  (SALib draws from the global state.)
    n, grid = len(y), np.linspace(y.min(), y.max(), 100)
    cuts = np.linspace(0, n, min(int(np.ceil(n ** (2 / (7 + np.tanh((1500 - n) / 500))))), 48) + 1)
    options = [(100, 0.95, n, "raw", np.linspace(x.min(), x.max(), 11), "x", 10) for x in X.T]
    return np.array([delta.bias_reduced_delta(y, grid, x, cuts, *own)[0] for x, own in zip(X.T, options, strict=True)])


def delta_errors(n: int, stretch: Callable[[np.ndarray], np.ndarray], samples: int) -> list[float]:
    exact = [exact_delta(slope) for slope in SLOPES]
    drawn = [normal_sum(n, seed) for seed in range(samples)]
    errors = [[method(X, stretch(y)) - exact for X, y in drawn] for method in (our_delta, salib_delta)]
    return list(np.sqrt(np.square(errors).mean(axis=(1, 2))))


def delta_rows() -> Iterator[Row]:
    for n in (1000, 5000):
        X, y = normal_sum(n)
        yield race(
            f"`delta` with intervals, {n:,} x 4", partial(our_delta, X, y), {"SALib": partial(salib_delta, X, y)}, 20
        )
    for n, samples, shape, stretch in [
        (1000, 5, "normal", np.asarray),
        (5000, 3, "normal", np.asarray),
        (1000, 5, "lognormal", lambda y: np.exp(y / 3)),
    ]:
        ours, peer = delta_errors(n, stretch, samples)
        case = f"Error of `delta`, {n:,} rows, {shape} output"
        yield Row(case, f"{ours:.4f}", f"SALib: {peer:.4f}", target=verdict("no larger", ours <= peer))
    both = partial(rfi.importance, diamonds(), "price", indices=("delta", "pawn"))
    yield Row("`delta` and `pawn` with intervals, Diamonds", duration(seconds(both)))


def by_hand(X: np.ndarray, predict: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    spreads = []
    for j, column in enumerate(X.T):
        edges = np.unique(np.quantile(column, np.linspace(0, 1, default_bins(len(X)) + 1), method="inverted_cdf"))
        bins = np.clip(np.searchsorted(edges, column) - 1, 0, len(edges) - 2)
        lower, upper = X.copy(), X.copy()
        lower[:, j], upper[:, j] = edges[bins], edges[bins + 1]
        steps = np.bincount(bins, predict(upper) - predict(lower)) / np.bincount(bins)
        spreads.append(np.interp(column, edges, np.r_[0, steps.cumsum()]).std())
    return np.array(spreads)


def chained(n: int, d: int) -> np.ndarray:
    """Standard normal columns, in pairs with a correlation of 0.9."""
    X = np.random.default_rng(0).normal(size=(n, d))
    X[:, 1::2] = 0.9 * X[:, ::2] + np.sqrt(1 - 0.9**2) * X[:, 1::2]
    return X


def line(X: np.ndarray) -> np.ndarray:
    return X[:, 0] + 0.5 * X[:, 2]


def accumulated_rows(n: int = 20_000) -> Iterator[Row]:
    X = chained(n, 10)
    y = line(X) + X[:, 3] * X[:, 4] + np.random.default_rng(1).normal(size=n)
    accumulated = partial(rfi.importance, X, effect="accumulated")
    trees = {
        "XGBoost": XGBRegressor(),
        "LightGBM": LGBMRegressor(verbose=-1),
        "HistGradientBoosting": HistGradientBoostingRegressor(early_stopping=False),
        "random forest": RandomForestRegressor(n_jobs=-1, random_state=0),
    }
    for name, model in trees.items():
        peer = {"by hand": partial(by_hand, X, model.fit(X[:2000], y[:2000]).predict)}
        yield race(
            f"Four accumulated indices with intervals, {n:,} x 10, {name}", partial(accumulated, model=model), peer
        )
    plain = partial(accumulated, indices=["sd"], n_resamples=0)
    for case, ours, function in [
        ("Accumulated `sd`, LightGBM behind a function", plain, trees["LightGBM"].predict),
        ("Accumulated `sd`, a function that costs nothing", plain, line),
        ("Four accumulated indices with intervals, that function", accumulated, line),
    ]:
        yield race(case, partial(ours, model=function), {"by hand": partial(by_hand, X, function)}, None)
    exact = np.r_[1, 0, 0.5, np.zeros(7)]
    ours = accumulated(model=line).to_frame()["sd"].sort_index().to_numpy()
    errors = [np.abs(found - exact).max() for found in (ours, by_hand(X, line))]
    yield Row("Largest error of the accumulated `sd`", f"{errors[0]:.4f}", f"by hand: {errors[1]:.4f}")


def noticing_rows() -> Iterator[Row]:
    tables = {"Diamonds": diamonds().drop(columns="price")}
    tables |= {f"{n:,} x {d:,}": pd.DataFrame(chained(n, d)) for n, d in [(50_000, 10), (1000, 200), (1000, 2000)]}
    for name, X in tables.items():
        call = partial(rfi.importance, X, np.random.default_rng(1).normal(size=len(X)))
        sample = call().sample
        noticing = seconds(lambda sample=sample: dependent_groups(as_table(sample)))
        yield Row(
            f"Noticing dependence when first printed, {name}",
            duration(noticing),
            f"the call: {duration(seconds(call))}",
        )
    grouped = partial(rfi.importance, diamonds(), "price", groups="auto")
    grouped()
    yield Row('`groups="auto"`, Diamonds', duration(seconds(grouped)))


def rows() -> Iterator[Row]:
    yield from delta_rows()
    yield from accumulated_rows()
    yield from noticing_rows()
