"""Running a function over a design: batches, failures, workers, checkpoints and saved designs."""

import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import robustfi as rfi

DATA = Path(__file__).parent / "data"
INPUTS = {"depth": (2, 10), "rain": stats.norm(800, 100), "soil": ["clay", "sand"]}


def flow(runs):
    return runs["depth"] * runs["rain"] + 500 * (runs["soil"] == "sand")


def never(runs):
    pytest.fail("No run should be made.")


def only_checked():
    """`flow`, for a checkpoint that is complete: it may be asked only for the few runs that check it."""
    made = []

    def func(runs):
        made.extend(runs.index)
        if len(made) > 3:
            pytest.fail("No run was left to make.")
        return flow(runs)

    return func


@pytest.fixture
def design():
    return rfi.sobol_design(INPUTS, 16)


@pytest.fixture
def expected(design):
    return design.analyze(flow(design.to_frame())).to_frame()


@pytest.mark.parametrize(
    ("func", "options"),
    [
        (flow, {}),
        (flow, {"batch_size": 1}),
        (flow, {"vectorized": False}),
        (lambda run: {"flow": flow(run)}, {"vectorized": False, "batch_size": 7}),
        (lambda runs: flow(runs).sort_values(), {}),
        (lambda runs: {"flow": flow(runs).to_numpy()}, {}),
        (lambda runs: list(flow(runs)), {}),
    ],
)
def test_every_way_of_calling_gives_the_same_numbers(design, expected, func, options):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    assert_frame_equal(design.run(func, **options).to_frame(), expected)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_worker_processes_give_the_same_numbers(design, expected):
    func = lambda runs: runs["depth"] * runs["rain"] + 500 * (runs["soil"] == "sand")  # noqa: E731
    assert_frame_equal(design.run(func, n_jobs=2).to_frame(), expected)


def test_a_dask_cluster_gives_the_same_numbers(design, expected, tmp_path):
    from distributed import Client, LocalCluster, get_worker

    def on_a_worker(runs):
        get_worker()  # Raises anywhere else
        return flow(runs)

    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(protocol="tcp", host="127.0.0.1", **options) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        assert_frame_equal(design.run(on_a_worker, tmp_path / "runs.db", batch_size=9).to_frame(), expected)
    assert_frame_equal(design.run(only_checked(), tmp_path / "runs.db").to_frame(), expected)


@pytest.mark.parametrize("vectorized", [True, False])
def test_an_exception_loses_no_other_run(design, expected, vectorized):
    runs = design.to_frame()
    fatal = runs["depth"].max()

    def fragile(rows):
        answer, is_fatal = flow(rows), np.any(rows["depth"] == fatal)
        rows["depth"] *= 0  # Must not reach the runs that are tried again
        if is_fatal:
            raise RuntimeError("diverged")
        return answer

    with pytest.raises(ValueError, match=f"Run {runs['depth'].idxmax()} raised RuntimeError: diverged") as raised:
        design.run(fragile, vectorized=vectorized)
    assert_allclose(raised.value.outputs["y"], flow(runs).mask(runs["depth"] == fatal))
    dropped = design.run(fragile, vectorized=vectorized, on_failure="drop")
    assert list(dropped.failed) == list(runs.index[runs["depth"] == fatal])
    with pytest.warns(UserWarning, match="diverged"):
        assert_frame_equal(design.evaluate(fragile, vectorized=vectorized), raised.value.outputs)
    assert_frame_equal(design.run(flow, known=raised.value.outputs).to_frame(), expected)


@pytest.mark.parametrize("vectorized", [True, False])
def test_a_bare_none_is_a_failed_run_and_not_an_output(design, vectorized):
    fatal = design.to_frame()["depth"].iloc[0]
    result = design.run(
        lambda rows: None if np.any(rows["depth"] == fatal) else {"a": flow(rows), "b": rows["rain"]},
        vectorized=vectorized,
        on_failure="drop",
    )
    assert (result.outputs, len(result.failed)) == (["a", "b"], 3)


def test_a_broken_function_is_given_up_early():
    calls = []
    with pytest.raises(ValueError, match=r"failed in all 100 runs tried, with KeyError: 'dept'"):
        rfi.sobol(lambda run: calls.append(1) or run["dept"], INPUTS, 2048, vectorized=False)
    assert len(calls) == 100


@pytest.mark.parametrize("trajectories", [12, 50])  # 12 makes 16 batches of 3 runs of 3 inputs.
def test_a_function_of_one_run_is_not_mistaken_for_a_vectorised_one(trajectories):
    with pytest.raises(ValueError, match="vectorized=False"):
        rfi.morris(lambda x: x[0] + x[1], [(0, 1)] * 3, trajectories)


def test_a_mistaken_option_is_refused_before_any_run(design):
    for options in ({"on_failure": "skip"}, {"n_resamples": -1}, {"batch_size": 0}, {"n_jobs": 0}):
        with pytest.raises(ValueError, match=next(iter(options))):
            design.run(never, **options)


KILLED = """
import sys, robustfi

def simulate(run):
    print(run[0], flush=True)
    sys.stdin.readline()
    return run.sum()

robustfi.morris_design([(0, 1)] * 3, 10, radial=True).run(simulate, sys.argv[1], vectorized=False, batch_size=4)
"""


def test_a_killed_run_resumes_with_no_finished_batch_lost_or_repeated(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLED, tmp_path / "runs.db"], **pipes) as process:
        process.stdin.write("\n" * 14)
        process.stdin.flush()
        assert all(process.stdout.readline() for _ in range(15))  # It now waits inside the fourth batch.
        process.kill()
    design, made = rfi.morris_design([(0, 1)] * 3, 10, radial=True), []
    result = design.run(lambda run: made.append(run) or run.sum(), tmp_path / "runs.db", vectorized=False)
    assert np.array_equal(made[3:], design.to_frame()[12:])
    assert_allclose(result.run_outputs["y"], design.to_frame().sum(axis=1))


HALF_WRITTEN = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute("PRAGMA cache_size = 1")
database.execute("BEGIN")
database.execute("CREATE TABLE IF NOT EXISTS pieces (runs BLOB, names TEXT, outputs BLOB)")
database.execute("INSERT INTO pieces VALUES (zeroblob(800000), '[1]', zeroblob(800000))")
print(flush=True)
sys.stdin.readline()
"""


@pytest.mark.parametrize("started", [False, True])
def test_a_kill_in_the_middle_of_a_write_does_no_harm(design, expected, tmp_path, started):
    path, pipes = tmp_path / "runs.db", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    if started:
        design.run(flow, path, batch_size=40)
    with subprocess.Popen([sys.executable, "-c", HALF_WRITTEN, path], **pipes) as process:
        process.stdout.readline()
        process.kill()
    assert path.stat().st_size > 500_000
    assert_frame_equal(design.run(only_checked() if started else flow, path, batch_size=40).to_frame(), expected)


def test_the_checkpoint_of_another_design_is_refused_and_left_alone(design, tmp_path):
    path = tmp_path / "runs.db"
    design.run(flow, path, batch_size=40)
    before = path.read_bytes()
    for other in (
        rfi.sobol_design(INPUTS, 16, rng=1),
        rfi.sobol_design(INPUTS, 16, pairs=True),
        rfi.sobol_design(INPUTS | {"depth": (2, 11)}, 16),
        rfi.morris_design(INPUTS, 20),
    ):
        with pytest.raises(ValueError, match="another design"):
            other.run(never, path)
    assert path.read_bytes() == before


def test_designs_differ_if_only_an_unnamed_distribution_does():
    assert len({rfi.sobol_design([stats.Normal(mu=0, sigma=sigma)]).fingerprint for sigma in (1, 2, 3)}) == 3


def test_an_enlarged_design_makes_only_its_new_runs(design, expected, tmp_path):
    path, larger, made = tmp_path / "runs.db", design.enlarged(48), []
    design.run(flow, path, batch_size=40)
    result = larger.run(lambda runs: made.append(runs) or flow(runs), path, batch_size=50)
    assert_frame_equal(pd.concat(made[1:]), larger.to_frame()[len(design) :])
    assert_frame_equal(larger.to_frame(), rfi.sobol_design(INPUTS, 48).to_frame())
    assert_frame_equal(result.to_frame(), rfi.sobol(flow, INPUTS, 48).to_frame())
    assert_frame_equal(design.run(only_checked(), path).to_frame(), expected)


@pytest.mark.parametrize(
    "design",
    [
        rfi.sobol_design(INPUTS, 8, pairs=True, rng=np.random.default_rng(1)),
        rfi.morris_design(INPUTS, 5, candidates=9, groups={"site": ["depth", "soil"]}),
        rfi.morris_design(INPUTS, 5, radial=True),
    ],
)
def test_a_saved_design_comes_back_the_same_and_replaces_nothing(design, tmp_path):
    path = tmp_path / "design.json"
    design.save(path)
    loaded = rfi.load_design(path)
    assert_frame_equal(loaded.to_frame(), design.to_frame(), check_exact=True)
    assert_frame_equal(loaded.run(flow).to_frame(), design.run(flow).to_frame(), check_exact=True)
    with pytest.raises(ValueError, match="already exists"):
        rfi.sobol_design(INPUTS).save(path)
    assert rfi.load_design(path).fingerprint == design.fingerprint


@pytest.mark.parametrize("method", ["sobol", "morris"])
def test_version_1_files_still_open(method, tmp_path):
    design = rfi.load_design(DATA / f"{method}-v1.design.json")
    runs = pd.read_csv(DATA / f"{method}-v1.csv", index_col="run")
    assert_frame_equal(design.to_frame(), runs)
    result = design.run(only_checked(), shutil.copy(DATA / f"{method}-v1.checkpoint", tmp_path))
    assert_allclose(result.run_outputs["y"], flow(runs))
    if method == "morris":
        assert result.to_frame().loc["soil", "mu"] == pytest.approx(500)
        # A design that is made again must still find its checkpoint.
        assert rfi.morris_design(INPUTS, 4, step="half").fingerprint == design.fingerprint
        with pytest.raises(ValueError, match=r"another design.*add step='half'"):
            rfi.morris(never, INPUTS, 4, checkpoint=tmp_path / "morris-v1.checkpoint")


@pytest.mark.parametrize(
    ("func", "vectorized"),
    [
        (lambda runs: runs.assign(flow=flow, status="ok"), True),
        (lambda run: {**run, "flow": flow(run), "status": "ok", "error": None, "code": 0}, False),
        (lambda run: f"{flow(run)}\n", False),
    ],
)
def test_what_comes_back_beside_the_output_is_passed_over(design, expected, func, vectorized):
    pd.testing.assert_frame_equal(design.run(func, vectorized=vectorized).to_frame(), expected)


def test_run_ids_are_found_in_any_column(design, expected):
    y = flow(design.to_frame()).sample(frac=1, random_state=0)
    table = pd.DataFrame({"job": y.index, "y": y.to_numpy()})
    for saved in (table, table.to_numpy(), table.to_dict("list"), table.to_dict("records"), list(y.items())):
        pd.testing.assert_frame_equal(design.analyze(saved).to_frame(), expected)
    with pytest.raises(ValueError, match="another design"):
        design.analyze(table.to_numpy() + np.array([5000, 0]))


def test_ids_that_slipped_against_their_inputs_are_refused(design, expected):
    table = design.to_frame().assign(flow=flow)
    converted = table.assign(depth=(table["depth"] * 3.28).round())
    pd.testing.assert_frame_equal(design.analyze(converted).to_frame(), expected)
    slipped = table.sample(frac=1, random_state=0).set_axis(table.index)
    for name in design.inputs.names:
        with pytest.raises(ValueError, match=f"{name}.*kept its run id"):
            design.analyze(slipped[[name, "flow"]])


@pytest.mark.parametrize("trajectories", [4, 50, 80])  # With a checkpoint, batches of 1, 2 and 3 runs
@pytest.mark.parametrize("outputs", [2, 3, 5])
def test_outputs_are_never_taken_for_runs(tmp_path, trajectories, outputs):
    design = rfi.morris_design(INPUTS, trajectories)

    def columns(runs):
        return tuple(k * flow(runs) for k in range(1, outputs + 1))

    with pytest.raises(ValueError, match="not a row for each"):
        design.run(lambda runs: np.array(columns(runs)), tmp_path / "runs.db")
    assert_allclose(design.evaluate(columns, tmp_path / "runs.db").T, columns(design.to_frame()))


@pytest.mark.parametrize("name", ["run", "case"])
def test_a_returned_column_of_run_ids_matches_the_runs(design, expected, name):
    result = design.run(lambda runs: flow(runs).rename("y").sort_values().rename_axis(name).reset_index())
    assert_frame_equal(result.to_frame(), expected)


def test_what_is_not_a_number_is_named_and_costs_no_run(design, expected):
    def func(run):
        return {"flow": flow(run), "log": Path("log"), "series": [1, 2], "state": "wet" if run["depth"] > 4 else "dry"}

    result, dry = design.run(func, vectorized=False), (design.to_frame()["depth"] <= 4).sum()
    assert_frame_equal(result.to_frame(), expected)
    assert "log, series and state ('wet' in" in result.notes[0] and f"'dry' in {dry} runs" in result.notes[0]


@pytest.mark.parametrize(
    ("fails", "place"),
    [
        (lambda run: run["depth"] > 9.5, "where depth is 9."),
        (lambda run: run["soil"] == "peat", "where soil is 'peat'."),
        (lambda run: np.random.default_rng(abs(hash((run["depth"], run["rain"])))).random() < 0.1, None),
    ],
)
def test_the_result_says_where_runs_failed(fails, place):
    design = rfi.morris_design(INPUTS | {"soil": ["clay", "peat", "sand", "silt"]}, 40)
    result = design.run(
        lambda run: {"code": 3} if fails(run) else {"flow": flow(run)}, vectorized=False, on_failure="drop"
    )
    assert result.outputs == ["flow"]
    assert len(result.failed) == sum(map(fails, design.to_frame().to_dict("records")))
    said = " ".join(result.findings())
    assert place in said if place else "failed mostly" not in said


@pytest.mark.parametrize(("works", "side"), [(np.less, "more"), (np.greater, "less")])
def test_where_runs_failed_is_said_of_the_output_that_lost_them(works, side):
    def func(runs):
        return {"p": runs["a"] * runs["b"], "q": (runs["a"] + runs["b"]).where(works(runs["a"], 0.3))}

    result = rfi.sobol(func, {"a": (0, 1), "b": (0, 1)}, 1024, on_failure="drop")
    assert "failed mostly" not in " ".join(result.findings("p"))
    edge = " ".join(result.findings("q")).split("failed mostly where a is ")[1].split(f" or {side}")[0]
    assert float(edge) == pytest.approx(0.3, abs=0.005)


def test_shuffled_outputs_are_not_flatly_called_random():
    design = rfi.sobol_design([(0, 1)] * 3, 256)
    y = np.random.default_rng(0).permutation(design.to_frame().sum(axis=1))
    said = " ".join(design.analyze(y).findings())
    assert "look shuffled" in said and "If the order is right, the simulator is random" in said


def test_no_batch_is_larger_than_asked_and_rows_may_be_tuples(design):
    def func(runs):
        assert len(runs) <= 2
        return tuple(zip(runs["depth"], runs["rain"], strict=True))

    assert_allclose(design.evaluate(func, batch_size=2), design.to_frame()[["depth", "rain"]])


@pytest.mark.parametrize("vectorized", [True, False])
@pytest.mark.parametrize("noise", [0, 50])
@pytest.mark.parametrize("n", [16, 32])
def test_a_changed_function_is_refused_and_its_checkpoint_left_alone(design, tmp_path, vectorized, noise, n):
    path, generator = tmp_path / "runs.db", np.random.default_rng(0)

    def model(factor):
        return lambda runs: factor * flow(runs) + generator.normal(0, noise, np.shape(runs["depth"]))

    first = design.run(model(1), path, vectorized=vectorized)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="has changed") as raised:
        design.enlarged(n).run(model(1.5), path, vectorized=vectorized)
    assert path.read_bytes() == before
    assert_frame_equal(raised.value.outputs[: len(design)], first.run_outputs)
    resumed = design.enlarged(n).run(model(1), path, vectorized=vectorized)
    assert_frame_equal(resumed.run_outputs[: len(design)], first.run_outputs)
    assert ("random" in repr(resumed)) == (noise > 0)


@pytest.mark.parametrize("fault", ["word", "all words", "one short", "interruption"])
def test_a_fault_in_the_last_batch_loses_no_other(design, expected, fault):
    last, good = design.run_ids[-1], []

    def func(runs):
        y = flow(runs).tolist()
        if last not in runs.index:
            good.extend(runs.index)
            return y
        if fault == "interruption":
            raise KeyboardInterrupt
        return {"word": [*y[:-1], "ERROR"], "all words": ["ERROR"] * len(y), "one short": y[:-1]}[fault]

    with pytest.raises((rfi.FailedRunsError, KeyboardInterrupt)) as raised:
        design.run(func, batch_size=12)
    assert len(set(good)) >= len(design) - 12
    assert_allclose(raised.value.outputs.loc[good, "y"], flow(design.to_frame().loc[good]))
    assert_frame_equal(design.run(flow, known=raised.value.outputs).to_frame(), expected)


@pytest.mark.parametrize("cut", [1, 100, 4096])
def test_a_checkpoint_that_was_cut_short_is_refused(design, tmp_path, cut):
    path = tmp_path / "runs.db"
    design.run(flow, path)
    path.write_bytes(short := path.read_bytes()[:-cut])
    with pytest.raises(ValueError, match="cannot be used as a checkpoint"):
        design.run(never, path)
    assert path.read_bytes() == short


@pytest.mark.parametrize("vectorized", [True, False])
def test_a_status_marks_a_failed_run_but_an_input_does_not(vectorized):
    design = rfi.morris_design({"depth": (0, 1), "pump_state": ["ok", "failed"]})

    def func(runs):
        status = np.where(runs["depth"] > 0.98, "FAILED", "ok")
        return {**runs, "flow": runs["depth"] * (status == "ok"), "status": status if vectorized else str(status)}

    with pytest.raises(rfi.FailedRunsError, match="'status' says 'FAILED'"):
        design.run(func, vectorized=vectorized)
    result = design.run(func, vectorized=vectorized, on_failure="drop")
    assert list(result.failed) == list(design.to_frame().query("depth > 0.98").index)
    assert result.to_frame().loc["depth", "mu"] == pytest.approx(1)


def test_the_multiprocessing_backend_gives_the_same_numbers():
    design = rfi.sobol_design([(0, 1)] * 3, 16)
    with joblib.parallel_config(backend="multiprocessing"):
        assert_frame_equal(
            design.run(np.sum, vectorized=False, n_jobs=2).run_outputs, design.evaluate(np.sum, vectorized=False)
        )


def test_a_saved_design_is_made_in_its_folder_and_so_has_its_permissions(design, tmp_path, monkeypatch):
    folders, write = [], Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda path, data: folders.append(path.parent) or write(path, data))
    design.save(tmp_path / "design.json")
    assert folders == [tmp_path]


@pytest.mark.parametrize("make", [rfi.sobol_design, rfi.morris_design, rfi.hdmr_design])
def test_fixed_values_and_observed_samples_are_inputs_of_every_design(make, tmp_path):
    seen = pd.Series(np.random.default_rng(0).gamma(4, size=200)).mask(lambda values: values > 9)
    inputs = {"g": 9.81, "rain": seen, "soil": "clay", "depth": (0, 3)}
    design = make(inputs, 64)
    runs = design.to_frame()
    assert list(runs) == list(inputs)
    assert len(design) == len(make({"rain": seen, "depth": (0, 3)}, 64))
    assert (runs["g"] == 9.81).all() and (runs["soil"] == "clay").all() and runs["rain"].isin(seen.dropna()).all()
    design.save(tmp_path / "design.json")
    loaded = rfi.load_design(tmp_path / "design.json")
    assert_frame_equal(loaded.to_frame(), runs)
    scores = loaded.run(lambda runs: runs.assign(y=runs["g"] * (runs["rain"] + runs["depth"]))).to_frame()
    assert list(scores.index) == ["rain", "depth"]
    if "st" in scores:
        assert scores.loc["rain", "st"] == pytest.approx(seen.var() / (seen.var() + 0.75), abs=0.06)


def test_a_tolerance_resumes_from_its_checkpoint(tmp_path):
    made = []

    def counted(runs):
        made.append(len(runs))
        return flow(runs)

    first = rfi.sobol(flow, INPUTS, tolerance=0.004, checkpoint=tmp_path / "runs.db")
    again = rfi.sobol(counted, INPUTS, tolerance=0.004, checkpoint=tmp_path / "runs.db")
    assert first.settings["n"] > 128
    assert sum(made) == 8
    assert_frame_equal(again.to_frame(), first.to_frame())


def test_known_outputs_of_a_looser_tolerance_are_reused():
    sizes = []

    def model(X):
        sizes.append(len(X))
        return np.sin(9 * X[:, 0] * X[:, 1]) + X[:, 2]

    inputs = [(0, 1)] * 3
    loose = rfi.sobol(model, inputs, tolerance=0.04)
    assert len(loose.run_outputs) > 128 * 5
    sizes.clear()
    tight = rfi.sobol(model, inputs, tolerance=0.02, known=loose.run_outputs)
    assert sum(sizes) <= len(tight.run_outputs) - len(loose.run_outputs) + 20  # A few runs are made twice.
    pd.testing.assert_frame_equal(tight.to_frame(), rfi.sobol(model, inputs, tolerance=0.02).to_frame())


def test_known_runs_are_not_made_again_for_a_column_that_is_always_empty():
    design, made = rfi.morris_design({"a": {"bounds": np.array([0, 1.0])}, "b": (0, 1)}, 10), []
    runs = design.to_frame()
    known = pd.DataFrame({"y": runs["a"] + 2 * runs["b"], "error": np.nan})
    outputs = design.evaluate(made.append, known=known)
    assert not made and outputs["y"].equals(known["y"])
