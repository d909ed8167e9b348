"""`hdmr_design` against exact indices, and as a design like the others."""

import subprocess
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import robustfi as rfi
from robustfi.functions import ishigami, sobol_g, with_interactions

INPUTS = {"a": (0, 1), "b": (0, 1), "c": (0, 1)}
TOTALS = np.array([1, 0.25, 0])  # Of `model`, in which a has variance 1/3 and the product 1/9


def model(runs):
    a, b = 2 * runs["a"] - 1, 2 * runs["b"] - 1
    return a + a * b


def column(result, name="st", output=None):
    frame = result.to_frame() if output is None else result.to_frame().loc[output]
    return frame[name][result.features].to_numpy()


@pytest.fixture(scope="module")
def result():
    return rfi.hdmr_design(INPUTS, 40).run(model)


def test_a_hundred_runs_give_ishigamis_indices():
    known = ishigami()
    found = rfi.hdmr_design(known.inputs, 100).run(known)
    assert column(found, "s1") == pytest.approx(known.s1, abs=1e-3)
    assert column(found) == pytest.approx(known.st, abs=1e-3)
    assert column(found, "shapley") == pytest.approx((known.s1 + known.st) / 2, abs=1e-3)
    assert found.pairs["s2"].iloc[0] == pytest.approx(known.s2[0, 2], abs=1e-3)
    assert "x0 with x2 (0.24)" in str(found)


def test_intervals_cover_the_truth_of_a_kinked_function():
    known, covered = sobol_g([0, 1, 4.5, 9, 99]), []
    for seed in range(6):
        found = rfi.hdmr_design(known.inputs, 50, rng=seed).run(known, screen=False)
        for name, truth in [("s1", known.s1), ("st", known.st)]:
            covered += [*((column(found, f"{name}_low") <= truth) & (truth <= column(found, f"{name}_high")))]
    assert np.mean(covered) >= 0.9


def test_an_idle_input_is_called_noise(result):
    assert result.to_frame().loc["c", "robust_low"] == 0
    assert result.to_frame().loc["b", "robust_low"] > 0.2


def test_a_poor_fit_says_so():
    noise = rfi.hdmr_design(INPUTS, 40).analyze(np.random.default_rng(0).normal(size=40))
    assert noise.q2 < 0.1
    assert "The fit is poor" in noise.findings()[0]
    assert (column(noise, "st_high") - column(noise, "st_low") > 0.5).all()


def test_noise_lowers_q2_and_leaves_the_shares():
    design = rfi.hdmr_design(INPUTS, 150)
    y = model(design.to_frame()) + np.random.default_rng(0).normal(0, 2 / 9, 150)
    found = design.analyze(y)
    assert found.q2 == pytest.approx(0.9, abs=0.04)
    assert column(found) == pytest.approx(TOTALS, abs=0.05)


def test_lognormal_factors_are_fitted_on_the_log_scale():
    sds = np.array([0.2, 0.3, 0.4, 0.5, 0.3, 0.2])
    parts = np.expm1(sds**2)
    variance = np.prod(1 + parts) - 1
    found = rfi.hdmr_design([stats.lognorm(sd) for sd in sds], 40).run(lambda X: X.prod(axis=1), screen=False)
    assert column(found) == pytest.approx(parts / (1 + parts) * (variance + 1) / variance, abs=0.004)
    assert column(found, "s1") == pytest.approx(parts / variance, abs=0.004)
    assert found.pairs["s2"]["x2", "x3"] == pytest.approx(parts[2] * parts[3] / variance, abs=0.004)


def test_categories_counts_and_groups():
    inputs = {"soil": ["clay", "loam", "sand"], "count": stats.poisson(2), "u": (0, 1), "v": stats.norm()}
    worth = {"clay": 0, "loam": 3, "sand": 0}
    design = rfi.hdmr_design(inputs, 60, groups={"pair": ["u", "v"]})
    found = design.run(lambda runs: runs["soil"].map(worth) + runs["count"] + 2 * runs["u"] * runs["v"], screen=False)
    variances = {"soil": 2, "count": 2, "pair": 4 / 3}
    shares = {name: 3 * variance / 16 for name, variance in variances.items()}
    assert found.to_frame()["s1"].to_dict() == pytest.approx(shares, abs=3e-3)
    assert found.effect("soil")["mean"].to_dict() == pytest.approx({"clay": 2, "loam": 5, "sand": 2}, abs=0.03)
    assert found.predict({"soil": ["loam"], "count": [1], "u": [0.5], "v": [1]})[0] == pytest.approx(5, abs=0.02)
    with pytest.raises(ValueError, match="is a group"):
        found.effect("pair")
    assert "The fit" in found.to_html()


def linear_gaussian(slopes, covariance):
    """Exact first-order, total and Shapley shares."""
    d = len(slopes)

    def explained(known):
        known = list(known)
        shared = covariance[known] @ slopes
        return shared @ np.linalg.solve(covariance[np.ix_(known, known)], shared) / (slopes @ covariance @ slopes)

    shapley = np.zeros(d)
    orders = list(permutations(range(d)))
    for order in orders:
        shapley[list(order)] += np.diff([0, *(explained(order[: k + 1]) for k in range(d))]) / len(orders)
    totals = [1 - explained(set(range(d)) - {j}) for j in range(d)]
    return {"s1": [explained([j]) for j in range(d)], "st": totals, "shapley": shapley}


@pytest.mark.parametrize("seed", range(3))
def test_shapley_effects_of_linear_gaussian_models(seed):
    rng = np.random.default_rng(seed)
    d = 3 + seed
    pearson, slopes, sds = np.corrcoef(rng.normal(size=(d, d + 3))), rng.normal(size=d), rng.uniform(0.5, 2, d)
    design = rfi.hdmr_design([stats.norm(1, sd) for sd in sds], 40, 6 / np.pi * np.arcsin(pearson / 2))
    found = design.run(lambda X: X @ slopes)
    for name, truth in linear_gaussian(slopes, pearson * np.outer(sds, sds)).items():
        assert column(found, name) == pytest.approx(truth, abs=0.01)
    assert column(found, "shapley").sum() == pytest.approx(1)
    assert (column(found, "robust") == column(found, "shapley")).all()
    with pytest.raises(ValueError, match="independent inputs"):
        _ = found.pairs


def test_an_effect_curve_follows_the_correlation():
    ranks = {("x0", "x1"): 6 / np.pi * np.arcsin(0.25)}
    curve = rfi.hdmr_design([stats.norm()] * 2, 20, ranks).run(lambda X: X[:, 1]).effect("x0")
    assert curve["mean"].to_numpy() == pytest.approx(0.5 * curve.index.to_numpy(), abs=0.01)


def test_a_failed_run_costs_that_run_alone():
    design = rfi.hdmr_design(INPUTS, 40)
    y = model(design.to_frame())
    y.iloc[[3, 17]] = np.nan
    found = design.analyze(y, on_failure="drop")
    assert len(found.labels) == 38
    assert column(found) == pytest.approx(TOTALS, abs=1e-3)
    y.iloc[9:] = np.nan
    with pytest.raises(ValueError, match="needs 10"):
        design.analyze(y, on_failure="drop")


def test_a_wild_run_spoils_st_and_not_robust():
    design = rfi.hdmr_design(INPUTS, 100)
    y = model(design.to_frame())
    y.iloc[7] = -9999
    found = design.analyze(y)
    assert found.outliers.index.tolist() == [y.index[7]]
    assert column(found, "robust") == pytest.approx(TOTALS, abs=1e-3)
    assert np.abs(column(found) - TOTALS).max() > 0.1
    assert found.q2 > 0.999


def test_an_enlarged_design_resumes_from_the_checkpoint(tmp_path):
    made = []

    def counted(runs):
        made.append(len(runs))
        return model(runs)

    design = rfi.hdmr_design(INPUTS, 20)
    design.run(counted, tmp_path / "runs.checkpoint")
    larger = design.enlarged(35).run(counted, tmp_path / "runs.checkpoint")
    assert sum(made) == 35 + 3  # Three stored runs check the function.
    history = larger.convergence()["st"].unstack()
    assert history.index.tolist() == [16, 32, 35]
    assert history.loc[32, ["a", "b", "c"]].to_numpy() == pytest.approx(TOTALS, abs=1e-3)


def test_a_saved_design_gives_the_same_figures(tmp_path):
    unnamed = stats.rv_histogram(([1, 3], [0, 1, 2]), density=False)
    design = rfi.hdmr_design({"a": unnamed, "b": (0, 1)}, 20, {("a", "b"): 0.4})
    design.save(tmp_path / "design.json")
    y = model(design.to_frame())
    pd.testing.assert_frame_equal(
        rfi.load_design(tmp_path / "design.json").analyze(y).to_frame(), design.analyze(y).to_frame()
    )


def test_runs_made_elsewhere_are_weighted_by_the_inputs_distributions():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.beta(0.6, 0.9, (50, 3)), [f"case {i}" for i in range(50)], ["c", "a", "b"])
    design = rfi.hdmr_design(INPUTS, runs=table)
    found = design.analyze(model(table).sample(frac=1, random_state=0))
    assert column(found) == pytest.approx(TOTALS, abs=1e-3)
    assert design.enlarged(60).to_frame().iloc[:50].equals(design.to_frame())
    assert design.run_ids[0] != rfi.hdmr_design(INPUTS, runs=table.iloc[:40]).run_ids[0]


def test_each_of_many_outputs_gets_its_own_figures():
    days = np.linspace(0.05, 3, 60)
    found = rfi.hdmr_design([(-1, 1)] * 2, 40).run(lambda X: X[:, [0]] + days * X[:, [0]] * X[:, [1]])
    totals = found.to_frame()["st"].xs("x1", level="feature").to_numpy()
    assert totals == pytest.approx(days**2 / (3 + days**2), abs=1e-3)
    assert found.q2.min() > 0.999
    assert found.overall()["st"]["x1"] == pytest.approx((days**2).sum() / (3 + days**2).sum(), abs=2e-3)
    assert found.predict([[1, 1]]).to_numpy()[0] == pytest.approx(1 + days, abs=0.01)


def test_more_inputs_than_runs_can_show_the_few_that_matter():
    found = rfi.hdmr_design([(-1, 1)] * 60, 50).run(lambda X: 2 * X[:, 41] + X[:, 7])
    assert found.to_frame()["st"].iloc[:2].to_dict() == pytest.approx({"x41": 0.8, "x7": 0.2}, abs=0.01)


def test_a_large_design_learns_from_a_sample_of_its_runs(monkeypatch):
    monkeypatch.setattr("robustfi.emulator.fitting._MOST_LEARNT", 100)
    known = with_interactions(3, 0.3)
    found = rfi.hdmr_design(known.inputs, 1500).run(known)
    assert column(found) == pytest.approx(known.st, abs=2e-5)


@pytest.mark.parametrize("factor", [1e-200, -1e200])
def test_the_units_of_the_output_do_not_matter(result, factor):
    scaled = result.design.analyze(factor * result.run_outputs, n_resamples=0)
    assert column(scaled) == pytest.approx(column(result), abs=1e-4)
    assert "st_low" not in scaled.to_frame()


def test_one_input_explains_everything():
    found = rfi.hdmr_design([(0, 1)], 10).run(lambda X: np.sin(3 * X[:, 0]))
    assert column(found, "shapley") == pytest.approx([1])
    assert "q2" in found.to_html()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((INPUTS, 9), "at least 10"), ((INPUTS, 5001), "at most 5,000 runs"), (([(0, 1)] * 201,), "at most 200 inputs")],
)
def test_limits_are_refused_before_any_run(arguments, message):
    with pytest.raises(ValueError, match=message):
        rfi.hdmr_design(*arguments)


def test_the_commands_plan_and_analyse_an_outside_simulator(tmp_path):
    def command(*words):
        return subprocess.run(["robustfi", *words], cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    (tmp_path / "inputs.toml").write_text("a = [0, 1]\nb = [0, 1]\nc = [0, 1]\n")
    command("design", "inputs.toml", "--method", "hdmr", "-n", "30")
    model(pd.read_csv(tmp_path / "runs.csv", index_col=0)).rename("y").to_csv(tmp_path / "y.csv")
    (saved,) = tmp_path.glob("*.json")
    assert "a with b (0.25)" in command("analyze", saved.name, "y.csv")


def test_convergence_starts_from_a_small_part_of_the_runs():
    def rare(X):
        return np.maximum(X[:, 0] - 0.97, 0)

    history = rfi.hdmr_design([(0, 1)] * 2, 100, rng=1).run(rare, screen=False).convergence()
    assert history.loc[(16, "x0"), "st_high"] > 0.9
    assert history.loc[(100, "x0"), "st"] > 0.9


def test_fixed_values_and_observed_samples(tmp_path):
    observed = pd.Series(np.random.default_rng(0).gamma(2, size=40))
    rfi.hdmr_design([(0, 4), 9.81, observed], 30).save(tmp_path / "design.json")
    found = rfi.load_design(tmp_path / "design.json").run(lambda X: X[:, 0] + X[:, 1] + X[:, 2], screen=False)
    variances = np.array([4 / 3, observed.var(ddof=0)])
    assert column(found) == pytest.approx(variances / variances.sum(), abs=2e-3)
    assert found.predict([[1, 9.81, 2]])[0] == pytest.approx(12.81, abs=1e-3)
    with pytest.raises(ValueError, match=r"fixed at 9\.81"):
        found.predict([[1, 1.62, 2]])


def test_the_overall_ranking_names_the_outputs_that_fit_poorly():
    design = rfi.hdmr_design(INPUTS, 30)
    runs = design.to_frame()
    outputs = runs.add_prefix("of ").assign(erratic=np.random.default_rng(0).normal(size=30))
    (caution,) = [line for line in str(design.analyze(outputs)).splitlines() if "fit is poor" in line]
    assert "erratic" in caution


@pytest.mark.parametrize("labels", [list(range(40)), [f"run {k}" for k in range(40)]])
def test_a_saved_design_knows_the_labels_of_given_runs(labels, tmp_path):
    runs = pd.DataFrame(np.random.default_rng(0).random((40, 2)), labels, ["a", "b"])
    design, y = rfi.hdmr_design({"a": (0, 1), "b": (0, 1)}, runs=runs), 2 * runs["a"] + runs["b"]
    design.save(tmp_path / "design.json")
    loaded = rfi.load_design(tmp_path / "design.json")
    pd.testing.assert_frame_equal(loaded.analyze(y[::-1]).to_frame(), design.analyze(y).to_frame())
