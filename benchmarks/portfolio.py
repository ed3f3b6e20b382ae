"""Learn the order of the presets from what presets.py kept: portfolio.py WORK.

Each next preset is the one that lowers the blends' error most for each second, over all tables.
It writes the orders into the package, and prints how they do on tables that they have not seen.
"""

import heapq
import json
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from presets import Table, load
from scipy.optimize import nnls

from outfold.losses import is_log_loss
from outfold.models.presets import ORDERS

FIRST = "lightgbm: quick"  # so that there is soon something to submit
OTHERS = 5  # the tables of other families together count as this many of its own
OVERHEAD = 0.2  # of a median fit, for sending, caching and scoring each
DAMPING = 0.05
GROUPS = 6
BUDGETS = (3, 5, 10, 20, 40)  # in fits of a table's median preset
Order = list[str]


class Blends:
    """One table's blends, judged by squared error, which takes only the errors' products."""

    def __init__(self, table: Table) -> None:
        self.family, self.power = table.family, 1 if is_log_loss(table.loss) else 0.5
        self.places = {name: i for i, name in enumerate(table.presets)}
        errors = np.array([fitted.scores - table.y for fitted in table.presets.values()], float)
        errors /= errors.std()
        halves = (errors[:, start::2].reshape(len(errors), -1) for start in (0, 1))
        self.halves = [half @ half.T / half.shape[1] for half in halves]
        usual = np.median([fitted.seconds for fitted in table.presets.values()])
        self.weight = usual**0.5  # Quick tables get through the whole portfolio in any order.
        self.costs = {
            name: OVERHEAD + fitted.seconds / usual for name, fitted in table.presets.items()
        }

    def error(self, names: Sequence[str], *, crossed: bool = False) -> float:
        """On a log scale. If `crossed`, each half of the rows takes the other's weights."""
        chosen = [self.places[name] for name in names if name in self.places]
        first, second = (half[np.ix_(chosen, chosen)] for half in self.halves)
        pairs = [(first, second), (second, first)] if crossed else [(first + second,) * 2]
        squares = [(w := _weights(fitted)) @ scored @ w for fitted, scored in pairs]
        return self.power * np.log(np.mean(squares))

    @cached_property
    def floor(self) -> float:
        return self.error(list(self.places))

    def regret(self, names: Sequence[str]) -> float:
        """Damped, so that one table which one preset suits does not decide the order."""
        return DAMPING * np.arcsinh((self.error(names) - self.floor) / DAMPING)

    def excess(self, order: Order, budget: float) -> float:
        """The error of the presets that fit into the budget, over that of them all."""
        taken = [FIRST]
        for name in order:
            if self.costs.get(name, np.inf) <= budget:
                taken.append(name)
                budget -= self.costs[name]
        return self.error(taken, crossed=True) - self.error(list(self.places), crossed=True)


def _weights(products: np.ndarray) -> np.ndarray:
    """Those with the least squared error, of all that are positive and sum to 1."""
    size = len(products)
    factor = np.linalg.cholesky(products / products.diagonal().min() + 1e-7 * np.eye(size)).T
    weights = nnls(np.vstack([factor, np.ones(size)]), np.eye(size + 1)[-1], maxiter=50 * size)[0]
    return weights / weights.sum()


def learn(tables: Sequence[Blends], family: str) -> Order:
    """Gains seldom rise, so only the preset that seems best is judged again."""
    own = np.array([table.family == family for table in tables])
    weights = np.array([table.weight for table in tables]) * np.where(own, 1, OTHERS / (~own).sum())
    order, names = [FIRST], sorted({name for table in tables for name in table.places} - {FIRST})
    heap, before = [(-np.inf, name) for name in names], [table.regret(order) for table in tables]
    while heap:
        _, name = heapq.heappop(heap)
        after = np.array([table.regret([*order, name]) for table in tables])
        worth = weights @ (before - after) / (weights @ [t.costs.get(name, 0) for t in tables])
        if heap and worth < -heap[0][0]:
            heapq.heappush(heap, (-worth, name))
        else:
            order, before = [*order, name], after.tolist()
    return order


def cheapest_first(tables: Sequence[Blends], family: str) -> Order:
    names = sorted({name for table in tables for name in table.places})
    return sorted(names, key=lambda n: np.mean([t.costs[n] for t in tables if n in t.costs]))


def at_random(tables: Sequence[Blends], family: str) -> Order:
    return list(np.random.default_rng(len(family)).permutation(cheapest_first(tables, family)))


def left_out(tables: list[Blends], method: Callable[[Sequence[Blends], str], Order]) -> np.ndarray:
    found = []
    for group in range(GROUPS):
        unseen = tables[group::GROUPS]
        rest = [table for table in tables if table not in unseen]
        orders = {family: method(rest, family) for family in {table.family for table in unseen}}
        found += [[t.excess(orders[t.family], budget) for budget in BUDGETS] for t in unseen]
    return np.exp(np.mean(found, axis=0))


def main(work: str) -> None:
    tables = [Blends(load(path)) for path in sorted(Path(work).glob("*.pickle"))]
    tables.sort(key=lambda table: table.family)
    orders = {family: learn(tables, family) for family in dict.fromkeys(t.family for t in tables)}
    ORDERS.write_text(json.dumps(orders, indent=1) + "\n")
    print(f"| {len(tables)} tables | {' | '.join(map(str, BUDGETS))} |")
    for method in (learn, cheapest_first, at_random):
        ratios = " | ".join(f"{ratio:.3f}" for ratio in left_out(tables, method))
        print(f"| {method.__name__} | {ratios} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
