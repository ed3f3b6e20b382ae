"""The organisers' scoring code, and a default LightGBM as the baseline. Lower errors are better."""

from pathlib import Path

import lightgbm
import numpy as np
from sklearn import metrics

from benchmarks.downloads.files import read_submission
from benchmarks.downloads.generator import GeneratedDownload, get_clean_features
from benchmarks.downloads.population import ID, TARGET
from benchmarks.downloads.splits import DATE, IS_TEST


def convert_to_error(metric: str, score: float) -> float:
    """Return `score`, or 1 - `score` if higher values of `metric` are better."""
    return 1 - score if metric in ("auc", "accuracy", "f1") else score


def compute_error(metric: str, y_true: np.ndarray, y_pred: np.ndarray) -> float:
    """Return the error of `y_pred`, which is as `SubmissionSpec.parse_predictions` returns it."""
    if metric == "logloss":
        clipped = y_pred.clip(1e-15, 1)
        return float(-np.log(clipped[np.arange(len(y_true)), y_true] / clipped.sum(1)).mean())
    score_function = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "auc": metrics.roc_auc_score,
        "accuracy": metrics.accuracy_score,
        "f1": metrics.f1_score,
    }[metric]
    score = score_function(y_true, y_pred[:, 1] if metric == "auc" else y_pred)
    return convert_to_error(metric, float(score))


def score_submission(download: GeneratedDownload, path: Path) -> float:
    """Return the error of the submission at `path` on the hidden answers."""
    test = download.test_rows
    y_pred = download.spec.parse_predictions(read_submission(path, download.traits), test[ID])
    return compute_error(download.traits.metric, test[TARGET].to_numpy(), y_pred)


def score_baseline(download: GeneratedDownload) -> float:
    """Return the hidden error of a default LightGBM on the main table's clean columns."""
    rows, spec = download.rows, download.spec
    features = get_clean_features(rows)
    if DATE in features:
        features = features.assign(**{DATE: (rows[DATE] - rows[DATE].min()).dt.days})
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    estimator = lightgbm.LGBMClassifier if spec.classes else lightgbm.LGBMRegressor
    is_test = rows[IS_TEST]
    model = estimator(n_jobs=1, verbose=-1).fit(features[~is_test], rows[TARGET][~is_test])
    y_pred = (model.predict_proba if spec.has_probabilities else model.predict)(features[is_test])
    return compute_error(download.traits.metric, rows[TARGET][is_test].to_numpy(), y_pred)
