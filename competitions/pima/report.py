"""The write-up's pictures and its table, with every fit inside this run's first folds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from competitions.pima import pipelines
from competitions.pima.baselines import CLASSIFIERS, FEATURE_SETS
from competitions.pima.patients import MEASUREMENTS
from outfold.metrics import Truth
from outfold.metrics.ranks import auc
from outfold.report import Section, Subject
from outfold.report.errors import confusion
from outfold.support.plotting import canvas

Array = np.ndarray


def sections(subject: Subject) -> Iterator[Section]:
    scorer, rows = subject.board.scorer, subject.loaded.dataset.places[subject.scored]
    table = subject.task.table[MEASUREMENTS].iloc[rows]
    x, y, folds = (
        table.to_numpy(),
        scorer.truth.values[:, 0].astype(int),
        PredefinedSplit(scorer.fold_ids % 5),
    )
    scaled = pipelines.plain("logistic", "raw")[:-1].fit_transform(x)
    yield Section("A benchmark", "Nothing on this page is a diagnostic tool or medical advice.")
    yield _missing_and_components(table, scaled, y)
    yield _elimination(scaled, y)
    yield from _models(x, y, folds)
    yield _depth(scaled, y, folds)


def _missing_and_components(table: pd.DataFrame, scaled: Array, y: Array) -> Section:
    picture, (left, middle, right) = canvas(3)
    (100 * table.isna().mean())[::-1].plot.barh(ax=left, title="Missing, %")
    pca = PCA().fit(scaled)
    middle.plot(range(1, 9), 100 * pca.explained_variance_ratio_.cumsum(), marker="o")
    middle.set(title="Variance explained, %", xlabel="components")
    for outcome, label in enumerate(("no diabetes", "diabetes")):
        right.scatter(*pca.transform(scaled)[y == outcome, :2].T, s=8, alpha=0.6, label=label)
    right.set(title="The first two components")
    right.legend()
    return Section("Missing values and PCA", "Impossible zeros count as missing.", picture)


def _elimination(scaled: Array, y: Array) -> Section:
    orders = []
    for selector in pipelines.eliminators(1):
        path = [set(level.features) for level in selector.fit(scaled, y).selection_.path]
        orders.append(
            [MEASUREMENTS[(a - b).pop()] for a, b in zip(path, [*path[1:], set()], strict=True)]
        )
    rows = list(zip(range(1, 9), *orders, strict=True))
    header = ["leaves", "by logistic regression", "by six neighbours"]
    return Section("The elimination order", "The last to leave matters most.", None, header, rows)


def _models(x: Array, y: Array, folds: Any) -> Iterator[Section]:
    scores = {(c, f): np.empty(len(y)) for c in CLASSIFIERS for f in FEATURE_SETS}
    for known, held in folds.split():
        for features in FEATURE_SETS:
            steps = pipelines.plain("logistic", features)[:-1].fit(x[known], y[known])
            for name in CLASSIFIERS:
                model = pipelines.plain(name, features)[-1].set_params(**_seed(name))
                model.fit(steps.transform(x[known]), y[known])
                scores[name, features][held] = _margin(model, steps.transform(x[held]))

    def cell(margins: Array) -> str:
        return f"{auc(Truth(y[:, None]), margins[:, None]):.3f} / {((margins > 0) == y).mean():.1%}"

    rows = [(name, *(cell(scores[name, f]) for f in FEATURE_SETS)) for name in CLASSIFIERS]
    header = ["AUC / accuracy", "raw", "PCA", "eliminated"]
    yield Section("Six models on three feature sets", "Out of fold.", None, header, rows)
    picture, panels = canvas(6, height=2)
    for axes, name in zip(panels, CLASSIFIERS, strict=True):
        confusion(axes, y, (scores[name, "raw"] > 0).astype(int), ["0", "1"])
        axes.set_title(name)
    yield Section("Their confusion matrices", "On the raw features.", picture)


def _seed(name: str) -> dict[str, int]:
    return {"random_state": 0} if name.endswith("tree") else {}


def _margin(model: Any, x: Array) -> Array:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(x)[:, 1] - 0.5
    return model.decision_function(x)


def _depth(scaled: Array, y: Array, folds: Any) -> Section:
    picture, (axes,) = canvas()
    depths = range(1, 11)

    def mark(criterion: str, depth: int, seed: int) -> float:
        tree = DecisionTreeClassifier(
            criterion=criterion, max_depth=depth, max_features=0.6, random_state=seed
        )
        return auc(
            Truth(y[:, None]),
            cross_val_predict(tree, scaled, y, cv=folds, method="predict_proba")[:, 1:],
        )

    for criterion in ("entropy", "gini"):
        marks = np.array([[mark(criterion, depth, seed) for seed in range(6)] for depth in depths])
        mean, spread = marks.mean(1), marks.std(1)
        axes.plot(depths, mean, marker="o", ms=3, label=criterion)
        axes.fill_between(depths, mean - spread, mean + spread, alpha=0.2)
    axes.set(xlabel="depth", ylabel="out-of-fold AUC")
    axes.legend()
    return Section(
        "Tree depth against variance", "Bands are one standard deviation over seeds.", picture
    )
