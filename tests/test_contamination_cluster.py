"""`stress_test` and the sweeps give the same numbers on a Dask cluster as in one process."""

import os
from dataclasses import dataclass

import numpy as np
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from pandas.testing import assert_frame_equal

import robustfi as rfi
from robustfi.experiments.zhang_functions import sweep
from robustfi.parallel import map_user_code


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def test_stress_test(client, tmp_path):
    def model(rows):
        (tmp_path / str(os.getpid())).touch()
        return rows**2 @ [4, 3, 2, 1]

    X = np.random.default_rng(0).normal(size=(500, 4))
    alone = rfi.stress_test(model, X, n_repeats=3)
    with parallel_config(backend="dask"):
        spread = rfi.stress_test(model, X, n_repeats=3)
    assert_frame_equal(spread.pairs, alone.pairs, check_exact=True)
    assert {int(file.name) for file in tmp_path.iterdir()} & set(client.run(os.getpid).values())


def test_sweep(client):
    def tasks_run():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    alone, before = sweep([0.01, 0.05], [2, 10], n=200, n_repeats=5), tasks_run()
    with parallel_config(backend="dask"):
        spread = sweep([0.01, 0.05], [2, 10], n=200, n_repeats=5)
    assert_frame_equal(spread, alone, check_exact=True)
    assert tasks_run() > before


def test_a_function_that_cannot_be_hashed(client):
    @dataclass
    class Times:
        factor: int

        def __call__(self, value):
            return self.factor * value

    with parallel_config(backend="dask"):
        assert map_user_code(Times(3), [1, 2]) == [3, 6]
