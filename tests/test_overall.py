"""One ranking over a year of daily flows, and over seven classes, in every method."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import robustfi as rfi

DAYS = np.arange(365)
# Each day's flow is linear in the inputs, so every index is known exactly.
SLOPES = pd.DataFrame(
    {
        "snow": 6 * np.exp(-(((DAYS - 110) / 25) ** 2)),
        "rain": 1.5 + np.cos(2 * np.pi * DAYS / 365),
        "storage": 4 * np.exp(-DAYS / 10),
        "idle": 0.0,
    },
    pd.Index([f"day {day + 1}" for day in DAYS]),
)
INPUTS = dict.fromkeys(SLOPES, (0, 1))
X = pd.DataFrame(np.random.default_rng(0).random((1000, 4)), columns=SLOPES.columns)
MEAN_SQUARE = (SLOPES**2).mean()
SHARE = MEAN_SQUARE / MEAN_SQUARE.sum()


def flow(rows):
    return pd.DataFrame(np.asarray(rows) @ SLOPES.T.to_numpy(), columns=SLOPES.index)


CASES = {
    "importance": (lambda: rfi.importance(X, flow(X)), np.sqrt(MEAN_SQUARE / 12)),
    "hdmr": (lambda: rfi.hdmr(X, flow(X).iloc[:, ::14], order=1), None),
    "permutation": (
        lambda: rfi.permutation_importance(LinearRegression().fit(X, flow(X)), X, flow(X)),
        MEAN_SQUARE / 6,
    ),
    "sobol": (lambda: rfi.sobol(flow, INPUTS, 128), SHARE),
    "morris": (lambda: rfi.morris(flow, INPUTS, 10), np.sqrt(MEAN_SQUARE)),
    "emulator": (lambda: rfi.hdmr_design(INPUTS, 40).run(flow), SHARE),
}


@pytest.mark.parametrize("method", CASES)
def test_a_hydrograph_gets_one_ranking(method):
    call, truth = CASES[method]
    result = call()
    if truth is None:
        squares = (SLOPES.loc[list(result.outputs)] ** 2).sum()
        truth = squares / squares.sum()
    overall = result.overall().reindex(truth.index)
    assert np.allclose(overall["robust"], truth, atol=0.08 * truth.max())
    slack = 0.02 * truth.max()
    assert ((overall["robust_low"] - slack <= truth) & (truth <= overall["robust_high"] + slack)).all()
    assert overall.loc["idle", "robust_low"] <= 1e-3 * truth.max()
    lines = repr(result).splitlines()
    assert len(lines) < 25
    assert "outputs, day 1 to" in lines[0]
    assert "?" in lines[1]
    assert "robust is in" in " ".join(lines[1:4])
    ranking, by_day = result.plot().axes
    assert np.allclose([bar.get_width() for bar in ranking.patches[:2]], result.overall()["robust"][:2])
    assert np.allclose(by_day.lines[0].get_ydata(), result.to_frame().xs(result.overall().index[0], level=1)["robust"])


@pytest.mark.parametrize("method", ["importance", "hdmr", "forest_importance"])
def test_seven_classes_get_one_ranking_that_names_the_target(method):
    # Snow decides between all classes but the last two, which rain tells apart.
    band = np.minimum(7 * X["snow"], 5).astype(int)
    cover = pd.Series(np.array(list("abcdefg"))[band + ((band == 5) & (X["rain"] > 0.5))], name="cover")
    result = getattr(rfi, method)(X, cover)
    assert list(result.overall().index[:2]) == ["snow", "rain"]
    assert len(repr(result).splitlines()) < 25
    assert "cover" in repr(result).splitlines()[0]
    assert "cover" in result.plot().axes[0].get_title("left")


def test_two_classes_name_the_target():
    result = rfi.importance(X, pd.Series(X["snow"] > X["rain"], name="flood").map({True: "yes", False: "no"}))
    assert result.title.endswith("for flood = yes")
    assert result.overall().equals(result.to_frame())
