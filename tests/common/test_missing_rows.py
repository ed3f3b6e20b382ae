"""Rows that a forecast's train omits: whether they are zeros, and what is added for them."""

import numpy as np
import pandas as pd
import pytest

import outfold
from outfold.support.errors import InputError
from outfold.task import Dataset, Task
from outfold.task.completing import completed

TEST_START = pd.Timestamp("2023-04-10")


def build_grid(series_count=12, dates=None):
    """Return Poisson sales on a full grid, with means from 0.3 to 2."""
    dates = pd.date_range("2023-01-02", "2023-04-23") if dates is None else dates
    keys = [dates, [f"i{index:02}" for index in range(series_count)]]
    table = pd.MultiIndex.from_product(keys, names=["date", "item"]).to_frame(index=False)
    means = np.tile(np.linspace(0.3, 2, series_count), len(dates))
    return table.assign(y=np.random.default_rng(0).poisson(means))


def build_task(table, is_kept, test_start=TEST_START, **keywords):
    is_test = pd.to_datetime(table.date.astype(str)) >= test_start
    train, test = table[~is_test & is_kept], table[is_test].drop(columns="y")
    return Task(train=train, test=test, target="y", metric="rmse", time="date", **keywords)


def get_sorted_train(task):
    table = task.table[: len(task.train)].assign(y=task.truth[:, 0])
    return table.sort_values(["date", "item"], ignore_index=True)


@pytest.mark.parametrize("date_format", [None, "%Y-%m-%d", "%d/%m/%Y", "%Y%m%d"])
@pytest.mark.parametrize("series_count", [1, 12])
def test_omitted_zeros_are_restored(series_count, date_format):
    table = build_grid(series_count)
    table.loc[table.date.isin(pd.to_datetime(["2023-01-02", "2023-04-09"])), "y"] = 1
    table.loc[[30, 60], "y"] = [2, 3]
    is_test, expected = table.date >= TEST_START, table[table.date < TEST_START]
    if date_format:
        table = table.assign(date=table.date.dt.strftime(date_format))
    train, test = table[~is_test & (table.y > 0)], table[is_test].drop(columns="y")
    task = completed(Task(train=train, test=test, target="y", metric="rmse", time="date"))[0]
    assert task.missing_rows == "zero"
    assert get_sorted_train(task).y.tolist() == expected.y.tolist()
    assert np.ptp(Dataset.of(task).series.steps) == 111


def test_monthly_zeros_are_added_at_month_ends():
    table = build_grid(1, pd.date_range("2015-01-31", periods=100, freq="ME"))
    table.loc[[0, 89], "y"] = 1
    task = build_task(table, table.y > 0, table.date[90], missing_rows="zero", step="month")
    assert get_sorted_train(completed(task)[0]).date.tolist() == table.date[:90].tolist()


def test_no_zeros_are_added_before_a_late_series_starts():
    table = build_grid()
    is_early = (table["item"] == "i11") & (table.date < "2023-03-01")
    table.loc[(table["item"] == "i11") & (table.date == "2023-03-01"), "y"] = 1
    train = completed(build_task(table, (table.y > 0) & ~is_early))[0].train
    assert train.date[train["item"] == "i11"].min() == pd.Timestamp("2023-03-01")


def test_no_zeros_are_added_on_weekdays_that_no_table_has():
    table = build_grid(dates=pd.bdate_range("2023-01-02", "2023-04-23"))
    task = completed(build_task(table, table.y > 0))[0]
    assert len(task.train) == (table.date < TEST_START).sum()


def test_features_of_added_rows_do_not_reveal_the_label():
    table = build_grid().reset_index(names="id")
    table["brand"] = table["item"].map(lambda item: f"b{int(item[1:]) % 3}")
    table["weekday"], table["oil"] = table.date.dt.day_name(), table.date.dt.day_of_year * 0.5
    table["price"] = np.random.default_rng(1).uniform(1, 2, len(table))
    task = completed(build_task(table, table.y > 0, id="id"))[0]
    actual, expected = get_sorted_train(task), table[table.date < TEST_START]
    for name in ("brand", "weekday", "oil"):
        assert actual[name].tolist() == expected[name].tolist()
    assert actual.price.between(1, 2).all()
    assert actual.id.is_unique
    assert task.meaningful_ids() == []


def test_ids_that_contain_the_date_keep_their_format():
    table = build_grid().astype({"date": str})
    table["id"] = table["item"] + "_" + table.date
    task = completed(build_task(table, table.y > 0, id="id"))[0]
    assert get_sorted_train(task).id.tolist() == table.id[table.date < "2023-04-10"].tolist()


@pytest.mark.parametrize(
    "target",
    [
        lambda table: table.y,  # Train records its zeros.
        lambda table: np.random.default_rng(2).normal(size=len(table)),
        lambda table: np.random.default_rng(2).normal(1000, 5, len(table)),
    ],
)
def test_ordinary_gaps_are_not_filled(target):
    table = build_grid()
    task = build_task(table.assign(y=target(table)), np.arange(len(table)) % 11 > 0)
    assert len(completed(task)[0].train) == len(task.train)


def test_gaps_in_both_train_and_test_are_not_filled():
    table = build_grid().query("y > 0")
    task = build_task(table, True)
    assert completed(task)[0] is task


def test_weekly_closures_are_unknown_for_a_sample_and_asked_for_a_test_table():
    table = build_grid().assign(y=lambda table: table.y + 20)
    is_open = table.date.dt.day_of_week != table["item"].str[1:].astype(int) % 7
    task = build_task(table, is_open, id=["date", "item"])
    with pytest.raises(InputError, match="--missing-rows zero or --missing-rows unknown"):
        completed(task)
    sample = task.test.assign(y=0)
    keywords = {"id": task.id, "target": "y", "metric": "rmse", "time": "date"}
    resolved = completed(Task(train=task.train, sample=sample, **keywords))[0]
    assert (resolved.missing_rows, len(resolved.train)) == ("unknown", len(task.train))


def test_specified_zeros_are_added_before_rows_are_held_out():
    table = build_grid()
    keywords = {"target": "y", "metric": "rmse", "time": "date", "missing_rows": "zero"}
    task = completed(Task(train=table[table.y > 0], **keywords))[0]
    assert len(task.train) + len(task.test) == len(table)


def test_new_writes_its_decision_and_obeys_the_option(cli, download, home):
    table = build_grid().reset_index(names="id")
    table = table[(table.y > 0) | (table.date >= TEST_START)]
    directory = download(table, hide=table.date >= TEST_START)
    for name, options in {"zero": (), "unknown": ("--missing-rows", "unknown")}.items():
        cli("new", name, "--data", directory, "--metric", "rmse", *options)
        assert f"missing_rows={name!r}" in (home / "competitions" / name / "train.py").read_text()


def test_fit_forecasts_the_mean_with_zeros():
    table = build_grid()
    task = build_task(table, table.y > 0)
    result = outfold.fit(task.train, task.test, metric="rmse", models="naive", trials=4)
    assert result.test.y.mean() == pytest.approx(table.y.mean(), rel=0.2)
    assert result.predict(task.test[:24]).y.tolist() == pytest.approx(result.test.y[:24].tolist())
