"""TabArena's first split, beside its published errors: tabarena.py FOLDER [SECONDS [TABLE...]].

It prints a line of CSV for each table, and budgets.py plots such lines.
The folder has a NAME.csv.gz for each table, with `target` and `fold` last; tables.csv, with each
table's `kind`; and published.csv, with a column of errors for each system.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from cases import read_text
from harness import workspace
from sklearn import metrics

PEER = "AutoGluon 1.4 (best, 4h)"
METRICS = {"binary": "auc", "multiclass": "logloss", "regression": "rmse"}


def write_download(table: pd.DataFrame, kind: str, folder: Path) -> pd.Series:
    """Folds 1 and 2 are train. Return fold 0's targets."""
    hidden = table.pop("fold") == "0"
    classes = sorted(table.target.unique())
    if kind == "binary":
        table["target"] = table.target.map(classes.index)
    table.insert(0, "row_id", range(len(table)))
    answers = dict.fromkeys(classes if kind == "multiclass" else ["target"], 0.5)
    folder.mkdir()
    table[~hidden].to_csv(folder / "train.csv", index=False)
    table[hidden].drop(columns="target").to_csv(folder / "test.csv", index=False)
    table[hidden][["row_id"]].assign(**answers).to_csv(
        folder / "sample_submission.csv", index=False
    )
    return table.target[hidden]


def error(kind: str, truth: pd.Series, answers: pd.DataFrame) -> float:
    if kind == "binary":
        return 1 - metrics.roc_auc_score(truth, answers.target)
    if kind == "multiclass":
        return metrics.log_loss(
            truth, answers.div(answers.sum(axis=1), axis=0), labels=list(answers)
        )
    return metrics.root_mean_squared_error(truth.astype(float), answers.target)


def main(folder: str, seconds: str = "60", *names: str) -> None:
    kinds = pd.read_csv(Path(folder, "tables.csv"), index_col="table").kind
    published, ratios = pd.read_csv(Path(folder, "published.csv"), index_col="table")[PEER], []
    for name in names or kinds.index:
        with workspace() as space:
            kind, data = kinds[name], space.home / "download"
            truth = write_download(read_text(Path(folder, f"{name}.csv.gz")), kind, data)
            space.text("new", "table", "--data", data, "--metric", METRICS[kind])
            run = space.measured("table", "--budget", seconds)
            hidden = error(kind, truth, pd.read_csv(run["submission"], index_col="row_id"))
        ratios.append(hidden / published[name])
        cv = 1 - run["cv"] if kind == "binary" else run["cv"]
        figures = f"{hidden:.4f},{cv:.4f},{ratios[-1]:.4f},{run['wall']:.1f}"
        print(f"{name},{seconds},{figures}", flush=True)
    print(f"geometric mean: {np.exp(np.log(ratios).mean()):.3f}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
