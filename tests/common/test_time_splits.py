"""Time splits: within entities, with invalid times, in several columns, and beside groups."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import outfold
from outfold.scaffold.cut import find_cut
from outfold.support.errors import InputError
from outfold.task import Dataset, Role, Task
from outfold.task.completing import completed


def build_task(table, is_test, **keywords):
    table = table.reset_index(drop=True)
    is_test = np.asarray(is_test)
    test = table[is_test].drop(columns="y")
    return Task(train=table[~is_test], test=test, target="y", metric="rmse", **keywords)


def build_panel(dates, series_count=3):
    keys = [dates, [f"s{index}" for index in range(series_count)]]
    table = pd.MultiIndex.from_product(keys, names=["date", "shop"]).to_frame(index=False)
    return table.assign(y=np.random.default_rng(0).normal(size=len(table)))


def build_histories(generate_dates, user_count=12, test_count=4):
    """Return the histories of users with different dates, and a mask of their last rows."""
    rng = np.random.default_rng(0)
    histories = [
        pd.DataFrame({"user": f"u{user}", "date": generate_dates(rng)})
        for user in range(user_count)
    ]
    table = pd.concat(histories, ignore_index=True)
    table["colour"] = rng.choice(["red", "blue"], len(table))
    table["y"] = rng.normal(size=len(table))
    return table, table.groupby("user").cumcount(ascending=False) < test_count


def generate_regular_dates(frequency):
    start = pd.Timestamp("2020-01-01")
    return lambda rng: pd.date_range(
        start + pd.Timedelta(days=int(rng.integers(900))), periods=40, freq=frequency
    )


def generate_event_times(rng):
    seconds = rng.integers(10**7) + rng.exponential(rng.uniform(1e4, 1e6), 30).cumsum().round()
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(seconds, "s")


@pytest.mark.parametrize(
    ("generate_dates", "step"),
    [
        (generate_regular_dates("D"), "day"),
        (generate_regular_dates("7D"), "week"),
        (generate_regular_dates("ME"), "month"),
        (generate_event_times, "event"),
    ],
)
def test_folds_validate_on_the_last_rows_of_each_entity(generate_dates, step):
    table, is_test = build_histories(generate_dates)
    task = build_task(table, is_test)
    keywords = find_cut(task).keywords
    assert keywords == {"time": "date", "entity": ["user"]}
    dataset = Dataset.of(replace(task, **keywords))
    assert (str(dataset.series.grid), dataset.series.horizon) == (step, 4)
    rows_from_end = task.train.groupby("user").cumcount(ascending=False).to_numpy()
    *_, last_split = dataset.splitter.splits(dataset.folds())
    np.testing.assert_array_equal(last_split.scored, np.flatnonzero(rows_from_end < 4))
    np.testing.assert_array_equal(last_split.train, np.flatnonzero(rows_from_end >= 4))


def test_entity_may_be_two_columns():
    table, is_test = build_histories(generate_regular_dates("D"))
    numbers = table.pop("user").str[1:].astype(int)
    table = table.assign(
        shop=(numbers // 3).map("s{}".format), item=(numbers % 3).map("i{}".format)
    )
    assert find_cut(build_task(table, is_test)).keywords["entity"] == ["shop", "item"]


def test_random_split_of_histories_has_no_entity():
    table, _ = build_histories(generate_event_times)
    is_test = np.random.default_rng(1).random(len(table)) < 0.2
    assert find_cut(build_task(table, is_test)).keywords == {}


def test_entities_of_only_train_or_only_test_keep_the_horizon():
    table, is_test = build_histories(generate_regular_dates("D"))
    is_kept = ~((table.user == "u0") & is_test) & ~((table.user == "u1") & ~is_test)
    task = build_task(table[is_kept], is_test[is_kept])
    dataset = Dataset.of(replace(task, **find_cut(task).keywords))
    steps = dataset.series.aligned_steps[dataset.rows(Role.TEST)]
    assert steps.tolist() == [36, 37, 38, 39] * 11


def test_entity_without_time_is_rejected():
    with pytest.raises(InputError, match="Name the time with time="):
        Dataset.of(build_task(*build_histories(generate_event_times), entity="user"))


def test_side_table_cutoffs_are_dates_of_each_entity():
    table, is_test = build_histories(generate_regular_dates("D"))
    dataset = Dataset.of(build_task(table, is_test, time="date", entity="user"))
    test_rows = dataset.rows(Role.TEST)
    cutoffs = np.full(len(dataset.times), dataset.times[test_rows].min())
    expected = table[is_test].groupby("user").date.transform("min") - pd.Timestamp("2000-01-01")
    actual = dataset.timeline.convert_to_instants(cutoffs)[test_rows]
    assert actual.tolist() == expected.dt.days.tolist()


def test_staggered_series_are_forecast_in_the_calendar_phase():
    table, is_test = build_histories(generate_regular_dates("D"), test_count=7)
    table["y"] = 100 + 50 * (table.date.dt.day_of_week > 4) + table.y
    test = table[is_test].drop(columns="y")
    result = outfold.fit(table[~is_test], test, metric="rmse", models="decomposition", trials=1)
    assert result.test.y.to_numpy() == pytest.approx(table.y[is_test].to_numpy(), abs=6)
    is_selected = is_test & table.user.isin(["u3", "u7"])
    actual = result.predict(test[is_selected[is_test]]).y.to_numpy()
    assert actual == pytest.approx(table.y[is_selected].to_numpy(), abs=6)


@pytest.mark.parametrize("row", [100, 290], ids=["train", "test"])
@pytest.mark.parametrize("value", ["", "2023-02-30", "1900-01-01", "9999-12-31", "2032-02-01"])
def test_invalid_date_changes_neither_split_nor_series(value, row):
    table = build_panel(pd.date_range("2023-01-01", periods=100).strftime("%Y-%m-%d"))
    table.loc[row, "date"] = value
    task = build_task(table, table.index >= 270)
    assert find_cut(task).keywords == {"time": "date"}
    dataset = Dataset.of(replace(task, time="date"))
    assert (dataset.series.horizon, dataset.series.steps.max()) == (10, 99)
    assert np.flatnonzero(~dataset.splitter.trainable).tolist() == ([row] if row < 270 else [])
    assert row not in dataset.folds().scored


def test_train_date_mistyped_into_the_test_period_is_excluded():
    table = build_panel(pd.date_range("2023-01-01", periods=100))
    table.loc[100, "date"] = pd.Timestamp("2023-04-08")
    dataset = Dataset.of(build_task(table, table.index >= 270, time="date"))
    assert dataset.series.horizon == 10
    assert not dataset.splitter.trainable[100]


def test_test_long_after_train_is_no_outlier():
    dates = pd.date_range("2023-01-01", periods=50).append(pd.date_range("2025-01-01", periods=1))
    table = build_panel(dates)
    dataset = Dataset.of(build_task(table, table.index >= 150, time="date"))
    assert dataset.timeline.is_valid.all()


SPANISH_MONTHS = np.array(
    ["ene", "feb", "mar", "abr", "may", "jun", "jul", "ago", "sep", "oct", "nov", "dic"]
)
PARTS = {
    "year": lambda dates: dates.dt.year,
    "quarter": lambda dates: "Q" + dates.dt.quarter.astype(str),
    "month": lambda dates: dates.dt.month,
    "month_name": lambda dates: dates.dt.month_name(),
    "mes": lambda dates: SPANISH_MONTHS[dates.dt.month - 1],
    "day": lambda dates: dates.dt.day,
    "day_of_year": lambda dates: dates.dt.day_of_year,
    "iso_year": lambda dates: dates.dt.isocalendar().year.astype(int),
    "week": lambda dates: dates.dt.isocalendar().week.astype(int),
    "hour": lambda dates: dates.dt.hour,
    "Date": lambda dates: dates.dt.strftime("%Y-%m-%d"),
    "Time": lambda dates: dates.dt.strftime("%H:%M"),
}


def build_task_with_gap(names, frequency, **keywords):
    """Return a task with 110 train steps, then a gap of 3 steps, then 5 test steps."""
    dates = pd.date_range("2019-12-28", periods=118, freq=frequency).delete([110, 111, 112])
    table = build_panel(dates)
    table = table.assign(**{name: PARTS[name](table.date) for name in names}).drop(columns="date")
    return build_task(table, table.index >= 330, **keywords)


@pytest.mark.parametrize(
    ("names", "frequency", "step"),
    [
        (["year", "month"], "MS", "month"),
        (["year", "month_name"], "MS", "month"),
        (["year", "mes"], "MS", "month"),
        (["year", "quarter"], "QS", "quarter"),
        (["iso_year", "week"], "W-MON", "week"),
        (["year", "month", "day"], "D", "day"),
        (["year", "day_of_year"], "D", "day"),
        (["year", "month", "day", "hour"], "h", "hour"),
        (["Date", "hour"], "h", "hour"),
        (["Date", "Time"], "30min", "30 minutes"),
    ],
)
def test_time_in_several_columns_keeps_its_gap(names, frequency, step):
    task = build_task_with_gap(names, frequency)
    assert find_cut(task).keywords == {"time": names}
    series = Dataset.of(replace(task, time=names)).series
    assert (str(series.grid), series.horizon, list(series.keys)) == (step, 8, ["shop"])


def test_numeric_step_counts_the_periods_of_several_columns():
    names = ["year", "month"]
    dataset = Dataset.of(build_task_with_gap(names, "MS", time=names, step=1.0, seasons=(12,)))
    assert np.unique(dataset.times).tolist() == [*range(110), *range(113, 118)]


def test_unnamed_parts_keep_their_gap():
    steps = np.delete(np.arange(60), [52, 53, 54])
    table = pd.DataFrame({"campaign": steps // 10, "leg": steps % 10 + 1, "y": steps * 1.0})
    task = build_task(table, steps > 54, time=["campaign", "leg"])
    assert Dataset.of(task).series.horizon == 8


def test_holdout_takes_the_last_rows_of_each_entity():
    table, _ = build_histories(generate_regular_dates("D"))
    task = Task(train=table, target="y", metric="rmse", time="date", entity="user")
    expected = table.index[table.groupby("user").cumcount(ascending=False) < 8]
    assert completed(task)[0].test.index.tolist() == expected.tolist()


def test_group_is_not_an_attribute_of_a_few_groups():
    products = pd.Series(np.repeat(list("ABCDE"), 40))
    materials = products.map(dict(zip("ABCDE", ["tin", "oak", "tin", "oak", "wax"], strict=True)))
    table = pd.DataFrame({"material": materials, "product": products, "y": np.arange(200.0) % 7})
    assert find_cut(build_task(table, products == "E")).keywords == {"group": "product"}


def test_group_is_the_coarser_column_if_many_groups_confirm_it():
    patients = np.arange(400) // 4
    table = pd.DataFrame({"patient": patients, "ward": patients // 20}).map("k{}".format)
    task = build_task(table.assign(y=np.arange(400.0) % 7), patients >= 80)
    assert find_cut(task).keywords == {"group": "ward"}


def test_dates_held_out_at_random_become_time_blocks_and_no_group():
    table = build_panel(pd.date_range("2023-01-01", periods=100))
    is_test = np.repeat(np.random.default_rng(0).random(100) < 0.3, 3)
    task = build_task(table, is_test)
    assert find_cut(task).keywords == {"time": "date", "gaps": True}
    fold_ids = Dataset.of(replace(task, time="date", gaps=True)).folds().ids[:, 0]
    assert pd.Series(fold_ids).groupby(task.train.date.to_numpy()).nunique().max() == 1
