"""Clue: for each user, the chance of 16 symptoms on each day of their next cycle."""

import pandas as pd

from competitions.clue.baselines import BASELINES, SIMPLE
from competitions.clue.boosting import BOOSTED
from competitions.clue.cases import cases_of
from competitions.clue.habits import habits
from competitions.clue.matrix import matrix
from competitions.clue.records import TARGETS
from competitions.clue.simulator import write_demo
from outfold import Competition, Download, Features, Task, script


def load(data: Download) -> Task:
    """A row is one day of one cycle. Each user's latest complete cycle is the one scored."""
    latest, earlier, coming = cases_of(data)
    return Task(
        train=latest.rows(),
        extra=earlier.rows() if len(earlier) else None,
        test=coming.rows(),
        id=["user_id", "day_in_cycle"],
        target=TARGETS,
        classes=[0, 1],
        metric="logloss",
        group="user_id",
        file="result.txt",
        stack=("symptom", "probability"),
    )


def features(task: Task, data: Download) -> Features:
    cases = cases_of(data)
    views = {"habits": lambda _: habits(cases), "matrix": lambda _: matrix(cases)}
    return Features(pd.DataFrame({"history": task.table["cycle"]}), views=views)


competition = Competition(
    load=load,
    features=features,
    standard=False,
    models=[*BOOSTED, *SIMPLE],
    baselines=BASELINES,
    budget=60,
    demo=write_demo,
    real_data="For real tables, pass the folder that holds all five with --data.",
    shipped=True,
)

if __name__ == "__main__":
    script(__file__)
