"""Sobol' and Morris figures: against exact values and peers, and on the inputs that break other tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from SALib.analyze import morris as salib_morris
from SALib.analyze import sobol as salib_sobol
from SALib.sample.morris.local import LocalOptimisation
from scipy import stats

import robustfi as rfi
from robustfi import functions
from robustfi.designs.sampling.trajectories import most_spread, spread_of, trajectory_distances

UNIT, NORMAL = (0, 1), stats.norm()
ORDER = ["x0", "x1", "x2", "x3"]
DESIGNS = {
    "sobol": lambda inputs, **options: rfi.sobol_design(inputs, 512, **options),
    "trajectories": lambda inputs, **options: rfi.morris_design(inputs, 30, **options),
    "radial": lambda inputs, **options: rfi.morris_design(inputs, 30, radial=True, **options),
}


def linear(X):
    return X @ [4.0, 2, 1, 0]


def in_given_order(result):
    return result.to_frame().loc[result.features]


def problem_of(bounds, **more):
    return {"num_vars": len(bounds), "names": [f"x{j}" for j in range(len(bounds))], "bounds": bounds, **more}


@pytest.fixture(params=DESIGNS)
def make(request):
    return DESIGNS[request.param]


@pytest.fixture
def design(make):
    return make([UNIT] * 4)


@pytest.fixture
def y(design):
    return linear(design.to_frame())


@pytest.mark.parametrize(
    "known",
    [
        functions.ishigami(),
        functions.sobol_g(),
        functions.additive(12),
        functions.nearly_additive(12),
        functions.interaction_dominated(12),
    ],
)
def test_sobol_finds_the_exact_indices(known):
    result = rfi.sobol(known, known.inputs, 8192, pairs=True, n_resamples=0)
    scores = in_given_order(result)
    assert_allclose(scores[["s1", "st", "robust"]].T, [known.s1, known.st, known.st], atol=0.015)
    first, second = (result.features.get_indexer(result.pairs.index.get_level_values(level)) for level in (0, 1))
    assert_allclose(result.pairs["s2"], known.s2[first, second], atol=0.03)


def test_sobol_agrees_with_salib_on_the_same_points():
    known = functions.ishigami()
    problem = problem_of(known.inputs)
    design = rfi.sobol_design(problem, 1024, pairs=True)
    y = known(design.to_frame())
    ours, theirs = design.analyze(y), salib_sobol.analyze(problem, y, seed=1)
    scores = in_given_order(ours)
    assert_allclose(scores["st"], theirs["ST"], rtol=1e-10)
    # SALib centres on the mean of all runs, and SciPy and robustfi on that of A and B.
    assert_allclose(scores["s1"], theirs["S1"], atol=1e-4)
    assert_allclose(ours.pairs["s2"].sort_index(), theirs["S2"][np.triu_indices(3, 1)], atol=1e-4)


@pytest.mark.parametrize("groups", [None, ["a", "b", "a", "c", "b", "d", "d", "d"]])
@pytest.mark.parametrize("levels", [4, 6])
def test_morris_agrees_with_salib_on_the_same_points(groups, levels):
    known = functions.sobol_g()
    problem = problem_of(known.inputs, groups=groups)
    design = rfi.morris_design(problem, 20, levels=levels)
    X = design.to_frame().to_numpy()
    ours = in_given_order(design.analyze(known(X)))
    theirs = salib_morris.analyze(problem, X, known(X), num_levels=levels, seed=1)
    assert list(ours.index) == list(theirs["names"])
    for index in ["mu_star", "sigma"] + ["mu"] * (groups is None):
        assert_allclose(ours[index], theirs[index], atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_the_chosen_trajectories_are_spread_at_least_as_well_as_salibs(seed):
    candidates = rfi.morris_design([UNIT] * 6, 40, rng=seed)
    distances = trajectory_distances(candidates.blocks)
    theirs = LocalOptimisation().find_local_maximum(candidates.to_frame().to_numpy(), 40, 6, 6)
    ours = spread_of(distances, most_spread(distances, 6))
    assert ours >= spread_of(distances, theirs) * (1 - 1e-12)
    chosen = rfi.morris_design([UNIT] * 6, 6, candidates=40, rng=seed)
    assert spread_of(trajectory_distances(chosen.blocks), np.arange(6)) == pytest.approx(ours)


def test_a_group_has_the_indices_of_its_members_together():
    known = functions.ishigami()
    scores = in_given_order(rfi.sobol(known, known.inputs, 4096, groups={"pair": ["x0", "x2"]}))
    assert list(scores.index) == ["pair", "x1"]
    assert_allclose(scores[["s1", "st"]].T, [[known.st[0], known.st[1]]] * 2, atol=0.01)


def test_distributions_and_categories_have_their_own_variance():
    inputs = {"a": stats.norm(5, 2), "b": ["off", "on"], "c": rfi.Choice([0, 3, 6]), "d": stats.poisson(5)}
    result = rfi.sobol(lambda runs: runs["a"] + 2 * (runs["b"] == "on") + runs["c"] + runs["d"], inputs, 4096)
    assert_allclose(in_given_order(result)["s1"], np.array([4, 1, 6, 5]) / 16, atol=0.01)


def test_each_of_several_outputs_gets_the_figures_it_would_alone(design, y):
    both = design.analyze(pd.DataFrame({"near": y, "far": y**3}))
    assert_frame_equal(both.to_frame().loc["far"], design.analyze(y**3).to_frame())


def test_morris_screens_thousands_of_inputs():
    weights = np.zeros(3000)
    weights[[5, 2999, 1200]] = 3, 2, 1
    design = rfi.morris_design([UNIT] * 3000, 4)
    y = design.evaluate(lambda X: X @ weights)
    assert_allclose(in_given_order(design.analyze(y))["mu"], weights, atol=1e-12)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 99), st.integers(1, 9)), min_size=1, max_size=6),
    st.sampled_from([2, 4, 8]),
    st.booleans(),
    st.integers(0, 99),
)
def test_morris_is_exact_for_any_linear_function(terms, levels, radial, seed):
    low, width, slope = np.array(terms).T
    design = rfi.morris_design(np.c_[low, low + width], 5, levels=levels, radial=radial, rng=seed)
    X = design.to_frame().to_numpy()
    assert ((low <= X) & (low + width >= X)).all()
    scores = in_given_order(design.analyze(-X @ slope, screen=False))
    assert_allclose(scores[["mu", "mu_star"]].T, [-slope * width, slope * width])


def test_morris_effects_are_per_input_range():
    scores = in_given_order(rfi.morris(lambda X: X[:, 0] + X[:, 1], [(0, 1), (0, 100)]))
    assert_allclose(scores["mu_star"], [1, 100])


@pytest.mark.parametrize("marginal", [NORMAL, UNIT])
def test_six_levels_are_finite_and_used_equally(marginal):
    runs = rfi.morris_design([marginal] * 5, 60, levels=6).to_frame()
    assert np.isfinite(runs).all(axis=None)
    for _, column in runs.items():
        assert_allclose(column.value_counts(normalize=True), [1 / 6] * 6, atol=0.05)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_failed_run_is_named_or_its_block_is_dropped(design, y, bad):
    whole, size = design.analyze(y).to_frame(), design.blocks.size
    y.iloc[size + 2] = bad
    with pytest.raises(ValueError, match=f"1 of .* runs failed.*{y.index[size + 2]}"):
        design.analyze(y)
    result = design.analyze(y, on_failure="drop")
    assert list(result.failed) == [y.index[size + 2]]
    assert list(y.index.difference(result.labels)) == list(y.index[size : 2 * size])
    assert f"1 of {len(design.blocks)} blocks ({size} runs)" in " ".join(result.findings())
    assert_allclose(result.to_frame()["robust"], whole["robust"], rtol=0.02, atol=1e-12)


@pytest.mark.parametrize("wild", [-9999, 1e10, -1e300, 250])
@pytest.mark.parametrize("place", [0, 4, 5])
def test_one_wild_output_leaves_the_ranking_alone(design, y, wild, place):
    clean = design.analyze(y).to_frame()["robust"]
    y.iloc[place] = wild
    result = design.analyze(y)
    assert list(result.outliers.index) == [y.index[place]]
    assert list(result.to_frame().index) == ORDER
    assert_allclose(result.to_frame()["robust"], clean, rtol=0.02, atol=1e-12)


def test_an_outlier_keeps_its_run_id_when_earlier_blocks_are_dropped(design, y):
    y.iloc[[1, 40]] = np.nan, 5e4
    assert list(design.analyze(y, "drop").outliers.index) == [y.index[40]]


@pytest.mark.parametrize("fault", ["scattered", "top level"])
def test_many_bad_runs_leave_the_ranking_alone(design, y, fault):
    runs = design.to_frame()
    bad = {
        "scattered": np.random.default_rng(0).random(len(y)) < 0.03,
        "top level": runs["x3"] > 0.9,
    }[fault]
    result = design.analyze(y.mask(bad, -9999 if fault == "top level" else 1e6 * (y + 1)))
    assert list(result.outliers.index) == list(y.index[bad])
    assert list(result.to_frame().index) == ORDER
    assert "disagree" in repr(result)
    assert result.screenings[0].deciders == (("x3",) if fault == "top level" else ())


def test_screening_can_be_kept_to_some_outputs(design, y):
    y.iloc[7] = 1e6
    assert list(design.analyze(pd.DataFrame({"a": y, "b": y}), screen=["b"]).outliers["output"]) == ["b"]


HEAVY_TAILED = {
    "lognormal": (lambda X: np.exp(X @ [1.5, 0.6, 0.2, 0]), [NORMAL] * 4),
    "ratio": (lambda X: (1 + X[:, 1]) / (X[:, 0] + 0.001) + X[:, 2], [UNIT] * 4),
    "Pareto": (lambda X: X @ [3, 1.5, 0.5, 0], [stats.pareto(2.2), UNIT, UNIT, UNIT]),
    "Student": (lambda X: X @ [1, 0.8, 1, 0], [stats.t(3), NORMAL, UNIT, UNIT]),
    "cube": (lambda X: X[:, 0] ** 3 + 0.7 * X[:, 1] + 0.2 * X[:, 2], [NORMAL] * 4),
    "steep": (lambda X: 60 * X[:, 0] ** 20 + 4 * X[:, 1] + X[:, 2], [UNIT] * 4),
    "threshold": (lambda X: 100 * np.maximum(X[:, 0] + 0.4 * X[:, 1] - 1.1, 0) + X[:, 2], [UNIT] * 4),
}


@pytest.mark.parametrize("name", HEAVY_TAILED)
def test_a_heavy_tailed_honest_model_keeps_its_ranking(make, name):
    function, inputs = HEAVY_TAILED[name]
    for seed in range(5):
        result = make(inputs, rng=seed).run(function)
        assert "disagree" not in repr(result)
        assert result.to_frame().loc["x0", "rank_low"] == 1


def test_the_order_of_labelled_outputs_does_not_matter(design, y):
    expected = design.analyze(y.to_numpy()).to_frame()
    shuffled = y.sample(frac=1, random_state=0)
    as_text = y.rename(index=str).sort_index(key=lambda ids: ids.str[-3:].str.lstrip("0"))  # 1, 10, 100, ...
    for same in (shuffled, as_text, shuffled.to_dict(), design.to_frame().assign(y=y).reset_index()[::-1]):
        assert_frame_equal(design.analyze(same).to_frame(), expected)


def test_missing_repeated_and_foreign_runs_are_refused_by_name(make, design, y):
    foreign = linear(make([UNIT] * 4, rng=1).to_frame())
    for bad, message in [
        (y.drop(y.index[9]), rf"1 run missing \({y.index[9]}\)"),
        (pd.concat([y, y.iloc[[3]]]), rf"1 run repeated \({y.index[3]}\)"),
        (foreign, rf"not in this design \({foreign.index[0]}.*another design"),
    ]:
        for on_failure in ("raise", "drop"):
            with pytest.raises(ValueError, match=message):
                design.analyze(bad, on_failure)


def test_a_negative_estimate_is_shown_and_marked():
    known = functions.ishigami()
    results = (rfi.sobol(known, known.inputs, 128, rng=seed) for seed in range(20))
    result = next(result for result in results if result.to_frame().loc["x2", "s1"] < -0.005)
    s1, low, high = result.to_frame().loc["x2", ["s1", "s1_low", "s1_high"]]
    assert low < s1 < 0 < high
    assert f"{s1:.3f}" in repr(result)
    assert f"s1 cannot be told from 0 for x2 ({s1:.2g}; interval {low:.2g} to {high:.2g})" in " ".join(
        result.findings()
    )


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-200), (0, 1e200)])
def test_the_units_of_the_output_do_not_matter(design, y, shift, scale):
    y = y**2
    expected, found = (
        design.analyze(values).to_frame().filter(regex="^[^r]|robust") for values in (y, y * scale + shift)
    )
    assert_allclose(found / (scale if design.method == "morris" else 1), expected, atol=1e-5)


def test_a_constant_output_is_refused(design):
    with pytest.raises(ValueError, match="constant"):
        design.analyze(np.full(len(design), 0.1))


def test_the_last_step_of_convergence_is_the_result_and_the_first_a_smaller_design():
    result = rfi.sobol(linear, [UNIT] * 4, 100)
    history, columns = result.convergence(), ["s1", "st"]
    assert list(history.index.unique("runs")) == [96, 192, 384, 600]
    assert_frame_equal(history.loc[600][columns], result.to_frame()[columns])
    assert_frame_equal(history.loc[96][columns], rfi.sobol(linear, [UNIT] * 4, 16).to_frame()[columns])


@pytest.mark.parametrize(
    ("design", "heading"),
    [
        (rfi.sobol_design({"<b>$a$": UNIT, "b": UNIT, "c": UNIT}, 32, pairs=True), "Convergence"),
        (rfi.morris_design({"<b>$a$": UNIT, "b": UNIT, "c": UNIT}, 8, groups={"g": ["b", "c"]}), "Linear or not"),
    ],
)
def test_a_result_can_be_pickled_and_reported(design, heading):
    page = pickle.loads(pickle.dumps(design.run(lambda runs: runs.prod(axis=1)))).to_html()
    assert heading in page
    assert "&lt;b&gt;$a$" in page
    assert "<b>$a$" not in page


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda: rfi.sobol_design([UNIT] * 1000, 2**30), r"1,075,889,307,648 runs of 1,000 inputs.* GB"),
        (lambda: rfi.morris_design([UNIT] * 1000, 10**9), r"1,001,000,000,000 runs.* GB"),
        (lambda: rfi.morris_design([UNIT] * 100_000, 20).to_frame(), r"2,000,020 runs.*1,600\.0 GB"),
        (lambda: rfi.morris_design([UNIT] * 2000, 10, candidates=1000), "limit is 158 candidates"),
        (lambda: rfi.morris_design([UNIT], levels=5), "levels must be even"),
        (lambda: rfi.morris_design([UNIT], step="long"), "step must be"),
        (lambda: rfi.sobol(linear, [UNIT] * 4, correlation=np.eye(4)), "hdmr_design"),
        (lambda: rfi.morris(linear, [UNIT] * 4, correlation=np.eye(4)), "hdmr_design"),
        (lambda: rfi.sobol(linear, [UNIT] * 4, tolerance=0), "tolerance must be"),
        (lambda: rfi.sobol(linear, [UNIT] * 4, tolerance=0.1, max_runs=100), "above max_runs"),
        (lambda: rfi.morris_design([UNIT], 1), "trajectories must be at least 2"),
        (lambda: rfi.morris_design([UNIT], candidates=5), "candidates must be at least 50"),
        (lambda: rfi.sobol_design([UNIT], pairs=True), "needs 2 to"),
        (lambda: rfi.sobol_design([UNIT], 64).enlarged(32), "n must be at least 64"),
        (lambda: rfi.sobol(linear, [UNIT] * 4, 8).pairs, "pairs=True"),
    ],
)
def test_impossible_requests_are_refused(job, message):
    with pytest.raises(ValueError, match=message):
        job()


def test_the_sobol_plots_leave_out_outlying_runs():
    design = rfi.sobol_design([UNIT] * 3, 512, pairs=True)
    y = design.to_frame().to_numpy() @ [4, 2, 0]
    y[[0, 9, 23]] = -9999
    result = design.analyze(y)
    assert_allclose(result.convergence().loc[len(design), ["robust_s1", "robust"]].T, [[0.8, 0.2, 0]] * 2, atol=0.02)
    shown = result.plot_interactions().axes[0].collections[0].get_array().compressed()
    assert_allclose(shown, [0.8, 0, 0.2, 0, 0, 0], atol=0.03)


def test_a_common_error_code_is_set_aside_and_zero_is_a_state_of_the_model(make):
    design = make([UNIT] * 8)
    X = design.to_frame().to_numpy()
    y, failed = 100 + 4 * X[:, 0] + 2 * X[:, 1], np.random.default_rng(1).random(len(X)) < 0.3
    result = design.analyze(np.where(failed, -1, y))
    assert set(result.outliers.index) == set(design.run_ids[failed])
    assert list(result.to_frame().index[:2]) == ["x0", "x1"]
    for shut in (X[:, 2] < 0.3, X.sum(axis=1) < 3.7, (X[:, 2] < 0.6) & (X[:, 3] < 0.6)):
        assert design.analyze(np.where(shut, 0, y), n_resamples=0).outliers.empty


@pytest.mark.parametrize("seed", range(10))
def test_a_threshold_on_a_few_inputs_is_no_error_code(seed):
    design = rfi.morris_design([UNIT] * 5, 20, radial=True, rng=seed)
    X = design.to_frame().to_numpy()
    y = np.where(X.sum(axis=1) < np.quantile(X.sum(axis=1), 0.3), 0, 100 + 4 * X[:, 0])
    assert design.analyze(y, n_resamples=0).outliers.empty


@pytest.mark.parametrize("known", [functions.additive(4), functions.ishigami(), functions.nearly_additive(6)])
def test_sobol_intervals_hold_the_truth_and_are_not_much_wider_than_the_spread(known):
    tables = [in_given_order(rfi.sobol(known, known.inputs, 256, screen=False, rng=seed)) for seed in range(30)]
    for index, exact in {"s1": known.s1, "st": known.st}.items():
        value, low, high = (np.array([table[index + end] for table in tables]) for end in ("", "_low", "_high"))
        assert np.mean((low <= exact) & (exact <= high)) >= 0.9
        assert ((high - low).mean(axis=0) < 4 * 3.92 * value.std(axis=0)).all()


def test_a_random_simulator_is_noticed_and_its_noise_is_no_effect(design):
    generator, made = np.random.default_rng(0), []

    def noisy(X):
        made.append(len(X))
        return linear(X) + generator.normal(0, 0.5, len(X))

    result = design.run(noisy)
    assert sum(made) <= len(design) + max(len(design) // 10, 16) + 8
    again = noisy(design.to_frame().sample(60, random_state=0))
    for found in (result, design.analyze(result.run_outputs, repeats=again)):
        scores = found.to_frame()
        assert "The simulator is random" in repr(found)
        assert scores.loc["x3", "robust_low"] == 0 < scores.loc["x0", "robust_low"]


def test_a_sobol_design_shows_noise_without_repeats():
    design = rfi.sobol_design([UNIT] * 4, 1024)
    result = design.analyze(linear(design.to_frame()) + np.random.default_rng(0).normal(size=len(design)))
    assert "The simulator is random" in repr(result)
    assert_allclose(in_given_order(result)["robust"], np.array([16, 4, 1, 0]) / 33, atol=0.08)


def test_a_plain_function_costs_a_few_repeats_and_its_rounding_is_no_noise(design):
    made = []
    result = design.run(lambda X: made.append(len(X)) or linear(X) * (1 + 1e-7 * len(made)))
    assert 3 <= sum(made) - len(design) <= 8
    assert "random" not in repr(result)


def test_a_function_that_sorts_its_batch_is_refused(design):
    with pytest.raises(ValueError, match="sort") as raised:
        design.run(lambda X: np.sort(linear(X)))
    assert len(raised.value.outputs) == len(design)


@pytest.mark.parametrize("seed", range(5))
def test_morris_reaches_tails_and_corners(seed):
    rain = stats.gumbel_r(30, 10)
    flood = rfi.morris(lambda X: 10 * np.maximum(X[:, 1] - rain.ppf(0.9), 0) + X[:, 0], [UNIT, rain], 20, rng=seed)
    assert flood.to_frame()["mu_star"].idxmax() == "x1"
    corner = rfi.morris(lambda X: X[:, 0] + 50 * (X[:, 1] > 0.85) * (X[:, 2] > 0.85), [UNIT] * 3, rng=seed)
    assert corner.to_frame()["mu_star"].idxmin() == "x0"


def test_bounds_and_a_uniform_distribution_give_the_same_morris_design():
    assert_allclose(rfi.morris_design([(2, 5)]).to_frame(), rfi.morris_design([stats.uniform(2, 3)]).to_frame())


@pytest.mark.parametrize("levels", [None, 8, 64])
def test_the_step_does_not_hide_a_periodic_input(levels):
    known = functions.ishigami()
    assert rfi.morris(known, known.inputs, 200, levels=levels).to_frame().index[-1] == "x2"
    if levels:
        assert rfi.morris(known, known.inputs, 200, levels=levels, step="half").to_frame().index[-1] == "x1"


def test_an_output_that_mostly_fails_costs_the_others_nothing(design, y):
    rare = (y**2).where(np.arange(len(y)) < len(y) // 3)
    rare.iloc[1] = 1e9
    both = design.analyze(pd.DataFrame({"y": y, "rare": rare}).iloc[::-1], "drop")
    assert_frame_equal(both.to_frame().loc["y"], design.analyze(y).to_frame())
    assert_frame_equal(both.to_frame().loc["rare"], design.analyze(rare, "drop").to_frame())
    assert list(both.outliers.index) == [y.index[1]]
    assert "the figures of 'rare' leave out" in " ".join(both.notes)


def test_the_missing_figures_of_a_group_are_explained():
    assert "no mu or sigma (nan): x0 + x1." in " ".join(
        rfi.morris(linear, [UNIT] * 4, groups=[["x0", "x1"]]).findings()
    )


def test_a_tolerance_enlarges_until_it_is_met_or_capped_and_repeats_no_run():
    known, made = functions.ishigami(), []
    result = rfi.sobol(lambda X: made.append(len(X)) or known(X), known.inputs, tolerance=0.03)
    scores, n = result.to_frame(), result.settings["n"]
    assert max((scores[f"{index}_high"] - scores[f"{index}_low"]).max() for index in ("s1", "st")) <= 0.03
    assert sum(made) <= 5 * n + 8
    assert_frame_equal(scores, rfi.sobol(known, known.inputs, n).to_frame())
    capped = rfi.sobol(known, known.inputs, tolerance=1e-6, max_runs=3000)
    assert len(capped.run_outputs) == 2560
    assert "was not met" in capped.notes[-1]
