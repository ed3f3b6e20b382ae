"""Clue on simulated populations, scored on the cycle that the run never sees."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import Workspace, described, dispatch, workspace

# The models were tuned on the simulator's default settings with seed 0, and on none of these.
POPULATIONS = {
    "usual": {"seed": 101},
    "faint": {"seed": 102, "habit": 0.8, "keenness": 0.8, "drift": 0.55, "cycles": 4},
    "steady": {"seed": 103, "habit": 1.6, "keenness": 1.5, "drift": 0.25, "cycles": 9},
}


def _simulated(space: Workspace, users: int, population: str) -> tuple[Path, pd.DataFrame]:
    from competitions.clue.simulator import Settings, write_demo

    (folder := space.home / "tables").mkdir()
    return folder, write_demo(folder, Settings(users=users, **POPULATIONS[population]))


def _hidden(run: dict[str, Any], answers: pd.DataFrame) -> str:
    given = pd.read_csv(run["submission"], dtype={"user_id": "category", "symptom": "category"})
    happened = given.merge(answers, on=["user_id", "day_in_cycle", "symptom"]).probability
    total = -np.log1p(-given.probability).sum() - (np.log(happened) - np.log1p(-happened)).sum()
    return f"next cycle {total / len(given):.5f} over {len(given):,} rows"


def default(users: str = "3000", budget: str = "60", *populations: str) -> None:
    """The default beside shrinkage and the write-up's Lasso."""
    for population in populations or POPULATIONS:
        with workspace() as space:
            folder, answers = _simulated(space, int(users), population)
            run = space.measured("clue", "--data", folder, "--budget", budget)
            print(
                f"{population}, default: CV {run['cv']:.5f}, {described(run)}, {_hidden(run, answers)}"
            )
            print(f"  members: {[member['model'] for member in space.manifest(run)['members']]}")
            print(
                f"  {space.text('check', 'clue', run['submission'], '--data', folder).split('.txt ')[1]}"
            )
            for model in ("shrinkage", "lasso") if int(users) < 10_000 else ():
                other = space.json("clue", "--models", model)
                gain = 1 - run["cv"] / other["cv"]
                print(
                    f"  {model}: CV {other['cv']:.5f} ({gain:.1%} gain), {_hidden(other, answers)}"
                )


def baselines(users: str = "3000", population: str = "usual") -> None:
    """Every baseline, on the same folds."""
    with workspace() as space:
        folder, _ = _simulated(space, int(users), population)
        run = space.measured("clue", "--data", folder, "--models", "baselines")
        for model in space.manifest(run)["models"]:
            print(f"{model['model']}: {model['cv']:.5f}, {model['seconds']:.0f} s")
        print(f"in all {run['wall']:.0f} s")


def simulator(lengths: str) -> None:
    """The simulator's figures, beside a CSV of real cycles with `new_id` and `cycle_length`."""
    from competitions.clue.records import TARGETS
    from competitions.clue.simulator import Settings, simulate

    tables = simulate(Settings(users=10_000))
    real = pd.read_csv(lengths).rename(columns={"new_id": "user_id"})
    real["cycle_length"] = pd.to_numeric(real.cycle_length, errors="coerce")
    for name, cycles in {"real": real, "simulated": tables["cycles"]}.items():
        days, within = cycles.cycle_length, cycles.groupby("user_id").cycle_length.std()
        print(f"{name}: {days.mean():.1f} ± {days.std():.1f} days, 5%, median and 95% at")
        print(
            f"  {days.quantile([0.05, 0.5, 0.95]).tolist()}, within a person {within.median():.1f}"
        )
    cycles = tables["cycles"]
    rate = tables["tracking"].symptom.isin(TARGETS).sum() / cycles.cycle_length.sum() / 16
    opened = tables["active_days"].day_in_cycle.value_counts().sort_index()[:9] / len(cycles)
    print(f"base rate {rate:.2%}; opened on days 1 to 9: {opened.round(2).tolist()}")


if __name__ == "__main__":
    dispatch(default, baselines, simulator)
