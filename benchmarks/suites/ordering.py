"""Ranking by several indicators

`partial_order()` finds the classes, covers, levels and W. "With lists" also turns the covers and levels into Python
lists of names. NetworkX is timed on `transitive_reduction` alone, with its graph of all dominances built beforehand,
except in "from the table", where NumPy builds that graph within the time.

The robustness study uses a synthetic 58 x 7 table of correlated, rounded, lognormal values, each uncertain by 10%.
Its gains are the share by which fixing a tenth of the cells cuts the pairs that change, on 2,000 fresh tables,
averaged over three seeds.
"""

import time
from collections.abc import Iterator
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
from scipy.stats import rankdata

import robustfi as rfi
from benchmarks.harness import Row, duration, race, seconds, verdict
from robustfi.ordering.partial_order import MAX_OBJECTS


def table(n: int, d: int, correlation: float = 0) -> np.ndarray:
    rng = np.random.default_rng(0)
    return correlation**0.5 * rng.normal(size=(n, 1)) + (1 - correlation) ** 0.5 * rng.normal(size=(n, d))


def named(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, [f"site {k}" for k in range(len(values))]).add_prefix("indicator ")


def whole_order(values: np.ndarray | pd.DataFrame) -> object:
    order = rfi.partial_order(values)
    return order.covers, order.levels, order.influence


def dominances(cells: np.ndarray) -> nx.DiGraph:
    return nx.DiGraph((cells[:, None] > cells).all(axis=2))


def partial_orders() -> Iterator[Row]:
    for case, values, target in [
        ("2,000 x 8", table(2000, 8), 10),
        ("2,000 x 8, DataFrame with names", named(table(2000, 8)), 10),
        ("1,000 x 4, correlated", table(1000, 4, 0.5), 10),
        ("58 x 7, DataFrame with names", named(table(58, 7, 0.3)), None),
    ]:
        peer = {"NetworkX": partial(nx.transitive_reduction, dominances(np.asarray(values)))}
        yield race(f"Partial order, {case}", partial(rfi.partial_order, values), peer, target)
        yield race(f"Partial order with lists, {case}", partial(whole_order, values), peer, target)
    values = table(2000, 8)
    peer = {"NetworkX from the table": lambda: nx.transitive_reduction(dominances(values))}
    yield race("Partial order with lists, 2,000 x 8", partial(whole_order, values), peer, 10)
    largest = partial(whole_order, table(MAX_OBJECTS, 8))
    yield Row(f"Partial order at its limit, {MAX_OBJECTS:,} x 8", duration(seconds(largest)))
    yield Row("Hasse diagram, 60 x 5", duration(seconds(rfi.partial_order(table(60, 5, 0.3)).plot)))


def by_scipy(values: np.ndarray | pd.DataFrame) -> np.ndarray:
    return (2 * rankdata(values, axis=0) - len(values) - 1).sum(axis=1)


def copeland_scores() -> Iterator[Row]:
    for case, values, target in [
        ("1,000,000 x 8", table(1_000_000, 8), 2),
        ("100,000 x 8, many ties, DataFrame with names", named(table(100_000, 8).round(1)), None),
    ]:
        peer = {"SciPy `rankdata`": partial(by_scipy, values)}
        yield race(f"Summed Copeland, {case}", partial(rfi.copeland, values), peer, target)
    small, large = (seconds(partial(rfi.copeland, table(n, 8)), budget=2) for n in (100_000, 1_000_000))
    growth = large / small
    case = "Summed Copeland, time at 1,000,000 over 100,000 (n log n gives 12, quadratic 100)"
    yield Row(case, f"{growth:.1f}", target=verdict("20", growth <= 20))
    yield Row("Classical Copeland, 10,000 x 8", duration(seconds(partial(rfi.copeland, table(10_000, 8), "classical"))))


def robustness(n: int = 58, d: int = 7) -> Iterator[Row]:
    sites, times, gains = named(np.exp(0.35 * table(n, d, 0.3)).round(2)), [], []
    for seed in range(3):
        start = time.perf_counter()
        gains.append(rfi.order_robustness(sites, 0.1, rng=seed).fix(round(n * d / 10))["reduction"])
        times.append(time.perf_counter() - start)
    yield Row(f"Whole robustness study, {n} x {d}", duration(min(times)), target=verdict("30 s", min(times) <= 30))
    yield Row("The same without PVIM", duration(seconds(partial(rfi.order_robustness, sites, 0.1, methods="morris"))))
    gain = pd.concat(gains).groupby("strategy").mean()
    for method, name in [("morris", "Morris"), ("pvim", "PVIM")]:
        peers = f"random: {gain['random']:.0%}; most uncertain: {gain['most uncertain']:.0%}"
        ratio = gain[method] / gain["random"]
        yield Row(f"Gain from {name}'s cells", f"{gain[method]:.0%}", peers, f"{ratio:.1f}x", verdict("2x", ratio >= 2))


def rows() -> Iterator[Row]:
    yield from partial_orders()
    yield from copeland_scores()
    yield from robustness()
    small = partial(rfi.order_robustness, np.exp(0.35 * table(20, 5, 0.3)), 0.1)
    yield Row("Whole robustness study, 20 x 5", duration(seconds(small)))
