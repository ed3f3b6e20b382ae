"""The links that are inferred from a download's other tables."""

import numpy as np
import pandas as pd
import pytest

import outfold
from outfold.features.linked import with_links
from outfold.scaffold.linking import find_links
from outfold.tables.frames import Frames
from outfold.task import Dataset

ROW_COUNT, TRAIN_COUNT = 600, 400
DAY = pd.Timedelta(days=1)


def create_task(table, **keywords):
    train, test = table[:TRAIN_COUNT], table[TRAIN_COUNT:].drop(columns="y")
    return outfold.Task(train=train, test=test, id="id", target="y", metric="rmse", **keywords)


def infer_links(table, tables, **keywords):
    task, data = create_task(table, **keywords), Frames(tables)
    return find_links(data, data.tables, task, Dataset.of(task)).links


def convert_to_serial(dates):
    return (dates - pd.Timestamp("1899-12-30")) / DAY


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def claims(rng):
    table = pd.DataFrame({"id": range(ROW_COUNT), "user_id": [f"U{i}" for i in range(ROW_COUNT)]})
    table["filed"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(
        rng.integers(5e5, size=600), "min"
    )
    return table.assign(x=rng.normal(size=ROW_COUNT), y=rng.integers(2, size=ROW_COUNT))


@pytest.fixture
def calls(claims, rng):
    """Earlier calls of all users, and one later call of each positive train user."""
    past = claims.loc[claims.index.repeat(4)]
    past["called"] = past.filed - pd.to_timedelta(rng.integers(30, 2000, len(past)), "h")
    future = claims[:TRAIN_COUNT].query("y == 1")
    table = pd.concat([past, future.assign(called=future.filed + 2 * DAY)], ignore_index=True)
    return table[["user_id", "called"]].assign(minutes=rng.exponential(size=len(table)))


@pytest.mark.parametrize("test_count", [3, 200])
@pytest.mark.parametrize("other_dates", [{"policy_end": 90}, {"member": -500, "reviewed": 90}])
def test_other_main_dates_do_not_become_the_limit(claims, calls, other_dates, test_count):
    claims = claims.assign(**{name: claims.filed + n * DAY for name, n in other_dates.items()})
    [link] = infer_links(claims[: TRAIN_COUNT + test_count], {"calls": calls})
    assert (link.time, link.before) == ("called", "filed")


def test_later_main_date_is_selected_if_test_is_truncated_there(claims, calls):
    [link] = infer_links(claims.assign(quoted=claims.filed - 20 * DAY), {"calls": calls})
    assert link.before == "filed"


def test_task_time_is_not_the_limit_if_it_exposes_withheld_rows(claims, calls):
    [link] = infer_links(
        claims.assign(reviewed=claims.filed + 90 * DAY), {"calls": calls}, time="reviewed"
    )
    assert link.before == "filed"


@pytest.mark.parametrize("test_count", [3, 200])
def test_date_that_is_constant_within_a_key_is_not_the_event_time(claims, calls, test_count):
    calls["activated"] = calls.groupby("user_id").called.transform("min") - 300 * DAY
    [link] = infer_links(claims[: TRAIN_COUNT + test_count], {"calls": calls})
    assert link.time == "called"


@pytest.mark.parametrize("variant", ["earlier date", "sparse", "planned"])
def test_side_time_is_the_one_that_hides_withheld_rows(claims, calls, variant):
    name = "scheduled" if variant == "planned" else "called"
    if variant == "earlier date":
        calls["booked"] = calls.called - 10 * DAY
    if variant == "sparse":
        calls.loc[::5, "called"] = pd.NaT
    [link] = infer_links(claims, {"calls": calls.rename(columns={"called": name})})
    assert (link.time, link.before) == (name, "filed")


@pytest.mark.parametrize("serial_tables", ["side", "main", "main and side"])
def test_serial_dates_keep_the_limit(claims, calls, serial_tables):
    if "side" in serial_tables:
        calls["called"] = convert_to_serial(calls.called)
    if "main" in serial_tables:
        claims["filed"] = convert_to_serial(claims.filed)
    [link] = infer_links(claims, {"calls": calls})
    assert (link.time, link.before) == ("called", "filed")


def test_amounts_in_the_range_of_serial_dates_stay_numbers(claims, calls, rng):
    claims["principal"] = np.where(claims.index < TRAIN_COUNT, rng.integers(1e4, 6e4, 600), 59_000)
    calls["balance"] = rng.integers(1e4, 6e4, len(calls))
    assert infer_links(claims, {"calls": calls}) == [
        outfold.Summary("calls", on="user_id", time="called", before="filed", links=[])
    ]


@pytest.mark.parametrize("is_truncated", [True, False])
def test_main_table_without_dates_gets_the_last_time_of_test(claims, calls, is_truncated):
    last_time = pd.Timestamp("2021-06-30")
    calls["called"] = last_time - calls.index % 50 * DAY
    if is_truncated:
        calls.loc[4 * ROW_COUNT :, "called"] = last_time + 3 * DAY
    [link] = infer_links(claims.drop(columns="filed"), {"calls": calls})
    assert link.until == ("2021-06-30" if is_truncated else None)


def test_gap_hides_the_period_that_only_train_has(claims, calls):
    claims["filed"] += 3 * DAY
    task, tables = create_task(claims), {"calls": calls}
    links = infer_links(claims, tables)
    features = with_links(outfold.Features.of(task), links, task, Frames(tables), drop=())
    assert links[0].gap == pytest.approx(4.25, abs=0.2)
    assert features.table["calls: rows"].max() == 4
    assert features.table["calls: rows"][TRAIN_COUNT:].min() == 4


def test_date_of_a_lookup_limits_the_links_behind_it(claims, calls):
    tables = {"details": claims[["id", "user_id", "filed", "x"]], "calls": calls}
    [link] = infer_links(claims[["id", "y"]], tables)
    assert link.links == [
        outfold.Summary("calls", on="user_id", time="called", before="filed", links=[])
    ]
    task = create_task(claims[["id", "y"]])
    features = with_links(outfold.Features.of(task), [link], task, Frames(tables), drop=())
    expected = calls[: 4 * ROW_COUNT].minutes.to_numpy().reshape(-1, 4).mean(axis=1)
    np.testing.assert_allclose(features.table["details: calls: minutes mean"], expected)


def test_nested_table_gets_the_right_main_date(claims, calls):
    phones = pd.DataFrame({"user_id": claims.user_id.repeat(2), "phone_id": range(5000, 6200)})
    calls["phone_id"] = calls.pop("user_id").map(phones.groupby("user_id").phone_id.first())
    claims["reviewed"] = claims.filed + 90 * DAY
    links = infer_links(claims, {"phones": phones, "calls": calls})
    assert [(each.time, each.before) for each in links if each.files == "calls"] == [
        ("called", "filed")
    ]


@pytest.fixture
def orders(rng):
    table = pd.DataFrame({"id": range(ROW_COUNT), "x": rng.normal(size=ROW_COUNT)})
    table["user_id"] = [f"U{i}" for i in rng.integers(150, size=ROW_COUNT)]
    return table.assign(y=(20 + table.x + 2 * rng.normal(size=ROW_COUNT)).round(3))


@pytest.mark.parametrize("has_other_rows", [False, True])
@pytest.mark.parametrize(
    "transform",
    [lambda y: y, np.round, lambda y: (y * 1.19).round(2), lambda y: y - 7.5, np.log1p],
)
def test_table_with_a_copy_of_the_target_is_left_out(orders, transform, has_other_rows, rng):
    copy = orders[:TRAIN_COUNT]
    if has_other_rows:
        others = orders.drop_duplicates("user_id")
        copy = pd.concat([copy, others.assign(y=rng.normal(20, 2, len(others)).round(3))])
    receipts = copy[["user_id"]].assign(total=transform(copy.y))
    assert infer_links(orders, {"receipts": receipts}) == []


@pytest.mark.parametrize("has_other_rows", [False, True])
def test_table_with_respelled_classes_is_left_out(orders, has_other_rows):
    orders["y"] = (orders.y > 21).astype(int)
    notes = orders[:TRAIN_COUNT][["user_id"]].assign(status=orders.y.map({0: "paid", 1: "late"}))
    if has_other_rows:
        notes = pd.concat([notes, orders[["user_id"]].drop_duplicates().assign(status="new")])
    assert infer_links(orders, {"notes": notes}) == []


def test_nested_copy_of_the_target_is_left_out(orders):
    cards = pd.DataFrame({"user_id": np.repeat(orders.user_id.unique(), 2)})
    cards["card_id"] = [f"K{i}" for i in cards.index]
    train = orders[:TRAIN_COUNT].merge(cards.drop_duplicates("user_id"))
    charges = train[["card_id"]].assign(total=train.y * 100)
    assert infer_links(orders, {"cards": cards, "charges": charges}) == [
        outfold.Summary("cards", on="user_id", links=[])
    ]


def test_mean_target_by_key_is_excluded_from_a_lookup(orders, rng):
    users = orders[["user_id"]].drop_duplicates()
    means = orders[:TRAIN_COUNT].groupby("user_id").y.mean().round(2)
    users = users.assign(age=rng.integers(18, 80, len(users)), spend=users.user_id.map(means))
    [link] = infer_links(orders, {"users": users})
    assert link.columns == ["age"]


def test_history_of_outcomes_behind_a_time_limit_stays(orders, rng):
    orders["y"] += 10 * orders.groupby("user_id").x.transform("first")
    orders["placed"] = pd.Timestamp("2021-01-01") + rng.integers(900, size=ROW_COUNT) * DAY
    history = orders[:TRAIN_COUNT].rename(columns={"y": "total", "placed": "paid"})
    assert infer_links(orders, {"history": history[["user_id", "paid", "total"]]}) == [
        outfold.Summary("history", on="user_id", time="paid", before="placed", links=[])
    ]


@pytest.mark.parametrize("statistic", ["mean", "max", "median"])
def test_readings_that_determine_the_target_stay(statistic, rng):
    readings = pd.DataFrame({"id": np.repeat(range(ROW_COUNT), 5), "value": rng.normal(size=3000)})
    table = readings.groupby("id", as_index=False).agg(y=("value", statistic))
    assert infer_links(table, {"readings": readings}) == [
        outfold.Summary("readings", on="id", links=[])
    ]


def test_train_with_only_an_id_gets_its_features_from_links(cli, download, rng):
    readings = pd.DataFrame({"id": np.repeat(range(300), 5), "value": rng.normal(size=1500)})
    directory = download(readings.groupby("id", as_index=False).agg(y=("value", "mean")))
    readings.to_csv(directory / "readings.csv", index=False)
    cli("new", "mine", "--data", directory, "--metric", "rmse")
    assert "readings: readings.csv, summarised by 'id'" in cli.out
    table, tables = pd.read_csv(directory / "train.csv"), Frames({"readings": readings})
    task = outfold.Task(train=table, test=table[["id"]], id="id", target="y", metric="rmse")
    links = [outfold.Summary("readings", on="id")]
    features = with_links(outfold.Features.of(task), links, task, tables, drop=())
    np.testing.assert_allclose(features.table["readings: value mean"][: len(table)], table.y)


def test_train_and_validation_files_match_on_coordinates_and_date(cli, download, rng):
    sites = pd.DataFrame(rng.uniform(10, 30, (30, 2)).round(7), columns=["Latitude", "Longitude"])
    dates = pd.DataFrame({"Sample Date": pd.date_range("2020-01-10", periods=8)})
    table = sites.merge(dates, how="cross").reset_index(names="id")
    directory = download(table.assign(y=rng.normal(size=len(table))))
    rain = pd.DataFrame({"lat": table.Latitude.round(4), "lng": table.Longitude.round(4)})
    rain = rain.assign(day=table["Sample Date"].dt.strftime("%d/%m/%Y"), mm=rng.normal(size=240))
    rain[:180].to_csv(directory / "rain_training.csv", index=False)
    rain[180:].to_csv(directory / "rain_validation.csv", index=False)
    output = cli("new", "mine", "--data", directory, "--metric", "rmse")
    assert (
        "rain: rain_training.csv, rain_validation.csv, looked up by 'Latitude' = 'lat', 'Longitude'"
        " = 'lng', 'Sample Date' = 'day'; it matches 100% of train's rows and 100% of test's."
    ) in output


def test_a_date_in_three_columns_limits_a_join(cli, download):
    rng = np.random.default_rng(0)
    dates = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(400, size=400), "D")
    table = pd.DataFrame({"id": range(400), "year": dates.year, "month": dates.month})
    table = table.assign(day=dates.day, y=rng.normal(size=400))
    past = table[["id"]].assign(paid=dates - pd.Timedelta(days=9), fee=rng.normal(size=400))
    future = table[["id"]].assign(paid=dates + pd.Timedelta(days=9), fee=np.exp(table.y))[:300]
    directory = download(table)
    pd.concat([past, past.assign(fee=1.0), future]).to_csv(directory / "fees.csv", index=False)
    assert "before 'year-month-day'" in cli("new", "mine", "--data", directory, "--metric", "rmse")
    run = cli.json("mine", "--trials", 1, "--models", "linear")
    assert run["cv"] == pytest.approx(table.y[:300].std(), rel=0.05)
    assert "Feature check" not in cli.err
