"""Fit one peer on one case, with the help that a competent user would give it.

Runs in the peer's own environment: run_peer.py PEER CASE FOLDER SECONDS OUT
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cases import CASES, Case, read_text

PRESETS = {"autogluon": "best_quality", "autogluon-v150": "best_quality_v150"}


def autogluon(peer: str, x: pd.DataFrame, y: pd.Series, metric: str, seconds: float) -> Any:
    from autogluon.tabular import TabularPredictor

    names = {"rmse": "root_mean_squared_error", "auc": "roc_auc", "logloss": "log_loss"}
    predictor = TabularPredictor(
        label="label_",
        problem_type="regression" if metric == "rmse" else None,
        eval_metric=names.get(metric, metric),
        path=tempfile.mkdtemp(dir="."),
        verbosity=1,
    )
    return predictor.fit(
        x.assign(label_=y),
        presets=PRESETS[peer],
        time_limit=seconds,
        num_stack_levels=0,
        dynamic_stacking=False,
    )


def flaml(peer: str, x: pd.DataFrame, y: pd.Series, metric: str, seconds: float) -> Any:
    from flaml import AutoML

    automl = AutoML()
    automl.fit(
        x,
        y,
        task="regression" if metric == "rmse" else "classification",
        metric={"auc": "roc_auc", "logloss": "log_loss"}.get(metric, metric),
        time_budget=seconds,
        verbose=1,
    )
    return automl


def features(case: Case, table: pd.DataFrame, columns: pd.Index) -> pd.DataFrame:
    x = table[columns].drop(columns=case.id)
    if case.date:
        date = pd.to_datetime(table[case.date]).dt
        x = x.assign(year=date.year, month=date.month, hour=date.hour, weekday=date.day_of_week)
    return x


def answer(
    peer: str, metric: str, x: pd.DataFrame, y: pd.Series, x_test: pd.DataFrame, seconds: float
) -> dict[str, Any]:
    fit = flaml if peer == "flaml" else autogluon
    name = str(y.name)
    if metric == "rmsle":
        return {name: np.expm1(fit(peer, x, np.log1p(y), "rmse", seconds).predict(x_test)).clip(0)}
    if metric == "qwk":
        scores = np.asarray(fit(peer, x, y, "rmse", seconds).predict(x_test))
        shares = y.value_counts(normalize=True).sort_index()
        cuts = np.quantile(scores, shares.cumsum().to_numpy()[:-1])
        return {name: shares.index[np.searchsorted(cuts, scores)]}
    model = fit(peer, x, y, metric, seconds)
    if metric in ("accuracy", "f1"):
        return {name: np.asarray(model.predict(x_test)).astype(y.dtype)}
    chances = np.asarray(model.predict_proba(x_test))
    if metric == "auc":
        return {name: chances[:, 1]}
    return {f"{name}_{label}": chances[:, i] for i, label in enumerate(sorted(y.unique()))}


def main(peer: str, case: Case, folder: Path, seconds: float, out: Path) -> None:
    train, test = pd.read_csv(folder / "train.csv"), pd.read_csv(folder / "test.csv")
    x, x_test = features(case, train, test.columns), features(case, test, test.columns)
    submission = read_text(folder / "test.csv")[[case.id]]
    for target in case.targets:
        share = seconds / len(case.targets)
        submission = submission.assign(**answer(peer, case.metric, x, train[target], x_test, share))
    submission.to_csv(out, index=False)


if __name__ == "__main__":
    peer, name, folder, seconds, out = sys.argv[1:]
    main(peer, CASES[name], Path(folder), float(seconds), Path(out))
