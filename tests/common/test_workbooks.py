"""Workbooks with merged cells or several sheets, and samples without a header."""

import openpyxl
import pandas as pd
import pytest

from outfold.scaffold.parts import find_parts
from outfold.tables import Download, File, origin_of, read_table

LINEAR = ("--models", "linear", "--trials", 1, "--folds", 2)


def write_workbook(path, **sheets):
    with pd.ExcelWriter(path) as writer:
        for title, sheet in sheets.items():
            sheet.to_excel(writer, sheet_name=title, index=False)


def find_file_names(path):
    return {role: file.name for role, file in find_parts(Download(path), {}).files.items()}


@pytest.mark.parametrize(
    ("rows", "ranges", "expected"),
    [
        (
            [["Title"], ["area", "id"], ["north", 1], [None, 2], [None, 3], ["south", 4]],
            ["A1:B1", "A3:A4"],
            {"area": ["north", "north", "", "south"], "id": ["1", "2", "3", "4"]},
        ),
        (
            [["id", "left", None, "right"], [None, "size", "age", "size", "y"], [1, 2, 3, 4, 5]],
            ["A1:A2", "B1:C1", "D1:E1"],
            {"id": ["1"], "left size": ["2"], "age": ["3"], "right size": ["4"], "y": ["5"]},
        ),
        (
            [["keys", None, "target"], ["id", "shop", "y"], [1, "a", 2]],
            ["A1:B1"],
            {"id": ["1"], "shop": ["a"], "y": ["2"]},
        ),
        (
            [["id", "name", None, "y"], [1, "a", None, 2], [], [2, "b", None, 3]],
            ["B1:C1", "B2:C3", "A2:A3", "B4:C4"],
            {"id": ["1", "2"], "name": ["a", "b"], "y": ["2", "3"]},
        ),
    ],
    ids=["repeated values", "two header rows", "group header", "large cells"],
)
def test_merged_ranges_are_resolved(tmp_path, rows, ranges, expected):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for cell_range in ranges:
        workbook.active.merge_cells(cell_range)
    workbook.save(tmp_path / "train.xlsx")
    assert read_table(File.at(tmp_path / "train.xlsx")).to_dict("list") == expected


@pytest.mark.parametrize("name", ["book.xlsx", "train.xlsx"])
def test_sheets_are_identified_by_their_columns(tmp_path, table, name):
    train, test = table[:30], table[30:40].drop(columns="y")
    fields = pd.DataFrame({"field": list(table), "meaning": "unknown"})
    write_workbook(tmp_path / name, Felder=fields, Neu=test, Alt=train)
    expected = {"train": f"{name}/Alt", "test": f"{name}/Neu"}
    assert find_file_names(tmp_path / name) == expected


def test_sheets_take_the_role_of_their_workbook(tmp_path, table):
    colours = pd.DataFrame({"colour": ["red", "blue"], "warmth": [1, 0]})
    write_workbook(tmp_path / "train.xlsx", Sheet1=colours, Sheet2=table[:30])
    write_workbook(tmp_path / "test.xlsx", Sheet1=colours, Sheet2=table[30:40].drop(columns="y"))
    assert find_file_names(tmp_path) == {"train": "train.xlsx/Sheet2", "test": "test.xlsx/Sheet2"}


def test_files_take_precedence_over_sheets_that_describe_them(tmp_path, table):
    fields = pd.DataFrame({"field": list(table), "meaning": "unknown"})
    write_workbook(tmp_path / "fields.xlsx", train=fields, test=fields[:-1])
    (tmp_path / "data").mkdir()
    table[:30].to_csv(tmp_path / "data/train.csv", index=False)
    table[30:40].drop(columns="y").to_csv(tmp_path / "data/test.csv", index=False)
    assert find_file_names(tmp_path) == {"train": "data/train.csv", "test": "data/test.csv"}


def test_numbered_sheets_are_parts_of_one_table(tmp_path, table):
    write_workbook(tmp_path / "train.xlsx", Sheet1=table[:10], Sheet2=table[10:30])
    assert Download(tmp_path).train().id.tolist() == table.id[:30].tolist()


def test_one_workbook_holds_train_test_sample_and_side_table(cli, tmp_path, table):
    table = table[:200].assign(shop=[f"s{i % 20}" for i in range(200)])
    shops = pd.DataFrame({"shop": table.shop[:20], "size": range(20)})

    def write_download(name, test):
        sheets = {"Training Data": table[:150], "Test Data": test.drop(columns="y")}
        write_workbook(tmp_path / name, **sheets, Shops=shops, Sample=test[["id"]].assign(y=0))
        return tmp_path / name

    first = write_download("first.xlsx", table[150:175])
    assert "first.xlsx/Shops" in cli("new", "mine", "--data", first, "--metric", "rmse")
    cli("mine", *LINEAR)
    record = cli.json("predict", "mine", "--data", write_download("second.xlsx", table[175:]))
    assert "has no" not in cli.err
    submission = pd.read_csv(record["submission"], dtype={"id": str})
    assert submission.id.tolist() == table.id[175:].tolist()
    assert abs(submission.y - table.y[175:].to_numpy()).mean() < 0.5


def test_one_column_workbook_is_a_table(tmp_path):
    write_workbook(tmp_path / "sample.xlsx", Sheet1=pd.DataFrame({"unit price": ["1, 2", "3, 4"]}))
    table = read_table(File.at(tmp_path / "sample.xlsx"))
    assert table.to_dict("list") == {"unit price": ["1, 2", "3, 4"]}


@pytest.mark.parametrize(
    ("lines", "is_headerless"),
    [
        ("7,0 8,0 9,0", True),
        ("0,0,0 1,0,0 2,0,0", True),
        ("test_0.jpg,cat test_1.jpg,dog test_2.jpg,cat", True),
        ("abe1,0.25 77f0,0.5 c3d9,0.75", True),
        ("Ann,no Bob,no Eve,no", True),
        ("0 0 0", True),
        ("0 0 0 0", False),
        ("id,0,1 7,0.4,0.6 8,0.3,0.7", False),
        ("image1,0,1 a_7,0.4,0.6 a_8,0.3,0.7", False),
        ("0,1 0.5,0.5 0.5,0.5", False),
        ("name,label Ann,no Bob,yes", False),
        (",0 0,0 1,0 2,0", False),
    ],
)
def test_sample_header_is_detected(tmp_path, lines, is_headerless):
    for name in ("train", "test"):
        (tmp_path / f"{name}.csv").write_text("a,b\n1,2\n3,4\n5,6\n")
    (tmp_path / "sample_submit.csv").write_text(lines.replace(" ", "\n"))
    sample = find_parts(Download(tmp_path), {}).tables["sample"]
    assert origin_of(sample).numbered == is_headerless
    assert len(sample) == len(lines.split()) - (not is_headerless)


def test_submission_has_no_header_if_the_sample_has_none(cli, table, download):
    table = table.assign(y=table.y + 100)
    directory = download(table)
    table[["id"]][450:].assign(y=0).to_csv(
        directory / "sample_submission.csv", header=False, index=False
    )
    cli("new", "mine", "--data", directory, "--metric", "rmse")
    path = cli.json("mine", *LINEAR)["submission"]
    submission = pd.read_csv(path, names=["id", "y"], dtype={"id": str})
    assert submission.id.tolist() == table.id[450:].tolist()
    assert abs(submission.y - table.y[450:].to_numpy()).max() < 1.5
    cli("check", "mine", path)
    submission.to_csv("header.csv", index=False)
    assert "row 1" in cli.error("check", "mine", "header.csv")


def test_headerless_class_columns_follow_the_specified_order(cli, table, download):
    directory = download(table.assign(y=table.colour))
    sample = table[["id"]][450:].assign(p=0.3, q=0.3, r=0.4)
    sample.to_csv(directory / "sample_submission.csv", header=False, index=False)
    arguments = ("new", "mine", "--data", directory, "--metric", "logloss")
    assert "--classes" in cli.error(*arguments)
    assert "Submission: id, red, green, blue" in cli(*arguments, "--classes", "red,green,blue")
