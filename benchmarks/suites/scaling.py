"""Scaling

The default call on Parquet files of random numbers, from the start of a new process to its end. Memory is the peak
resident size of the largest process. The cluster is local, with two workers of one thread. The command's cap is
400 MB plus 250 bytes a row.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import Row, duration, verdict

IN_MEMORY = "import pandas, robustfi; robustfi.importance(pandas.read_parquet(path), 'y')"
COMMAND = "from robustfi.cli.main import main; assert main(['importance', path, '--target', 'y']) == 0"
CLUSTER = """
import dask.dataframe as dd, distributed, robustfi
with distributed.Client(n_workers=2, threads_per_worker=1, host='127.0.0.1', dashboard_address=None):
    robustfi.importance(dd.read_parquet(path), 'y')
"""
# A process inherits its parent's peak, so a small parent starts the job and reports the peak of its children.
MEASURED = """
import resource, subprocess, sys
subprocess.run([sys.executable, '-c', sys.argv[1]], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == 'darwin' else 1024))
"""


def write_table(folder: Path, n: int, d: int) -> None:
    rng = np.random.default_rng(0)
    for part, first in enumerate(range(0, n, 250_000)):
        X = rng.normal(size=(d, min(250_000, n - first)))
        columns = {f"x{j}": column for j, column in enumerate(X)} | {"y": 2 * X[0] + X[1] ** 2}
        pq.write_table(pa.table(columns), folder / f"{part:03}.parquet", compression=None, use_dictionary=False)


def run(code: str, folder: str) -> tuple[float, float]:
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", MEASURED, f"path = {folder!r}\n{code}"])
    return time.perf_counter() - start, int(peak) / 1e6


def rows() -> Iterator[Row]:
    everywhere = {"in memory": IN_MEMORY, "command": COMMAND, "cluster": CLUSTER}
    sizes = [(100_000, 10), (1_000_000, 10), (1_000_000, 100), (10_000_000, 10)]
    for n, d, ways in [*((n, d, everywhere) for n, d in sizes), (1_000_000, 400, {"command": COMMAND})]:
        with tempfile.TemporaryDirectory() as folder:
            write_table(Path(folder), n, d)
            for way, code in ways.items():
                taken, megabytes = run(code, folder)
                cap = 400 + 250e-6 * n
                target = verdict(f"{cap:,.0f} MB", megabytes <= cap) if way == "command" else ""
                yield Row(
                    f"{n:,} x {d} ({8e-6 * n * d:,.0f} MB), {way}",
                    f"{duration(taken)}, {megabytes:,.0f} MB",
                    target=target,
                )
