"""A case is one cycle to be predicted, with the user's earlier cycles as all that is known."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from competitions.clue.records import TARGETS, Array, Records, read_records
from outfold.cycles import whole_days
from outfold.support.errors import InputError
from outfold.tables import Download, marked

ENOUGH_CASES = 24_000  # below this, earlier cycles are trained on as well
MOST_EARLIER = 7


@dataclass(frozen=True, eq=False)
class Cases:
    records: Records
    table: pd.DataFrame  # user, back and expected; a complete cycle's index is its number

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def expected(self) -> Array:
        return self.table["expected"].to_numpy()

    @cached_property
    def days(self) -> tuple[Array, Array]:
        """For each row, its case and its day: from 1 to the expected length, rounded up."""
        lengths = whole_days(self.expected)
        case = np.repeat(np.arange(len(self)), lengths)
        return case, np.arange(len(case)) - (lengths.cumsum() - lengths)[case] + 1

    @cached_property
    def history(self) -> pd.DataFrame:
        """Each case paired with each earlier cycle of its user. `age` is 0 for the latest."""
        cases = self.table[["user", "back"]].assign(case=np.arange(len(self)))
        cycles = self.records.cycles.drop(columns="expected").reset_index(names="cycle")
        pairs = cases.merge(cycles, on="user", suffixes=("_case", ""))
        pairs = pairs[pairs["back"] > pairs["back_case"]].sort_values(["case", "back"])
        return pairs.assign(age=pairs.groupby("case").cumcount())

    def weights(self, values: Any) -> Any:
        """A sparse matrix of cases by cycles, with these values for the history's pairs."""
        from scipy import sparse

        pairs, shape = self.history, (len(self), len(self.records.cycles))
        values = np.broadcast_to(values, len(pairs)).astype(np.float32)
        return sparse.csr_matrix((values, (pairs["case"], pairs["cycle"])), shape=shape)

    def rows(self) -> pd.DataFrame:
        """The task's rows. Days past a cycle's true end have no symptoms."""
        case, day = self.days
        users = self.records.users.index.take(self.table["user"].to_numpy()[case])
        back = self.table["back"].to_numpy()[case]
        rows = pd.DataFrame({"user_id": users, "day_in_cycle": day, "cycle": back})
        rows = rows.join(pd.DataFrame(self._labels(), columns=TARGETS)) if back.all() else rows
        return marked(rows, private=True)

    def _labels(self) -> Array:
        tracked, lengths = self.records.tracked, whole_days(self.expected)
        case = self.table.index.get_indexer(tracked["cycle"])
        day, symptom = tracked["day"].to_numpy(), tracked["symptom"].to_numpy()
        kept = (case >= 0) & (symptom < len(TARGETS)) & (day <= lengths[case])
        labels = np.zeros((lengths.sum(), len(TARGETS)), np.int8)
        labels[((lengths.cumsum() - lengths)[case] + day - 1)[kept], symptom[kept]] = 1
        return labels


@lru_cache(maxsize=1)
def cases_of(data: Download) -> tuple[Cases, Cases, Cases]:
    """The latest complete cycles, some earlier ones to train on too, and the coming ones."""
    records = read_records(data)
    if records.cycles.empty:
        raise InputError("cycles.csv has no complete cycle, so there is nothing to learn from.")
    by_user = records.cycles.groupby("user")
    age, before = by_user.cumcount(ascending=False), by_user.cumcount()
    more = min(MOST_EARLIER, ENOUGH_CASES // by_user.ngroups - 1)
    latest, earlier = records.cycles[age == 0], records.cycles[age.between(1, more) & (before > 0)]
    other = records if data.test_side is data else read_records(data.test_side, records.symptoms)
    return Cases(records, latest), Cases(records, earlier), Cases(other, other.coming)
