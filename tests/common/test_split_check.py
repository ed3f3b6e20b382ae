"""Each task declares no split, so only the split check can find it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import outfold
from outfold.search import Plan
from outfold.task import Dataset, Role, Task
from outfold.validation.corrections import SplitCorrection
from outfold.validation.split_check import check_split


def make_rows(row_count=1500, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, 4)).round(4), columns=list("abcd"))
    return table.assign(y=table.a + rng.normal(size=row_count)), rng


def make_entities(entity_count=150, rows_per_entity=10):
    """Return rows whose target has an effect of their entity, and each row's entity."""
    table, rng = make_rows(entity_count * rows_per_entity)
    entities = np.repeat(np.arange(entity_count), rows_per_entity)
    table["y"] += 1.5 * rng.normal(size=entity_count)[entities]
    return table, entities, rng


def run_check(train, test, **keywords):
    keywords = {"target": "y", "metric": "rmse"} | keywords
    task = Task(train=train, test=test.drop(columns="y"), **keywords)
    return check_split(task, Dataset.of(task))


def get_crossing_fraction(dataset, cluster_ids):
    """Return the fraction of validation rows whose cluster is among their training rows."""
    cluster_ids = np.asarray(cluster_ids)[dataset.places[dataset.roles != Role.TEST]]
    splits = dataset.splitter.splits(dataset.folds())
    return np.mean([np.isin(cluster_ids[s.scored], cluster_ids[s.train]).mean() for s in splits])


@pytest.mark.parametrize("key", ["name", "serial", "text", "prefix", "composite"])
def test_entities_that_test_lacks_stay_in_one_fold(key):
    table, entities, rng = make_entities()
    words = np.array([" ".join(f"w{i}" for i in rng.integers(500, size=8)) for _ in range(150)])
    sizes = rng.integers(0, 25, (150, 3))[entities]
    table = table.assign(
        **{
            "name": {"clinic": [f"c{i}x" for i in entities]},
            "serial": {"number": entities},
            "text": {"prompt": words[entities]},
            "prefix": {"id": [f"{entity:04}_{row}" for row, entity in enumerate(entities)]},
            "composite": dict(zip(("age", "height", "weight"), sizes.T, strict=True)),
        }[key]
    )
    is_test = entities >= 110
    task, dataset, _ = run_check(
        table[~is_test], table[is_test], id="id" if "id" in table else None
    )
    assert task.time is None
    assert get_crossing_fraction(dataset, entities[~is_test]) == 0


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_oversampled_rows_are_dropped(jitter):
    table, rng = make_rows()
    table["y"] = (table.y > 1.3).astype(int)
    train, test = table[:1000], table[1000:]
    copies = pd.concat([train[train.y == 1]] * 3)
    copies[list("abcd")] += rng.normal(0, jitter, (len(copies), 4))
    task, _, _ = run_check(pd.concat([train, copies], ignore_index=True), test, metric="auc")
    assert task.train.y.sum() == pytest.approx(train.y.sum(), abs=2)
    assert (task.train.y == 0).sum() == pytest.approx((train.y == 0).sum(), abs=5)


def test_oversampled_rows_are_dropped_although_the_groups_keep_them_apart():
    table, _ = make_rows()
    table = table.assign(y=(table.y > 1.3).astype(int), site=np.arange(1500) // 25)
    train, test = table[:1000], table[1000:]
    oversampled = pd.concat([train, *[train[train.y == 1]] * 3], ignore_index=True)
    task, _, _ = run_check(oversampled, test, metric="auc", group="site")
    assert len(task.train) == 1000


def test_replicates_that_test_has_too_are_kept_and_stay_in_one_fold():
    table, rng = make_rows(500)
    originals = np.repeat(np.arange(500), 3)
    table = table.iloc[originals].reset_index(drop=True) + rng.normal(0, 0.01, (1500, 5))
    task, dataset, _ = run_check(table[:1050], table[1050:])
    assert len(task.train) == 1050
    assert get_crossing_fraction(dataset, originals[:1050]) < 0.01


def test_edited_copies_of_a_text_stay_in_one_fold():
    rng = np.random.default_rng(0)
    texts, originals = rng.integers(3000, size=(400, 25)), np.repeat(np.arange(400), 3)
    notes = [" ".join(f"w{i}" for i in [*texts[o], *rng.integers(3000, size=2)]) for o in originals]
    table = pd.DataFrame({"note": notes, "y": rng.normal(size=400)[originals]})
    _, dataset, _ = run_check(table[:900], table[900:])
    assert get_crossing_fraction(dataset, originals[:900]) < 0.01


def test_no_fold_trains_on_extra_rows_that_nearly_copy_its_validation_rows():
    table, rng = make_rows()
    train, test = table[:1000], table[1000:]
    extra = train + rng.normal(0, 0.005, train.shape)
    task, dataset, _ = run_check(train, test, extra=extra)
    assert len(task.train) == 1000
    assert get_crossing_fraction(dataset, np.tile(np.arange(1000), 2)) < 0.01


def test_only_the_final_fit_trains_on_pseudo_labelled_test_rows():
    table, _ = make_rows(300)
    _, dataset, _ = run_check(table[:200], table[200:], extra=table[200:])
    *fold_fits, final_fit = Plan.of(dataset, dataset.folds()).fits
    assert {int(fit.train.max()) < 200 for fit in fold_fits} == {True}
    assert len(final_fit.train) == 300


def make_map():
    table, rng = make_rows(4000)
    table["east"], table["north"] = rng.uniform(0, 8, (2, 4000))
    table["y"] += 2 * np.sin(3 * table.east) * np.cos(2.5 * table.north)
    blocks = 8 * table.east.astype(int) + table.north.astype(int)
    return table, (rng.random(64) < 0.3)[blocks]


def test_spatial_blocks_reproduce_the_distance_from_test_to_train():
    from scipy.spatial import KDTree

    table, is_test = make_map()
    task, dataset, _ = run_check(table[~is_test], table[is_test])
    points = task.table[["east", "north"]].to_numpy()[dataset.places]

    def compute_distance(train_rows, rows):
        return np.median(KDTree(points[train_rows]).query(points[rows])[0])

    expected = compute_distance(dataset.rows(Role.TRAIN), dataset.rows(Role.TEST))
    actual = np.mean([compute_distance(*s) for s in dataset.splitter.splits(dataset.folds())])
    assert actual == pytest.approx(expected, rel=0.3)


def make_drifting_rows():
    table, rng = make_rows()
    table["y"] += rng.normal(0, 0.3, 1500).cumsum()
    return table.assign(date=pd.Timestamp("2023-01-01") + pd.to_timedelta(range(0, 7500, 5), "h"))


def test_later_test_rows_give_folds_in_time_order():
    table = make_drifting_rows()
    table.loc[[7, 1400], "date"] = pd.NaT
    task, _, _ = run_check(table[:1200], table[1200:])
    assert (task.time, task.gaps, task.entity) == ("date", False, None)


def test_test_rows_in_gaps_give_blocks_of_time():
    table = make_drifting_rows()
    is_test = table.date.dt.day > 20
    task, _, _ = run_check(table[~is_test], table[is_test])
    assert (task.time, task.gaps) == ("date", True)


def test_each_entitys_last_rows_give_time_within_entity():
    table, entities, rng = make_entities(50, 30)
    steps = np.tile(np.arange(30), 50)
    days = rng.integers(300, size=50)[entities] + steps
    table = table.assign(user=[f"u{i}" for i in entities], day=days)
    task, _, _ = run_check(table[steps < 24], table[steps >= 24])
    assert (task.time, task.entity) == ("day", "user")


def test_a_date_that_was_taken_for_the_group_becomes_the_time():
    table = make_drifting_rows().assign(date=lambda rows: rows.date.dt.floor("D"))
    task, _, _ = run_check(table[:1200], table[1200:], group="date")
    assert (task.time, task.group) == ("date", None)


def test_a_placeholder_test_is_decided_from_train_alone():
    table, entities, _ = make_entities()
    table["patient_id"] = entities
    task, _, (correction,) = run_check(table, table[:20])
    assert task.group == "patient_id"
    assert "20 rows are copies of training rows" in correction.reason
    drifting = make_drifting_rows()
    assert run_check(drifting, drifting[:20])[0].time == "date"


def test_oversampling_is_detected_behind_a_placeholder_test():
    table, _ = make_rows()
    table["y"] = (table.y > 1.3).astype(int)
    oversampled = pd.concat([table[3:], *[table[3:].query("y == 1")] * 3], ignore_index=True)
    assert len(run_check(oversampled, table[:3], metric="auc")[0].train) == 1497


def test_copies_that_differ_only_in_a_column_that_test_lacks_are_dropped():
    table, rng = make_rows()
    table = table.assign(y=(table.y > 1.3).astype(int), day=np.arange(1500) // 30)
    train = pd.concat([table[:1200], *[table[:1200].query("y == 1")] * 3], ignore_index=True)
    train["paid"] = train.y + rng.normal(0, 0.1, len(train))
    task, _, _ = run_check(train, table[1200:].assign(paid=0.0), metric="auc", time="day")
    assert len(task.train) == 1200


def make_valid_splits():
    table, entities, rng = make_entities()
    is_random = rng.random(1500) < 0.3
    plain, _ = make_rows()
    discrete = plain.assign(**{name: plain[name].round() for name in "abcd"})
    return {
        "shared entities": (table.assign(user_id=entities), is_random),
        "new entities without an effect": (plain.assign(user_id=entities), entities >= 110),
        "natural duplicates": (discrete, is_random),
        "shifted population": (plain, plain.a + rng.normal(size=1500) > 0.7),
        "random dates": (make_drifting_rows(), is_random),
        "random points on a map": (make_map()[0][:1500], is_random),
        "three rows of known entities": (table.assign(user_id=entities), plain.index % 500 == 0),
    }


@pytest.mark.parametrize("name", list(make_valid_splits()))
def test_a_valid_split_is_unchanged(name):
    table, is_test = make_valid_splits()[name]
    assert run_check(table[~is_test], table[is_test])[2] == []


def test_corrections_ignore_the_order_of_rows_and_survive_storage():
    table, rng = make_rows(500)
    table = pd.concat([table] * 3).sort_index(ignore_index=True) + rng.normal(0, 0.01, (1500, 5))
    table = table.assign(id=range(1500))
    task, dataset, (correction,) = run_check(table[:1050], table[1050:], id="id")
    shuffled = replace(task, train=task.train.sample(frac=1, random_state=0), cluster_rules=())
    restored = SplitCorrection.from_record(correction.to_record()).apply(shuffled)
    np.testing.assert_array_equal(Dataset.of(restored).folds().ids, dataset.folds().ids)


def test_the_check_acts_on_an_edited_train_script_and_predict_repeats_it(
    cli, download, edit, written
):
    table, entities, _ = make_entities(80, 5)
    table = table.assign(clinic=[f"c{i}x" for i in entities]).rename_axis("id").reset_index()
    directory = download(table)
    cli("new", "mine", "--data", directory, "--metric", "rmse")
    edit("group='clinic',", "")
    run = cli.json("mine", "--trials", 1, "--models", "linear")
    assert "Split check: 100% of validation rows but 0% of test rows" in cli.err
    assert "5 folds grouped by clinic" in cli.err
    assert written(cli.json("predict", "mine", "--data", directory)).equals(written(run))


def test_fit_keeps_random_folds_on_request():
    table, entities, _ = make_entities(80, 5)
    table["clinic"] = [f"c{i}x" for i in entities]
    options = {"metric": "rmse", "models": "linear", "trials": 1, "random_cut": True}
    result = outfold.fit(table[:300], table[300:].drop(columns="y"), **options)
    assert result.run["folds"] == "5 folds stratified at random"
