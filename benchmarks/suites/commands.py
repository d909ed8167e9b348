"""The first minute

Each time is that of a whole new process. The pandas script reads the same file, and takes the mean and median of the
output in bins of each column. The very first call starts from an empty folder of compiled code.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Row, duration, ratio_row, seconds, verdict
from benchmarks.suites.binned import table
from benchmarks.suites.real_tables import SCRIPT

PROGRAM = Path(sys.executable).with_name("robustfi")
run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)


def rows() -> Iterator[Row]:
    help_time = seconds(partial(run, [PROGRAM, "--help"]))
    yield Row("`robustfi --help`", duration(help_time), target=verdict("0.2 s", help_time <= 0.2))
    with tempfile.TemporaryDirectory() as folder:
        path, (X, y) = Path(folder, "table.csv"), table(2000, 10)
        pd.DataFrame(X.round(5)).add_prefix("x").assign(y=y, kind=np.where(y > 0, "up", "down")).to_csv(
            path, index=False
        )
        empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, "compiled"))}
        command = partial(run, [PROGRAM, "importance", path, "--target", "y"], env=empty_cache)
        first = seconds(command)
        yield Row("The very first command, which compiles", duration(first), target=verdict("4 s", first <= 4))
        script = {"pandas script": seconds(partial(run, [sys.executable, "-c", SCRIPT, path]), budget=3)}
        yield ratio_row("The command, CSV of 2,000 x 11", seconds(command, budget=3), script, 0.77)
        imports = seconds(partial(run, [sys.executable, "-c", "import pandas, numba"]), budget=3)
        yield ratio_row("Of that, importing pandas and Numba", imports, script, None)
