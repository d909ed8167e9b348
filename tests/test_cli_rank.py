"""`robustfi rank`."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import robustfi as rfi
from robustfi.cli.main import main

LAKES = "lake\toxygen\tnitrate\nTarn\t9,5\t1\n007\t9,25\t5\n=Mill\t3\t9\n"


@pytest.fixture
def rank(tmp_path, capsys, monkeypatch):
    """Run the command in an empty folder on a file with `content`, and give its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*options, content=LAKES, file="lakes.tsv"):
        if content is not None:
            (tmp_path / file).write_text(content)
        return main(["rank", file, *options]), *capsys.readouterr()

    return run


def test_it_prints_the_ranking_and_the_levels(rank):
    status, out, err = rank("--lower-is-better", "Nitrate")
    assert (status, err) == (0, "")
    rows = [line.split() for line in out.splitlines()[3:6]]
    assert rows == [["Tarn", "1", "4", "1"], ["007", "2", "0", "2"], ["=Mill", "3", "-4", "3"]]
    assert "except on nitrate" in out
    assert "Level 2: 007." in out


def test_csv_and_json_hold_the_data_alone(rank):
    _, out, err = rank("--columns", "oxygen", "--format", "csv")
    assert out == "lake,rank,copeland,level\nTarn,1,2,1\n007,2,0,2\n'=Mill,3,-2,3\n"
    assert "Level 1" in err
    records = json.loads(rank("--drop", "oxygen", "--format", "json")[1])
    assert records[0] == {"lake": "=Mill", "rank": 1, "copeland": 2, "level": 1}


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("index", [pd.Index(np.arange(1, 13)), pd.Index(np.arange(12) * 7, name="site")])
def test_labels_that_pandas_saved_name_the_objects(rank, suffix, index):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (12, 3)), index, list("abc"))
    getattr(table, f"to_{'excel' if suffix == 'xlsx' else suffix}")(f"saved.{suffix}")
    out = rank("--format", "csv", "--method", "classical", content=None, file=f"saved.{suffix}")[1]
    assert (
        pd.read_csv(io.StringIO(out), index_col=0)["copeland"].to_dict() == rfi.copeland(table, "classical").to_dict()
    )


def test_weights_and_missing_cells_are_stated(rank):
    content = "lake,oxygen,depth\nTarn,9,1\nMere,,2\nMill,3,3\n"
    _, out, err = rank("--weight", "Depth=2.5", "--missing", "worst", "--format", "csv", content=content)
    assert out.splitlines()[1:] == ["Mill,1,5.0,1", "Mere,2,-2.0,2", "Tarn,3,-3.0,1"]
    assert "oxygen 1 and depth 2.5" in err
    assert "below every known value: oxygen of Mere" in err
    out = rank("--missing", "median", "--uncertainty", "1%", content=content)[1]
    assert "Measure better first: oxygen of Mere" in out


def test_names_can_come_from_another_column(rank):
    out = rank("--names", "clause", "--format", "csv", content="cost,clause\n2.5,1.1\n3.5,1.10\n")[1]
    assert out.splitlines()[1:] == ["1.10,1,1,1", "1.1,2,-1,2"]


def test_past_the_limit_of_the_partial_order_it_still_ranks(rank):
    content = "name,size\n" + "".join(f"n{k},{k}\n" for k in range(10_001))
    status, out, err = rank("--format", "csv", content=content)
    assert (status, out.splitlines()[1]) == (0, "n10000,1,10000")
    assert "at most 10,000" in err


@pytest.mark.parametrize(("name", "start"), [("d.png", b"\x89PNG"), ("d.SVG", b"<?xml"), ("d.pdf", b"%PDF")])
def test_a_diagram_replaces_a_file_only_when_asked(rank, tmp_path, name, start):
    (tmp_path / name).write_text("mine")
    status, out, err = rank("--diagram", name)
    assert (status, out, (tmp_path / name).read_text()) == (1, "", "mine")
    assert "--overwrite" in err
    assert rank("--diagram", name, "--overwrite")[0] == 0
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_report_replaces_no_other_file(rank, tmp_path):
    assert rank("--html", "lakes.tsv")[0] == 1
    assert (tmp_path / "lakes.tsv").read_text() == LAKES
    assert rank("--html", "report.html", content=LAKES.replace("Tarn", "<b>Tarn"))[0] == 0
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;Tarn" in page
    assert page.count("<svg") == 1


def test_uncertainty_adds_intervals_and_the_cells_to_measure(rank, tmp_path):
    options = ["--lower-is-better", "nitrate", "--uncertainty", "10%", "--uncertainty", "nitrate=0.5"]
    status, out, err = rank(*options, "--format", "json", "--html", "report.html", "--diagram", "d.png")
    assert status == 0
    assert [(row["rank_low"], row["rank_high"]) for row in json.loads(out)] == [(1, 2), (1, 2), (3, 3)]
    assert "Measure better first: oxygen of " in err
    assert "10%, nitrate=0.5" in err
    assert (tmp_path / "report.html").read_text().count("<svg") == 2


@pytest.mark.parametrize(
    ("options", "content", "message"),
    [
        ([], "lake,a\nTarn,1\nMere,n/a\n", "--missing worst, or --missing median"),
        (["--missing", "worst"], "lake,a,b\nTarn,1,\nMere,2,\n", "name it in --drop"),
        (["--weight", "oxygen"], LAKES, "such as oxygen=2"),
        (["--weight", "oxygn=2"], LAKES, "Did you mean 'oxygen'"),
        (["--weight", "oxygen=0", "--weight", "nitrate=0"], LAKES, "Each --weight must"),
        ([], "name,time\nA,59:30\nB,1:02:10\nC,45:00\n", "h:mm:ss, but line 2 has '59:30'"),
        ([], "name,p\nA,0.9\nB,12%\nC,0.5\n", "line 3 has '12%'"),
        ([], "Alder,10,5\nBirch,8,7\n", "--no-header"),
        ([], "lake,a\nTarn,1\nTarn,2\n", "repeats 'Tarn'"),
        ([], "lake,a\nTarn,1\n,2\n", "empty in line 3"),
        ([], "lake,a,note\nTarn,1,deep\nMere,2,cold\n", "'note' holds text"),
        ([], "a,b\n1.5,1\n2.5,2\n", "should name the objects"),
        ([], "lake\nTarn\nMere\n", "no other column"),
        (["--lower-is-better", "nitrat"], LAKES, "Did you mean 'nitrate'"),
        (["--diagram", "lakes.tsv", "--overwrite"], LAKES, "must end in .png"),
        (["--diagram", "a.png", "--html", "a.png"], LAKES, "different files"),
        (["--diagram", "nowhere/a.png"], LAKES, "nowhere"),
        (["--uncertainty", "0.1"], LAKES, "such as 10%"),
        (["--uncertainty", "much"], LAKES, "such as 10%"),
        (["--uncertainty", "oxygen=1"], LAKES, "says nothing of 'nitrate'"),
        (["--uncertainty", "5%", "--method", "classical"], LAKES, "summed score"),
    ],
)
def test_bad_input_gets_one_line(rank, options, content, message):
    status, out, err = rank(*options, content=content)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err


@pytest.mark.parametrize("file", ["lands.csv", "lands.xlsx"])
def test_an_object_may_be_named_na(rank, file):
    table = pd.DataFrame({"land": ["NA", "NO", "null"], "sun": [3, 1, 2]})
    (table.to_csv if file.endswith("csv") else table.to_excel)(file, index=False)
    records = json.loads(rank("--format", "json", content=None, file=file)[1])
    assert [record["land"] for record in records] == ["NA", "null", "NO"]


def test_json_keeps_names_whose_column_is_called_like_a_figure(rank):
    status, out, _ = rank("--format", "json", content="level,x,y\nlow,1,1\nhigh,2,3\n", file="t.csv")
    assert status == 0 and [(row["level (name)"], row["level"]) for row in json.loads(out)] == [("high", 1), ("low", 2)]
