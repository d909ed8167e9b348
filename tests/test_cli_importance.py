"""`robustfi demo` and `robustfi importance`."""

import hashlib
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import robustfi as rfi
from robustfi.cli.main import main
from robustfi.reading.files import open_table


def read_table(path):
    file = open_table(path)
    return file.read(file.names, ())


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.random(300), "=site": rng.choice(["a", "b"], 300), "id": range(300)})
    table["Crop Yield"] = 4 * table["dose"] + (table["=site"] == "a")
    table.loc[7, "Crop Yield"] = 99_999
    return table


@pytest.fixture
def file(table, tmp_path):
    table.to_csv(tmp_path / "trial.csv", index=False)
    return str(tmp_path / "trial.csv")


def test_the_installed_demo_is_silent_on_standard_error():
    done = subprocess.run([Path(sys.executable).with_name("robustfi"), "demo"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    clean, corrupted = done.stdout.split("Now 5%")
    assert "disagree" not in clean
    assert "sd puts depth above" in corrupted


def test_import_loads_no_plotting_or_widget_library():
    code = "import sys, robustfi; print({'matplotlib', 'seaborn', 'ipywidgets', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_every_format_gives_the_library_result(table, tmp_path, capsys, suffix):
    path = tmp_path / f"trial.{suffix}"
    table = table.rename(columns={"=site": "site"})
    if suffix in ("csv", "tsv"):
        table.to_csv(path, index=False, **({"sep": "\t", "decimal": ","} if suffix == "tsv" else {}))
    else:
        (table.to_excel if suffix == "xlsx" else table.to_parquet)(path, index=False)
    assert main(["importance", str(path), "--target", " crop yield", "--drop", "ID", "--format", "json"]) == 0
    printed = pd.DataFrame(json.loads(capsys.readouterr().out)).set_index("feature")
    pd.testing.assert_frame_equal(printed, rfi.importance(table.drop(columns="id"), "Crop Yield").to_frame())


def test_csv_keeps_text_as_text_and_outliers_name_their_line(file, tmp_path, capsys):
    outliers = tmp_path / "outliers.csv"
    options = ["--target", "Crop Yield", "--columns", "dose,=site", "--format", "csv", "--outliers", str(outliers)]
    assert main(["importance", file, *options]) == 0
    assert list(pd.read_csv(io.StringIO(capsys.readouterr().out))["feature"]) == ["dose", "'=site"]
    assert pd.read_csv(outliers)[["line", "value"]].to_numpy().tolist() == [[9, 99_999]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "crop yeld"], "Crop Yield"),
        ([], "--target"),
        (["--target", "id", "--bins", "x"], "--bins"),
        (["--target", "id", "--columns", "id"], "no columns"),
        (["--target", "id", "--resamples", "1"], "--resamples 1 cannot"),
        (["--target", "id", "--counts", "dose"], "--counts must be whole numbers"),
        (["--target", "id", "--bins", "1"], "--bins must"),
        (["--target", "id", "--weight", "=site"], "--weight must"),
        (["--target", "id", "--screen", "dose", "--no-screen"], "contradict"),
        (["--target", "id", "--html", "nowhere/report.html"], "no folder nowhere"),
        (["--target", "id", "--html", "same", "--outliers", "./same"], "different files"),
        (["--target", "id", "--outliers", "."], "already exists"),
    ],
)
def test_bad_input_gets_one_line(file, capsys, options, message):
    assert main(["importance", file, *options]) != 0
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err


@pytest.mark.parametrize(
    "title", ["Yield, north, 2024, final\n\n", "Yield, by, site, and, dose\n", "# A trial\n# of a, b, c, d\n"]
)
def test_a_title_with_separators_is_skipped(file, title):
    clean = read_table(file)
    Path(file).write_text(title + Path(file).read_text())
    pd.testing.assert_frame_equal(read_table(file).set_axis(clean.index), clean)


@pytest.mark.parametrize("form", ["{k},{row}", "{row},"])
def test_rows_may_have_one_cell_more_than_the_header(file, form):
    clean, (header, *rows) = read_table(file), Path(file).read_text().splitlines()
    Path(file).write_text("\n".join([header, *(form.format(k=k, row=row) for k, row in enumerate(rows, 1))]))
    pd.testing.assert_frame_equal(read_table(file), clean)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        (["--no-screen"], {"screen": False}),
        (["--screen", "DOSE"], {"screen": ["dose"]}),
        (["--screen", "crop yield"], {"screen": ["Crop Yield"]}),
        (["--computed"], {"computed": True}),
        (["--weight", "id"], {"sample_weight": "id"}),
        (["--counts", "id"], {"counts": "id"}),
        (["--clusters", "id"], {"clusters": "id"}),
    ],
)
def test_options_mean_what_the_parameters_do(table, tmp_path, capsys, suffix, options, keywords):
    table.loc[9, "dose"] = 5000
    table["id"] //= 10
    getattr(table, f"to_{suffix}")(tmp_path / f"t.{suffix}", index=False)
    assert (
        main(["importance", str(tmp_path / f"t.{suffix}"), "--target", "Crop Yield", "--format", "json", *options]) == 0
    )
    printed = pd.DataFrame(json.loads(capsys.readouterr().out)).set_index("feature")
    pd.testing.assert_frame_equal(
        printed, rfi.importance(table, "Crop Yield", **keywords).to_frame(), check_dtype=False
    )


def test_the_note_on_neighbouring_rows_names_the_option(table, file, capsys):
    table.assign(walk=np.random.default_rng(1).normal(size=300).cumsum()).to_csv(file, index=False)
    assert main(["importance", file, "--target", "walk", "--drop", "id", "--format", "csv"]) == 0
    assert "name that column in --clusters." in capsys.readouterr().err


def test_a_report_names_its_command_and_file(file, tmp_path):
    assert main(["importance", file, "--target", "Crop Yield", "--drop", "id", "--html", str(tmp_path / "r.html")]) == 0
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "--drop id" in page
    assert hashlib.sha256(Path(file).read_bytes()).hexdigest() in page


def test_a_detection_limit_is_met_with_the_commands_options(table, file, capsys):
    table.assign(dose=table["dose"].astype(str).mask(table["dose"] < 0.6, "<0.6")).to_csv(file, index=False)
    assert main(["importance", file, "--target", "Crop Yield"]) == 1
    assert (
        "'<0.6'. Correct that cell, remove the line if it is not data, or name the column in --"
        in capsys.readouterr().err
    )


def test_a_totals_row_is_named(table, file, capsys):
    with Path(file).open("a") as end:
        end.write(f"{table['dose'].sum():.2f},Total,,{table['Crop Yield'].sum():.2f}\n")
    assert main(["importance", file, "--target", "Crop Yield"]) != 0
    assert "Line 302 holds the totals" in capsys.readouterr().err


def test_advice_on_dependent_features_names_an_option_that_works(tmp_path, capsys):
    x = np.random.default_rng(0).random(300)
    pd.DataFrame({"feet": x, "metres": 0.3048 * x, "y": x**2}).to_csv(tmp_path / "twice.csv", index=False)
    command = ["importance", str(tmp_path / "twice.csv"), "--target", "y", "--format", "json"]
    assert main(command) == 0
    assert "feet and metres. They share credit; --group-dependent" in capsys.readouterr().err
    assert main([*command, "--group-dependent"]) == 0
    assert len(json.loads(capsys.readouterr().out)) == 1
