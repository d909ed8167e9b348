"""Widgets, printouts and reports

A redraw is timed from setting a control to the finished SVG, without the browser. Each row gives the slowest of
several moves to settings that the widget has not shown before.
"""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import robustfi as rfi
from benchmarks.harness import Row, duration, seconds, verdict
from robustfi.datasets import diamonds
from robustfi.widgets import contamination_sweep, explore


def redraw_row(case: str, widget: Any, moves: Mapping[str, list[Any]]) -> Row:
    controls, problem, _ = widget.children
    named, times = {control.description: control for control in controls.children}, []
    for name, values in moves.items():
        for value in values:
            start = time.perf_counter()
            named[name].value = value
            times.append(time.perf_counter() - start)
            assert not problem.value, problem.value
    return Row(case, duration(max(times)), target=verdict("0.5 s", max(times) < 0.5))


def showing_rows(n_features: int) -> Iterator[Row]:
    X = np.random.default_rng(0).normal(size=(1000, n_features))
    result = rfi.importance(X, X[:, :5].sum(axis=1))
    # A copy has not yet looked for dependent features, as a result does when it is first printed.
    yield Row(f"Printing a result of {n_features:,} features", duration(seconds(lambda: repr(replace(result)))))
    yield Row("Its report", duration(seconds(result.to_html)))


def rows() -> Iterator[Row]:
    for n_features in (10, 2000):
        yield from showing_rows(n_features)

    sweep = contamination_sweep()
    moves = {"epsilon": [0.01, 0.1], "sigma": [2, 10], "bins": [5, 100, 20], "model": ["f2"]}
    yield redraw_row("Sweep, 100 samples of 1,000 rows", sweep, moves)
    yield redraw_row("Sweep, 100 samples of 5,000 rows", sweep, {"n": [5000], "sigma": [5]})

    stones = diamonds()
    X = stones.drop(columns="price")
    encode = make_column_transformer((OneHotEncoder(), ["cut", "color", "clarity"]), remainder="passthrough")
    pipeline = make_pipeline(encode, LinearRegression()).fit(X, stones["price"])
    moves = {
        "epsilon": [0.1],
        "kind": ["sentinel"],
        "feature": ["depth", "cut"],
        "bins": [10, 100],
        "index": ["robust"],
    }
    yield redraw_row("Explorer, Diamonds and its prices", explore(stones, "price"), moves)
    yield redraw_row("Explorer, Diamonds and a linear Pipeline", explore(X, model=pipeline), moves)
