"""Tables that break other tools, through both permutation methods."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.ensemble import RandomForestRegressor

import robustfi as rfi

SLOPES = np.array([4, 2, 0])
EXACT = 2 * SLOPES**2 / 12
NAMES = ["x0", "x1", "x2"]


def linear(rows):
    return 4 * rows["x0"] + 2 * rows["x1"]


def by_forest(X, y, model=None, **options):
    return rfi.forest_importance(X, y, n_trees=20, **options)


def by_model(X, y, model=linear, **options):
    return rfi.permutation_importance(model, X, y, **options)


def given_others(X, y, model=linear, **options):
    return rfi.permutation_importance(model, X, y, conditional=True, **options)


@pytest.fixture(params=[by_forest, by_model, given_others])
def method(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.random((1500, 3)), columns=NAMES, index=np.arange(1500) + 10_000)


def order(result):
    return list(result.to_frame().index)


def assert_linear(result):
    assert_allclose(result.to_frame().loc[NAMES, "robust"], EXACT, rtol=0.2, atol=0.02)
    assert order(result)[:2] == ["x0", "x1"]


def test_clean_rows_are_all_kept(method, X):
    result = method(X, linear(X))
    assert_linear(result)
    assert result.outliers.empty
    assert (result.to_frame()["robust"] == result.to_frame()["pvim"]).all()


@pytest.mark.parametrize(("count", "wild"), [(1, 1e10), (1, -1e300), (30, 99_999)])
def test_wild_outputs_are_named(method, X, count, wild):
    y = linear(X)
    y.iloc[:count] = wild
    result = method(X, y)
    assert_linear(result)
    assert list(result.outliers.index) == list(X.index[:count])
    assert np.isfinite(result.to_frame()).all(axis=None)


def test_sentinels_in_a_feature(method, X):
    X.iloc[:45, 1] = -999
    result = method(X, linear(X))
    assert_linear(result)
    assert result.to_frame()["pvim"].idxmax() == "x1"
    assert list(result.outliers.index) == list(X.index[:45])


def test_a_bad_cell_costs_a_forest_only_that_cell(X):
    y = linear(X)
    X.iloc[:300, 1] = -999
    result = by_forest(X, y)
    assert result.screenings[0].keep.all()
    assert list(result.outliers.index) == list(X.index[:300])
    scores = result.to_frame()
    assert_allclose(scores.loc[["x0", "x1"], "robust"], EXACT[:2], rtol=0.2)
    assert scores.loc["x0", "robust"] == scores.loc["x0", "pvim"]
    assert not by_forest(X, linear(X), computed=True).screenings[0].keep[:300].any()


def test_only_the_named_columns_are_doubted(method, X):
    y = linear(X)
    X.iloc[:30, 0] = X.iloc[30:60, 1] = -999
    assert set(method(X, y, screen=["x1"]).outliers["column"]) == {"x1"}


def test_rows_without_a_target_are_left_out_and_counted(method, X):
    y = linear(X).mask(X["x2"] > 0.9)
    result, known = method(X, y), y.notna()
    assert_frame_equal(result.to_frame(), method(X[known], y[known]).to_frame())
    assert f"Left out: {(~known).sum()} rows in which the target is missing." in result.findings()


def test_a_forest_skips_a_constant_output(X):
    result = by_forest(X, pd.DataFrame({"first day": 0.0, "flow": linear(X)}))
    assert result.outputs == ["flow"]
    assert "Skipped as constant: first day." in result.findings()


def test_a_spike_that_a_feature_predicts_comes_first(method, rng):
    def spiked(rows):
        return linear(rows) + 1000 * (rows["x2"] > 0.99)

    X = pd.DataFrame(rng.random((5000, 3)), columns=NAMES)
    result = method(X, spiked(X), spiked)
    assert (order(result)[0], len(result.outliers)) == ("x2", 0)
    assert "Without them, x0 would come first" in " ".join(result.findings())


def test_a_rare_flag_ranks_first(method, X, rng):
    def flagged(rows):
        return linear(rows) + 100 * rows["flag"]

    X["flag"] = rng.random(len(X)) < 0.02
    result = method(X, flagged(X), flagged)
    assert order(result)[0] == "flag"
    assert result.outliers.empty


def test_a_mostly_zero_feature_ranks_first(method, X, rng):
    X["x0"] = np.where(rng.random(len(X)) < 0.91, 0, 1 + X["x0"])
    assert order(method(X, linear(X)))[:2] == ["x0", "x1"]


def test_a_mostly_zero_output(method, X):
    def excess(rows):
        return np.maximum(linear(rows) - 4.75, 0)

    assert order(method(X, excess(X), excess))[:2] == ["x0", "x1"]


def test_ids_and_many_levels_rank_last_in_sorted_rows(X, rng):
    y = (linear(X) + rng.normal(0, 0.5, len(X))).sort_values()
    X = X.loc[y.index].assign(id=[f"row {k:04}" for k in range(len(X))], inert=rng.random(len(X)) < 0.5)
    X["shop"] = rng.integers(0, 500, len(X)).astype(str)
    scores = by_forest(X, y).to_frame()
    assert list(scores.index[:2]) == ["x0", "x1"]
    assert scores.loc[["id", "shop", "inert"], "st"].abs().max() < 0.01


def test_an_interaction_counts_for_both(method, X, rng):
    def product(rows):
        return rows["x0"] * rows["x1"]

    X["x0"] = rng.integers(0, 2, len(X))
    shares = method(X, product(X), product).to_frame().loc[NAMES, "pvim"] / (2 * product(X).var())
    assert_allclose(shares, [0.8, 0.4, 0], rtol=0.12, atol=0.01)


def test_heavy_tailed_noise_columns(X, rng):
    wide = X.join(pd.DataFrame(rng.standard_cauchy((len(X), 200)), X.index).add_prefix("noise"))
    y = linear(X) + rng.normal(0, 0.5, len(X))
    weights = rng.normal(0, 0.003, 200)
    explained = by_model(wide, y, lambda rows: linear(rows) + np.tanh(rows.to_numpy()[:, 3:]) @ weights, n_repeats=1)
    assert_linear(explained)
    assert 0.01 <= (explained.to_frame()["p_value"].iloc[2:] < 0.05).mean() < 0.1
    grown = by_forest(wide, y)
    assert order(grown)[:2] == ["x0", "x1"]
    assert (grown.to_frame()["p_value"].iloc[2:] < 0.05).mean() < 0.05
    assert grown.outliers.empty


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e9), (1e-200, 0), (1e200, 0), (1e-100, 0)])
def test_the_scale_of_y_changes_no_share(method, X, scale, shift):
    def rescaled(rows):
        return linear(rows) * scale + shift

    expected, result = method(X, linear(X)).to_frame(), method(X, rescaled(X), rescaled)
    found = result.to_frame()
    assert list(found.index) == list(expected.index)
    assert_allclose(found["pvim"] / found["pvim"].sum(), expected["pvim"] / expected["pvim"].sum(), atol=0.003)
    fits = scale not in (1e-200, 1e200)
    assert_allclose(found["pvim"].iloc[0], expected["pvim"].iloc[0] * (scale**2 if fits else 1), rtol=0.01)
    assert ("would not fit in a float" not in " ".join(result.findings())) == fits


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_the_scale_of_a_feature_changes_no_forest(X, scale, shift):
    assert_allclose(
        by_forest(X * scale + shift, linear(X)).to_frame()["st"], by_forest(X, linear(X)).to_frame()["st"], atol=0.01
    )


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas])
def test_mixed_columns_work_and_stay_unchanged(method, X, rng, convert):
    n = len(X)
    X = X.assign(
        city=rng.choice(["Lima", "Oslo", None], n),
        grade=pd.Categorical(rng.choice(list("abc"), n)),
        paid=rng.random(n) < 0.5,
        day=pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(rng.integers(0, 999, n), "D"),
        count=pd.array(rng.choice([1, 2, None], n), dtype="Int64"),
        gaps=np.where(rng.random(n) < 0.3, np.nan, rng.random(n)),
        empty=np.nan,
        constant=0.1,
    )
    data = convert(X)

    def strict(rows):
        assert type(rows) is type(data)
        assert (list(rows.columns), list(rows.dtypes)) == (list(data.columns), list(data.dtypes))
        return linear(rows)

    result = method(data, linear(X).to_numpy(), strict)
    assert order(result)[:2] == ["x0", "x1"]
    assert (result.to_frame().loc[["constant", "empty"], ["pvim", "pvim_low", "pvim_high"]] == 0).all(axis=None)
    assert data.equals(convert(X))


def test_the_same_numbers_from_every_container_and_thread_count(method, X):
    array, y = X.to_numpy(copy=True), linear(X)
    array.flags.writeable = False
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    expected = method(X, y, n_jobs=1).to_frame()
    assert_frame_equal(method(array, y.to_numpy(), lambda rows: rows @ SLOPES).to_frame(), expected)
    assert_frame_equal(method(X, y.iloc[::-1]).to_frame(), expected)
    assert_frame_equal(method(X.assign(y=y), "y").to_frame(), expected)
    assert not method(X, y, rng=1).to_frame().equals(expected)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_groups(method, X, rng):
    X["twin"] = X["x0"] + rng.normal(0, 0.01, len(X))
    assert method(X, linear(X)).dependent == [["x0", "twin"]]
    automatic = method(X, linear(X), groups="auto")
    assert order(automatic) == ["x0 + twin", "x1", "x2"]
    assert_allclose(automatic.to_frame()["pvim"], EXACT, rtol=0.2, atol=0.02)
    assert (automatic.settings["groups"], automatic.dependent) == ({"x0 + twin": ["x0", "twin"]}, [])
    named = method(X, linear(X), groups={"dose": ["x0", "twin"]}).to_frame()
    assert_allclose(named, automatic.to_frame())


def test_options(method, X):
    y = linear(X)
    y.iloc[0] = 1e10
    unscreened = method(X, y, screen=False, n_resamples=0)
    assert list(unscreened.to_frame()) == [
        "robust",
        "pvim",
        *(["gini", "st"] if method is by_forest else ["direction"]),
    ]
    assert (unscreened.to_frame()["robust"] == unscreened.to_frame()["pvim"]).all()
    assert "Screening is off" in repr(unscreened)


def test_ten_rows_and_one_column(method, X):
    result = method(X[["x0"]].iloc[:10], X["x0"].iloc[:10], lambda rows: rows["x0"])
    assert np.isfinite(result.to_frame()).all(axis=None)
    assert result.to_frame()["pvim"].item() > 0


def test_bad_tables_are_refused(method, X):
    y = linear(X)
    for features, target, message in [
        (X, y * 0 + 0.1, "constant"),
        (X, y * np.nan, "target is missing"),
        (X, y.mask(y > 5.5, np.inf), "infinite"),
        (X.iloc[:5], y.iloc[:5], "only 5 rows"),
        (X, y.iloc[1:], "lengths must be equal"),
        (X.set_axis(["x0", "x1", "x1"], axis=1), y, "repeated column names"),
        (X, y.reset_index(drop=True), "do not match"),
    ]:
        with pytest.raises(ValueError, match=message):
            method(features, target)


@pytest.mark.parametrize("wild", [1e10, 1e4])
def test_a_wild_training_output_does_not_decide_a_models_ranking(X, wild):
    y = linear(X)
    y[X["x2"].iloc[:1000].idxmax()] = wild
    forest = RandomForestRegressor(20, random_state=0).fit(X.iloc[:1000], y.iloc[:1000])
    for result in (by_model(X, y, forest), by_model(X.iloc[1000:], y.iloc[1000:], forest)):
        assert order(result) == NAMES
        assert_allclose(result.to_frame()["robust"], EXACT, rtol=0.25, atol=0.1)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_class_that_is_made_of_outliers_is_kept(rng, classes):
    X = pd.DataFrame(rng.normal(size=(3000, 3)), columns=NAMES)
    fraud = rng.random(3000) < 0.02
    y = np.where(fraud, "fraud", np.where((X["x0"] > 0) | (classes == 2), "sale", "refund"))
    X.loc[fraud, "x0"] += 12
    for result in (rfi.importance(X, y), rfi.forest_importance(X, y)):
        scores = result.scores[0]
        assert scores.index[0] == "x0" and scores["robust"].iloc[0] > 0.01 and scores["p_value"].iloc[0] < 0.01


def test_a_forest_reads_numbers_that_are_stored_as_text(X):
    assert_linear(rfi.forest_importance(X.assign(x0=X["x0"].round(5).astype(str)), linear(X)))


def test_a_forest_credits_a_category_of_many_levels(rng):
    X, shops = pd.DataFrame(rng.normal(size=(3000, 6))).add_prefix("x"), rng.integers(0, 100, (2, 3000))
    effect = rng.normal(size=100)[shops[0]]
    X = X.assign(shop=[f"s{k}" for k in shops[0]], noise=[f"s{k}" for k in shops[1]])
    scores = rfi.forest_importance(X, effect / effect.std() + 0.6 * X["x0"]).to_frame()["robust"]
    assert_allclose(scores[["shop", "x0", "noise"]], [2, 0.72, 0], rtol=0.25, atol=0.02)
