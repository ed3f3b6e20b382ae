"""A column that looks like a time is parsed or refused, and other columns are not dates."""

import json

import numpy as np
import pandas as pd
import pytest
from babel.dates import format_date

from outfold.schema import Kind, Schema
from outfold.support.errors import InputError
from outfold.task import Task

DAYS = pd.date_range("2022-11-20", periods=60)
SPARSE_DAYS = pd.date_range("2022-11-20", periods=24, freq="16D")
HOURS = pd.date_range("2014-10-30 01:00", periods=60, freq="h")
MONTHS = pd.date_range("2017-01-01", periods=50, freq="MS")
QUARTERS = pd.date_range("2015-01-01", periods=20, freq="QS")
WEEKS = pd.date_range("2019-06-03", periods=130, freq="7D")


def build_task(values, name="x", **keywords):
    """Return a task whose test rows are the last fifth of `values`."""
    table = pd.DataFrame({name: values})
    train = table[: len(table) * 4 // 5].assign(y=lambda train: np.arange(len(train)))
    return Task(train=train, test=table[len(train) :], target="y", metric="rmse", **keywords)


def parse_dates(values, name="x", **keywords):
    task = build_task(values, name, **keywords)
    stored = Schema.from_record(json.loads(json.dumps(task.schema.record())))
    assert stored == task.schema
    assert stored[name].kind is Kind.MOMENT
    return pd.DatetimeIndex(stored[name].moments(task.table[name]))


@pytest.mark.parametrize(
    ("language", "date_format"),
    [
        *[(language, "long") for language in ("es", "de", "ru", "vi", "ko")],
        *[("pt", "medium"), ("fr", "medium"), ("hu", "long"), ("cs", "long")],
        *[("es", "EEE, d MMM y"), ("it", "full"), ("nl", "dd-MMM-yy"), ("de_AT", "long")],
    ],
)
def test_month_names_in_other_languages(language, date_format):
    values = [format_date(day, date_format, locale=language) for day in SPARSE_DAYS]
    assert list(parse_dates(values)) == list(SPARSE_DAYS)


@pytest.mark.parametrize(
    ("dates", "date_format"),
    [
        *[(MONTHS, f) for f in ("%b-%y", "%y-%b", "%b '%y", "%b%y", "%B %Y", "%Y-%m", "%m/%Y")],
        *[(MONTHS, f) for f in ("%YM%m", "%Y-M%m", "%Y_%m", "%m-%Y", "%Y%m", "%b/%Y", "%Y%b")],
        *[(WEEKS, f) for f in ("%G%V", "%G-W%V", "%G_%V", "%G-%V", "W%V %G", "%G week %V")],
        *[(DAYS, f) for f in ("%Y%m%d", "%y%m%d", "%Y%j", "%d%m%Y", "%Y_%m_%d", "%G-W%V-%u")],
        *[(HOURS, f) for f in ("%y%m%d%H", "%Y%m%d%H", "%Y-%m-%d %H", "%d.%m.%Y %H.%M")],
        *[(DAYS, f) for f in ("%y-%m-%d", "%d/%m/%y", "%a %d/%m/%Y")],
        (WEEKS, "%Y-%m-%d/2030-01-01"),
        (DAYS, "%A the %dth of %B %Y"),
    ],
)
def test_partial_and_packed_dates_under_any_name(dates, date_format):
    assert list(parse_dates(dates.strftime(date_format))) == list(dates)


@pytest.mark.parametrize(
    ("dates", "date_format"),
    [*[(MONTHS, f) for f in ("%m/%y", "%y-%m", "%m%Y", "%Y.%m", "%y%m")], (DAYS, "%d%m%y")],
)
def test_weak_formats_need_a_time_name(dates, date_format):
    assert list(parse_dates(dates.strftime(date_format), "month")) == list(dates)


@pytest.mark.parametrize("template", ["{y}Q{q}", "Q{q} {y}", "{q}Q{yy}", "FY{yy} Q{q}", "{y}{q}"])
def test_quarters(template):
    values = [template.format(y=d.year, yy=d.year % 100, q=d.quarter) for d in QUARTERS]
    assert list(parse_dates(values, "quarter")) == list(QUARTERS)


def test_short_months_in_another_language():
    values = [format_date(month, "MMM-yy", locale="fr") for month in MONTHS]
    assert list(parse_dates(values)) == list(MONTHS)


@pytest.mark.parametrize("template", ["{}{:02}", "{}-W{:02}"])
@pytest.mark.parametrize("week_numbers", [range(1, 53), range(52), range(53), range(1, 54)])
def test_weeks_in_other_numberings_are_seven_days_apart(template, week_numbers):
    values = [template.format(year, week) for year in (2019, 2020, 2021) for week in week_numbers]
    dates = parse_dates(values)
    assert set(np.diff(dates.to_numpy("datetime64[D]")).astype(int)) == {7}
    assert dates[len(week_numbers)] == pd.Timestamp("2019-12-30")


def test_the_values_and_then_the_name_tell_weeks_from_months():
    assert parse_dates(range(202101, 202111), "week")[1] == pd.Timestamp("2021-01-11")
    assert parse_dates(range(202101, 202111), "month")[1] == pd.Timestamp("2021-02-01")
    assert parse_dates(range(202101, 202121), "period")[1] == pd.Timestamp("2021-01-11")


@pytest.mark.parametrize(
    "date_format", ["%Y-%m-%d {}:00:00", "%d/%m/%Y {}:00", "%Y-%m-%dT{}:00+01:00", "%Y%m%d{}"]
)
def test_hour_24_is_midnight_of_the_next_day(date_format):
    starts = HOURS - pd.Timedelta(hours=1)
    values = [start.strftime(date_format).format(f"{start.hour + 1:02}") for start in starts]
    assert list(parse_dates(values)) == list(HOURS)


def test_hour_24_is_a_time_of_day():
    task = build_task([f"{hour:02}:00" for hour in range(1, 25)])
    assert task.schema["x"].seconds(task.table.x).tolist() == list(range(3600, 86_401, 3600))


def test_dates_in_a_categorical_dtype():
    assert list(parse_dates(pd.Categorical(MONTHS.strftime("%b-%y")))) == list(MONTHS)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("d", [f"d_{number}" for number in range(1, 13)]),
        ("x", [f"Week {number}" for number in range(1, 13)]),
        ("x", MONTHS[:12].strftime("%B")),
        ("mes", [format_date(month, "MMMM", locale="es") for month in MONTHS[:12]]),
    ],
)
def test_numbered_periods_and_bare_month_names_are_numbers(name, values):
    assert build_task(values, name).table[name].tolist() == list(range(1, 13))


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", np.arange(202001, 202050)),
        ("x", np.arange(14102100, 14102400)),
        ("x", RANDOM.integers(100_000, 300_000, 200)),
        ("time", RANDOM.integers(100_000, 300_000, 200)),
        ("month", np.arange(1001, 1200)),
        ("year", np.arange(2001, 2013)),
        ("pincode", np.arange(201301, 201311)),
        ("order_id", HOURS.strftime("%y%m%d%H").astype(int)),
        ("x", [floor * 100 + room for floor in range(1101, 1106) for room in range(1, 21)]),
        ("invoice", [f"2021-{number:05}" for number in range(100)]),
        ("machine", [f"M{number:02}" for number in range(50)]),
        ("version", [f"1.{minor}.{patch}" for minor in range(9) for patch in range(9)]),
        ("id", [f"{day:%Y-%m-%d}_{store}" for day in DAYS[:20] for store in range(1, 5)]),
        ("month", list(MONTHS[:12].strftime("%b")) * 5),
        ("subject", [f"S{site}_{number}" for site in range(1, 9) for number in range(10, 30)]),
        ("plot", [f"{field}M{number}" for field in range(10, 40) for number in range(1, 5)]),
        ("sample", [f"{patient}_T{visit}" for patient in range(10, 60) for visit in (1, 2, 3)]),
        ("timezone", [f"UTC+{hour}" for hour in range(12)]),
    ],
)
def test_ids_codes_and_amounts_are_not_dates(name, values):
    field = build_task(values, name).schema[name]
    assert (field.kind is Kind.MOMENT, field.date_format) == (False, None)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", DAYS.strftime("%d-%b")),
        ("x", DAYS.strftime("%b %d")),
        ("x", DAYS.strftime("%m/%d")),
        ("x", [f"1402/{month:02}/{day:02}" for month in range(1, 4) for day in range(1, 31)]),
        ("x", [f"{season} {year}" for year in range(2010, 2020) for season in ("Spring", "Fall")]),
        ("x", [f"{day} Blorp 2023" for day in range(1, 30)]),
        ("sale_date", [f"R{year}.{month}" for year in range(1, 5) for month in range(1, 13)]),
    ],
)
def test_an_unknown_time_format_is_refused_until_it_is_declared(name, values):
    with pytest.raises(InputError, match="--categorical") as error:
        _ = build_task(values, name).schema
    assert f"column {name!r} ({values[len(values) * 4 // 5]!r})" in str(error.value)
    assert build_task(values, name, types={name: "category"}).schema[name].kind is Kind.CATEGORY


@pytest.mark.parametrize(
    ("values", "new_value", "expected"),
    [
        (WEEKS.strftime("%G%V"), "202203", "2022-01-17"),
        (MONTHS.strftime("%b-%y"), "Mar-22", "2022-03-01"),
        (
            [format_date(day, "long", locale="hr") for day in SPARSE_DAYS],
            "5. listopada 2023.",
            "2023-10-05",
        ),
    ],
)
def test_the_stored_format_is_enforced_on_new_rows(values, new_value, expected):
    schema = build_task(values).schema
    task = build_task([*values[:4], new_value], enforced=schema)
    assert schema["x"].moments(task.table.x)[-1] == pd.Timestamp(expected)
    with pytest.raises(InputError, match="'x'"):
        _ = build_task([*values[:12], *["209999"] * 3], enforced=schema).table


def test_month_names_beside_a_year_are_numbers_if_test_has_later_months():
    table = pd.DataFrame({"year": MONTHS.year, "month": MONTHS.strftime("%B"), "y": 1.0})
    task = Task(train=table[:40], test=table[40:].drop(columns="y"), target="y", metric="rmse")
    assert task.table.month.tolist() == MONTHS.month.tolist()
