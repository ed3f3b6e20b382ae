from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from outfold import FeatureSelector
from outfold.selection import search
from outfold.selection.nearest import LeaveOneOut


def accuracy(x, labels, subset):
    distances = sum((x[:, f, None] - x[:, f]) ** 2 for f in sorted(subset))
    np.fill_diagonal(distances, np.inf)
    return (labels[distances.argmin(1)] == labels).mean()


def reference(x, labels, method):
    everything = set(range(x.shape[1]))
    chosen = set() if method == "forward" else everything
    path = [(chosen, accuracy(x, labels, chosen))] if chosen else []
    while len(path) < len(everything):
        options = [
            chosen ^ {f} for f in sorted(everything - chosen if method == "forward" else chosen)
        ]
        chosen = max(options, key=lambda subset: accuracy(x, labels, subset))
        path.append((chosen, accuracy(x, labels, chosen)))
    return path


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = draw(st.sampled_from([2, 9, 40, 150])), draw(st.integers(1, 7))
    x = rng.normal(size=shape).round(draw(st.sampled_from([0, 1, 9])))
    x *= 10.0 ** (draw(st.sampled_from([0, 1, 6, 30])) * rng.integers(-1, 2, shape[1]))
    x += draw(st.sampled_from([0, 1e6]))
    if draw(st.booleans()):
        x[:, rng.integers(shape[1])] = 3
        x = x[rng.integers(len(x), size=len(x))]
    return x, rng.integers(3, size=len(x))


@given(problems(), st.sampled_from(["forward", "backward"]), st.integers(1, 3))
def test_every_step_equals_plain_numpy_on_any_number_of_cores(problem, method, jobs):
    path = search(LeaveOneOut(*problem, jobs), method).path
    assert [(set(level.features), level.score) for level in path] == reference(*problem, method)
    assert all(score == accuracy(*problem, s) for level in path for s, score in level.tried)


@given(problems())
def test_exhaustive_search_finds_the_first_best_of_each_size(problem):
    for size, level in enumerate(search(LeaveOneOut(*problem), "exhaustive", size=3).path, 1):
        subsets = combinations(range(problem[0].shape[1]), size)
        assert tuple(sorted(level.features)) == max(subsets, key=lambda s: accuracy(*problem, s))


def test_more_candidates_than_a_vector_holds():
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(130, 70)).round(1), rng.integers(2, size=130)
    scorer, everything = LeaveOneOut(x, labels), set(range(70))
    assert scorer.adding((0,), range(1, 70)) == [accuracy(x, labels, {0, f}) for f in range(1, 70)]
    removed = [accuracy(x, labels, everything - {f}) for f in range(70)]
    assert scorer.removing(tuple(range(70))) == removed


def test_only_the_wider_searches_find_a_pair_that_works_only_together():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(300, 12))
    labels = (x[:, 4] > 0) ^ (x[:, 9] > 0)
    x[:, 0] += 1.5 * labels
    scorer = LeaveOneOut(x, labels)
    assert 0 in search(scorer, "forward").path[1].features
    for method in ("exhaustive", "floating"):
        assert set(search(scorer, method).path[1].features) == {4, 9}, method
    assert {4, 9} <= set(search(scorer, "both").best.features)


def test_of_equally_good_subsets_the_smaller_wins():
    x = np.repeat([[0.0], [0.1], [5], [5.1]], 3, axis=1)
    assert search(LeaveOneOut(x, np.array([0, 0, 1, 1])), "backward").best.features == (2,)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_the_transformer_is_a_proper_estimator(estimator):
    selector = FeatureSelector(estimator, size=2, cv=2)
    check_estimator(selector)
    assert selector.fit(*load_iris(return_X_y=True)).get_support()[3]
