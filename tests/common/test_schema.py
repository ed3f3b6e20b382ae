"""A column keeps its meaning, however it is typed or spelled."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from outfold.schema import Kind, Schema, join, numbers, typed
from outfold.support.errors import InputError
from outfold.tables import File, read_table
from outfold.task import Task


def task_of(train, test, **stated):
    train = pd.DataFrame({"x": train}).assign(y=lambda table: np.arange(len(table)))
    return Task(train=train, test=pd.DataFrame({"x": test}), target="y", metric="rmse", **stated)


def read(tmp_path, content):
    (tmp_path / "t.csv").write_text(content)
    return read_table(File.at(tmp_path / "t.csv"))


def test_one_columns_commas_rewrite_no_other_and_no_id(tmp_path):
    table = read(
        tmp_path, 'id,tags,x,y\n12 345,"1,2",1.250,0\n12 346,"3,15",2.500,1\n12 347,7,3.125,2\n'
    )
    task = Task(train=table, test=table, id="id", target="y", metric="rmse")
    assert task.table.x.tolist()[:3] == [1.25, 2.5, 3.125]
    assert task.table.id.tolist()[:3] == ["12 345", "12 346", "12 347"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.250", "0.125", "1,2"], [1.25, 0.125, 1.2]),
        (["1.250", "2.500,75", "3,5"], [1250, 2500.75, 3.5]),
        (["1,250", "2,500.75"], [1250, 2500.75]),
        (
            ["1 250", "\u22123", "\uff11\uff12", "1'000.5", "12,34,567"],
            [1250, -3, 12, 1000.5, 1234567],
        ),
    ],
)
def test_a_column_decides_its_own_decimal_mark(cells, values):
    assert numbers(pd.Series(cells)).tolist() == values


def test_one_slip_never_multiplies_a_column_by_a_thousand():
    with pytest.raises(InputError, match="--decimal"):
        numbers(pd.Series(["1.250", "2.500", "3.125", "1,2"]))


def test_text_with_commas_and_digits_stays_as_it_is():
    cells = ["12 Main St, NY", "7 Elm Rd, LA", "1,5"]
    assert typed(pd.Series(cells)).tolist() == cells


@pytest.mark.parametrize("share", [0.01, 0.05, 0.5, 0.9])
def test_words_among_numbers_cost_only_their_own_cells(share):
    values = np.arange(400) / 8
    words = np.arange(400) % 100 < 100 * share
    cells = np.where(words, "unknown", values.astype(str))
    np.testing.assert_array_equal(
        task_of(cells[:300], cells[300:]).table.x, np.where(words, np.nan, values)
    )


def test_words_in_test_never_retype_train():
    table = task_of(["1", "2", "3"], ["4", "none", "n/k", "?!"]).table
    np.testing.assert_array_equal(table.x, [1, 2, 3, 4, np.nan, np.nan, np.nan])


def test_whole_number_categories_agree_where_one_side_has_a_gap():
    train, test = (pd.Series(cells).astype("category") for cells in ([1, 2, None], [2, 1]))
    assert task_of(train, test).table.x.cat.codes.tolist() == [0, 1, -1, 1, 0]


@pytest.mark.parametrize("spelled", [str, int])
def test_keys_of_64_bits_stay_apart_and_join(spelled):
    keys = [spelled(9000000000000000001 + 2 * i) for i in range(20)]
    table = task_of(keys[:15], keys[15:]).table
    side = pd.DataFrame({"x": [int(key) for key in keys], "n": range(20)})[::-1]
    assert join(table, side, on="x").n.tolist() == list(range(20))


DAY = datetime.date(2024, 3, 1)


@pytest.mark.parametrize(
    ("cells", "kind", "first"),
    [
        (pd.Series(pd.to_timedelta([1, 2], "h")), Kind.DURATION, pd.Timedelta(hours=1)),
        (pd.Series([DAY, DAY]), Kind.MOMENT, pd.Timestamp(DAY)),
        (pd.Series([DAY, DAY], dtype=pd.ArrowDtype(pa.date32())), Kind.MOMENT, pd.Timestamp(DAY)),
        (
            pd.Series(pd.to_datetime(["2024-03-01 09:00+09:00"] * 2)),
            Kind.MOMENT,
            pd.Timestamp(2024, 3, 1, 9),
        ),
        (pd.Series([[0.5, 1.5], [2.5, 3.5]]), Kind.VECTOR, [0.5, 1.5]),
        (pd.Series([["a", "b"], ["c"]]), Kind.SET, ["a", "b"]),
        (pd.Series([Decimal("1.250"), Decimal(2)]), Kind.NUMBER, 1.25),
        (pd.Series([True, None]), Kind.NUMBER, 1.0),
        (pd.Series([3, None], dtype="Int64"), Kind.NUMBER, 3.0),
    ],
)
def test_typed_input_keeps_its_types(cells, kind, first):
    task = task_of(cells, cells)
    assert (task.schema["x"].kind, task.table.x[0]) == (kind, first)


def test_rare_lookalikes_join_a_common_category_and_a_line_says_so(capsys):
    slips = ["Male", "male.", " male", "\uff4d\uff41\uff4c\uff45"]
    table = task_of(["male", "female"] * 50 + slips, ["FEMALE"] * 60).table
    assert table.x.value_counts().to_dict() == {"female": 110, "male": 54}
    assert "'Male' as 'male'" in capsys.readouterr().err
    assert task_of(["a", "A"] * 50, ["a"]).table.x.nunique() == 2


def test_a_spreadsheets_day_counts_are_the_other_files_dates():
    assert task_of(["2024-03-01", "2024-03-02"], ["45354"]).table.x.dt.day.tolist() == [1, 2, 3]


def test_the_order_of_day_and_month_is_taken_from_the_other_file_and_stored():
    task = task_of(["25/03/2024", "01/02/2024"], ["03/04/2024"])
    stored = Schema.from_record(task.schema.record())
    assert task.table.x.dt.month.tolist() == [3, 2, 4]
    assert task_of(["01/02/2024"], ["05/06/2024"], enforced=stored).table.x.dt.month.tolist() == [
        2,
        6,
    ]


def test_a_stored_schema_refuses_new_rows_that_lack_a_column_or_its_values():
    stored = task_of(range(20), [1]).schema
    with pytest.raises(InputError, match="no value that can be read in 'x'"):
        _ = task_of(range(20), ["low", "high", "low"], enforced=stored).table
    train = pd.DataFrame({"x": [1, 2], "y": [1, 2]})
    with pytest.raises(InputError, match="no column 'x'"):
        _ = Task(train=train, test=train[["y"]], target="y", metric="rmse", enforced=stored).table


MOMENTS = pd.Series(pd.date_range("2023-12-20 07:05", periods=40, freq="27h"))


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%dT%H:%M:%S+09:00", "%Y-%m-%d %H:%M:%S UTC", "%Y%m%dT%H%M%SZ", "%Y%m%d%H%M"),
        *("%m/%d/%y %I:%M %p", "%a %b %d %H:%M:%S -0500 %Y", "%d/%b/%Y:%H:%M:%S +0100"),
        *("%a, %d %b %Y %H:%M:%S GMT", "%d%b%y:%H:%M:%S", "%B %d, %Y, %I:%M %p"),
    ],
)
def test_moments_in_any_spelling_keep_their_local_clock(spelling):
    task = task_of(*[MOMENTS.dt.strftime(spelling)] * 2)
    assert list(task.schema["x"].moments(task.table.x)[:40]) == list(MOMENTS)


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_unix_time_is_a_moment_whatever_it_is_called(unit):
    task = task_of(*[MOMENTS.to_numpy(f"datetime64[{unit}]").astype(int).astype(str)] * 2)
    assert list(task.schema["x"].moments(task.table.x)[:40]) == list(MOMENTS)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2024Q2", "2024Q3"], "2024-04-01"),
        (["2024-W02", "2024-W03"], "2024-01-08"),
        (["Feb 2024", "Mar 2024"], "2024-02-01"),
    ],
)
def test_periods_are_their_first_days(cells, first):
    assert typed(pd.Series(cells))[0] == pd.Timestamp(first)


@pytest.mark.parametrize("years", [range(1940, 2005), range(1935, 1990), range(2020, 2055)])
def test_two_digit_years_stay_in_one_stretch(years):
    assert typed(pd.Series([f"15/03/{year % 100:02}" for year in years])).dt.year.tolist() == list(
        years
    )


CODES = np.random.default_rng(0).choice(np.random.default_rng(1).integers(4000, 300_000, 50), 400)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["4:44:10 PM", "12:05 AM", "9 am"], Kind.TIME_OF_DAY),
        (["26:03:10", "1:02:03", "0 days 00:00:05"], Kind.DURATION),
        (["1 year", "3 weeks", "2 months"], Kind.DURATION),
        (["12 m", "7 m", "30 m"], Kind.CATEGORY),
        (["[0.5, 1.5]", "[2, -1e3]"], Kind.VECTOR),
        (["0.5 1 2 3", "4 5 6 7.5"], Kind.VECTOR),
        (["['a b', 'c']", "[]"], Kind.SET),
        (["|".join("abcdef"[i % 5 : i % 5 + 1 + i % 3]) for i in range(60)], Kind.SET),
        (["Paris, France", "Lyon, France"] * 30, Kind.CATEGORY),
        (CODES, Kind.CODE),
        (CODES // 50 * 50, Kind.NUMBER),
        (np.arange(400) % 90, Kind.NUMBER),
    ],
)
def test_kinds(cells, kind):
    assert task_of(cells, cells).schema["x"].kind is kind


def test_amounts_that_are_mostly_zero_are_no_codes():
    spent = np.random.default_rng(0).integers(1, 9000, 1000)
    kinds = [
        Schema.infer({"x": [pd.Series(np.r_[np.full(3000, usual), spent])]})["x"].kind
        for usual in (0, 7001)
    ]
    assert kinds == ["number", "code"]
