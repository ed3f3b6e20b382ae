"""Each metric is trained for and decided so that its own value is best."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as theirs

import outfold
from outfold.metrics import METRICS, Truth, get_metric
from outfold.scoring.decision import decide
from outfold.scoring.scorer import Scorer
from outfold.task import Target

QUICK = {"target": "y", "models": "linear", "trials": 1, "folds": 2}
BINARY = Target(["y"], "binary", ["0", "1"], "binary")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("metric", "shift"), [("mape", 1), ("rmspe", 1.5)])
@pytest.mark.parametrize(("spread", "noise"), [(0.5, 1.0), (2, 0.3)])
def test_relative_errors_come_near_the_best_possible(rng, metric, shift, spread, noise):
    level = spread * rng.normal(size=4000)
    table = pd.DataFrame({"x": level, "y": np.exp(level + noise * rng.normal(size=4000))})
    result = outfold.fit(table[:2500], table[2500:], metric=metric, **QUICK | {"models": "splines"})
    best = np.exp(level[2500:, None] - shift * noise**2)
    assert result.run["test_score"] < 1.1 * get_metric(metric).score(
        Truth(table[["y"]][2500:].to_numpy()), best
    )


def test_a_threshold_reaches_the_rarest_class(rng):
    truth = (np.arange(60_000) % 4000 == 0)[:, None] * 1.0
    proba = np.where(truth == 1, 0.9, 0.01) * rng.uniform(0.3, 1, truth.shape)
    answers = decide(METRICS["f1"], BINARY, Truth(truth), proba).apply(proba, BINARY)
    np.testing.assert_array_equal(answers, truth)


def test_each_target_gets_its_own_threshold(rng):
    proba = rng.random((5000, 2)) * [0.1, 1]
    truth, target = (
        (rng.random(proba.shape) < proba) * 1.0,
        Target(["a", "b"], "binary", [], "binary"),
    )
    decision = decide(METRICS["balanced_accuracy"], target, Truth(truth), proba)
    assert np.ravel(decision.values) == pytest.approx([0.05, 0.5], rel=0.3)


@pytest.mark.parametrize(
    "metric", ["rmse", "mae", "smape", "mape", "rmsle", "logloss", "accuracy", "f1"]
)
def test_no_run_ends_worse_than_the_best_constant(rng, metric):
    y = np.exp(rng.normal(size=200)) if METRICS[metric].kind == "numbers" else rng.random(200) < 0.7
    table = pd.DataFrame(rng.normal(size=(200, 40))).add_prefix("x").assign(y=y * 1.0)
    result, truth = (
        outfold.fit(table, table[:5], metric=metric, **QUICK),
        Truth(table[["y"]].to_numpy()),
    )
    tried = (
        [0, 1]
        if metric in ("accuracy", "f1")
        else np.linspace(0.01, 0.99 if metric == "logloss" else 3, 200)
    )
    scores = [
        METRICS[metric].sign * METRICS[metric].score(truth, np.full((200, 1), c)) for c in tried
    ]
    assert METRICS[metric].sign * result.cv >= max(scores) - 1e-3 * abs(max(scores))
    is_constant = pd.read_csv(result.submission).y.nunique() == 1
    assert is_constant or result.run["decision"]["rule"] != "constant"


def test_another_metric_is_scored_on_its_own_sort_of_answers(rng):
    proba, rows = rng.beta(1, 3, (3000, 1)), np.arange(3000)
    truth = (rng.random(proba.shape) < proba) * 1.0
    scorer = Scorer(METRICS["accuracy"], BINARY, Truth(truth), rows % 5, rows)
    found = scorer.also(METRICS["auc"], proba, scorer.answers(proba))
    assert found == pytest.approx(theirs.roc_auc_score(truth, proba))


def test_a_score_weight_weighs_the_score_and_the_training(table):
    table["holiday"] = np.arange(600) % 2 == 0
    table["y"] += 4 * table.holiday
    result = outfold.fit(
        table, table[:99], metric="rmse", score_weight={"holiday": 9}, drop="holiday", **QUICK
    )
    weights = np.where(table.holiday, 9, 1)
    assert result.cv == pytest.approx(
        theirs.root_mean_squared_error(table.y, result.oof.y, sample_weight=weights)
    )
    assert (result.oof.y - table.y)[table.holiday].mean() == pytest.approx(-0.4, abs=0.15)


def test_an_own_metric_can_read_the_scored_rows(table):
    def worst_colour(truth, answers, table):
        return pd.Series(abs(truth - answers)).groupby(table["colour"]).mean().max()

    table = table.sample(frac=1, random_state=0, ignore_index=True)
    result = outfold.fit(
        table,
        table[:9],
        metric=outfold.own_metric(worst_colour, like="rmse", maximise=False),
        **QUICK,
    )
    assert result.cv == pytest.approx(worst_colour(table.y, result.oof.y, table))


def test_ndcg_ranks_within_a_group(table):
    table = table.assign(search=np.arange(600) // 6, y=table.y.round().clip(0))
    result = outfold.fit(table, table[:12], metric="ndcg@3", group="search", **QUICK)
    gains, scores = (values.to_numpy().reshape(-1, 6) for values in (table.y, result.oof.y.clip(0)))
    assert result.cv == pytest.approx(theirs.ndcg_score(gains, scores, k=3), abs=0.01)
    assert result.interval[0] > 0.9


def test_concordance_gives_more_risk_to_earlier_events(table, rng):
    lives, censoring = rng.exponential(np.exp(-2 * table.a)), rng.exponential(2, 600)
    table = table.drop(columns="y").assign(
        died=(lives < censoring) * 1, time=np.minimum(lives, censoring)
    )
    result = outfold.fit(
        table[:450], table[450:], metric="concordance", **QUICK | {"target": ["died", "time"]}
    )
    assert min(result.cv, result.run["test_score"]) > 0.8
    assert pd.read_csv(result.submission).risk.corr(table.a[450:].reset_index(drop=True)) > 0.9
