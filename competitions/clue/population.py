"""The population's curves, fitted on a fold's training rows, and each user's pull on them."""

import numpy as np

from competitions.clue.habits import OPEN, SPAN, Habits
from competitions.clue.records import Array

SMOOTHING = 200  # rows' worth of the overall rate in each day's
LAST_DAYS = 20


def totals_by(places: Array, values: Array, size: int) -> Array:
    return np.column_stack([np.bincount(places, column, size) for column in values.T])


def usual_openings(x: Habits) -> Array:
    """For each day of a cycle, the share of the earlier cycles in which the app was opened."""
    opened = np.bincount(x.from_start, x.same_day[x.rows, OPEN], SPAN)
    return (opened + 1) / (np.bincount(x.from_start, x.user[x.cases, 1], SPAN) + 10)


class Population:
    """Each symptom's rate by day, and a factor for the days before the expected end."""

    def __init__(self, x: Habits, y: Array) -> None:
        overall = (y.sum(0, dtype=float) + 0.5) / (len(y) + 1)
        rows = np.bincount(x.from_start, minlength=SPAN)[:, None]
        self.by_day = (totals_by(x.from_start, y, SPAN) + SMOOTHING * overall) / (rows + SMOOTHING)
        ends = x.from_end.clip(max=LAST_DAYS)
        seen, due = (totals_by(ends, v, LAST_DAYS + 1) for v in (y, self.by_day[x.from_start]))
        self.by_end = (seen + 10) / (due + 10)

    def curve(self, x: Habits) -> Array:
        """Rows by symptoms, from both ends of the cycle."""
        return self.by_day[x.from_start] * self.by_end[x.from_end.clip(max=LAST_DAYS)]

    def counts(self, x: Habits) -> tuple[Array, Array]:
        """Rows by symptoms: how often the user had each so far, and how often most users would."""
        cases, which = np.unique(x.cases, return_inverse=True)
        return x.totals[cases, 0, :OPEN][which], (x.lived[cases] @ self.by_day)[which]

    def pull(self, x: Habits, strength: float) -> Array:
        """The user's rate over the population's, shrunk to 1 by `strength` imagined events."""
        seen, due = self.counts(x)
        return (seen + strength) / (due + strength)


class Openings:
    """What most users would have tracked, had they opened the app on the days when a user did."""

    def __init__(self, x: Habits) -> None:
        past = totals_by(x.from_start, x.same_day[x.rows], SPAN)
        usual = past[:, :OPEN].sum(0) / (past[:, OPEN].sum() + 1) + 1e-6
        self.by_day = ((past[:, :OPEN] + 30 * usual) / (past[:, OPEN:] + 30)).astype(np.float32)
        each_day = x.same_day[:, OPEN:] * self.by_day[np.minimum(x.day - 1, SPAN - 1)]
        self.symptoms = totals_by(x.case, each_day, len(x.user))
        self.days = x.lived @ usual_openings(x)

    def ratios(self, x: Habits, row: Array, symptom: Array) -> list[Array]:
        """The user's counts beside those, for the symptom, its category and the openings."""
        totals, due, days = x.totals[x.cases], self.symptoms[x.cases], self.days[x.cases]
        seen, cycles = totals[:, 0, :OPEN], x.user[x.cases, 1].clip(1)
        seen_near, due_near = (each.reshape(-1, 4, 4).sum(2) + 0.5 for each in (seen, due))
        return [
            self.by_day[x.from_start[row], symptom],
            *(each[row, symptom] for each in (due + 0.1, (seen + 0.5) / (due + 0.5))),
            *(each[row, symptom // 4] for each in (due_near, seen_near / due_near)),
            ((totals[:, 0, OPEN] + 2) / (days + 2))[row],
            ((totals[:, 1, OPEN] + 1) / (days / cycles + 1))[row],
        ]
