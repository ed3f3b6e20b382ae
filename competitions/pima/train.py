"""Pima: the chance of diabetes from eight measurements. A benchmark, and no diagnostic tool."""

from pathlib import Path

from competitions.pima.baselines import BASELINES
from competitions.pima.patients import COLUMNS, build_features, patients
from outfold import Competition, Download, Task, script


def load(data: Download) -> Task:
    train, test = patients(data.train(columns=COLUMNS)), data.test(columns=COLUMNS)
    test = None if test is None else patients(test)
    return Task(
        train=train,
        test=test,
        sample=data.sample(),
        id="id" if "id" in (train if test is None else test) else None,
        target="Outcome",
        classes=[0, 1],
        metric="auc",
    )


competition = Competition(
    load=load,
    features=build_features,
    baselines=BASELINES,
    budget=10,
    also=["accuracy"],
    data=Path(__file__).resolve().parent / "data" / "pima.csv",
    shipped=True,
)

if __name__ == "__main__":
    script(__file__)
