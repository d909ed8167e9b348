"""`importance` on a real local Dask cluster, and the command on Parquet read by columns."""

import json
import os
import signal
import tempfile

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import robustfi as rfi
from robustfi.cli.main import main


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr("robustfi.bins.disk_and_dask._PIECE_CELLS", 8000)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((4000, 6)), columns=list("abcdef"))
    table["kind"] = rng.choice(["oak", "elm", "ash"], len(table))
    table["day"] = pd.date_range("2020-01-01", periods=len(table))
    table.loc[100:179, "b"] = -999
    table.loc[::7, "f"] = np.nan
    table["y"] = 4 * table["a"] + 2 * table["b"] + (table["kind"] == "oak")
    table.loc[3000, "y"] = 1e9
    return table


@pytest.fixture
def folder(table, tmp_path):
    dd.from_pandas(table, npartitions=3).to_parquet(tmp_path / "table", write_index=False)
    return tmp_path / "table"


def assert_same(result, expected):
    assert_frame_equal(result.to_frame(), expected.to_frame(), check_index_type=False)
    assert result.outliers.to_dict("split") == expected.outliers.to_dict("split")
    assert result.findings() == expected.findings()


def test_outputs_weights_and_categories(client, table):
    table.index = table.index * 3
    table["w"] = np.arange(len(table)) % 3
    lazy = dd.from_pandas(table, npartitions=5)
    assert_same(rfi.importance(lazy, "y"), rfi.importance(table, "y"))
    options = {"categorical": "w", "indices": ["robust", "sd", "delta"]}
    result = rfi.importance(lazy.drop(columns="y"), lazy[["y", "c"]], sample_weight=lazy["w"], **options)
    assert_same(result, rfi.importance(table.drop(columns="y"), table[["y", "c"]], sample_weight=table["w"], **options))
    assert len(result.plot_effects().axes) == 11  # With the weekday and month of the date


def test_a_model_runs_on_partitions_some_of_them_empty(client, table):
    X = table[["a", "c", "d"]]
    model = LogisticRegression().fit(X, table["kind"].where(X["a"] < 0.5, "fir"))
    lazy = dd.from_pandas(X, npartitions=8)
    assert_same(
        rfi.importance(lazy.map_partitions(lambda rows: rows.loc[1000:]), model=model),
        rfi.importance(X[1000:], model=model),
    )
    assert_same(
        rfi.importance(lazy, model=lambda rows: rows.values @ [3, 2, 1]),
        rfi.importance(X, model=lambda rows: rows.values @ [3, 2, 1]),
    )


def test_a_shuffle_keeps_features_and_output_together(client, table):
    shuffled = dd.from_pandas(table, npartitions=6).shuffle("c", ignore_index=True)
    expected = rfi.importance(table, "y", n_resamples=0).to_frame()
    assert_frame_equal(rfi.importance(shuffled, "y", n_resamples=0).to_frame(), expected, check_index_type=False)


class DieOnce(WorkerPlugin):
    """Kills the first worker that starts to measure blocks that it has binned."""

    def __init__(self, marker):
        self.marker = marker

    def transition(self, key, start, finish, **_):
        if finish == "executing" and str(key).startswith("_each_block"):
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


def test_a_worker_killed_mid_run_changes_nothing(client, table, folder, tmp_path):
    client.register_plugin(DieOnce(tmp_path / "died"), name="die-once")
    result = rfi.importance(dd.read_parquet(folder), "y")
    assert (tmp_path / "died").exists()
    assert_frame_equal(result.to_frame(), rfi.importance(table, "y").to_frame(), check_index_type=False)
    assert list(result.outliers["value"]) == [-999] * 80 + [1e9]


def test_what_needs_whole_rows_is_refused(table):
    lazy = dd.from_pandas(table, npartitions=2)
    with pytest.raises(ValueError, match="in memory"):
        rfi.importance(lazy, "y", groups="auto")
    with pytest.raises(TypeError, match="Dask DataFrame"):
        rfi.importance(lazy["a"], lazy["y"])


def test_the_command_streams_a_folder_and_cleans_up(table, folder, tmp_path, capsys, monkeypatch):
    (tmp_path / "spill").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "spill"))
    assert main(["importance", str(folder), "--target", "y", "--format", "json"]) == 0
    printed = pd.DataFrame(json.loads(capsys.readouterr().out)).set_index("feature")
    assert_frame_equal(printed, rfi.importance(table, "y").to_frame())
    assert not list((tmp_path / "spill").iterdir())


def test_labelled_predictions_may_come_in_any_order(client, table):
    def by_kind(rows):
        return pd.concat([4 * part["a"] + 2 * part["c"] for _, part in rows.groupby("kind")])

    X = table[["a", "c", "kind"]]
    expected = rfi.importance(X, 4 * X["a"] + 2 * X["c"]).to_frame()
    assert_frame_equal(rfi.importance(dd.from_pandas(X, 3), model=by_kind).to_frame(), expected)


def test_other_methods_ask_for_a_computed_table(table):
    with pytest.raises(TypeError, match=r"X\.compute\(\)"):
        rfi.hdmr(dd.from_pandas(table, 3), "y")
