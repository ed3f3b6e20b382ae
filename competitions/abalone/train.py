"""Abalone: the number of rings, and so the age, from a shell's size and weight."""

from pathlib import Path

from competitions.abalone.baselines import BASELINES
from competitions.abalone.shells import COLUMNS, build_features, is_playground, mismeasured, shells
from outfold import Competition, Download, Task, script


def load(data: Download) -> Task:
    raw, test = data.train(columns=COLUMNS), data.test(columns=COLUMNS)
    train, test = shells(raw), None if test is None else shells(test)
    return Task(
        train=train,
        test=test,
        sample=data.sample(),
        id="id" if "id" in (train if test is None else test) else None,
        target="Rings",
        metric="rmsle" if is_playground(raw) else "rmse",
        untrained=mismeasured(train),
    )


competition = Competition(
    load=load,
    features=build_features,
    baselines=BASELINES,
    budget=20,
    data=Path(__file__).resolve().parent / "data" / "abalone.data",
    slug="playground-series-s4e4",
    shipped=True,
)

if __name__ == "__main__":
    script(__file__)
