"""Tables, settings and surroundings that are rare but legitimate."""

import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import robustfi as rfi
from robustfi.cli.main import main

PROGRAM = [sys.executable, "-c", "from robustfi.cli.main import program; raise SystemExit(program())"]


@pytest.fixture
def table():
    table = pd.DataFrame(np.random.default_rng(0).random((300, 3)), columns=["a", "b", "c"])
    return table.assign(y=4 * table["a"] + table["b"])


def test_a_lazy_frame_with_the_output_by_name(table):
    assert_frame_equal(
        rfi.importance(pl.from_pandas(table).lazy(), "y").to_frame(), rfi.importance(table, "y").to_frame()
    )


@pytest.mark.parametrize(("method", "dtype"), [(rfi.importance, "datetime64[s]"), (rfi.hdmr, "date32[pyarrow]")])
def test_the_last_day_of_the_calendar(table, method, dtype):
    days = np.datetime64("2020-01-01", "s") + (table["a"].to_numpy() * 1000).astype(int) * 86_400
    days[table["a"].argmax()] = "9999-12-31"
    result = method(table.assign(a=pd.Series(days).astype(dtype)), "y")
    assert result.to_frame().index[0] == "a"
    assert "<svg" in result.to_html()


def test_a_dask_table_whose_order_is_not_fixed(table, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    dd.from_pandas(table, npartitions=8).to_parquet(tmp_path)
    shuffled = dd.read_parquet(tmp_path).drop_duplicates(shuffle_method="disk")
    scores = rfi.importance(shuffled, "y", n_resamples=0).to_frame()
    assert_frame_equal(scores[["sd"]], rfi.importance(table, "y", n_resamples=0).to_frame()[["sd"]])


@pytest.mark.parametrize("method", [rfi.importance, rfi.hdmr])
def test_an_output_that_is_constant_beside_others_is_skipped(table, method):
    flow = pd.DataFrame({"day 0": 1.0, "day 1": table["y"], "day 2": table["c"]})
    result = method(table[["a", "b", "c"]], flow)
    assert list(result.outputs) == ["day 1", "day 2"]
    assert "day 0" in result.to_text()


@pytest.mark.parametrize("method", [rfi.importance, rfi.hdmr])
@pytest.mark.parametrize("as_array", [True, False])
def test_changing_the_table_afterwards_leaves_the_result(table, method, as_array):
    X, y = table[["a", "b"]].assign(twin=table["a"] + 0.01 * table["c"]), table["y"].to_numpy(copy=True)
    X = X.to_numpy(copy=True) if as_array else X
    expected, result = method(X.copy(), y.copy()).to_html(), method(X, y)
    (X if as_array else X.iloc)[:] = np.random.default_rng(1).random(X.shape)
    y[:] = 0
    assert result.to_html() == expected


def test_reports_in_threads_agree_and_leave_matplotlibs_settings(table):
    result = rfi.importance(table[["a", "y"]], "y")
    expected, settings = result.to_html(), dict(mpl.rcParams.copy())
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(lambda _: result.to_html(), range(4)))
    assert dict(mpl.rcParams.copy()) == settings
    assert pages == [expected] * 4


def test_the_smallest_weight_counts_for_nothing(table):
    weights = np.where(table["a"] < 0.3, 5e-324, 1e10)
    scores = rfi.importance(table, "y", sample_weight=weights).to_frame()
    assert_frame_equal(scores, rfi.importance(table, "y", sample_weight=weights > 1).to_frame())
    weights = np.where(table["a"] < 0.3, 5e-324, 1)
    assert np.isfinite(rfi.importance(table, "y", sample_weight=weights).to_frame().to_numpy(float)).all()


def test_more_resamples_than_memory_holds_are_refused():
    X = np.random.default_rng(0).random((12, 200_000))
    with pytest.raises(ValueError, match="fewer resamples"):
        rfi.importance(X, X[:, 0], n_resamples=100_000)


def test_escape_codes_in_names_do_not_reach_the_terminal(table, tmp_path, capsys):
    table.rename(columns={"a": "\x1b]0;title\x07a"}).to_csv(tmp_path / "t.csv", index=False)
    for form in ("table", "csv", "json"):
        assert main(["importance", str(tmp_path / "t.csv"), "--target", "y", "--format", form]) == 0
        assert not {"\x1b", "\x07"} & set("".join(capsys.readouterr()))


def test_a_legacy_code_page_and_no_compiler(table, tmp_path):
    table = table.rename(columns={"a": "Δp"})
    table.to_csv(tmp_path / "t.csv", index=False)
    command = [*PROGRAM, "importance", tmp_path / "t.csv", "--target", "y", "--format", "csv"]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252", "NUMBA_DISABLE_JIT": "1"}
    )
    assert (done.returncode, b"Warning" in done.stderr) == (0, False), done.stderr
    assert_frame_equal(
        pd.read_csv(io.BytesIO(done.stdout), index_col=0), rfi.importance(table, "y").to_frame(), check_dtype=False
    )
