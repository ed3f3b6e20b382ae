"""The write-up's matrix: a row for each user, and a column for each symptom on each of 29 days."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from competitions.clue.cases import Cases
from competitions.clue.records import Array
from outfold.cycles import DAYS, Method, position

METHODS: tuple[Method, ...] = ("linear", "luteal")


@dataclass(frozen=True)
class Matrix:
    """A view over the task's rows. Indexing it picks rows and copies none of the arrays."""

    rows: Array
    case: Array  # for each row
    day: Array  # for each row
    expected: Array  # for each case, as are the next three
    scored: Array  # whether it is a user's latest complete cycle
    cycles: Array  # earlier cycles, with or without tracking
    active: Array  # the median number of active days in them
    counts: dict[str, Any]  # by method: in how many earlier cycles each (symptom, day) was tracked

    def __getitem__(self, rows: Array) -> "Matrix":
        return replace(self, rows=self.rows[rows])

    @property
    def shape(self) -> tuple[int]:
        return (len(self.rows),)

    def inputs(self, cases: Array, methods: Sequence[Method], summary: str) -> Array:
        """Each symptom under its own rescaling; the last method serves the input-only ones."""
        linear, luteal = (self.counts[method][cases].toarray() for method in METHODS)
        symptom = np.minimum(np.arange(linear.shape[1]) // DAYS, len(methods) - 1)
        counts = np.where((np.array(methods) == "linear")[symptom], linear, luteal)
        share = counts / self.cycles[cases, None].clip(1)
        # A cycle has a symptom on a day or not, so the median goes by the majority.
        summaries = {"sum": counts, "mean": share, "median": (np.sign(share - 0.5) + 1) / 2}
        return np.column_stack([summaries[summary], self.active[cases]])


def matrix(parts: Sequence[Cases]) -> Matrix:
    offsets = np.cumsum([0, *map(len, parts)])
    case = np.concatenate([c.days[0] + at for c, at in zip(parts, offsets, strict=False)])
    return Matrix(
        rows=np.arange(len(case)),
        case=case,
        day=np.concatenate([cases.days[1] for cases in parts]),
        expected=np.concatenate([cases.expected for cases in parts]),
        scored=np.arange(offsets[-1]) < len(parts[0]),
        cycles=np.concatenate([np.bincount(c.history["case"], minlength=len(c)) for c in parts]),
        active=np.concatenate([_median_active(cases) for cases in parts]),
        counts={m: sparse.vstack([_counts(c, m) for c in parts], format="csr") for m in METHODS},
    )


def _counts(cases: Cases, method: Method) -> Any:
    records = cases.records
    cycle, day, symptom = (records.tracked[name].to_numpy() for name in ("cycle", "day", "symptom"))
    slot = np.rint(position(day, records.cycles["length"].to_numpy()[cycle], method)).astype(int)
    entries = np.ones(len(slot), np.float32), (cycle, symptom * DAYS + slot)
    tracked = sparse.csr_matrix(entries, (len(records.cycles), len(records.symptoms) * DAYS))
    return cases.weights(1) @ tracked.sign()


def _median_active(cases: Cases) -> Array:
    days = np.bincount(cases.records.opened["cycle"], minlength=len(cases.records.cycles))
    history = cases.history.assign(days=days[cases.history["cycle"]])
    return (
        history.groupby("case")["days"].median().reindex(range(len(cases)), fill_value=0).to_numpy()
    )
