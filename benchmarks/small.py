"""Abalone and Pima, scored on outer folds whose answers are hidden from the run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import ROOT, described, dispatch, workspace
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

NEVER_ZERO = ["Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI"]


def _outer(name: str, table: pd.DataFrame, splitter: Any, *options: object) -> Iterator[Any]:
    for known, held in splitter.split(table, table.iloc[:, -1]):
        with workspace() as space:
            (folder := space.home / "cut").mkdir()
            table.iloc[known].to_csv(folder / "train.csv", index=False)
            table.iloc[held, :-1].to_csv(folder / "test.csv", index=False)
            run = space.json(name, "--data", folder, *options)
            yield table.iloc[known], table.iloc[held], pd.read_csv(run["submission"]).iloc[:, 1]


def abalone(*cuts: str) -> None:
    """Five outer folds at 20 s each, for each seed given."""
    from competitions.abalone.shells import COLUMNS

    table = pd.read_csv(ROOT / "competitions/abalone/data/abalone.data", names=COLUMNS)
    for cut in map(int, cuts or (0, 1, 2)):
        folds = _outer("abalone", table, KFold(5, shuffle=True, random_state=cut), "--budget", 20)
        scores = [root_mean_squared_error(held.Rings, given) for _, held, given in folds]
        print(f"cut {cut}: mean RMSE {np.mean(scores):.4f}, by fold {np.round(scores, 3)}")


def pima(*cuts: str) -> None:
    """Five outer folds at the default budget, beside logistic regression, for each seed given."""
    table = pd.read_csv(ROOT / "competitions/pima/data/pima.csv")
    plain = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
    means = []
    for cut in map(int, cuts or (0, 1, 2)):
        scores = []
        for *parts, given in _outer(
            "pima", table, StratifiedKFold(5, shuffle=True, random_state=cut)
        ):
            x, new = (p.iloc[:, :-1].replace(dict.fromkeys(NEVER_ZERO, 0), np.nan) for p in parts)
            theirs = plain.fit(x, parts[0].Outcome).predict_proba(new)[:, 1]
            scores.append([roc_auc_score(parts[1].Outcome, p) for p in (given, theirs)])
        means.append(np.mean(scores, axis=0))
        print(f"cut {cut}: AUC {means[-1][0]:.4f}, logistic regression {means[-1][1]:.4f}")
    print("mean:", np.mean(means, axis=0).round(4))


def playground(data: str) -> None:
    """Playground S4E4 at 300 s."""
    with workspace() as space:
        print(described(space.measured("abalone", "--data", data, "--budget", 300)))


def extra(data: str) -> None:
    """A 30 s run on Playground S4E4, and its members with the UCI table as extra rows."""
    with workspace() as space:
        base = space.measured("abalone", "--data", data, "--budget", 30, "--name", "base")
        print(described(base))
        uci = ROOT / "competitions/abalone/data/abalone.data"
        run = space.measured("abalone", "--like", "base", "--extra", uci)
        print(f"with extra rows: {described(run)}, {run['difference']}")


def baselines() -> None:
    """The write-ups' methods beside the default, on the shipped tables."""
    with workspace() as space:
        for name in ("abalone", "pima"):
            print(f"{name}, default: {described(space.measured(name))}")
            print(f"{name}, baselines: {described(space.measured(name, '--models', 'baselines'))}")
        space.text("pima", "--models", "baselines", "--folds", 18)
        print(space.text("leaderboard"))


def vote(folder: str) -> None:
    """The Pima write-up's final model on its own split, whose Train.csv and Test.csv are there."""
    test = pd.read_csv(Path(folder, "Test.csv"))
    with workspace() as space:
        run = space.json("pima", "--data", folder, "--models", "vote")
        chances = pd.read_csv(run["submission"]).Outcome.to_numpy()
    complete = test.notna().all(axis=1).to_numpy()
    readings = {
        "hard labels, complete rows": (test.Outcome[complete], chances[complete] > 0.5),
        "hard labels, all rows": (test.Outcome, chances > 0.5),
        "vote shares, all rows": (test.Outcome, chances),
    }
    for name, (truth, given) in readings.items():
        draws = np.random.default_rng(0).integers(len(truth), size=(2000, len(truth)))
        marks = [roc_auc_score(truth.iloc[rows], given[rows]) for rows in draws]
        bounds = np.quantile(marks, [0.025, 0.975]).round(3)
        print(f"{name} ({len(truth)}): AUC {roc_auc_score(truth, given):.3f}, interval {bounds}")
    print(f"cross-validated on Train.csv: {described(run)}")


if __name__ == "__main__":
    dispatch(abalone, pima, playground, extra, baselines, vote)
