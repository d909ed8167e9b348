"""Emulators for small budgets

`hdmr_design(...).analyze` with its defaults: the fit, five more for `q2`, and every index with its interval. OpenTURNS
fits one Matérn process by TNC, and its total indices are sampled from 4,096 blocks, with no intervals. The accuracy of
both is in the chapter on small budgets.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

import robustfi as rfi
from benchmarks.harness import Row, duration, race, seconds
from robustfi.experiments.emulator_accuracy import published
from robustfi.experiments.openturns_peers import gaussian_process, optimized_hypercube
from robustfi.functions import with_interactions


def against_openturns(name: str, n: int) -> Row:
    model = published(name)
    design = rfi.hdmr_design(model.marginals, n)
    X = model.at(optimized_hypercube(n, len(model.marginals), 0))
    y = model.function(X)
    peer = {"OpenTURNS Gaussian process": lambda: model.sampled_indices(gaussian_process(X, y), 2**12, 0)}
    ours = partial(design.analyze, design.evaluate(model.function))
    return race(f"{name}, {n} runs of {X.shape[1]} inputs", ours, peer, target=1)


def hydrograph(X: np.ndarray) -> np.ndarray:
    """A year of daily flows from a bucket that leaks, dries and spills into a slow reservoir."""
    soil, catch, capacity, drying, leak, release = X.T
    reservoir, flows = np.zeros(len(X)), []
    for day, rain in enumerate(np.random.default_rng(0).gamma(0.3, 10, 365)):
        wet = soil + catch * rain
        soil = np.minimum(wet, capacity) * (1 - drying * (1 + np.sin(day / 58)))
        reservoir = reservoir + leak * soil
        flows.append(release * reservoir + 0.3 * np.maximum(wet - capacity, 0))
        soil, reservoir = soil * (1 - leak), reservoir * (1 - release)
    return np.transpose(flows)


def many_outputs() -> Row:
    design = rfi.hdmr_design([(10, 80), (0.7, 1.1), (60, 200), (0.005, 0.03), (0.01, 0.1), (0.02, 0.2)], 100)
    flows = design.evaluate(hydrograph)
    singly = 365 * np.mean([seconds(partial(design.analyze, flows[day])) for day in flows.columns[15::50]])
    together = seconds(partial(design.analyze, flows))
    case = "A hydrograph of 365 days, 100 runs of 6 inputs"
    return Row(case, duration(together), f"One day at a time: {duration(singly)}", f"{singly / together:.1f}x")


def large() -> Iterator[Row]:
    function = with_interactions(50, 0.3)
    design = rfi.hdmr_design(function.inputs, 2000)
    job = partial(design.analyze, design.evaluate(function))
    yield Row("2,000 runs of 50 inputs", duration(seconds(job)))
    result = job()
    error = np.abs(result.to_frame()["st"][result.features] - function.st).max()
    yield Row("The largest error of its total indices", f"{error:.4f}")


def rows() -> Iterator[Row]:
    for n in (100, 300):
        for name in ("Borehole", "WingWeight", "Piston", "Welch20D", "DampedOscillator", "Sulfur"):
            yield against_openturns(name, n)
    yield many_outputs()
    yield from large()
