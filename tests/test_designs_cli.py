"""`robustfi design` and `robustfi analyze`."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import robustfi as rfi
from robustfi.cli.main import main

TOML = """
[inputs]
depth = [2, 10]
soil = ["clay", "sand"]
wells = { levels = [1, 2, 5] }
rain = { distribution = "norm", loc = 8, scale = 1 }
"""
INPUTS = {"depth": (2, 10), "soil": ["clay", "sand"], "wells": rfi.Choice([1, 2, 5]), "rain": stats.norm(8, 1)}


def flow(runs):
    return runs["depth"] * runs["rain"] + runs["wells"] / 3


@pytest.fixture
def robustfi(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("inputs.toml").write_text(TOML)

    def command(line, fails=False):
        status, printed = main(line.split()), capsys.readouterr()
        assert bool(status) == fails, printed.err
        assert not fails or (printed.out, printed.err.count("\n")) == ("", 1)
        return printed.err if fails else printed.out

    return command


@pytest.fixture
def table(robustfi):
    robustfi("design inputs.toml --method morris --trajectories 12")
    return pd.read_csv("runs.csv", index_col="run").assign(flow=flow)


def scores(text):
    return pd.read_csv(io.StringIO(text), index_col="feature")


@pytest.mark.parametrize(
    ("options", "design"),
    [
        ("--method sobol --n 32 --pairs", rfi.sobol_design(INPUTS, 32, pairs=True)),
        ("--levels 6 --trajectories 5 --candidates 9", rfi.morris_design(INPUTS, 5, levels=6, candidates=9)),
        ("--radial --seed 3", rfi.morris_design(INPUTS, radial=True, rng=3)),
    ],
)
def test_the_commands_give_what_python_gives(robustfi, options, design):
    assert robustfi(f"design inputs.toml {options} --format csv") == Path("runs.csv").read_text()
    runs = pd.read_csv("runs.csv", index_col="run")
    assert_frame_equal(runs, design.to_frame())
    shuffled = runs.assign(flow=flow, status="ok").sample(frac=1, random_state=0)
    shuffled[:9].to_csv("one.csv", sep=";", decimal=",")
    shuffled[9:].to_parquet("two.parquet") if "pairs" in options else shuffled[9:].to_excel("two.xlsx")
    second = next(Path().glob("two.*"))
    found = scores(robustfi(f"analyze runs.design.json one.csv {second} --format csv"))
    assert_frame_equal(found, design.run(flow).to_frame(), atol=1e-9)


@pytest.mark.parametrize("mark", ["", "NaN", "FAILED", "inf", "ERROR 137", "-1.#IND"])
def test_a_failed_run_stops_the_analysis_or_is_dropped(robustfi, table, mark):
    table = table.astype({"flow": object})
    table.loc[table.index[7], "flow"] = mark
    table.to_csv("out.csv")
    message = robustfi("analyze runs.csv out.csv", fails=True)
    assert str(table.index[7]) in message
    assert "--on-failure drop" in message
    assert "55 runs" in robustfi("analyze runs.csv out.csv --on-failure drop")


def test_a_missing_line_is_refused_unless_allowed(robustfi, table):
    table[:-1].to_csv("out.csv")
    assert f"missing ({table.index[-1]})" in robustfi("analyze runs.csv out.csv --on-failure drop", fails=True)
    assert "55 runs" in robustfi("analyze runs.csv out.csv --on-failure drop --allow-missing")


def test_several_outputs_as_json_and_as_a_report(robustfi, table):
    table.assign(cost=table["wells"]).rename_axis("Job").to_csv("out.csv")
    records = json.loads(robustfi("analyze runs.csv out.csv --run-column job --format json"))
    assert [(record["feature"], record["output"]) for record in records[::4]] == [("depth", "flow"), ("wells", "cost")]
    robustfi("analyze runs.csv out.csv --run-column job --target COST --html report.html")
    assert "Morris screening for cost" in Path("report.html").read_text(encoding="utf-8")


def test_no_file_is_replaced_unasked(robustfi, table):
    robustfi("design inputs.toml --trajectories 12")  # The same files again
    table.to_csv("runs.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for line in (
        "design inputs.toml --trajectories 12",
        "design inputs.toml --seed 1",
        "design inputs.toml -o runs.tsv",
        "design inputs.toml -o inputs.toml --overwrite",
        "analyze runs.csv runs.csv --html runs.csv",
    ):
        assert "another name" in robustfi(line, fails=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    robustfi("design inputs.toml --overwrite")
    assert len(rfi.load_design("runs.design.json")) == 250


@pytest.mark.parametrize(
    ("toml", "options", "message"),
    [
        ("a = (0, 1)", "", "line 1"),
        ("", "", "at least one input"),
        ("a = [1, 0]", "", "Input 'a'"),
        ("a = [1, 2, 3]", "", "levels"),
        ("run = [0, 1]", "", "rename"),
        ('a = ["=1+1", "b"]', "", "formula"),
        ('a = ["+A1", "b"]', "", "formula"),
        ('"a\\u001b[2J" = [0, 1]', "--format csv", "control character"),
        ('correlation = [["depth", "rain", 0.5]]' + TOML, "--method sobol", "Use --method hdmr"),
        (TOML, "-o runs.xlsx", "written as CSV"),
        (TOML + '[groups]\ng = ["dept"]', "", "Did you mean 'depth'"),
        (TOML + "[group]", "", "'group' outside"),
        (TOML, "--n 64", "--n applies to --method sobol"),
        (TOML, "--method sobol --n 1000000000", "6,000,000,000 runs"),
        (TOML, "-o nowhere/runs.csv", "no folder"),
    ],
)
def test_a_bad_request_for_a_design_writes_nothing(robustfi, toml, options, message):
    Path("inputs.toml").write_text(toml)
    assert message in robustfi(f"design inputs.toml {options}", fails=True)
    assert list(Path().iterdir()) == [Path("inputs.toml")]


def test_bad_outputs_are_refused_with_the_cause(robustfi, table):
    for bad, message in [
        (table.drop(columns="flow"), "no column of numbers"),
        (table.rename_axis("job"), "--run-column"),
        (table.set_axis(table.index + 5000), "another design"),
        (table.set_axis(table.index + 0.5), "line 2: the run id"),
        (table.assign(flow=0), "--target"),
        (table.sort_values("flow").set_axis(table.index), "kept its run id"),
        (table.assign(flow=["1.5e"] + [1.5] * 59), "line 2 has '1.5e'"),
    ]:
        bad.to_csv("out.csv")
        assert message in robustfi("analyze runs.csv out.csv", fails=True)
    assert "not a saved design" in robustfi("analyze out.csv runs.csv", fails=True)


def test_outputs_as_simulators_write_them(robustfi, table):
    table.to_csv("out.csv")
    expected = scores(robustfi("analyze runs.csv out.csv --format csv"))
    fortran = table["flow"].map(lambda value: f"{value:.15E}".replace("E", "D"))
    table.round(1).assign(flow=fortran, host="node12", code=0, day="2026-03-14").to_csv("out.csv")
    assert_frame_equal(scores(robustfi("analyze runs.csv out.csv --format csv")), expected, atol=1e-9)
    table.assign(flow=table["soil"] == "clay").to_csv("out.csv")
    assert scores(robustfi("analyze runs.csv out.csv --format csv"))["robust"].to_dict() == {
        "soil": 1,
        "depth": 0,
        "wells": 0,
        "rain": 0,
    }


def test_flags_reach_the_simulator_as_they_are(robustfi):
    Path("inputs.toml").write_text('flag = ["-O2", "--mode=fast", "+5%"]')
    assert robustfi("design inputs.toml --format csv") == Path("runs.csv").read_text()
    assert set(pd.read_csv("runs.csv")["flag"]) == {"-O2", "--mode=fast", "+5%"}


def test_a_second_file_redoes_the_failed_runs(robustfi, table):
    table.to_csv("whole.csv")
    failed = table.index[[3, 40]]
    first = table.assign(status="ok")
    first.loc[failed, ["flow", "status"]] = 0, "FAILED"
    first.to_csv("first.csv")
    table.loc[failed, ["flow"]].to_csv("second.csv")
    for options in ("", "--target flow"):
        assert "2 of 60 runs failed" in robustfi(f"analyze runs.csv first.csv {options}", fails=True)
    expected = robustfi("analyze runs.csv whole.csv --format csv")
    for files in ("first.csv second.csv", "second.csv first.csv"):
        assert robustfi(f"analyze runs.csv {files} --format csv") == expected
    assert "2 runs repeated" in robustfi("analyze runs.csv whole.csv second.csv", fails=True)


def test_a_file_cut_inside_its_last_number_is_not_believed(robustfi, table):
    text = table.to_csv(lineterminator="\n", float_format="%.6e")
    Path("out.csv").write_text(text[:-1])
    assert "60 runs" in robustfi("analyze runs.csv out.csv")
    Path("out.csv").write_text(text[:-2])
    assert "cut short" in robustfi("analyze runs.csv out.csv", fails=True)
    assert "55 runs" in robustfi("analyze runs.csv out.csv --allow-missing --on-failure drop")


def test_an_output_may_differ_from_an_input_in_case_alone(robustfi, table):
    for columns in (["Depth"], ["depth", "Depth"]):
        table.rename(columns={"flow": "Depth"})[columns].to_csv("out.csv")
        assert "screening for Depth" in robustfi("analyze runs.csv out.csv")


def test_a_salib_parameter_file_and_outputs_from_savetxt(robustfi):
    Path("parameters.txt").write_text("a 0 2\nb 0 1\n")
    robustfi("design parameters.txt")
    runs = pd.read_csv("runs.csv")
    np.savetxt("out.txt", np.c_[runs["run"], runs["a"] + runs["b"]])
    assert scores(robustfi("analyze runs.csv out.txt --format csv"))["mu"].round(9).to_dict() == {"a": 2, "b": 1}


def test_repeats_measure_the_noise_of_an_outside_simulator(robustfi, table):
    noise = np.random.default_rng(0).normal(size=(2, len(table)))
    (table["flow"] + noise[0]).to_csv("out.csv")
    (table["flow"] + noise[1])[::2].to_csv("again.csv")
    assert "random: 30 repeated runs" in robustfi("analyze runs.csv out.csv --repeats again.csv")


@pytest.mark.parametrize("ending", ["", ",", ",FAILED"])
@pytest.mark.parametrize("place", [5, 60])
def test_a_short_line_is_a_failed_run(robustfi, table, ending, place):
    lines = table[["flow"]].assign(cost=table["depth"]).to_csv().splitlines()
    lines[place] = f"{table.index[place - 1]}{ending}"
    Path("out.csv").write_text("\n".join(lines) + "\n")
    assert "1 of 60 runs failed" in robustfi("analyze runs.csv out.csv", fails=True)
