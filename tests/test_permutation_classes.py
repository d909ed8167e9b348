"""Models of many libraries: predictions reach the right rows, classes and scale, or the call is refused."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import xgboost
from joblib import parallel_config
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse, special
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from statsmodels.miscmodels.ordinal_model import OrderedModel

import robustfi as rfi

LEVELS = ["low", "mid", "high"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.normal(size=(600, 3)), columns=list("abc"))


@pytest.fixture
def latent(X, rng):
    return 2 * X["a"] + X["b"] + rng.logistic(size=len(X))


def pvim(*arguments, **options):
    return rfi.permutation_importance(*arguments, **options).to_frame()["pvim"]


def assert_a_leads(result):
    for scores in result.scores:
        assert scores.index[0] == "a"
        assert scores["p_value"].iloc[0] < 0.01


@pytest.mark.parametrize("order", ["sorted", "shuffled", "reversed"])
def test_a_series_numbered_afresh_goes_by_position(X, latent, order):
    X = {"sorted": X.sort_values("c"), "shuffled": X.sample(frac=1, random_state=0), "reversed": X[::-1]}[order]
    model = LinearRegression().fit(X, latent[X.index])
    for function in (
        lambda rows: pd.Series(model.predict(rows)),
        lambda rows: pd.Series(model.predict(rows), rows.index).sort_index(),
    ):
        assert_allclose(pvim(function, X, latent), pvim(model, X, latent), atol=1e-9)
        for effect in ("marginal", "accumulated"):
            found, expected = (rfi.importance(X, model=each, effect=effect).to_frame() for each in (function, model))
            assert_frame_equal(found, expected)


@pytest.mark.parametrize("kind", ["ordinal", "multinomial", "function"])
def test_statsmodels_classes_in_the_order_of_a_categorical(X, latent, kind):
    y = pd.qcut(latent, 3, labels=LEVELS).rename("grade")
    fitted = sm.MNLogit(y, X).fit(disp=0) if kind == "multinomial" else OrderedModel(y, X).fit(method="bfgs", disp=0)
    named = pvim(lambda rows: fitted.predict(rows).set_axis(LEVELS, axis=1), X, y)
    model = (lambda rows: np.asarray(fitted.predict(rows))) if kind == "function" else fitted
    assert_allclose(pvim(model, X, y)[named.index], named)
    assert named["high", "a"] > 0.1
    if kind == "function":  # Plain text gives no hint of the order, and the sorted one does not fit.
        with pytest.raises(ValueError, match="does not name its classes"):
            pvim(model, X, y.astype(str))
    else:
        assert_allclose(pvim(model, X, y.astype(str))[named.index], named)


@pytest.mark.parametrize("model", [RandomForestClassifier(10, random_state=0), MultiOutputClassifier(LinearSVC())])
def test_a_classifier_of_several_targets(X, model):
    y = pd.DataFrame({"grade": pd.qcut(X["a"], 3, labels=LEVELS), "flag": pd.qcut(X["a"], 2, labels=["yes", "no"])})
    result = rfi.permutation_importance(model.fit(X, y), X, y)
    assert result.outputs == ["grade=high", "grade=low", "grade=mid", "flag=yes"]
    assert_a_leads(result)


class Unnamed:
    def __init__(self, model, columns):
        self.model, self.columns = model, columns

    def predict_proba(self, rows):
        return self.model.predict_proba(rows)[:, self.columns]


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), (-1, 1), ("no", "yes")])
@pytest.mark.parametrize("columns", [1, [0, 1]])
def test_probabilities_without_classes(X, latent, labels, columns):
    y = np.array(labels)[(latent > 0).astype(int)]
    model = LogisticRegression().fit(X, y)
    assert_allclose(pvim(Unnamed(model, columns), X, y), pvim(model, X, y), atol=1e-9)
    assert_allclose(pvim(Unnamed(model, columns), X, y, scoring="roc_auc"), pvim(model, X, y, scoring="roc_auc"))


def test_a_probability_that_fits_neither_class_is_refused(X, rng):
    with pytest.raises(ValueError, match="does not name its classes"):
        pvim(lambda rows: special.expit(rows["a"]), X, rng.choice([1, 2], len(X)))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("labels", [[0, 1, 2], [1, 2, 3], ["a", "b", "c"]])
def test_logits_give_the_figures_of_their_probabilities(X, latent, n_classes, labels):
    y = np.array(labels)[pd.qcut(latent, n_classes, labels=False)]
    model = LogisticRegression().fit(X, y)
    assert_allclose(pvim(lambda rows: model.decision_function(rows), X, y), pvim(model, X, y), atol=1e-9)


def test_numbers_for_two_values_are_not_taken_for_logits(X, latent):
    for y in (1.0 * (latent > 0), 1.0 + (latent > 0), 10.0 * (latent > 3)):
        model = LinearRegression().fit(X, y)
        assert_allclose(pvim(lambda rows, model=model: model.predict(rows), X, y), pvim(model, X, y), atol=1e-9)


def test_margins_show_what_labels_hide(X, rng):
    y = rng.random(len(X)) < special.expit(0.9 * X["a"] - 2.8)
    model = LinearSVC().fit(X, y)
    assert not model.predict(X).any()
    assert_a_leads(rfi.permutation_importance(model, X, y))
    expected = rfi.importance(X, model=lambda rows: model.decision_function(rows)).to_frame()
    assert_frame_equal(rfi.importance(X, model=model).to_frame(), expected)


def test_margins_by_pair_of_classes_are_not_taken_for_classes(X):
    y = pd.qcut(X["a"], 3, labels=False)
    assert_a_leads(rfi.permutation_importance(SVC(decision_function_shape="ovo").fit(X, y), X, y))


@pytest.mark.parametrize("n_labels", [2, 3])
def test_a_multilabel_ridge(X, n_labels):
    y = (X.iloc[:, :n_labels] > 0.5).astype(int)
    model = RidgeClassifier().fit(X, y)
    for result in (rfi.permutation_importance(model, X, y), rfi.importance(X, model=model)):
        assert [scores.index[0] for scores in result.scores] == list(y)


def test_boosters(X, latent):
    linear = xgboost.train({"booster": "gblinear", "nthread": 1}, xgboost.DMatrix(X, latent), 20)
    assert_allclose(pvim(linear, X, latent)[["a", "b"]], [8, 2], rtol=0.25)
    assert rfi.importance(X, model=linear).to_frame().index[0] == "a"
    y = pd.qcut(X["a"], 3, labels=False)
    options = {"objective": "multiclassova", "num_class": 3, "verbose": -1, "num_threads": 1}
    assert_a_leads(rfi.permutation_importance(lightgbm.train(options, lightgbm.Dataset(X, y), 10), X, y))


def test_a_sparse_table_reaches_the_model_as_one(rng):
    X = sparse.random(400, 4, density=0.4, format="csr", random_state=rng)
    y = X @ [4, 2, 0, 0]
    boosted = xgboost.XGBRegressor(n_estimators=20, n_jobs=1).fit(X, y)
    assert not np.allclose(boosted.predict(X), boosted.predict(X.toarray()))
    for model in (boosted, LinearRegression().fit(X, y)):
        assert_allclose(pvim(model, X, y)[["x0", "x1"]], 2 * X.toarray().var(axis=0)[:2] * [16, 4], rtol=0.15)
        for effect in ("marginal", "accumulated"):
            assert list(rfi.importance(X, model=model, effect=effect).to_frame().index[:2]) == ["x0", "x1"]
    assert pvim(LinearRegression(), X, y, cv=3, scoring="r2").index[0] == "x0"
    assert rfi.forest_importance(X, y, n_trees=10).to_frame().index[0] == "x0"


@pytest.mark.parametrize("scale", [2, 10, 18])
def test_a_decimal_column_keeps_its_own_credit(X, latent, scale):
    X = pl.from_pandas(X).with_columns(pl.col("a").cast(pl.Decimal(30, scale)))
    model = make_pipeline(SimpleImputer(), LinearRegression()).fit(X, latent)
    assert_allclose(pvim(model, X, latent), pvim(model.predict, X, latent), atol=1e-9)


def test_workers_keep_pandas_output(X, latent):
    with config_context(transform_output="pandas"), parallel_config(backend="threading"):
        by_name = make_column_transformer(("passthrough", ["a", "b"]))
        model = make_pipeline(StandardScaler(), by_name, KNeighborsRegressor()).fit(X, latent)
        assert_allclose(pvim(model, X, latent, n_jobs=2), pvim(model, X, latent))
        assert rfi.importance(X, model=model, effect="accumulated", n_jobs=2).to_frame().index[0] == "a"


def test_a_glm_with_exposure(X, rng):
    years = rng.uniform(5, 30, len(X))
    claims = pd.Series(rng.poisson(years * np.exp(0.4 * X["a"])), name="claims")
    glm = sm.GLM(claims, X, sm.families.Poisson(), exposure=years).fit()
    with_years = X.assign(years=years)
    expected = pvim(lambda rows: glm.predict(rows[list(X)], exposure=rows["years"]), with_years, claims).drop("years")
    assert_allclose(pvim(glm, X, claims), expected)
    assert_allclose(pvim(glm, with_years, claims, exposure="years"), expected)
    with pytest.raises(ValueError, match="exposure="):
        pvim(glm, X[:300], claims[:300])
