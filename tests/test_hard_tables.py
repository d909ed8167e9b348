"""Tables that break other tools, through the public call with default settings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import robustfi as rfi

SLOPES = [4, 2, 0]
SPREADS = np.array(SLOPES) / np.sqrt(12)


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.random((2000, 3)), columns=["x0", "x1", "x2"], index=np.arange(2000) + 10_000)


def order(result):
    return list(result.to_frame().index)


def assert_linear(result):
    assert_allclose(result.to_frame().loc[["x0", "x1", "x2"], "robust"], SPREADS, atol=0.17)
    assert order(result)[:2] == ["x0", "x1"]


@pytest.mark.parametrize(("count", "wild"), [(1, 1e10), (1, -1e300), (40, 99_999), (200, -50)])
def test_wild_outputs_are_named(X, count, wild):
    y = X @ SLOPES
    y.iloc[:count] = wild
    result = rfi.importance(X, y)
    assert_linear(result)
    assert list(result.outliers.index) == list(X.index[:count])
    assert (result.outliers["value"] == wild).all()


@pytest.mark.parametrize("column", ["x0", "x1"])
@pytest.mark.parametrize("wild", [-999, 9999])
def test_sentinels_before_the_model_runs(X, column, wild):
    X.loc[X.index[:60], column] = wild
    result = rfi.importance(X, model=lambda rows: rows @ SLOPES)
    assert_linear(result)
    assert result.outliers["column"].to_dict() == dict.fromkeys(X.index[:60], column)


@pytest.mark.parametrize(("low", "high"), [(0, 2), (1, 6), (18, 80)])
def test_sentinels_in_an_integer_column(X, rng, low, high):
    X["x1"] = rng.integers(low, high, len(X))
    slope = 0.5 / X["x1"].std()
    X.loc[X.index[:60], "x1"] = -999
    result = rfi.importance(X, X @ [4, slope, 0])
    assert_linear(result)
    assert list(result.outliers.index) == list(X.index[:60])


@pytest.mark.parametrize("factor", [10, 1000])
def test_unit_slips(X, rng, factor):
    X["x1"] = rng.integers(20, 70, len(X)) * np.where(np.arange(len(X)) < 100, factor, 1)
    result = rfi.importance(X, X @ [4, 0.04, 0], computed=True)
    assert_linear(result)
    assert "puts x1 above x0" in " ".join(result.findings())


@pytest.mark.parametrize("freedom", [1, 2])
def test_heavy_tailed_noise(X, rng, freedom):
    assert_linear(rfi.importance(X, X @ SLOPES + 0.3 * rng.standard_t(freedom, len(X))))


@pytest.mark.parametrize("effect", [20, 1000, 1e9])
@pytest.mark.parametrize("dtype", [bool, int, str])
def test_rare_is_not_wrong(X, rng, effect, dtype):
    flag = rng.random(len(X)) < 0.02
    result = rfi.importance(X.assign(flag=flag.astype(dtype)), X @ SLOPES + effect * flag)
    assert order(result)[0] == "flag"
    assert result.outliers.empty


def test_ids_and_many_levels_score_nothing(X, rng):
    y = X @ SLOPES
    X["id"] = [f"row {i}" for i in range(len(X))]
    X["nearly id"] = X["id"].mask(X.index % 200 == 1).ffill()
    X["levels"] = rng.integers(0, 500, len(X)).astype(str)
    result = rfi.importance(X, y)
    scores = result.to_frame()
    assert_linear(result)
    assert scores.loc["id", ["robust", "s1", "p_value"]].tolist() == [0, 0, 1]
    assert scores.loc[["nearly id", "levels"], "robust"].max() < 0.25
    assert "sampling noise in id" in " ".join(result.findings())


@pytest.mark.parametrize("amounts", [False, True])
def test_outputs_that_are_mostly_zero(X, rng, amounts):
    y = rng.random(len(X)) < 0.2 * X["x0"] ** 3 * (1 + amounts)
    result = rfi.importance(X, y * rng.lognormal(size=len(X)) if amounts else y.astype(int))
    assert order(result)[0] == "x0"
    assert result.to_frame().loc["x0", "robust"] > 0
    assert len(result.outliers) <= 1


def test_a_feature_that_is_mostly_zero(X, rng):
    X["x2"] = rng.exponential(size=len(X)) * (rng.random(len(X)) < 0.09)
    result = rfi.importance(X, X @ [4, 2, 6])
    assert order(result) == ["x2", "x0", "x1"]
    assert len(result.outliers) <= 2


def test_row_order_and_constants_do_not_matter(X, rng):
    X = X.assign(coin=rng.integers(0, 2, len(X)), constant=0.1, empty=np.nan, y=X @ SLOPES)
    scores = rfi.importance(X.sort_values("y"), "y").to_frame()
    pd.testing.assert_frame_equal(scores, rfi.importance(X, "y").to_frame())
    assert scores.loc["coin", "s1"] < 0.005
    assert (scores.loc[["constant", "empty"], ["robust", "sd", "mad", "mad2", "s1", "sd_high"]] == 0).all(axis=None)


@pytest.mark.parametrize("count", [200, 2000])
def test_heavy_tailed_noise_columns_cost_nothing(X, rng, count):
    y = X @ SLOPES
    noise = pd.DataFrame(rng.standard_cauchy((len(X), count)), X.index)
    scores = rfi.importance(X.join(noise), y, n_resamples=20).to_frame()
    assert_allclose(scores["robust"].iloc[:2], rfi.importance(X, y).to_frame()["robust"].iloc[:2], rtol=0.02)
    assert 0.015 <= (scores.loc[noise.columns, "p_value"] < 0.05).mean() <= 0.09


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-200), (0, 1e200), (0, -1)])
def test_units_of_the_output(X, shift, factor):
    y = X @ SLOPES
    y.iloc[0] = 1000
    plain, moved = (rfi.importance(X, values).to_frame() for values in (y, y * factor + shift))
    assert_allclose(moved[["s1", "p_value"]], plain[["s1", "p_value"]], atol=1e-5)
    assert_allclose(moved[["robust", "sd", "mad2"]] / abs(factor), plain[["robust", "sd", "mad2"]], atol=1e-5)


def test_class_names(X):
    three = rfi.importance(X, pd.cut(X["x0"], 3, labels=["low", "middle", "high"]))
    assert list(three.to_frame().query("rank == 1").index) == [("low", "x0"), ("middle", "x0"), ("high", "x0")]
    assert order(rfi.importance(X, np.where(X["x1"] > 0.97, "yes", "no")))[0] == "x1"


def test_screening_can_be_turned_off(X):
    X.loc[X.index[:60], "x1"] = -999
    result = rfi.importance(X, X @ SLOPES, screen=False)
    assert (order(result)[0], len(result.outliers)) == ("x1", 0)
    assert "Screening is off" in str(result)


def test_an_output_that_only_outliers_move(X):
    X.loc[X.index[:60], "x1"] = -999
    result = rfi.importance(X, X["x1"].clip(upper=0), computed=True)
    assert (result.to_frame()[["robust", "robust_high"]] == 0).all(axis=None)
    assert len(result.outliers) == 60


@pytest.mark.parametrize("n", [100, 300, 3000])
def test_a_rare_amount_with_a_huge_effect(rng, n):
    X = rng.random((n, 3))
    X[n // 11 :, 2] = 0
    result = rfi.importance(X, X @ [4, 2, 1000])
    scores = result.to_frame()
    assert scores.loc["x2", "robust"] > 0.85 * scores.loc["x2", "sd"]
    assert len(result.outliers) <= 1


def test_numbers_and_dates_left_as_text_are_not_categories(X):
    clean = pd.DataFrame({"amount": X.iloc[:, 0], "at": pd.to_datetime((X.iloc[:, 1] * 1e8).round(), unit="s")})
    clean.iloc[5, 0] = np.nan
    text, y = clean.astype(str), X @ SLOPES
    text.iloc[5, 0] = "?"
    pd.testing.assert_frame_equal(rfi.importance(text, y.astype(str)).to_frame(), rfi.importance(clean, y).to_frame())
    assert rfi.importance(text, y, categorical="amount").to_frame().loc["amount", "robust"] == 0


def test_amounts_in_an_unknown_spelling_are_pointed_out(X):
    result = rfi.importance(X.assign(x0=X["x0"].map("about {:.4f}".format)), X @ SLOPES)
    assert any(finding.startswith("Read as categories: x0 (") for finding in result.findings())
    assert not rfi.importance(X.assign(x2=X["x2"].map("zone {:.1f}".format)), X @ SLOPES).notes


def test_codes_do_not_take_over_a_rare_class(X, rng):
    y = X["x0"] > 0.98
    X.loc[X.index[:60], "x2"], y.iloc[:60] = 1000, True
    result = rfi.importance(X, y)
    assert order(result)[0] == "x0"
    assert list(result.outliers.index) == list(X.index[:60])
