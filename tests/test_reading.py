"""Files as people and programs save them give the table that was meant, or a message that names the cause."""

import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from robustfi.reading.files import Spelling, open_table

NUMBERS = pd.DataFrame(np.random.default_rng(0).normal(0, 2000, (12, 3)).round(2), columns=["a", "b", "y"])
CSV = NUMBERS.to_csv(index=False)
MIXED = pd.DataFrame(
    {"a b": [1.125, np.nan, 3.0], "kind": ["x;y", "é,z", "w\nv"], "on": pd.to_datetime(["2024-02-13"] * 3)}
)


def read_table(path, spelling=None):
    file = open_table(path, spelling)
    return file.read(file.names, ())


def assert_reads(path, expected, **spelling):
    assert_frame_equal(read_table(path, Spelling(**spelling)).reset_index(drop=True), expected, check_dtype=False)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(rows, merged=()):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.zip", "t.xlsx", "t.parquet"])
def test_what_pandas_saves(tmp_path, name):
    if name.endswith("xlsx"):
        MIXED.to_excel(tmp_path / name, index=False, startrow=2, startcol=1)
    elif name.endswith("parquet"):
        MIXED.set_axis([5, 9, 7]).to_parquet(tmp_path / name)
    else:
        MIXED.to_csv(tmp_path / name)
    assert_reads(tmp_path / name, MIXED)
    assert len(open_table(tmp_path / name, keep_labels=True).names) == (3 if name.endswith("xlsx") else 4)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1250"])
def test_text_that_is_not_utf8_needs_its_encoding(saved, encoding):
    table = NUMBERS.rename(columns={"a": "długość"})
    path = saved(table.to_csv(index=False, sep="\t", decimal=",").encode(encoding))
    with pytest.raises(ValueError, match="--encoding"):
        read_table(path)
    assert_reads(path, table, encoding=encoding)
    with pytest.raises(ValueError, match="unknown encoding"):
        read_table(path, Spelling(encoding="western"))


def test_short_utf8_is_utf8(saved):
    assert open_table(saved("Δp,σ\n1,2\n")).names == ["Δp", "σ"]  # noqa: RUF001


@pytest.mark.parametrize(
    "content",
    [
        NUMBERS.to_string(index=False),
        NUMBERS.to_string(),
        "%" + NUMBERS.to_string(index=False).lstrip(),
        "# Made by a solver\n# " + CSV.replace(",", " ") + "# end of run\n",
        "Results of the run\n\n" + CSV.replace(",", "   ") + "\nDone\n",
        "# " + CSV,
        CSV + "\nSource: lab book 2023\n",
        CSV + "\nSource: Smith, 2023\n",
        CSV + ",,\nSource: lab book,,\n* estimated,,\n",
        CSV + "# end\n",
        CSV.replace("\n", "\n# restart\n", 3),
        CSV.replace("\n", "\nm,kg/s,-\n", 1),
        CSV.replace("\n", "\n[m],,\n", 1),
        CSV.replace("\n", "\n-,$,-\n", 1),
        CSV.replace("\n", "\n\n"),
        CSV.replace(",", ", "),
        "Operator,Ann\nRuns,12\n" + CSV,
        NUMBERS.to_csv(index=False, float_format="%.6E").replace("E", "D"),
        NUMBERS.map(lambda value: f" $ ({-value:,.2f})" if value < 0 else f" $ {value:,.2f} ").to_csv(index=False),
    ],
)
def test_layouts_and_spellings_of_one_table(saved, content):
    assert_reads(saved(content), NUMBERS)


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_savetxt(tmp_path, delimiter):
    np.savetxt(tmp_path / "bare.txt", NUMBERS, delimiter=delimiter)
    assert_reads(tmp_path / "bare.txt", NUMBERS.set_axis(["column 1", "column 2", "column 3"], axis=1))
    np.savetxt(tmp_path / "named.txt", NUMBERS, delimiter=delimiter, header=delimiter.join(NUMBERS), footer="end")
    assert_reads(tmp_path / "named.txt", NUMBERS)


@pytest.mark.parametrize(
    "names", [["0", "1", "2"], ["2021", "2022", "2023"], ["400", "402", "y"], ["# of a", "%", "#"]]
)
def test_names_that_could_be_taken_for_data_or_comments(saved, names):
    table = NUMBERS.set_axis(names, axis=1)
    assert_reads(saved(table.to_csv(index=False)), table)


def test_separators_in_quotes_do_not_count(saved):
    table = NUMBERS.assign(when="July, 1990")
    assert_reads(saved(table.to_csv(index=False, sep=" ")), table)


def test_short_rows_are_padded_if_asked(saved):
    path = saved("run,a,b\r\n1,\r\n2,5,6\r\n3\r\n4,7,8\r\n5,1,2\r\n6,3,4\r\n7,9\r\n")
    assert read_table(path, Spelling(short_rows=True))["b"].fillna(0).tolist() == [0, 6, 0, 8, 2, 4, 0]


def test_a_first_row_that_could_be_either(saved):
    path = saved("Alder,10,5\nBirch,8,7\nCedar,3,2\n")
    with pytest.raises(ValueError, match=r"Line 1 .* --header or --no-header"):
        read_table(path)
    assert list(read_table(path, Spelling(header=True))) == ["Alder", "10", "5"]
    assert read_table(path, Spelling(header=False))["column 2"].tolist() == [10, 8, 3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,a\n1,2\n", "repeated column names: 'a'"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "Line 4 has 3 cells"),
        (CSV + "5718.96,0.3", "Line 14 has 2 cells"),
        ("name,a\nElm,1\nSmith, John,5\nOak,2\n", "Line 3 has 3 cells"),
        ('a,note\n1,ok\n2,"about\n3,ok\n4,ok\n', "Line 3: a quotation mark"),
        ('a\tnote\n1\tok\n2\t"\n3\t"\n4\tok\n', "Line 3: a quotation mark"),
        ("a,b\n\0\x01\n", "--encoding utf-16"),
        ("a;b\n1,234;5\n", "line 2: '1,234' could have a decimal"),
        ("a,b\n<5,1\n7,2\n8,3\n9,3\n", "line 2 has '<5'"),
        ("name,p\nAlder,10\nBirch,8\nTotal,18\n", "Line 4 holds the totals"),
        ("name,p\nAlder,10\nBirch,7\nAverage,8.5\n", "Line 4 holds the totals"),
    ],
)
def test_faults_are_named(saved, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved(content))


@pytest.mark.parametrize("name", ["t.zip", "t.xz", "t.gz", "t.xlsx", "t.parquet"])
def test_a_file_that_is_not_what_its_name_says(saved, name):
    with pytest.raises(ValueError, match=name):
        read_table(saved(CSV, name))


def test_an_archive_of_two_files_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a.csv", CSV)
        archive.writestr("b.csv", CSV)
    with pytest.raises(ValueError, match="one file"):
        read_table(tmp_path / "two.zip")


def test_lines_are_counted_past_cells_of_several_lines(saved):
    table = read_table(saved(',a,note\n7,1,"Acme\n1, High St, Ayr\nUK"\n3,2,ok\n'))
    assert (list(table), table["a"].to_dict()) == (["a", "note"], {2: 1, 5: 2})


def test_names_and_long_codes_are_kept_exactly(saved):
    codes = open_table(saved(f"land,shop\nNA,{2**60}\n ,{2**60 + 1}\nNO,\nSE,7\n")).read(["land", "shop"], ["land"])
    assert codes["land"].fillna("?").tolist() == ["NA", "?", "NO", "SE"]
    assert codes["shop"].fillna(0).tolist() == [2**60, 2**60 + 1, 0, 7]


def test_merged_cells_durations_and_stored_decimals(workbook):
    hours = [datetime.timedelta(hours=h) for h in (2, 30, 49.5)]
    rows = [["site", "dose", "took"], ["A", 1.234, hours[0]], [None, 2.5, hours[1]], ["B", 3.125, hours[2]]]
    expected = pd.DataFrame({"site": list("AAB"), "dose": [1.234, 2.5, 3.125], "took": hours})
    assert_reads(workbook(rows, ["A2:A3"]), expected)
    assert_reads(workbook([["dose"], [1.234], [3.125]]), pd.DataFrame({"dose": [1.234, 3.125]}))


def test_a_formula_without_a_value_is_named(workbook):
    with pytest.raises(ValueError, match="formula in B3 has no stored value"):
        read_table(workbook([["a", "twice"], [1, 2], [2, "=2*A3"]]))


@pytest.mark.parametrize("first", [{}, {"b": [None]}, {"b": [7]}])
def test_a_parquet_folder_is_one_table(tmp_path, first):
    pq.write_table(pa.table({"a": [1], **first}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"a": [2], "b": [0.5]}), tmp_path / "1.parquet")
    assert_reads(tmp_path, pd.DataFrame({"a": [1, 2], "b": [7 if first.get("b") == [7] else np.nan, 0.5]}))


@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_partitions(tmp_path, writer):
    table = pd.DataFrame({"__x": [0.5, 1.5], "year": [2021, 2022], "site": ["a", "b"]})
    if writer == "polars":
        pl.from_pandas(table).write_parquet(tmp_path, partition_by=["year", "site"])
    else:
        table.to_parquet(tmp_path, partition_cols=["year", "site"])
    assert_reads(tmp_path, table)


def test_one_file_keeps_its_own_columns_and_old_dates(tmp_path):
    (tmp_path / "year=2021").mkdir()
    table = pa.table({"year": [1999], "on": [datetime.datetime(9999, 12, 31)]})
    pq.write_table(table, tmp_path / "year=2021/t.parquet", use_deprecated_int96_timestamps=True)
    assert_reads(tmp_path / "year=2021/t.parquet", table.to_pandas())


def test_a_delta_table_is_refused_by_name(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    NUMBERS.to_parquet(tmp_path / "part.parquet")
    with pytest.raises(ValueError, match="Delta"):
        read_table(tmp_path)
