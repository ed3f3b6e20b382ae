import csv
import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from outfold.metrics import get_metric
from outfold.schema import aggregate, join, numbers, typed
from outfold.support import limits
from outfold.support.errors import InputError
from outfold.tables import Dialect, Download, File, as_text, read_table, select
from outfold.task.target import describe_target

CLEAN = "id,size,city\n007,1.5,Köln\n166092e21,2250.25,NA\nNA,,None\n"
CELLS = [["007", "1.5", "Köln"], ["166092e21", "2250.25", "NA"], ["NA", "", "None"]]


def read(tmp_path, content, name="t.csv", columns=(), **dialect):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(File.at(path), Dialect(**dialect), columns)


def values(table):
    table = select(table, ["id", "size", "city"])
    return table.assign(size=as_text(numbers(table["size"]))).to_numpy().tolist()


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("2250.25", '"2,250.25"'),
    "german thousands": CLEAN.replace(",", ";").replace(".", ",").replace("2250", "2.250"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "header's case and spaces": CLEAN.replace("id,size,city", " ID , Size,CITY "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "My export\n\n" + CLEAN,
    "padded title": "My export,,\n,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "index column": "".join(f"{i - 1 if i else ''},{row}\n" for i, row in enumerate(CLEAN.split())),
    "empty last column": CLEAN.replace("\n", ",\n"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_saved_file_reads_like_the_clean_one(tmp_path, content):
    table = read(tmp_path, content)
    assert table.shape[1] == 3
    assert values(table) == CELLS


def test_other_containers_read_like_the_clean_file(tmp_path):
    frame = pd.DataFrame(CELLS, columns=["id", "size", "city"]).assign(size=[1.5, 2250.25, None])
    workbook = io.BytesIO()
    frame.to_excel(workbook, index=False, startrow=2)
    saved = {"t.csv.gz": gzip.compress(CLEAN.encode()), "t.zip": zipped(**{"t.csv": CLEAN})}
    saved |= {"t.parquet": frame.to_parquet(), "t.xlsx": workbook.getvalue()}
    for name, content in saved.items():
        assert values(read(tmp_path, content, name)) == CELLS, name


CELL = st.text("ab,;\"' \n\u0085é7", max_size=6).map(lambda text: f"x{text}y")


@given(st.lists(st.tuples(CELL, CELL, CELL), min_size=1, max_size=8), st.sampled_from(",;\t|"))
def test_any_text_survives_any_separator(tmp_path_factory, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("one", "two", "three"), *rows])
    table = read(tmp_path_factory.mktemp("t"), text.getvalue())
    assert list(table.itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "line 4: 3 values"),
        ("a,a\n1,2\n", "more than one column 'a'"),
    ],
)
def test_an_unclear_file_gets_a_message_that_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_options_settle_what_a_file_cannot(tmp_path):
    assert read(tmp_path, CLEAN.encode("cp1252"), encoding="cp1252").city.iloc[0] == "Köln"
    assert numbers(read(tmp_path, "a;b\nx;1,234\n", decimal="comma").b).iloc[0] == 1.234
    assert numbers(read(tmp_path, "a;b\nx;1,234\n", decimal="point").b).iloc[0] == 1234
    assert numbers(read(tmp_path, "a;b\n0,5;1.234\n", decimal="comma").b).iloc[0] == 1234
    assert numbers(read(tmp_path, "a;b\n0,5;1,234\n").b).iloc[0] == 1.234
    for unclear in ("a;b\nx;1,234\ny;2,500\n", "a;b\n0,5;1.234\n"):
        with pytest.raises(InputError, match=r"row 2, column 'b'.*--decimal"):
            numbers(read(tmp_path, unclear).b)


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%m/%d/%y", "%d %b %Y", "%B %d, %Y"],
)
def test_date_spellings_give_the_same_dates(spelling):
    dates = pd.Series(pd.to_datetime(["2024-01-02", "2024-03-25", "2023-12-01"]))
    assert typed(dates.dt.strftime(spelling)).tolist() == dates.tolist()


def test_day_and_month_are_never_guessed(tmp_path):
    content = "a,when\nx,01/02/2024\ny,03/04/2024\n"
    with pytest.raises(InputError, match=r"row 2, column 'when'.*--dates"):
        typed(read(tmp_path, content).when)
    assert typed(read(tmp_path, content, dates="dmy").when).iloc[0] == pd.Timestamp("2024-02-01")


def test_na_is_missing_among_numbers_and_a_value_among_words():
    assert typed(pd.Series(["1", "NA", "2.5"])).isna().tolist() == [False, True, False]
    assert typed(pd.Series(["Pave", "NA", ""])).fillna("gap").tolist() == ["Pave", "NA", "gap"]


def test_rare_letters_among_a_few_codes_are_kept():
    assert typed(pd.Series(["0"] * 99 + ["a"])).iloc[-1] == "a"


def test_a_ledgers_numbers_are_numbers():
    cells = pd.Series(["(2.5)", "3-", "$1,200.50", "-€4", "12%"])
    assert typed(cells).tolist() == [-2.5, -3, 1200.5, -4, 12]


def test_a_bad_number_is_named_by_its_line_in_the_file(tmp_path):
    with pytest.raises(InputError, match=r"t\.csv, row 6, column 'b' \('abc'\)"):
        numbers(read(tmp_path, "Title\n\na,b\n1,2\n\n3,abc\n").b)


def test_a_file_without_a_header_takes_the_given_names(tmp_path):
    table = read(tmp_path, "  1.0e+00   2\r  3 4\r", columns=["p", "q", "target"])
    assert table.to_dict("list") == {"p": ["1.0e+00", "3"], "q": ["2", "4"]}


def test_a_download_is_read_through_zips_within_zips(tmp_path):
    inner = {
        "train.zip": zipped(**{"train.csv": CLEAN}),
        "test.csv.zip": zipped(**{"test.csv": CLEAN}),
    }
    (tmp_path / "all.zip").write_bytes(zipped(**inner, **{"../../escape.txt": "x"}))
    data = Download(tmp_path / "all.zip")
    assert data.train().to_numpy().tolist() == data.test().to_numpy().tolist() == CELLS
    assert not list(tmp_path.parent.parent.glob("**/escape.txt"))


def test_limits_refuse_bombs_and_absurd_widths(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="the limit is 20,000"):
        read(tmp_path, (",".join(map(str, range(limits.COLUMNS + 1))) + "\n") * 2)
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 2**20)
    bomb = b"0,0\n" * 2**20
    for name, content in {
        "t.csv.gz": gzip.compress(bomb),
        "t.zip": zipped(**{"t.csv": bomb}),
    }.items():
        with pytest.raises(InputError, match="unpacks to more than 1 MB"):
            read(tmp_path, content, name)


def test_a_side_table_joins_without_moving_rows():
    table = pd.DataFrame({"customer": [2.0, 1.0, 3.0]})
    visits = pd.DataFrame({"customer": ["1", "2", "2"], "spent": ["5", "1", "3"]})
    joined = join(table, aggregate(visits, by="customer", name="visit"), on="customer")
    np.testing.assert_array_equal(joined["visit spent mean"], [2, 5, np.nan])
    with pytest.raises(InputError, match="aggregate"):
        join(table, visits, on="customer")


@pytest.mark.parametrize(("last", "rows"), [("Total,7,5", 3), ("Total,8", 4), ("Lyon,7,5", 4)])
def test_a_last_row_goes_only_if_it_is_named_a_total_and_is_one(tmp_path, last, rows):
    content = "name;price\nOslo;1,5\nRome;2\nBern;4\n" + last.replace(",", ";", 1)
    assert len(read(tmp_path, content)) == rows


def test_an_accent_saved_apart_from_its_letter_is_the_same_category():
    assert typed(pd.Series(["K\u00f6ln", "Ko\u0308ln"])).tolist() == ["K\u00f6ln"] * 2


def test_a_rare_lookalike_of_a_class_is_refused_but_a_common_one_is_a_class(tmp_path):
    def classes(*labels):
        table = read(tmp_path, "x,y\n" + "".join(f"1,{label}\n" for label in labels))
        return describe_target(table[["y"]], get_metric("accuracy")).classes

    assert classes(*"aAb" * 20) == ["A", "a", "b"]
    with pytest.raises(InputError, match=r"row 42.*'Cat'.*looks like the class 'cat'"):
        classes(*["cat", "dog"] * 20, "Cat")
