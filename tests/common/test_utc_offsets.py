"""Datetimes with UTC offsets keep both their local time and their instant."""

import numpy as np
import pandas as pd
import pytest

from outfold.schema import Schema
from outfold.schema.moments import days
from outfold.task.grid import Grid


def read_column(*parts, schema=None):
    columns = {"time": [pd.Series(part) for part in parts]}
    schema = Schema.from_record((schema or Schema.infer(columns)).record())
    return schema["time"], schema.read(columns)["time"]


def format_times(datetimes):
    return pd.DatetimeIndex(datetimes).strftime("%H:%M").tolist()


@pytest.mark.parametrize(
    ("suffixes", "expected"),
    [
        (["+09:00", "+09:00"], ["03:00", "03:00"]),
        (["Z", "-03:30"], ["12:00", "15:30"]),
        ([" +0530", "+01"], ["06:30", "11:00"]),
        ([" EST", " PDT"], ["17:00", "19:00"]),
        ([" UTC+2", " GMT"], ["10:00", "12:00"]),
        (["", ""], ["12:00", "12:00"]),
    ],
)
def test_the_typed_table_keeps_local_times_and_instants(suffixes, expected):
    field, column = read_column(*([f"2024-03-01 12:00:00{suffix}"] for suffix in suffixes))
    assert format_times(field.moments(column)) == ["12:00", "12:00"]
    assert format_times(field.instants(column)) == expected
    assert format_times(field.instants(column[::-1].reset_index(drop=True))) == expected[::-1]
    np.testing.assert_array_equal(field.clock(column, "train"), days(field.instants(column)))


@pytest.mark.parametrize("as_strings", [True, False])
@pytest.mark.parametrize(
    ("frequency", "expected"), [("h", "hour"), ("D", "day"), ("MS", "month"), ("W", "week")]
)
def test_a_series_across_a_change_of_clocks_is_regular(frequency, expected, as_strings):
    times = pd.Series(pd.date_range("2023-10-28", periods=60, freq=frequency, tz="Europe/Berlin"))
    field, column = read_column(times.astype(str) if as_strings else times)
    assert as_strings or column.dtype == times.dt.as_unit("us").dtype
    assert column.dt.hour.tolist() == times.dt.hour.tolist()
    np.testing.assert_array_equal(field.instants(column), times.dt.tz_convert(None))
    grid_times = field.compute_grid_times(column, "train")
    grid = Grid.of(np.unique(grid_times), dated=True)
    assert (str(grid), grid.steps(grid_times).tolist()) == (expected, list(range(60)))
    assert frequency == "h" or (grid_times % 1 == 0).all()


def test_new_rows_keep_an_offset_that_the_stored_schema_has_not_seen():
    train = ["2024-07-01 12:00+02:00", ""]
    schema = Schema.infer({"time": [pd.Series(train)]})
    field, column = read_column(train, ["2024-12-01 12:00+01:00"], schema=schema)
    assert format_times(field.instants(column.dropna())) == ["10:00", "11:00"]
    assert column.dropna().dt.hour.tolist() == [12, 12]


@pytest.mark.parametrize("start", ["2023-03-20", "2023-10-20"])
def test_a_long_hourly_series_keeps_its_local_hours_on_the_grid(start):
    times = pd.Series(pd.date_range(start, periods=500, freq="h", tz="Europe/Berlin"))
    field, column = read_column(times.astype(str))
    grid_times = field.compute_grid_times(column, "train")
    grid = Grid.of(np.unique(grid_times), dated=True)
    assert (grid.steps(grid_times) % 24).tolist() == times.dt.hour.tolist()
