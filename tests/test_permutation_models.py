"""Forests, classifiers, Pipelines and dependent features, against exact values and scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn import inspection
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import robustfi as rfi
from benchmarks.harness import peak_bytes

SLOPES = np.array([4, 2, 0])
EXACT = 2 * SLOPES**2 / 12


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return rng.random((1000, 3))


def column(result, index="pvim"):
    return result.to_frame()[index].reindex(result.features)


def linear(rows):
    return rows @ SLOPES


@pytest.mark.parametrize(
    "forest",
    [RandomForestRegressor(), RandomForestRegressor(max_samples=0.5), ExtraTreesRegressor(bootstrap=True)],
    ids=["plain", "half", "extra"],
)
def test_a_fitted_forest_with_missing_values(X, rng, forest):
    y = linear(X)
    X[rng.random(X.shape) < 0.1] = np.nan
    forest.set_params(n_estimators=30, oob_score=True, random_state=0).fit(X, y)
    before = pickle.dumps(forest)
    result = rfi.forest_importance(X, y, forest=forest)
    assert_allclose(column(result), 0.9 * EXACT, rtol=0.15, atol=0.03)
    assert_allclose(column(result, "gini"), forest.feature_importances_)
    assert_allclose(column(result, "st"), column(result) / (2 * y.var()))
    assert f"{forest.oob_score_:.0%}" in result.notes[0]
    assert pickle.dumps(forest) == before
    for other in ((X[::-1], y[::-1]), (X, y[::-1])):
        with pytest.raises(ValueError, match="was fitted on"):
            rfi.forest_importance(*other, forest=forest)


def test_weighted_forests_are_accepted(X, rng):
    y, weights = linear(X), rng.integers(0, 3, len(X))
    regressor = RandomForestRegressor(10, min_samples_leaf=5, random_state=0).fit(X, y, sample_weight=weights)
    classifier = RandomForestClassifier(10, class_weight="balanced", random_state=0).fit(X, y > 4)
    for forest, target in [(regressor, y), (classifier, y > 4)]:
        assert list(rfi.forest_importance(X, target, forest=forest).to_frame().index) == ["x0", "x1", "x2"]


def test_unusable_forests_are_refused(X, rng):
    X = pd.DataFrame(X, columns=["a", "b", "c"])
    y = linear(X)
    forest = RandomForestRegressor(5, random_state=0).fit(X, y)
    half = RandomForestRegressor(5, max_samples=0.5, random_state=0).fit(X, y)
    classifier = RandomForestClassifier(5, random_state=0).fit(X, (y > 3).astype(int))
    for features, target, given, message in [
        (X, y, RandomForestRegressor(5, bootstrap=False).fit(X, y), "bootstrap=False"),
        (X, y, GradientBoostingRegressor(), "permutation_importance"),
        (X[:900], y[:900], forest, "another number of rows"),
        (X[:900], y[:900], half, "another number of rows"),
        (pd.concat([X, X]), pd.concat([y, y]), forest, "another number of rows"),
        (X[::-1], y[::-1], half, "another order"),
        (rng.random(X.shape), y.to_numpy(), forest, "other rows"),
        (X, y + 1, forest, "another y"),
        (X, (y > 4).astype(int), classifier, "another y"),
        (X, np.where(y > 3, "yes", "no"), classifier, "the model's classes are 0, 1"),
        (X[["b", "a", "c"]], y, forest, "in that order"),
        (X[["a", "b"]], y, forest, "on 3 columns"),
        (X.assign(c="text"), y, forest, "'c' holds"),
        (X, np.c_[y, -y], forest, "y gives 2"),
        (forest, X, None, "looks like a model"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            rfi.forest_importance(features, target, forest=given)


def test_far_more_features_than_rows(rng):
    X = rng.normal(size=(120, 2000))
    scores = rfi.forest_importance(X, 3 * X[:, 1500] + 2 * X[:, 7]).to_frame()
    assert list(scores.index[:2]) == ["x1500", "x7"]


def test_threads_and_steps_do_not_change_a_forest(X, monkeypatch):
    expected = rfi.forest_importance(X, linear(X), n_trees=30, n_jobs=1).to_frame()
    monkeypatch.setattr("robustfi.permutation.forest_fitting._STEP_ROWS", 1)
    assert_frame_equal(rfi.forest_importance(X, linear(X), n_trees=30, n_jobs=3).to_frame(), expected, check_exact=True)


def test_a_rare_risk_is_found_through_probabilities(rng):
    X = np.c_[rng.integers(0, 2, 3000), rng.random((3000, 3))]
    y = (rng.random(3000) < np.where(X[:, 0] == 1, 0.2, 0.01)).astype(int)
    logistic = LogisticRegression().fit(X, y)
    assert not logistic.predict(X).any()
    for result in (
        rfi.forest_importance(X, y, n_trees=30),
        rfi.forest_importance(X, y, forest=RandomForestClassifier(30, random_state=0).fit(X, y)),
        rfi.permutation_importance(logistic, X, y),
        rfi.permutation_importance(logistic, X),
    ):
        first = result.to_frame().iloc[0]
        assert first.name == "x0"
        assert first["robust_low"] > 0
        assert_allclose(first["pvim"], 2 * 0.095**2, rtol=0.35)
        assert result.outliers.empty


def test_one_output_for_each_class(X):
    y = np.where(X[:, 0] > 0.6, "oak", np.where(X[:, 1] > 0.5, "elm", "ash"))
    for result in (
        rfi.forest_importance(X, y, n_trees=20),
        rfi.forest_importance(X, y, forest=RandomForestClassifier(20)),
        rfi.forest_importance(X, y, forest=RandomForestClassifier(20, random_state=0).fit(X, y)),
        rfi.permutation_importance(RandomForestClassifier(20, random_state=0).fit(X, y), X, y),
        rfi.permutation_importance(LinearSVC(C=100).fit(X, y), X, y),
    ):
        assert list(result.outputs) == ["ash", "elm", "oak"]
        assert_allclose(result.to_frame().loc["oak", "pvim"].sort_index(), [0.48, 0, 0], atol=0.06)
    assert rfi.forest_importance(X, np.where(y == "oak", "yes", "no"), n_trees=5).outputs == ["yes"]


def test_a_function_that_returns_class_names(X):
    def rule(rows):
        return np.where(rows[:, 1] > 0.5, "yes", "no")

    assert_allclose(column(rfi.permutation_importance(rule, X, rule(X))), [0, 0.5, 0], atol=0.03)


def test_several_outputs_keep_their_own_units_and_outliers(X):
    def both(rows):
        return np.c_[linear(rows), 1e6 * rows[:, 2]]

    y = both(X)
    y[3, 0] = 1e10
    fitted = RandomForestRegressor(20, random_state=0).fit(X, y / [1, 1e6 / 4])
    for result, size in [
        (rfi.forest_importance(X, y, n_trees=20), 1e6),
        (rfi.permutation_importance(both, X, y), 1e6),
        (rfi.forest_importance(X, y / [1, 1e6 / 4], forest=fitted), 4),
    ]:
        robust = result.to_frame()["robust"]
        assert_allclose([robust["y0", "x0"], robust["y1", "x2"]], [EXACT[0], size**2 / 6], rtol=0.2)
        assert list(result.outliers.query("output == 'y0'").index) == [3]


def test_a_pipeline_gets_one_figure_for_each_original_column(X, rng):
    X = pd.DataFrame({"dose": X[:, 0], "city": rng.choice(["Lima", "Oslo", "Pune"], len(X)), "noise": X[:, 2]})
    y = 2 * X["dose"] + 3 * (X["city"] == "Oslo")
    encode = make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough")
    for last in (
        LinearRegression(),
        RandomForestRegressor(10, random_state=0),
        GradientBoostingRegressor(random_state=0),
    ):
        model = make_pipeline(encode, last).fit(X, y)
        for conditional in (False, True):
            result = rfi.permutation_importance(model, X, y, conditional=conditional)
            assert_allclose(column(result), [8 / 12, 4, 0], rtol=0.1, atol=0.01)
            called = rfi.permutation_importance(model.predict, X, y, conditional=conditional)
            assert_allclose(column(result), column(called), atol=1e-10)


@pytest.mark.parametrize(
    ("loss", "scoring"),
    [
        ("squared_error", "neg_brier_score"),
        ("log_loss", "neg_log_loss"),
        ("absolute_error", lambda model, X, y: -np.abs(y - model.predict_proba(X)[:, 1]).mean()),
        (lambda y, chance: y != (chance > 0.5), "accuracy"),
    ],
)
def test_losses_agree_with_scikit_learn(X, rng, loss, scoring):
    y = (linear(X) + rng.normal(size=len(X)) > 3).astype(int)
    model = LogisticRegression().fit(X, y)
    theirs = inspection.permutation_importance(model, X, y, scoring=scoring, n_repeats=30, random_state=0)
    ours = rfi.permutation_importance(model, X, y, loss=loss, n_repeats=30)
    assert_allclose(column(ours), theirs.importances_mean, rtol=0.05, atol=0.003)


def test_bad_calls_are_refused(X):
    y = linear(X)
    for arguments, options, message in [
        ((X, y), {}, "model comes first"),
        (("forest", X), {}, "predict method"),
        ((linear, X, y), {"loss": "r2"}, "loss must be one of"),
        ((linear, X, y), {"loss": "log_loss"}, "probabilities"),
        ((linear, X, y), {"loss": lambda y, predicted: np.mean(y - predicted)}, "one finite number per row"),
        ((linear, X, y), {"n_repeats": 0}, "n_repeats"),
        ((linear, X, np.c_[y, y]), {}, "y gives 2"),
        ((lambda rows: np.ones(len(rows)), X), {}, "constant"),
        ((lambda rows: np.where(rows[:, 0] <= rows[:, 1], rows[:, 0], np.nan), np.sort(X)), {}, "'x0' is shuffled"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            rfi.permutation_importance(*arguments, **options)


def test_a_model_spoilt_by_its_training_rows_is_called_out(X):
    y = linear(X)
    y[0] = 1e10
    result = rfi.permutation_importance(LinearRegression().fit(X, y), X, y)
    assert "fit it again without them" in result.notes[0]
    assert list(result.outliers.index) == [0]


def test_intervals_cover_the_sampling_of_rows():
    held, ranked = [], []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(150, 3))
        y = X @ [1, 0.9, 0] + rng.normal(size=150)
        result = rfi.permutation_importance(lambda rows: rows @ [1, 0.9, 0.2], X, y, n_repeats=20, rng=seed)
        held.append((column(result, "pvim_low") <= [2, 1.62, 0]) & (column(result, "pvim_high") >= [2, 1.62, 0]))
        ranked.append((column(result, "rank_low") <= [1, 2, 3]) & (column(result, "rank_high") >= [1, 2, 3]))
    assert 0.92 < np.mean(held) < 0.985
    assert np.mean(ranked) > 0.95


def test_workers_give_the_same_numbers(X):
    expected = rfi.permutation_importance(linear, X, conditional=True).to_frame()
    with parallel_config(backend="loky", n_jobs=2):
        found = rfi.permutation_importance(lambda rows: rows @ np.array([4, 2, 0]), X, conditional=True)
    assert_frame_equal(found.to_frame(), expected, check_exact=True)


def test_a_dask_cluster_gives_the_same_numbers(X):
    distributed = pytest.importorskip("distributed")
    expected = rfi.permutation_importance(linear, X).to_frame()
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None), parallel_config(backend="dask"):
        assert_frame_equal(rfi.permutation_importance(linear, X).to_frame(), expected, check_exact=True)


def test_memory_does_not_grow_with_repeats(rng):
    X = rng.random((30_000, 3))
    few, many = (peak_bytes(lambda n=n: rfi.permutation_importance(linear, X, n_repeats=n)) for n in (5, 60))
    assert many < 1.5 * few


def conditional(model, X, **options):
    return column(rfi.permutation_importance(model, X, conditional=True, **options))


def test_conditional_on_a_curve(rng):
    x = rng.normal(size=8000)
    X = np.c_[x, x**2 + rng.normal(0, 0.3, 8000)]
    assert_allclose(conditional(lambda rows: rows[:, 1], X), [0, 2 * 0.3**2], rtol=0.1)
    # Given its square, only the sign of x is open.
    assert conditional(lambda rows: np.abs(rows[:, 0]), np.c_[x, x**2])["x0"] < 0.01


def test_conditional_on_categories_and_missing_values(rng):
    n = 8000
    city = rng.integers(0, 40, n)
    coastal = np.where(rng.random(n) < 0.9, city % 2, 1 - city % 2) == 1
    X = pd.DataFrame({"city": city.astype(str), "country": pd.Categorical(city % 5), "coastal": coastal})
    X["income"] = np.where(city % 5 == 0, np.nan, city + rng.normal(size=n))

    def model(rows):
        return 1.0 * (rows["country"] == 2) + rows["coastal"] + rows["income"].fillna(-5)

    found = conditional(model, X)
    assert_allclose(found[["country", "coastal", "income"]], [0, 2 * 0.9 * 0.1, 2 * 0.8], rtol=0.15, atol=0.01)


def test_conditional_groups_and_wide_tables(rng):
    shared = rng.normal(size=(4000, 2))
    X = np.c_[shared + rng.normal(0, 0.5, shared.shape), shared]
    assert_allclose(conditional(lambda rows: rows[:, 0] + rows[:, 1], X, groups=[[0, 1]]), [1, 0, 0], rtol=0.12)
    wide = rng.normal(size=(300, 400))
    wide[:, 1] = 0.9 * wide[:, 0] + np.sqrt(0.19) * wide[:, 1]
    assert_allclose(conditional(lambda rows: rows[:, 0] + 0.5 * rows[:, 2], wide)[:3], [0.38, 0, 0.5], rtol=0.25)


def test_conditional_with_sentinels(rng):
    X = rng.multivariate_normal(np.zeros(3), [[1, 0.9, 0], [0.9, 1, 0], [0, 0, 1]], 8000)
    X[:240, 0] = -999
    result = rfi.permutation_importance(lambda rows: rows @ [1, 0, 0.5], X, conditional=True)
    assert_allclose(column(result, "robust"), [0.38, 0, 0.5], rtol=0.08)


def test_number_labels_are_classes_and_one_may_be_absent(X):
    y = np.digitize(X[:, 0], [0.3, 0.7]) + 5
    model = LogisticRegression().fit(X, y)
    expected = rfi.permutation_importance(model, X, y).to_frame()
    assert_frame_equal(rfi.permutation_importance(model, X, y[:, None]).to_frame(), expected)
    fewer = rfi.permutation_importance(model, X[y < 7], y[y < 7])
    assert (list(fewer.outputs), fewer.to_frame().loc[5].index[0]) == ([5, 6, 7], "x0")


@pytest.mark.parametrize("levels", [["yes", "no"], ["low", "mid", "high"]])
def test_classes_are_matched_by_name_and_not_by_their_order(X, levels):
    y = pd.qcut(linear(X), len(levels), labels=levels)
    model = LogisticRegression().fit(X, y)
    expected = rfi.permutation_importance(model, X, y).to_frame()["pvim"]
    for function in (model.predict_proba, lambda rows: model.predict_proba(rows)[:, len(levels) == 2 :]):
        assert_allclose(rfi.permutation_importance(function, X, y).to_frame()["pvim"], expected, atol=1e-9)
    by_label = rfi.permutation_importance(model.predict, X, y)
    assert all(scores.index[0] == "x0" and scores["pvim"].iloc[0] > 0.1 for scores in by_label.scores)


def test_unnamed_probabilities_go_with_numbered_classes(X):
    y = pd.qcut(linear(X), 3, labels=False)
    model = LogisticRegression().fit(X, y)
    found = rfi.permutation_importance(lambda rows: model.predict_proba(rows), X, y).to_frame()
    assert_allclose(found["pvim"], rfi.permutation_importance(model, X, y).to_frame()["pvim"], atol=1e-9)


def test_a_weighted_forest_is_tested_on_all_kinds_of_row_alike(rng):
    def sample(n):
        X = rng.random((n, 3))
        return X, rng.random(n) < X[:, 0] ** 3

    (X, y), (fresh, outcome) = sample(4000), sample(20_000)
    forest = RandomForestClassifier(60, min_samples_leaf=5, class_weight="balanced", random_state=0).fit(X, y)
    shuffled = np.column_stack([fresh[::-1, 0], fresh[:, 1:]])
    before, after = (
        np.mean([(tree.predict_proba(rows)[:, 1] - outcome) ** 2 for tree in forest]) for rows in (fresh, shuffled)
    )
    found = column(rfi.forest_importance(X, y, forest=forest))
    assert_allclose(found["x0"], after - before, rtol=0.1)


def test_a_class_that_is_never_out_of_bag_is_refused(X):
    y = X[:, 0] > 0.97
    forest = RandomForestClassifier(30, class_weight="balanced", random_state=0).fit(X, y)
    if np.isin(np.flatnonzero(y), forest.estimators_samples_[0]).mean() < 0.9:
        pytest.skip("This scikit-learn draws its samples without regard to weights.")
    with pytest.raises(ValueError, match="balanced_subsample"):
        rfi.forest_importance(X, y, forest=forest)


def test_conditional_importance_of_a_product_is_nearly_nothing(rng):
    X = pd.DataFrame(rng.uniform(1, 5, (3000, 3)), columns=["price", "count", "other"]).eval("total = price * count")
    found = column(rfi.permutation_importance(lambda rows: rows["total"] + rows["other"], X, conditional=True))
    assert found["total"] < 0.002 * 2 * X["total"].var()
    assert_allclose(found["other"], 2 * X["other"].var(), rtol=0.1)


@pytest.mark.parametrize(("own", "exact"), [(0, 0), (0.5, 0.5)])
def test_conditional_importance_given_hundreds_of_levels(rng, own, exact):
    area = rng.integers(0, 500, 10_000)
    X = pd.DataFrame({"area": area.astype(str), "other": rng.normal(size=10_000)})
    X["income"] = rng.normal(size=500)[area] + own * rng.normal(size=10_000)
    result = rfi.permutation_importance(lambda rows: rows["income"] + rows["other"], X, conditional=True)
    assert_allclose(column(result)[["income", "other"]], [exact, 2], rtol=0.12, atol=0.02)
    assert result.dependent == [["area", "income"]]


def test_accumulated_effect_of_many_levels_that_interact(rng):
    X = pd.DataFrame(rng.normal(size=(5000, 2)), columns=["a", "b"]).assign(shop=rng.integers(0, 200, 5000))
    effects = rng.normal(size=200)

    def model(rows):
        return 0.5 * rows["a"] + effects[rows["shop"]] * (1 + rows["b"])

    scores = rfi.importance(X, model=model, effect="accumulated", categorical="shop").to_frame()
    assert_allclose(scores.loc[["shop", "a"], "robust"], [effects[X["shop"]].std(), 0.5], rtol=0.25)


@pytest.mark.parametrize("levels", [["stay", "churn"], ["churn", "stay"]])
def test_one_probability_belongs_to_the_class_that_it_predicts(X, levels):
    churn = X[:, 0] > 0.6
    model, y = LogisticRegression().fit(X, churn), pd.Categorical(np.where(churn, "churn", "stay"), levels)
    expected = column(rfi.permutation_importance(model, X, churn))
    result = rfi.permutation_importance(lambda rows: model.predict_proba(rows)[:, 1], X, y)
    assert result.outputs == ["churn"]
    assert_allclose(column(result), expected, atol=1e-9)
    assert_allclose(column(rfi.permutation_importance(model.predict_proba, X, np.c_[~churn, churn])), expected)


def test_outputs_whose_names_partly_match_in_another_order_are_refused():
    X = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["q", "p"])
    with pytest.raises(ValueError, match="gives 'q', 'p', but y has 'p', 'Q'"):
        rfi.permutation_importance(lambda rows: rows, X, pd.DataFrame({"p": X["p"], "Q": X["q"]}))
    unnamed = rfi.permutation_importance(lambda rows: rows.to_numpy(), X, X.set_axis(["y1", "y2"], axis=1))
    assert unnamed.to_frame().loc["y1"].index[0] == "q"
