import numpy as np
import pandas as pd
import pytest

import outfold
from outfold.features.derived import Columns
from outfold.tables.frames import Frames
from outfold.workflow import loading
from outfold.workflow.experiment import Experiment
from outfold.workflow.options import Options


def make_rows(row_count=2000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(row_count, 3)).round(3), columns=list("abc"))
    table["y"] = table.a + table.b + rng.normal(size=row_count)
    return table, np.arange(row_count) >= 0.7 * row_count, rng


def build_experiment(table, is_test, side_tables=None, links=(), **keywords):
    test = table[is_test].drop(columns="y")
    task = outfold.Task(train=table[~is_test], test=test, target="y", metric="rmse", **keywords)
    competition = outfold.Competition(load=lambda _: task, links=links)
    task, loaded = loading.settle(competition, Frames(side_tables or {}), task, Options())
    return Experiment.of(task, loaded, loaded.dataset.folds(), Options())


def get_dropped(experiment):
    return [tuple(feature.source) for feature in experiment.dropped_features]


OVERWRITES = {
    "missing": lambda values, rng: values.mask(rng.random(len(values)) < 0.9),
    "constant": lambda values, rng: 0 * values - 999,
    "shuffled": lambda values, rng: rng.permutation(values),
    "another unit": lambda values, rng: values * 100,
}


@pytest.mark.parametrize("defect", OVERWRITES)
def test_a_leak_that_test_does_not_have_is_dropped(defect):
    table, is_test, rng = make_rows()
    table["paid"] = 10 + table.y + rng.normal(0, 0.3, len(table))
    table.loc[is_test, "paid"] = OVERWRITES[defect](table.paid[is_test], rng)
    experiment = build_experiment(table, is_test)
    assert get_dropped(experiment) == [("column", "paid")]
    assert list(experiment.inputs.table) == ["a", "b", "c"]
    assert not experiment.loaded.corrections


def test_a_column_that_is_constant_in_test_is_dropped_and_is_not_the_group(cli, download):
    table, is_test, _ = make_rows(600)
    table["paid"] = table.y.round(1).where(~is_test, 99)
    directory = download(table.rename_axis("id").reset_index(), hide=is_test)
    assert "cut at random" in cli("new", "mine", "--data", directory, "--metric", "rmse")
    experiment = build_experiment(table, is_test, group="paid")
    assert ("column", "paid") in get_dropped(experiment)
    assert not [c.name for c in experiment.scopes()[0].get(Columns()) if "paid" in c.name]


def test_an_outcome_flag_that_is_never_set_in_test_is_dropped():
    table, is_test, _ = make_rows()
    table["refunded"] = ((table.y > 0.5) & ~is_test).astype(int)
    assert get_dropped(build_experiment(table, is_test)) == [("column", "refunded")]


def test_a_category_with_other_values_in_test_is_dropped():
    table, is_test, rng = make_rows()
    table["stage"] = np.where(table.y > 0, "won", "lost")
    table.loc[is_test, "stage"] = rng.choice(["open", "pending"], is_test.sum())
    assert get_dropped(build_experiment(table, is_test)) == [("column", "stage")]


@pytest.mark.parametrize("case", ["older population", "one subpopulation", "unimportant"])
def test_a_difference_that_does_no_harm_is_kept(case):
    table, is_test, rng = make_rows()
    if case == "older population":
        table.loc[is_test, ["a", "y"]] += 1.5
    elif case == "one subpopulation":
        table["is_open"] = ((table.c > -0.5) | (rng.random(len(table)) < 0.3)).astype(int)
        table["y"] += 5 * table.is_open
        is_test &= table.is_open == 1
    else:
        table.loc[is_test & (rng.random(len(table)) < 0.9), "c"] = np.nan
    assert get_dropped(build_experiment(table, is_test)) == []


@pytest.mark.parametrize(("repeat_count", "expected"), [(10, []), (0, [("column", "note")])])
def test_a_text_is_dropped_if_it_is_empty_in_test_and_not_if_it_is_longer(repeat_count, expected):
    table, is_test, rng = make_rows(600)
    word_counts = (12 + 2 * table.y).clip(2).astype(int) * np.where(is_test, repeat_count, 1)
    table["note"] = [" ".join(f"w{i}" for i in rng.integers(900, size=n)) for n in word_counts]
    table.loc[599, "note"] = "one test row has a text"
    assert get_dropped(build_experiment(table, is_test)) == expected


def test_the_size_of_a_group_that_test_truncates_is_dropped():
    rng = np.random.default_rng(0)
    lifetimes = rng.integers(20, 40, 120)
    table = pd.DataFrame({"pump_id": np.repeat(np.arange(120), lifetimes)})
    table["age"] = table.groupby("pump_id").cumcount()
    table["y"] = lifetimes[table.pump_id] - table.age
    table["noise"] = rng.normal(size=len(table))
    table = table[(table.pump_id < 70) | (table.age < rng.integers(5, 20, 120)[table.pump_id])]
    links = [outfold.Siblings(on="pump_id")]
    experiment = build_experiment(table, table.pump_id >= 70, links=links, group="pump_id")
    assert sorted(get_dropped(experiment)) == [("aggregates", "pump_id"), ("join", "siblings")]
    names = {column.name for column in experiment.scopes()[0].get(Columns())}
    assert names == {"age", "noise"}


def test_a_join_that_holds_each_training_rows_own_label_is_dropped():
    table, is_test, rng = make_rows()
    table["customer"] = rng.integers(700, size=len(table))
    orders = table[~is_test][["customer", "y"]].rename(columns={"y": "amount"})
    links = [outfold.Summary("orders", on="customer")]
    experiment = build_experiment(table, is_test, {"orders": orders}, links)
    assert get_dropped(experiment) == [("join", "orders")]


@pytest.mark.parametrize("has_future", [True, False])
def test_a_join_is_dropped_only_if_it_has_events_that_test_lacks(has_future):
    table, is_test, rng = make_rows()
    table["customer"] = np.arange(len(table))
    is_new = is_test & (rng.random(len(table)) < 0.15)
    events = table[~is_new].loc[lambda rows: rows.index.repeat(3)]
    events = events[["customer"]].assign(fee=events.y + rng.normal(size=len(events)))
    if has_future:
        events = pd.concat([events, table[~is_test & (table.y > 1)][["customer"]].assign(fee=90)])
    links = [outfold.Summary("events", on="customer")]
    experiment = build_experiment(table, is_test, {"events": events}, links)
    assert get_dropped(experiment) == ([("join", "events")] if has_future else [])


def test_a_measurement_that_is_the_group_stays_a_feature():
    table, is_test, _ = make_rows(400)
    table["a"] = np.repeat(table.a[:100].to_numpy(), 4)
    experiment = build_experiment(table, is_test, group="a")
    assert "a" in {column.name for column in experiment.scopes()[0].get(Columns())}


def test_a_leak_behind_a_placeholder_test_is_dropped_when_the_real_test_arrives():
    table, is_test, rng = make_rows(600)
    table["paid"] = table.y + rng.normal(0, 0.1, 600)
    train, test = table[~is_test], table[is_test].drop(columns="y")
    options = {"metric": "rmse", "models": "linear", "trials": 1}
    result = outfold.fit(train, test[:3], **options)
    errors = result.predict(test.assign(paid=0.0)).y.to_numpy() - table.y[is_test]
    assert result.cv == pytest.approx(0.1, abs=0.03)
    assert errors.std() == pytest.approx(1, rel=0.15)
    with_constant = outfold.fit(train, test[:3].assign(paid=0.0), **options)
    assert with_constant.cv == pytest.approx(1, rel=0.15)
    with_dummies = outfold.fit(train, 0 * test[:3], **options)
    assert with_dummies.run["dropped_features"] == []


def test_a_run_stores_what_was_dropped_and_keep_flags_it(cli, download, written):
    table, is_test, rng = make_rows(600)
    table["paid"] = (table.y + rng.normal(0, 0.1, 600)).where(~is_test, 0)
    directory = download(table.rename_axis("id").reset_index(), hide=is_test)
    cli("new", "mine", "--data", directory, "--metric", "rmse")
    options = "--trials", 1, "--models", "linear"
    run = cli.json("mine", *options)
    assert "Feature check: dropped 'paid'" in cli.err
    assert "--keep 'paid'" in cli.err
    hidden_rmse = (written(run).y.astype(float) - table.y[is_test].to_numpy()).std()
    assert (run["cv"], hidden_rmse, run["flags"]) == (pytest.approx(1, abs=0.15),) * 2 + ([],)
    assert written(cli.json("predict", "mine", "--data", directory)).equals(written(run))
    kept = cli.json("mine", *options, "--keep", "paid")
    assert kept["cv"] < 0.3
    assert "'paid' failed the feature check" in kept["flags"][0]
