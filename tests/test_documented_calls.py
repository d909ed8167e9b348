"""The calls in the README and guides of release 0.1.0, on small tables. Users have copied them: add, never edit."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import robustfi as rfi
from robustfi.datasets import diamonds


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_a_table_with_a_few_bad_rows(tmp_path):
    stones = diamonds()[["carat", "cut", "color", "clarity", "table", "price"]].sample(2000, random_state=0)
    stones.loc[stones.index[::200], "price"] = 9_999_999
    result = rfi.importance(stones, "price")
    assert result.to_frame().index[0] == "carat"
    assert set(stones.index[::200]) <= set(result.outliers.index)
    assert list(result.outliers) == ["column", "value", "reason"]
    assert result.plot().axes
    assert "carat" in result.to_html(tmp_path / "report.html")


def test_a_model_and_correlated_features():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (1000, 3)), columns=["a", "b", "c"])
    X["twin"] = X["a"] + rng.normal(0, 0.05, len(X))

    def response(rows):
        return 3 * rows["a"] + 2 * rows["b"] * rows["c"]

    y = response(X)
    marginal, accumulated = (rfi.importance(X, model=response, effect=name) for name in ("marginal", "accumulated"))
    assert marginal.dependent == [["a", "twin"]]
    assert marginal.findings()
    assert accumulated.effect("a")["mean"].is_monotonic_increasing
    assert len(accumulated.plot_effects(["a", "twin"]).axes) == 2
    assert rfi.importance(X, y, groups="auto").to_frame().index[0] == "a + twin"
    assert {"delta", "pawn"} <= set(rfi.importance(X, y, indices=["delta", "pawn"]).to_frame())
    assert rfi.permutation_importance(response, X, conditional=True).to_frame().loc["twin", "pvim"] == 0
    assert "pvim" in rfi.permutation_importance(Ridge().fit(X, y), X, y).to_frame()
    parts = rfi.hdmr(X, model=response)
    assert parts.to_frame().loc["b", "with_pairs"] > 0.05
    assert parts.plot_interactions().axes


def test_a_simulator_that_sometimes_fails(tmp_path):
    def simulate(run):
        if round(1000 * (run["radius"] + run["head"])) % 20 == 0:
            raise RuntimeError("the solver diverged")
        return {"flow": 100 * run["radius"] + run["head"]}

    design = rfi.morris_design({"radius": (0.05, 0.15), "head": (0, 1)}, trajectories=30)
    result = design.run(simulate, tmp_path / "runs.db", vectorized=False, on_failure="drop", progress=False)
    assert result.to_frame().index[0] == "radius"
    assert len(result.failed) > 0


def test_a_salib_problem():
    problem = {"num_vars": 2, "names": ["a", "b"], "bounds": [[0, 1]] * 2}
    result = rfi.sobol(lambda X: X[:, 0] + 2 * X[:, 1], problem, 256)
    assert result.to_frame().loc[problem["names"], "st"].tolist() == pytest.approx([0.2, 0.8], abs=0.02)
