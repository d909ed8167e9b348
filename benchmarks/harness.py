"""Timing and memory measurement shared by the suites.

A suite is a module in `benchmarks/suites` whose docstring is its title and method, and whose `rows()` yields `Row`s.
"""

import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import dataclass

Job = Callable[[], object]


@dataclass(frozen=True)
class Row:
    case: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""


def seconds(job: Job, budget: float = 0.7) -> float:
    """The best time of `job`, which is repeated for `budget` seconds. One that outlasts the budget runs once."""
    times: list[float] = []
    while sum(times) < budget and len(times) < 200:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def duration(time_taken: float) -> str:
    return f"{time_taken:.3g} s" if time_taken >= 1 else f"{1000 * time_taken:.3g} ms"


def verdict(target: str, met: bool) -> str:
    return target if met else f"{target}: **missed**"


def ratio_row(case: str, ours: float, peers: Mapping[str, float], target: float | None = 2) -> Row:
    """Our time against that of the fastest peer."""
    peer = min(peers, key=peers.__getitem__)
    ratio = peers[peer] / ours
    goal = "" if target is None else verdict(f"{target:g}x", ratio >= target)
    return Row(case, duration(ours), f"{peer}: {duration(peers[peer])}", f"{ratio:.1f}x", goal)


def race(case: str, ours: Job, peers: Mapping[str, Job], target: float | None = 2) -> Row:
    """Time our job, once it is compiled, and each peer's."""
    ours()
    return ratio_row(case, seconds(ours), {name: seconds(job) for name, job in peers.items()}, target)


def peak_bytes(job: Job) -> int:
    """The most memory that `job` holds at once in Python objects and NumPy arrays."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def in_new_process(code: str, environment: Mapping[str, str] | None = None) -> list[float]:
    """The numbers that `code` prints, when run by a fresh interpreter."""
    return [float(word) for word in subprocess.check_output([sys.executable, "-c", code], env=environment).split()]
