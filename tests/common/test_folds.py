import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from outfold.splitting import Split, Splitter
from outfold.support.errors import InputError
from outfold.task import Dataset, Task
from outfold.workflow.folding import adopt_folds

pytestmark = pytest.mark.usefixtures("repeats")
KEYS = st.lists(st.integers(0, 12), min_size=8, max_size=60)


def task_of(keys, test_keys=(99,), **options):
    train = pd.DataFrame({"key": keys, "x": range(len(keys)), "y": np.arange(len(keys)) % 2})
    test = pd.DataFrame({"key": test_keys, "x": 0})
    return Dataset.of(Task(train=train, test=test, target="y", metric="auc", **options))


def splits(dataset, *options):
    return list(dataset.splitter.splits(dataset.folds(*options)))


@given(KEYS, st.integers(2, 7), st.integers(0, 9))
def test_no_group_is_on_both_sides_and_no_fold_is_empty(keys, count, seed):
    assume(len(set(keys)) > 1)
    made, keys = splits(task_of(keys, group="key"), count, seed), np.array(keys)
    assert len(made) == min(count, len(set(keys)))
    for train, scored in made:
        assert len(train) + len(scored) == len(keys)
        assert not set(keys[train]) & set(keys[scored])


@given(KEYS, st.integers(2, 5))
def test_no_future_is_trained_on(keys, count):
    assume(len(set(keys)) > 2)
    made, keys = splits(task_of(keys, time="key"), count), np.array(keys)
    assert all(keys[train].max() < keys[scored].min() for train, scored in made)
    assert keys[made[-1].scored].max() == keys.max()


def test_too_few_groups_give_fewer_folds_and_say_so():
    assert "3 folds grouped by key" in (
        said := task_of([1, 2, 3] * 9, group="key").folds().description
    )
    assert "too few for 5 folds" in said


def test_folds_are_stratified_repeated_on_small_data_and_moved_by_their_seed():
    task = task_of(range(100))
    folds = task.folds()
    assert folds.ids.shape == (100, 3)
    assert {task.truth[scored].mean() for _, scored in splits(task)} == {0.5}
    assert folds.ids.tolist() == task.folds().ids.tolist() != task.folds(seed=1).ids.tolist()


def test_gaps_in_time_give_consecutive_blocks_of_each_stretch():
    task = task_of([*range(10), *range(20, 30)], test_keys=[12, 35], time="key", gaps=True)
    assert task.folds().ids[:, 0].tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4] * 2


def test_extra_rows_are_never_scored_and_copies_never_trained_on():
    extra = pd.DataFrame({"key": [3, 50], "x": [3, 50], "y": [1, 0]})
    dataset = task_of(range(20), extra=extra, untrained=np.arange(20) == 7)
    made = [(set(dataset.places[train]), set(scored)) for train, scored in splits(dataset)]
    assert set.union(*(scored for _, scored in made)) == set(range(20))
    assert all(21 in train and not {7, 20} & train for train, _ in made)


def test_extra_rows_that_match_by_chance_are_no_copies():
    rng = np.random.default_rng(0)

    def kept(labels):
        train, extra = (pd.DataFrame({"a": rng.integers(5, size=500), "y": labels()}) for _ in "ab")
        task = Task(train=train, test=train[:5], extra=extra, target="y", metric="rmse")
        return Dataset.of(task).splitter.trainable[500:].sum()

    assert kept(lambda: rng.normal(size=500)) == kept(lambda: rng.integers(2, size=500)) == 500


@given(st.integers(0, 99), st.sampled_from([1, 60]), st.booleans())
def test_groups_and_time_hold_together_in_outer_and_inner_splits(seed, lifetime, gaps):
    rng = np.random.default_rng(seed)
    times = rng.integers(60, size=600).astype(float)
    groups = rng.integers(20, size=600) + 20 * (times // lifetime).astype(int)
    splitter = Splitter(
        np.ones(600, bool), groups, times, test_times=np.arange(60.0, 70), gaps=gaps
    )
    outer = list(splitter.splits(splitter.folds(np.zeros((600, 1)))))
    rows = outer[-1].train
    inner = [Split(rows[a], rows[b]) for a, b in splitter.inner(rows, 4, seed).splits()]
    for train, scored in [*outer, *inner, splitter.holdout(rows, seed)]:
        assert not set(groups[train]) & set(groups[scored])
        assert gaps or times[train].max() < times[scored].min()
    assert inner
    assert sum(len(scored) for _, scored in outer) == (600 if gaps else (times >= 30).sum())


def test_adopted_folds_are_joined_by_id():
    task = task_of(range(6), id="key")
    given = pd.DataFrame({"key": list("543210"), "fold": list("221100")})
    assert adopt_folds(task, given).ids[:, 0].tolist() == [0, 0, 1, 1, 2, 2]
    with pytest.raises(InputError, match="no row for key 5"):
        adopt_folds(task, given[1:])
