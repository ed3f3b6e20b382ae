"""What a user's earlier cycles say about each day to come. No other user's data enters here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr

from competitions.clue.cases import Cases
from competitions.clue.records import TARGETS, Array, Records
from outfold.cycles import DAYS, position, whole_days

OPEN = len(TARGETS)  # the channel after the targets: the app was opened
CHANNELS = OPEN + 1
SPAN = 64  # days from either end that are told apart
FADING = 0.75  # a cycle's weight beside the one after it
CHUNK = 4000
# Near a day: how the earlier cycles are lined up, and the width of the smoothing in days.
NEAR = (("start", 0.4), ("start", 2.0), ("end", 1.5), ("end", 4.0), ("luteal", 2.0))


@dataclass(frozen=True)
class Habits:
    """A view over the task's rows. Indexing it picks rows and copies none of the arrays."""

    rows: Array
    case: Array  # for each row
    day: Array  # for each row
    near: Array  # rows, NEAR, channels: the recent rate around this day
    same_day: Array  # rows, channels: the count on this very day
    timing: Array  # rows: the chances that the period, and the cycle, have not yet ended
    totals: Array  # cases, (all cycles, fading, last cycle, share of cycles), channels
    lived: Array  # cases, SPAN: how many earlier cycles reached each day
    user: Array  # cases: expected length, cycles, spread of lengths, period, and so on

    def __getitem__(self, rows: Array) -> "Habits":
        return replace(self, rows=self.rows[rows])

    @property
    def shape(self) -> tuple[int]:
        return (len(self.rows),)

    @property
    def cases(self) -> Array:
        return self.case[self.rows]

    @property
    def from_start(self) -> Array:
        return np.minimum(self.day[self.rows] - 1, SPAN - 1)

    @property
    def from_end(self) -> Array:
        return np.minimum(
            whole_days(self.user[self.cases, 0]) - self.day[self.rows], SPAN - 1
        ).clip(0)


def habits(parts: Sequence[Cases]) -> Habits:
    pieces = [_habits(cases) for cases in parts if len(cases)]
    offsets = np.cumsum([0, *(len(piece["user"]) for piece in pieces)])
    for piece, offset in zip(pieces, offsets, strict=False):
        piece["case"] = piece["case"] + offset
    joined = {
        name: np.concatenate([piece.pop(name) for piece in pieces]) for name in list(pieces[0])
    }
    return Habits(np.arange(len(joined["case"])), **joined)


def _habits(cases: Cases) -> dict[str, Array]:
    case, day = cases.days
    events = _events(cases.records)
    every, fading = cases.weights(1), _mean(cases.weights(FADING ** cases.history["age"]))
    counts = _by_cycle(cases.records, events, np.zeros(len(events), int), 1)
    totals = [every @ counts, fading @ counts, cases.weights(cases.history["age"] == 0) @ counts]
    totals.append(fading @ counts.sign())
    lengths = cases.records.cycles["length"].to_numpy()
    user = _user(cases, fading)
    period = cases.records.cycles["period"].fillna(4).to_numpy()
    bleeding = fading @ ndtr((period[:, None] - np.arange(SPAN) - 0.5) / 0.7).astype(np.float32)
    running = ndtr((cases.expected[case] - day + 0.5) / np.nan_to_num(user[case, 2] + 1, nan=4))
    same_day = _gathered(
        every, _by_cycle(cases.records, events, events["day"] - 1, SPAN), case, day - 1, [0]
    )
    return {
        "case": case,
        "day": day,
        "near": np.concatenate(list(_near(cases, events, fading)), axis=1),
        "same_day": same_day[:, 0],
        "timing": np.column_stack([bleeding[case, (day - 1).clip(max=SPAN - 1)], running]).astype(
            np.float16
        ),
        "totals": np.stack([total.toarray() for total in totals], axis=1),
        "lived": every @ (lengths[:, None] > np.arange(SPAN)).astype(np.float32),
        "user": user,
    }


def _events(records: Records) -> pd.DataFrame:
    targets = records.tracked[records.tracked["symptom"] < OPEN]
    return pd.concat([targets, records.opened.assign(symptom=OPEN)], ignore_index=True)


def _mean(weights: Any) -> Any:
    return sparse.diags(1 / np.asarray(weights.sum(1)).ravel().clip(1e-9)) @ weights


def _by_cycle(records: Records, events: pd.DataFrame, place: Any, span: int) -> Any:
    """A sparse matrix of cycles by (place, channel). Events beyond the span are left out."""
    kept = np.asarray(place) < span
    columns = (np.asarray(place) * CHANNELS + events["symptom"].to_numpy())[kept]
    entries = np.ones(len(columns), np.float32), (events["cycle"].to_numpy()[kept], columns)
    return sparse.csr_matrix(entries, shape=(len(records.cycles), span * CHANNELS))


def _near(cases: Cases, events: pd.DataFrame, weights: Any) -> Iterator[Array]:
    def place(alignment: str, day: Array, lengths: Array) -> Array:
        if alignment == "luteal":
            return np.rint(position(day, lengths, "luteal")).astype(int)
        return day - 1 if alignment == "start" else whole_days(lengths) - day

    case, day = cases.days
    lengths = cases.records.cycles["length"].to_numpy()[events["cycle"]]
    for alignment in dict(NEAR):
        span = DAYS if alignment == "luteal" else SPAN
        past = _by_cycle(
            cases.records, events, place(alignment, events["day"].to_numpy(), lengths), span
        )
        widths = [width for name, width in NEAR if name == alignment]
        yield _gathered(weights, past, case, place(alignment, day, cases.expected[case]), widths)


def _gathered(weights: Any, past: Any, case: Array, place: Array, widths: Sequence[float]) -> Array:
    """Rows by widths by channels: each case's weighted past, smoothed, at each row's place."""
    span = past.shape[1] // CHANNELS
    gaps = np.abs(np.arange(span)[:, None] - np.arange(span))
    result = np.empty((len(case), len(widths), CHANNELS), np.float16)
    for first in range(0, weights.shape[0], CHUNK):
        dense = (weights[first : first + CHUNK] @ past).toarray().reshape(-1, span, CHANNELS)
        rows = slice(*np.searchsorted(case, [first, first + CHUNK]))
        for i, width in enumerate(widths):
            kernel = np.exp(-0.5 * (gaps / max(width, 0.01)) ** 2) * (gaps <= 4 * width)
            smooth = (kernel / kernel.sum(1, keepdims=True)).astype(np.float32) @ dense
            result[rows, i] = smooth[case[rows] - first, place[rows].clip(0, span - 1)]
    return result


def _user(cases: Cases, fading: Any) -> Array:
    records = cases.records
    by_case = cases.history.groupby("case")
    past = pd.DataFrame(
        {
            "cycles": by_case.size(),
            "spread": by_case["length"].std(),
            "period": by_case["period"].mean(),
            "length": by_case["length"].median(),
        }
    ).reindex(range(len(cases)))
    others = records.tracked["cycle"][records.tracked["symptom"] >= OPEN]
    others = fading @ np.bincount(others, minlength=len(records.cycles))
    users = records.users.iloc[cases.table["user"]]
    columns = [cases.expected, past["cycles"].fillna(0), past["spread"], past["period"]]
    columns += [past["length"] - cases.expected, others, users["birthyear"], users["ios"]]
    columns.append(users["weight"] / (users["height"].where(users["height"] > 0) / 100) ** 2)
    return np.column_stack(columns)
