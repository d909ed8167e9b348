"""The stress test

"By hand" is the paper's protocol in NumPy, for three indices to robustfi's four and with no screening: it predicts
every row in every repeat. Both sides make the same number of repeats. robustfi predicts only the rows that changed, and
most of its time goes to screening each contaminated table.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

import robustfi as rfi
from benchmarks.harness import Row, duration, ratio_row, seconds
from benchmarks.suites.binned import by_hand
from robustfi.datasets import diamonds
from robustfi.experiments.zhang_models import prepared


def stress_by_hand(model: Any, X: np.ndarray, repeats: int) -> np.ndarray:
    rng, clean = np.random.default_rng(0), np.array(by_hand(X, model.predict(X)))
    percent = np.zeros((X.shape[1], *clean.shape))
    for j, column in enumerate(X.T):
        for _ in range(repeats):
            dirty, rows = X.copy(), rng.choice(len(X), len(X) // 20, replace=False)
            dirty[rows, j] = rng.normal(column.mean(), 5 * column.std(), len(rows))
            percent[j] += 100 * np.abs(by_hand(dirty, model.predict(dirty)) / clean - 1) / repeats
    return percent


def against_hand(data: str, most_rows: int | None, repeats: int, names: list[str]) -> Iterator[Row]:
    X, y = (part.to_numpy() for part in prepared(data, most_rows))
    models = {
        "linear model": LinearRegression(),
        "XGBoost": XGBRegressor(),
        "LightGBM": LGBMRegressor(verbose=-1),
        "HistGradientBoosting": HistGradientBoostingRegressor(random_state=0),
        "random forest": RandomForestRegressor(n_jobs=-1, random_state=0),
    }
    for name in names:
        model = models[name].fit(X, y)
        rfi.stress_test(model, X, features="x0", n_repeats=1)  # Compiles
        ours = seconds(partial(rfi.stress_test, model, X, n_repeats=repeats))
        peer = seconds(partial(stress_by_hand, model, X, repeats))
        yield ratio_row(f"{data.title()}, {len(X):,} rows, {repeats} repeats, {name}", ours, {"by hand": peer})


def rows() -> Iterator[Row]:
    yield from against_hand("diamonds", None, 3, ["linear model", "XGBoost", "LightGBM", "HistGradientBoosting"])
    yield from against_hand("diamonds", 5000, 3, ["random forest"])
    yield from against_hand("boston", None, 10, ["linear model", "HistGradientBoosting", "random forest"])
    stones = diamonds()
    X = stones.drop(columns="price")
    encode = make_column_transformer((OneHotEncoder(), ["cut", "color", "clarity"]), remainder="passthrough")
    pipeline = make_pipeline(encode, LinearRegression()).fit(X, stones["price"])
    yield Row("Diamonds, 10 repeats, Pipeline with strings", duration(seconds(partial(rfi.stress_test, pipeline, X))))
    yield Row("`contaminate`, Diamonds", duration(seconds(partial(rfi.contaminate, X, "carat"))))
