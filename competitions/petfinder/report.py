"""The write-up's plots, cats and dogs apart, and its two questions."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from outfold.report import Section, Subject
from outfold.support.plotting import canvas

KINDS = {1: "dogs", 2: "cats"}
BANDS: dict[str, list[float]] = {
    "Age": [0, 2, 4, 6, 12, 24, 48, 72],
    "FurLength": [1, 2, 3],
    "name length": [0, 1, 5, 10, 20],
    "colours": [1, 2, 3],
    "PhotoAmt": [0, 1, 2, 3, 5, 8],
    "description length": [0, 50, 150, 300, 600],
    "sentiment score": [-1, 0, 0.3, 0.6],
    "sentiment magnitude": [0, 1, 2, 4],
    "sentiment product": [-99, 0, 0.5, 1, 2],
}
LEVERS = {
    "photos": ("PhotoAmt", [0, 1, 2, 4], ["none", "1", "2 or 3", "4 or more"]),
    "description": (
        "description length",
        [0, 50, 200],
        ["under 50 characters", "50 to 199", "200 or more"],
    ),
    "health fields marked not sure": ("not sure", [0, 1, 3], ["none", "1 or 2", "all 3"]),
}
HELD_EQUAL = ["Type", "age band", "pure breed", "State", "Quantity"]


def sections(subject: Subject) -> Iterator[Section]:
    pets = subject.inputs.table.iloc[subject.scored]
    pets = pets.assign(
        speed=subject.board.scorer.truth.values[:, 0], predicted=subject.scores[:, 0]
    )
    yield _drivers(subject)
    yield _levers(pets)
    if {"Type", "health code"} <= set(pets):
        yield _overview(pets)
        yield _by_band(pets)


def _drivers(subject: Subject) -> Section:
    def way(direction: float) -> str:
        return "depends" if abs(direction) < 0.3 else "slower" if direction > 0 else "faster"

    top = list(subject.effects.items())[:8]
    rows = [(name, f"{effect.loss:.1%}", way(effect.direction)) for name, effect in top]
    text = "What a model on this run's features leans on most. These are associations, not causes."
    header = ["feature", "rise in loss when shuffled", "more of it goes with adoption that is"]
    return Section("What drives adoption speed?", text, header=header, rows=rows)


def _levers(pets: pd.DataFrame) -> Section:
    """Regress the run's out-of-fold predictions on each lever, with the pet itself held equal."""
    levers = {
        name: pd.cut(pets[column], [*edges, np.inf], right=False, labels=labels)
        for name, (column, edges, labels) in LEVERS.items()
        if column in pets
    }
    same = pets.filter(HELD_EQUAL).astype(str)
    design = pd.get_dummies(same.assign(**levers), drop_first=True, dtype=float).assign(one=1)
    shifts = pd.Series(np.linalg.lstsq(design, pets["predicted"], rcond=None)[0], design.columns)
    rows = [
        (
            name,
            level,
            f"{(bands == level).sum():,}",
            f"{shifts[f'{name}_{level}']:+.2f}" if i else "reference",
        )
        for name, bands in levers.items()
        for i, level in enumerate(bands.cat.categories)
    ]
    text = (
        "The shift in this run's predicted speed class, among pets alike in type, age, breed, "
        "state and number. Below 0 is faster. It is an association, not a cause: "
        "more photos may just mark a keener rescuer."
    )
    return Section("What could a listing change?", text, None, ["", "level", "pets", "shift"], rows)


def _overview(pets: pd.DataFrame) -> Section:
    picture, (left, right) = canvas(2)
    counts = pd.crosstab(pets["speed"].astype(int), pets["Type"].map(KINDS))
    counts[counts.columns[::-1]].plot.bar(ax=left, rot=0, xlabel="adoption speed", ylabel="pets")
    common = pets[pets["health code"].isin(pets["health code"].value_counts().index[:5])]
    code = common["health code"].astype(int)
    means = common.groupby([code, common["Type"].map(KINDS)])["speed"].mean().unstack()
    means[means.columns[::-1]].plot.bar(ax=right, rot=0, ylabel="mean speed", legend=False)
    right.set_xlabel("vaccinated, dewormed, sterilised, health (1 yes, 2 no, 3 not sure)")
    left.legend(title=None)
    return Section(
        "Cats and dogs", "Speed runs from 0, the same day, to 4, not within 100 days.", picture
    )


def _by_band(pets: pd.DataFrame) -> Section:
    picture, panels = canvas(3, 3, height=6.4, sharey=True)
    for axes, (name, edges) in zip(panels, BANDS.items(), strict=True):
        axes.set_visible(name in pets)
        for kind, label in KINDS.items() if name in pets else ():
            own = pets[(pets["Type"] == kind) & pets[name].notna()]
            speed = own.groupby(np.digitize(own[name], edges[1:]))["speed"]
            axes.errorbar(
                speed.mean().index, speed.mean(), 1.96 * speed.sem(), marker="o", ms=3, label=label
            )
        labels = [f"<{edges[1]}" if edge < 0 else f"{edge}" for edge in edges]
        axes.set(title=name, xticks=range(len(edges)), xticklabels=labels)
    picture.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
    picture.supylabel("mean adoption speed; lower is faster", size=9)
    return Section(
        "Speed by feature", "Each band starts at its label. Bars are 95% intervals.", picture
    )
