"""Fit every preset once on each of many tables: presets.py WORK DATA [NAME:METRIC:DOWNLOAD...].

DATA holds `tables` and the downloads of cases.py, of which only the given rows are used. One
forecast is simulated. Further downloads are named after it; a shipped competition needs no metric.
WORK keeps each preset's predictions and seconds for portfolio.py, and what it already has is not
fitted again.
"""

import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from cases import CASES, cut, read_text
from generated import growing_sales
from harness import Workspace
from joblib import Parallel, delayed
from tabarena import METRICS

from outfold.losses import Loss
from outfold.models import STANDARD, Settings
from outfold.models.presets import family
from outfold.models.protocol import steps_of
from outfold.search import Problem
from outfold.search.problem import Job
from outfold.workflow import loading
from outfold.workflow.data import choose_data
from outfold.workflow.options import Options
from outfold.workflow.sources import todays
from outfold.workflow.train import prepare

MOST_ROWS = 20_000
FEW_ROWS = 3000  # with fewer, every fold is fitted and not only the first
ALLOWANCE = 4  # seconds for a booster's fit, about what a search of one minute gives it
MOST_SECONDS = 20


class Fitted(NamedTuple):
    settings: Settings
    scores: np.ndarray
    seconds: float  # for one of five folds, with its share of the pilots


class Table(NamedTuple):
    family: str
    loss: Loss
    y: np.ndarray
    presets: dict[str, Fitted]


def downloads(data: Path, work: Path) -> Iterator[tuple[str, str, Path]]:
    for name, kind in pd.read_csv(data / "tables/tables.csv", index_col="table").kind.items():
        (work / name).mkdir(parents=True, exist_ok=True)
        table = read_text(data / f"tables/{name}.csv.gz")
        if kind == "binary":
            table["target"] = pd.factorize(table.target, sort=True)[0]
        table.to_csv(work / name / "train.csv", index=False)
        table.drop(columns="target")[:10].to_csv(work / name / "test.csv", index=False)
        yield name, METRICS[kind], work / name
    for name, case in CASES.items():
        cut(case, data, 0, work / name)
        yield name, case.metric, work / name
    (work / "growth").mkdir(exist_ok=True)
    table = growing_sales(np.random.default_rng(1)).query("store < 3")
    table[table.date < "2022"].to_csv(work / "growth/train.csv", index=False)
    table[table.date >= "2022"].drop(columns="sold").to_csv(work / "growth/test.csv", index=False)
    yield "growth", "rmse", work / "growth"
    for train in work.glob("*/train.csv"):
        table = read_text(train)
        table.sample(min(MOST_ROWS, len(table)), random_state=0).to_csv(train, index=False)


def fit_table(work: Path, name: str, metric: str, download: Path) -> None:
    os.environ["OUTFOLD_HOME"] = str(work / "home")
    if metric and not (work / "home/competitions" / name).exists():
        Workspace(work / "home").text("new", name, "--data", download, "--metric", metric)
    competition, options = todays(name), Options(data=download, folds=3, fold_seed=77, jobs=1)
    data = choose_data(competition, options)
    experiment = prepare(*loading.load(competition, data, options), options)
    shape = experiment.problem([]).shape
    offered = {key: (m, s) for m in STANDARD for key, s in m.offered(shape).items()}
    problem = experiment.problem(STANDARD, [t for _, s in offered.values() for t in steps_of(s)])
    fits = range(3 if shape.rows < FEW_ROWS else 1)
    fits = range(2, 3) if shape.forecasts else fits  # the one with the longest past
    rows = np.concatenate([problem.plan.fits[i].scored for i in fits])
    path = work / f"{name}.pickle"
    known = load(path).presets if path.exists() else {}
    found = {}
    for key, (model, settings) in offered.items():
        if key in known and known[key].settings == settings:
            found[key] = known[key]
        elif model.seconds(settings, shape) < MOST_SECONDS:
            found[key] = fit_preset(problem, model.name, settings, fits)
    y = problem.target.to_scores(problem.truth[rows])
    table = family(shape), shape.loss, y, {key: tuple(fitted) for key, fitted in found.items()}
    path.write_bytes(pickle.dumps(table))
    print(f"{name}: {sum(fitted.seconds for fitted in found.values()):.0f} s", flush=True)


def fit_preset(problem: Problem, model: str, settings: Settings, fits: range) -> Fitted:
    complete, piloting = settings, 0.0
    if problem.models[model].needs_pilot(settings):
        pilot = problem.run(Job(model, settings, problem.plan.fits[fits[0]].pilot, True, ALLOWANCE))
        complete, piloting = pilot.settings, pilot.seconds
    problem.folds.clear()  # Each preset pays for its own steps.
    results = [problem.run(Job(model, complete, fit)) for fit in fits]
    seconds = np.mean([result.seconds for result in results]) + 0.4 * piloting
    return Fitted(settings, np.vstack([result.scored for result in results]), seconds)


def load(path: Path) -> Table:
    *facts, presets = pickle.loads(path.read_bytes())
    return Table(*facts, {key: Fitted(*fitted) for key, fitted in presets.items()})


def main(folder: str, data: str, *more: str) -> None:
    work = Path(folder).resolve()
    named = [(name, metric, Path(path)) for name, metric, path in (m.split(":", 2) for m in more)]
    cases = [*named, *downloads(Path(data), work / "downloads")]
    Parallel(n_jobs=-1, batch_size=1)(delayed(fit_table)(work, *case) for case in cases)


if __name__ == "__main__":
    main(*sys.argv[1:])
