"""Quotes, typed columns and archives: each file is read with the values that it contains."""

import csv
import io
import json
import uuid
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from outfold.support.errors import InputError
from outfold.tables import File, as_text, read_table


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, name):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(File.at(tmp_path / name))

    return read_content


def encode_parquet(columns, **options):
    buffer = io.BytesIO()
    pa.parquet.write_table(pa.table(columns), buffer, **options)
    return buffer.getvalue()


def build_rows(texts, text_index=1):
    rows = [["id", "label"], *([str(i), "ab"[i % 2]] for i in range(100))]
    for i, row in enumerate(rows):
        row.insert(text_index, texts.get(i, f"text number {i}") if i else "text")
    return rows


def get_rows(table):
    return [list(table), *table.to_numpy().tolist()]


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("text_index", [0, 1, 2])
@pytest.mark.parametrize(
    "texts",
    [
        {10: '"opens', 30: '"opens again'},
        {1: '"never closed'},
        {10: '"opens', 30: 'is 5"'},
        {10: '"opens', 11: 'is 5"'},
        {5: '"Hello" she said', 6: '"whole"', 100: '"'},
    ],
    ids=["two", "unclosed", "paired", "adjacent", "mixed"],
)
def test_literal_quotes_are_kept_with_every_row(read_content, separator, text_index, texts):
    rows = build_rows(texts, text_index)
    content = "\n".join(map(separator.join, rows))
    assert get_rows(read_content(content, "train.txt")) == rows


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("text", ['"Hi" she said', "two\nlines", "a\tb", "one\ntwo\tthree\tfour"])
def test_quoted_tsv_is_unquoted(read_content, quoting, text):
    rows, content = build_rows({7: text}, text_index=2), io.StringIO()
    csv.writer(content, delimiter="\t", quoting=quoting).writerows(rows)
    assert get_rows(read_content(content.getvalue(), "train.tsv")) == rows


def test_backslash_escaped_quotes_are_unescaped(read_content):
    table = read_content('id,text\n1,"say \\"hi\\", twice"\n2,plain\n', "train.csv")
    assert table.text.tolist() == ['say "hi", twice', "plain"]


def test_unbalanced_quote_among_quoted_fields_is_refused(read_content):
    rows = build_rows({70: '"opens', 80: '"with, comma"'})
    with pytest.raises(InputError, match=r"line 71: the quote that starts '\"opens"):
        read_content("\n".join(map(",".join, rows)), "train.csv")


def test_group_names_above_the_header_are_skipped(read_content):
    table = read_content("Keys,,Sizes,,Target\nid,shop,a,b,y\n1,n,2,3,4\n", "train.csv")
    assert get_rows(table) == [["id", "shop", "a", "b", "y"], ["1", "n", "2", "3", "4"]]


def test_csv_field_size_limit_is_restored(read_content):
    previous_limit = csv.field_size_limit(1000)
    table = read_content(f"id,text\n1,{'a' * 5000}\n", "train.csv")
    assert csv.field_size_limit(previous_limit) == 1000
    assert len(table.text.iloc[0]) == 5000


@pytest.mark.parametrize("start", [10**17, 10**30])
def test_large_decimals_stay_distinct(read_content, start):
    ids = pa.array([Decimal(start + 1), Decimal(start + 2), None], pa.decimal128(38, 0))
    prices = pa.array([Decimal("1.25"), None, Decimal("3.00")], pa.decimal128(10, 2))
    table = read_content(encode_parquet({"id": ids, "price": prices}), "train.parquet")
    assert as_text(table.id).tolist() == [str(start + 1), str(start + 2), ""]
    assert table.price.sum() == 4.25


def test_binary_columns_become_text(read_content, capsys):
    key, image = uuid.UUID(int=2**127 + 5), b"\x89PNG" + bytes(range(200))
    columns = {
        "city": ["Köln".encode(), None],
        "key": pa.array([key.bytes] * 2, pa.binary(16)),
        "uuid": pa.array([key.bytes] * 2, pa.uuid()),
        "code": [b"\xff\x00", b"\x01"],
        "image": [{"bytes": image, "path": "a.png"}, {"bytes": image[:-1], "path": "b.png"}],
    }
    table = read_content(encode_parquet(columns), "train.parquet")
    assert as_text(table.city).tolist() == ["Köln", ""]
    assert table.key.tolist() == table.uuid.tolist() == [str(key)] * 2
    assert table.code.tolist() == ["ff00", "01"]
    assert table["image.path"].tolist() == ["a.png", "b.png"]
    assert table["image.bytes"].nunique() == 2
    assert "'image.bytes' contains binary data" in capsys.readouterr().err


def test_sentinel_dates_keep_their_year(read_content):
    columns = {"day": [date(9999, 12, 31), None], "time": [datetime(9999, 12, 31), None]}
    content = encode_parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False)
    table = read_content(content, "train.parquet")
    assert [value.year for value in table.iloc[0]] == [9999, 9999]
    assert table.iloc[1].isna().all()


def test_parquet_keeps_an_unnamed_datetime_index(read_content):
    days = pd.date_range("2024-01-01", periods=2)
    table = read_content(pd.DataFrame({"y": [1, 2]}, days).to_parquet(), "train.parquet")
    assert table.to_dict("list") == {"date": list(days), "y": [1, 2]}


def test_arrow_stream_format_is_read(read_content):
    buffer, arrow = io.BytesIO(), pa.table({"id": [1, 2]})
    with pa.ipc.new_stream(buffer, arrow.schema) as writer:
        writer.write(arrow)
    assert read_content(buffer.getvalue(), "train.arrow").id.tolist() == [1, 2]


def test_json_nan_is_missing_and_large_integers_are_exact(read_content):
    missing = float("nan")
    records = [{"id": 10**25 + 1, "n": missing, "city": missing}, {"id": 2, "n": 3, "city": "Oslo"}]
    table = read_content(json.dumps(records), "train.json")
    assert table.apply(as_text).to_numpy().tolist() == [
        [str(10**25 + 1), "", ""],
        ["2", "3", "Oslo"],
    ]


@pytest.mark.parametrize(
    "content", ["[" * 200_000, '[{"a": "\\ud83d"}]'], ids=["deep", "surrogate"]
)
def test_invalid_json_is_refused(read_content, content):
    with pytest.raises(InputError, match="not sound JSON"):
        read_content(content, "train.json")


@pytest.mark.parametrize("path", [".", "train.csv.7z"])
def test_7z_archive_gets_unpacking_advice(cli, tmp_path, path):
    (directory := tmp_path / "download").mkdir()
    (directory / "train.csv.7z").write_bytes(b"7z\xbc\xaf\x27\x1c")
    (directory / "sample_submission.csv").write_text("id,y\n1,0\n")
    message = cli.error("new", "mine", "--data", directory / path, "--metric", "rmse")
    assert "cannot open train.csv.7z. Unpack it" in message
