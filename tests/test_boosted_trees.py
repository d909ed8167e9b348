"""Boosted trees are walked, and give what the model gives; a model that cannot be read is called."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from xgboost import XGBClassifier, XGBRegressor, XGBRFRegressor

import robustfi as rfi
from robustfi.inputs.groups import as_groups
from robustfi.inputs.tables import as_table
from robustfi.permutation.batches import ModelCaller, first_call
from robustfi.permutation.predictors import fastest_predictor

N = 600
rng = np.random.default_rng(0)
WHOLE = pd.DataFrame(rng.normal(size=(N, 3)), columns=list("abc")).assign(time=1.7e9 + rng.permutation(N))
WHOLE["c"] = WHOLE["c"].clip(lower=0)
CITY = pd.Categorical(rng.choice([f"city {k}" for k in range(40)], N))
Y = (WHOLE.eval("a * b + c + (time - 1.7e9) / 300") + CITY.codes % 3).to_numpy() + rng.normal(size=N)
GAPS = WHOLE.assign(a=WHOLE["a"].mask(rng.random(N) < 0.1))
MIXED = GAPS.assign(city=pd.Series(CITY).mask(rng.random(N) < 0.05))
TEXTS = GAPS.assign(city=CITY.astype(str))
AMOUNT, FLAG, THREE = np.exp(Y / 2), (Y > 2).astype(int), np.digitize(Y, [1.5, 3])


def xgb(kind=XGBRegressor, **options):
    return kind(n_estimators=8, enable_categorical=True, n_jobs=1, **options)


def lgbm(kind=LGBMRegressor, **options):
    return kind(n_estimators=8, min_data_per_group=5, verbose=-1, n_jobs=1, **options)


def hist(kind=HistGradientBoostingRegressor, **options):
    return kind(max_iter=8, **options)


def one_hot(model, **options):
    return make_pipeline(
        make_column_transformer((OneHotEncoder(), ["city"]), remainder=StandardScaler(), **options), model
    )


WALKED = {
    "xgboost": (xgb(), MIXED, Y),
    "xgboost, one category against the rest": (xgb(max_cat_to_onehot=100), MIXED, Y),
    "xgboost, binary": (xgb(XGBClassifier), MIXED, FLAG),
    "xgboost, classes": (xgb(XGBClassifier), GAPS.to_numpy(), THREE),
    "xgboost, tweedie": (xgb(objective="reg:tweedie"), GAPS, AMOUNT),
    "xgboost, two outputs": (xgb(), GAPS, np.c_[Y, AMOUNT]),
    "xgboost, dart": (xgb(booster="dart", rate_drop=0.3), GAPS, Y),
    "xgboost, pruned": (XGBRegressor(n_estimators=8, tree_method="exact", gamma=20), GAPS, Y),
    "xgboost, forest": (xgb(XGBRFRegressor), GAPS, Y),
    "xgboost, code for missing": (xgb(missing=-999), GAPS.fillna(-999), Y),
    "xgboost, sparse": (xgb(), csr_matrix(WHOLE.to_numpy()), Y),
    "xgboost, sparse Pipeline": (one_hot(xgb(), sparse_threshold=1), TEXTS, Y),
    "xgboost, Polars": (xgb(), pl.from_pandas(GAPS), Y),
    "lightgbm": (lgbm(), MIXED, Y),
    "lightgbm, large trees": (lgbm(num_leaves=100, min_child_samples=2), MIXED, Y),
    "xgboost, large trees": (xgb(max_depth=12), MIXED, Y),
    "lightgbm, binary": (lgbm(LGBMClassifier, sigmoid=0.5), MIXED, FLAG),
    "lightgbm, classes": (lgbm(LGBMClassifier), MIXED, np.array(["low", "mid", "high"])[THREE]),
    "lightgbm, one against all": (lgbm(LGBMClassifier, objective="multiclassova"), GAPS, THREE),
    "lightgbm, poisson": (lgbm(objective="poisson"), GAPS, AMOUNT),
    "lightgbm, zero is missing": (lgbm(zero_as_missing=True), GAPS, Y),
    "lightgbm, forest": (lgbm(boosting_type="rf", subsample=0.6, subsample_freq=1), GAPS, Y),
    "lightgbm, no split": (lgbm(min_split_gain=1e9), GAPS, Y),
    "lightgbm, Pipeline": (one_hot(lgbm(), sparse_threshold=1), TEXTS, Y),
    "histogram": (hist(), MIXED, Y),
    "histogram, texts": (hist(categorical_features=["city"]), TEXTS, Y),
    "histogram, gamma": (hist(loss="gamma"), GAPS, AMOUNT),
    "histogram, binary": (hist(HistGradientBoostingClassifier), MIXED, FLAG),
    "histogram, classes": (one_hot(hist(HistGradientBoostingClassifier), sparse_threshold=0), TEXTS, THREE),
    "histogram, tuned": (GridSearchCV(hist(), {"max_depth": [2]}, cv=2), GAPS, Y),
    "gradient": (GradientBoostingRegressor(n_estimators=8), WHOLE, Y),
    "gradient, classes": (GradientBoostingClassifier(n_estimators=8), WHOLE, THREE),
}
CALLED = {
    "linear booster": (XGBRegressor(booster="gblinear", n_estimators=3), WHOLE[["a", "b", "c"]], Y),
    "linear leaves": (lgbm(linear_tree=True), WHOLE[["a", "b", "c"]], Y),
    "vector leaves": (xgb(multi_strategy="multi_output_tree"), WHOLE, np.c_[Y, AMOUNT]),
    "square root": (lgbm(reg_sqrt=True), WHOLE, AMOUNT),
    "mixed columns": (make_pipeline(PolynomialFeatures(), hist()), WHOLE, Y),
}


def is_walked(model, X):
    table = as_table(X)
    caller = first_call(model, table, as_groups([[0, 2]], table))
    fast, groups = fastest_predictor(caller), range(len(caller.groups))
    donors = list(np.random.default_rng(1).integers(0, N, (len(groups), 2, N)))
    found, expected = (list(one.shuffled(np.arange(N), groups, donors)) for one in (fast, caller))
    assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
    return not isinstance(fast, ModelCaller)


@pytest.mark.parametrize("case", [*WALKED, *CALLED])
def test_shuffled_predictions_are_the_models(case):
    model, X, y = (WALKED | CALLED)[case]
    assert is_walked(model.fit(X, y), X) == (case in WALKED)


@pytest.mark.parametrize("model", [xgb(), lgbm(), hist()], ids=["xgboost", "lightgbm", "histogram"])
def test_values_that_training_never_saw(model):
    known = MIXED["city"].cat.codes < 30
    model.fit(MIXED.assign(a=WHOLE["a"])[known & MIXED["city"].notna()], Y[known & MIXED["city"].notna()])
    assert is_walked(model, MIXED)


def test_categories_in_another_order():
    reordered = MIXED.assign(city=MIXED["city"].cat.reorder_categories(CITY.categories[::-1]))
    assert is_walked(lgbm().fit(MIXED, Y), reordered)
    assert is_walked(hist().fit(MIXED, Y), reordered)
    is_walked(xgb().fit(MIXED, Y), reordered)


def test_early_stopping_and_bare_boosters():
    stopped = xgb(early_stopping_rounds=2).fit(GAPS, Y, eval_set=[(GAPS, -Y)], verbose=False)
    assert stopped.best_iteration + 1 < stopped.get_booster().num_boosted_rounds()
    assert is_walked(stopped, GAPS)
    assert is_walked(xgboost.train({"nthread": 1}, xgboost.DMatrix(GAPS, Y), 5), GAPS)
    assert is_walked(lightgbm.train({"verbose": -1, "objective": "binary"}, lightgbm.Dataset(MIXED, FLAG), 5), MIXED)


@pytest.mark.parametrize(
    "method",
    [
        lambda model: rfi.permutation_importance(model, MIXED, Y),
        lambda model: rfi.permutation_importance(model, MIXED, Y, conditional=True),
        lambda model: rfi.importance(MIXED, model=model, effect="accumulated"),
        lambda model: rfi.importance(MIXED, model=model, effect="accumulated", sample_weight=np.arange(N) % 3),
        lambda model: rfi.stress_test(model, MIXED, features=["a", "b"], n_repeats=2),
    ],
    ids=["permutation", "conditional", "accumulated", "weighted", "stress"],
)
def test_results_are_those_of_calling_the_model(method):
    model = lgbm().fit(MIXED, Y)
    assert_frame_equal(method(model).to_frame(), method(lambda rows: model.predict(rows)).to_frame(), atol=1e-8)


def test_a_stress_test_sends_the_changed_rows_of_a_sparse_matrix_as_one():
    X = csr_matrix(WHOLE.to_numpy())
    model = xgb().fit(X, Y)
    found, expected = (rfi.stress_test(own, X, features="x2", n_repeats=1) for own in (model, model.predict))
    assert_allclose(found.percent, expected.percent)
