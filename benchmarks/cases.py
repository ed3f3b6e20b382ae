"""Public downloads, cut into a given part and a hidden part that only the scorer sees."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics


@dataclass(frozen=True)
class Case:
    """What a competent user knows about a download. The peers are told; Outfold is not."""

    folder: str
    metric: str
    id: str
    targets: tuple[str, ...]
    date: str = ""


FAULTS = ("Pastry", "Z_Scratch", "K_Scatch", "Stains", "Dirtiness", "Bumps", "Other_Faults")
CASES = {
    "houses": Case("competitions/house-prices", "rmsle", "Id", ("SalePrice",)),
    "spaceship": Case(
        "competitions/spaceship-titanic", "accuracy", "PassengerId", ("Transported",)
    ),
    "tweets": Case("competitions/disaster-tweets", "f1", "id", ("target",)),
    "wine": Case("competitions/playground-s3e5-wine", "qwk", "Id", ("quality",)),
    "cirrhosis": Case("competitions/playground-s3e26-cirrhosis", "logloss", "id", ("Status",)),
    "bikes": Case("competitions/bike-sharing-demand", "rmsle", "datetime", ("count",), "datetime"),
    "steel": Case("competitions/playground-s4e3-steel-plate", "auc", "id", FAULTS),
    "rings": Case("abalone/playground-s4e4", "rmsle", "id", ("Rings",)),
}


def read_text(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def cut(case: Case, data: Path, seed: int, folder: Path) -> pd.DataFrame:
    """Write a download with 30% of the rows hidden into `folder`, and return those rows."""
    source = data / case.folder
    train = read_text(source / "train.csv")
    if case.date:
        hide = (pd.to_datetime(train[case.date]).dt.day >= 15).to_numpy()
    else:
        hide = np.random.default_rng(seed).permutation(len(train)) < 0.3 * len(train)
    hidden = train[hide].reset_index(drop=True)
    sample_path = next(source.glob("*ubmission.csv"))
    sample = read_text(sample_path).iloc[np.zeros(len(hidden), int)]
    sample[case.id] = hidden[case.id].to_numpy()
    folder.mkdir(parents=True, exist_ok=True)
    train[~hide].to_csv(folder / "train.csv", index=False)
    hidden[read_text(source / "test.csv").columns].to_csv(folder / "test.csv", index=False)
    sample.to_csv(folder / sample_path.name, index=False)
    return hidden


def score(case: Case, hidden: pd.DataFrame, submission: Path) -> float:
    """Score a submission with scikit-learn, apart from Outfold's own metrics."""
    answers = read_text(submission).set_index(case.id).loc[hidden[case.id]]
    truth, given = hidden[case.targets[0]], answers.iloc[:, 0]
    match case.metric:
        case "rmsle":
            value = metrics.root_mean_squared_log_error(truth.astype(float), given.astype(float))
        case "accuracy":
            value = metrics.accuracy_score(truth, given)
        case "f1":
            value = metrics.f1_score(truth, given, pos_label="1")
        case "qwk":
            value = metrics.cohen_kappa_score(
                truth.astype(int), given.astype(int), weights="quadratic", labels=range(11)
            )
        case "logloss":
            chances = answers[sorted(answers)].astype(float)
            value = metrics.log_loss(truth, chances.div(chances.sum(axis=1), axis=0))
        case _:
            columns = list(case.targets)
            value = metrics.roc_auc_score(
                hidden[columns].astype(int), answers[columns].astype(float)
            )
    return float(value)
