"""Choose the features that suit one nearest neighbour, then label a test file with them."""

from competitions.feature_selection.demo import write_demo
from competitions.feature_selection.neighbour import METHODS, Neighbour, build_features
from competitions.feature_selection.tables import read_tables
from outfold import Competition, Download, Task, script


def load(data: Download) -> Task:
    train, test, target = read_tables(data)
    return Task(
        train=train,
        test=test,
        sample=data.sample(),
        id="id" if "id" in (train if test is None else test) else None,
        target=target,
        metric="accuracy",
        refit=True,  # Test is labelled by one search on all of train, not by a vote of the folds.
    )


competition = Competition(
    load=load,
    features=build_features,
    standard=False,
    baselines=[Neighbour(method) for method in METHODS],
    demo=write_demo,
    real_data="For your own, pass --data with one table, or a folder with train and test files.",
    shipped=True,
)

if __name__ == "__main__":
    script(__file__)
