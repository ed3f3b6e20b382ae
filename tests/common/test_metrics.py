"""Every built-in metric equals scikit-learn's or its formula, with and without weights."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as theirs

from outfold.metrics import METRICS, Truth, get_metric, own_metric
from outfold.support.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SEEDED = settings(max_examples=8)
ROWS = 60


def weights_from(rng, weighted):
    return rng.integers(1, 5, ROWS).astype(float) if weighted else None


def each_target(function):
    """For a metric that scikit-learn has for one target only."""

    def mean(y, answers, **options):
        pairs = zip(y.reshape(ROWS, -1).T, answers.reshape(ROWS, -1).T, strict=True)
        return np.mean([function(*pair, **options) for pair in pairs])

    return mean


def repeated(function):
    """For a formula without weights: a whole weight is that many copies of the row."""

    def weighted(*columns, sample_weight):
        copies = 1 if sample_weight is None else sample_weight.astype(int)
        return function(*(np.repeat(values, copies, axis=0) for values in columns))

    return weighted


def f1(average):
    return partial(theirs.f1_score, average=average, zero_division=0)


def gini(y, scores):
    """Kaggle's: the area under the Lorenz curve, against that of a perfect order."""
    area = lambda order: np.sum((y - y.mean()) * stats.rankdata(order))  # noqa: E731
    return area(scores) / area(y)


def rmspe(y, answers):
    return np.sqrt(np.mean((1 - answers[y != 0] / y[y != 0]) ** 2))


def smape(y, answers):
    return 200 * np.mean(abs(y - answers) / (abs(y) + abs(answers)).clip(1e-99))


ANY, ONE_OR_SEVERAL = ("binary", "multiclass", "several"), ("binary", "several")
OF_LABELS = {
    "accuracy": (theirs.accuracy_score, ANY),
    "balanced_accuracy": (each_target(theirs.balanced_accuracy_score), ANY),
    "mcc": (each_target(theirs.matthews_corrcoef), ANY),
    "f1": (each_target(f1("binary")), ONE_OR_SEVERAL),
    "micro_f1": (f1("micro"), ANY),
    "macro_f1": (f1("macro"), ANY),
    "weighted_f1": (f1("weighted"), ANY),
    "samples_f1": (f1("samples"), ("several",)),
}
OF_PROBABILITIES = {
    "auc": each_target(theirs.roc_auc_score),
    "gini": each_target(repeated(gini)),
    "average_precision": each_target(theirs.average_precision_score),
    "logloss": each_target(theirs.log_loss),
    "brier": each_target(theirs.brier_score_loss),
}
OF_NUMBERS = {
    "rmse": theirs.root_mean_squared_error,
    "mse": theirs.mean_squared_error,
    "rmsle": theirs.root_mean_squared_log_error,
    "mae": theirs.mean_absolute_error,
    "mape": theirs.mean_absolute_percentage_error,
    "r2": theirs.r2_score,
    "medae": repeated(theirs.median_absolute_error),
    "rmspe": each_target(repeated(rmspe)),
    "smape": repeated(smape),
    "pearson": each_target(repeated(lambda y, p: stats.pearsonr(y, p)[0])),
    "spearman": each_target(repeated(lambda y, p: stats.spearmanr(y, p)[0])),
    "gini_of_numbers": each_target(repeated(gini)),
    "qwk": each_target(partial(theirs.cohen_kappa_score, weights="quadratic", labels=range(9))),
}
cases = given(seed=st.integers(0, 9999), weighted=st.booleans())


def test_every_metric_is_checked_here():
    assert {*OF_LABELS, *OF_PROBABILITIES, *OF_NUMBERS, "ndcg", "concordance"} == set(METRICS)


@pytest.mark.parametrize(("name", "kind"), [(n, k) for n in OF_LABELS for k in OF_LABELS[n][1]])
@SEEDED
@cases
def test_metrics_of_labels(name, kind, seed, weighted):
    rng = np.random.default_rng(seed)
    shape = (2, ROWS, 3) if kind == "several" else (2, ROWS)
    y, answers = rng.integers(4, size=shape) if kind == "multiclass" else rng.random(shape) < 0.3
    coded = [
        np.eye(5)[v] if kind == "multiclass" else v.reshape(ROWS, -1) * 1.0 for v in (y, answers)
    ]
    truth = Truth(coded[0], kind == "multiclass", weights_from(rng, weighted))
    expected = OF_LABELS[name][0](y * 1, answers * 1, sample_weight=truth.weights)
    assert METRICS[name].score(truth, coded[1]) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("kind", ANY)
@pytest.mark.parametrize("name", OF_PROBABILITIES)
@SEEDED
@cases
def test_metrics_of_probabilities(name, kind, seed, weighted):
    rng = np.random.default_rng(seed)
    proba = rng.integers(1, 9, (ROWS, 1 if kind == "binary" else 3)) / 10
    y, weights = (rng.random(proba.shape) < proba) * 1.0, weights_from(rng, weighted)
    function = OF_PROBABILITIES[name]
    if kind == "multiclass":
        y, proba = np.eye(3)[rng.integers(3, size=ROWS)], proba / proba.sum(1, keepdims=True)
        function = theirs.log_loss if name == "logloss" else function
    expected = function(y, proba, sample_weight=weights) * (
        3 if (name, kind) == ("brier", "multiclass") else 1
    )
    assert METRICS[name].score(Truth(y, kind == "multiclass", weights), proba) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("targets", [1, 3])
@pytest.mark.parametrize("name", OF_NUMBERS)
@SEEDED
@cases
def test_metrics_of_numbers(name, targets, seed, weighted):
    rng = np.random.default_rng(seed)
    y, answers = rng.integers(seed % 2, 9, (2, ROWS, targets)).astype(float)
    truth = Truth(y, weights=weights_from(rng, weighted))
    expected = OF_NUMBERS[name](y, answers, sample_weight=truth.weights)
    assert METRICS[name].score(truth, answers) == pytest.approx(expected)


@SEEDED
@cases
def test_pinball_and_the_interval_score(seed, weighted):
    rng = np.random.default_rng(seed)
    y, ends = rng.normal(size=(ROWS, 1)), np.sort(rng.normal(size=(ROWS, 2)))
    truth = Truth(y, weights=weights_from(rng, weighted))
    pinball = partial(theirs.mean_pinball_loss, y, sample_weight=truth.weights)
    expected = (pinball(ends[:, 0], alpha=0.1) + pinball(ends[:, 1], alpha=0.7)) / 2
    assert get_metric("pinball@0.1,0.7").score(truth, ends) == pytest.approx(expected)
    winkler = np.ptp(ends, axis=1) + 2 / 0.2 * abs(y[:, 0] - y[:, 0].clip(*ends.T))
    assert get_metric("interval@0.8").score(truth, ends) == pytest.approx(
        np.average(winkler, weights=truth.weights)
    )


@pytest.mark.parametrize("top", [None, 3])
@SEEDED
@cases
def test_ndcg(top, seed, weighted):
    rng = np.random.default_rng(seed)
    gains, scores = rng.integers(3, size=(2, 10, 6)).astype(float)
    weights, order = rng.random(10) if weighted else np.ones(10), rng.permutation(ROWS)
    truth = Truth(gains.reshape(-1, 1), False, weights.repeat(6), np.arange(ROWS) // 6).take(order)
    found = get_metric(f"ndcg@{top}" if top else "ndcg").score(truth, scores.reshape(-1, 1)[order])
    assert found == pytest.approx(theirs.ndcg_score(gains, scores, k=top, sample_weight=weights))


@SEEDED
@cases
def test_concordance(seed, weighted):
    rng = np.random.default_rng(seed)
    (times, risks), events = rng.integers(12, size=(2, ROWS, 1)), rng.random((ROWS, 1)) < 0.6
    truth = Truth(np.hstack([times, events]).astype(float), weights=weights_from(rng, weighted))
    first = events & ((times < times.T) | ((times == times.T) & ~events.T))
    pairs = first * np.outer(truth.each_weight, truth.each_weight)
    expected = (pairs * (np.sign(risks - risks.T) + 1) / 2).sum() / pairs.sum()
    assert get_metric("c-index").score(truth, risks.astype(float)) == pytest.approx(expected)


def test_map_at_k_for_one_label_and_for_sets():
    proba, score = np.array([[0.5, 0.3, 0.2]] * 3), get_metric("MAP@2").score
    assert score(Truth(np.eye(3), True), proba) == pytest.approx((1 + 0.5 + 0) / 3)
    sets = Truth(np.array([[1, 1, 1], [0, 1, 1], [0, 0, 0.0]]), weights=np.array([1, 2, 1.0]))
    assert score(sets, proba) == pytest.approx((1 + 2 * 0.25 + 0) / 4)


def test_an_own_metric_gets_flat_arrays_and_borrows_a_rule():
    metric = own_metric(theirs.max_error, like="mae", maximise=False)
    assert metric.score(Truth(np.array([[1.0], [5]])), np.array([[2.0], [9]])) == 4
    assert (metric.absolute, metric.sign) == (True, -1)


def test_an_unknown_metric_suggests_a_known_one():
    with pytest.raises(InputError, match="Did you mean 'rmsle'"):
        get_metric("rmslee")
