"""Generated competitions whose right answer is known: noise, groups, trend, targets and size."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import Workspace, described, dispatch, workspace
from pyarrow import csv
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import root_mean_squared_error


def _new(space: Workspace, table: pd.DataFrame, hide: Any, targets: list[str], metric: str) -> str:
    """Write the download, run `new` on it, and return what it made of the cut."""
    (folder := space.home / "download").mkdir(exist_ok=True)
    table = table.assign(id=range(len(table)))
    table[~hide].to_csv(folder / "train.csv", index=False)
    table[hide].drop(columns=targets).to_csv(folder / "test.csv", index=False)
    sample = table[hide][["id"]].assign(**dict.fromkeys(targets, 0))
    sample.to_csv(folder / "sample_submission.csv", index=False)
    said = space.text("new", "case", "--data", folder, "--metric", metric)
    return next(line for line in said.splitlines() if line.startswith("Folds"))


def _numbers(rng: np.random.Generator, rows: int, columns: int) -> pd.DataFrame:
    return pd.DataFrame(rng.normal(size=(rows, columns)).round(4)).add_prefix("x")


def noise(seeds: str = "8", budget: str = "15", *kinds: str) -> None:
    """The reported AUC on random labels, and on labels that only a group explains."""
    for kind in kinds or ("noise", "group"):
        scores = []
        for seed in range(int(seeds)):
            rng = np.random.default_rng(seed)
            rows = 600 if kind == "noise" else 3000
            table = _numbers(rng, rows, 12).assign(shop=rng.choice(list("abcdefgh"), rows))
            hide = np.arange(rows) >= 0.8 * rows
            table["y"] = rng.integers(2, size=rows)
            if kind == "group":
                person = np.arange(rows) // 6
                table = table.assign(person=[f"p{p}" for p in person], y=table.y.to_numpy()[person])
                table["x0"] = table.x0.to_numpy()[person] + rng.normal(0, 0.001, rows)
            with workspace() as space:
                folds = _new(space, table, hide, ["y"], "auc")
                scores.append(space.json("case", "--budget", budget, "--seed", seed)["cv"])
        print(f"{kind}: mean AUC {np.mean(scores):.3f}, {np.round(scores, 3)}. {folds}")


def growing_sales(rng: np.random.Generator) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([pd.date_range("2019", "2022-12-31"), range(6), range(5)])
    table = index.to_frame(index=False, name=["date", "store", "item"])
    day, years = table.date.dt, (table.date - table.date.min()).dt.days / 365
    level = 3 + rng.normal(0, 0.4, 6)[table.store] + rng.normal(0, 0.5, 5)[table.item]
    season = 0.3 * np.sin(2 * np.pi * day.day_of_year / 365 + table.item) + 0.2 * (
        day.day_of_week > 4
    )
    growth = rng.uniform(0.05, 0.3, 6)[table.store] * years
    return table.assign(sold=rng.poisson(np.exp(level + season + growth)))


def shapes() -> None:
    """Trend, groups and several targets at 30 s, beside scikit-learn's boosting."""
    rng = np.random.default_rng(0)
    sales, visits, plant = growing_sales(rng), _numbers(rng, 12_000, 8), _numbers(rng, 8000, 10)
    patient = rng.integers(600, size=len(visits))
    visits = visits.assign(patient=patient, age=rng.uniform(20, 80, 600).round(1)[patient])
    visits["y"] = np.sin(visits.x0) + visits.age / 30 + rng.normal(size=600)[patient]
    plant = plant.assign(a=plant.x0 * plant.x1, b=50 * np.abs(plant.x2) + 20 * plant.x0)
    plant[["a", "b"]] += rng.normal(0, [0.3, 10], (len(plant), 2))
    cases = {
        "trend": (sales, sales.date >= "2022", ["sold"]),
        "groups": (visits, patient % 4 == 0, ["y"]),
        "targets": (plant, plant.index >= 6000, ["a", "b"]),
    }
    for name, (table, hide, targets) in cases.items():
        with workspace() as space:
            folds = _new(space, table, hide, targets, "rmse")
            run = space.measured("case", "--budget", 30)
            ours = root_mean_squared_error(
                table[hide][targets], pd.read_csv(run["submission"])[targets]
            )
        x = table.drop(columns=targets)
        if "date" in x:
            day = x.date.dt
            x = x.assign(date=day.year, day=day.day_of_year, weekday=day.day_of_week)
        plain = [HistGradientBoostingRegressor().fit(x[~hide], table[~hide][t]) for t in targets]
        theirs = np.column_stack([model.predict(x[hide]) for model in plain])
        theirs = root_mean_squared_error(table[hide][targets], theirs)
        print(
            f"{name}: hidden RMSE {ours:.3f}, boosting {theirs:.3f}; CV {described(run)}. {folds}"
        )


def large(rows: str = "1000000", budget: str = "300") -> None:
    """That many train rows by 50 mixed columns, and a quarter as many test rows."""
    rng, count = np.random.default_rng(0), int(int(rows) * 1.25)
    table = _numbers(rng, count, 30).mask(rng.random((count, 30)) < 0.03)
    for i, levels in enumerate([2, 3, 5, 8, 12, 20, 30, 50, 100, 300, 1000, 20_000]):
        table[f"c{i}"] = pd.Categorical.from_codes(
            rng.integers(levels, size=count), [f"v{n}" for n in range(levels)]
        )
    for i in range(7):
        table[f"n{i}"] = rng.poisson(3**i, count)
    table["joined"] = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(1500, size=count), "D")
    signal = (table.x0 * table.x1 + np.sin(table.x2)).fillna(0) + table.c8.cat.codes % 3 / 2 - 0.5
    table["y"] = (signal + rng.logistic(size=count) > 0).astype(int)
    with workspace() as space:
        _new(space, table, np.arange(count) >= int(rows), ["y"], "auc")
        run = space.measured("case", "--budget", budget)
        print(described(run), space.text("check", "case", run["submission"]).split(".csv ")[1])
        print(Path(space.home, "log").read_text())


def series(count: str = "30000", days: str = "100", budget: str = "300") -> None:
    """That many daily series of that length, forecast 14 days ahead."""
    rng, dates = np.random.default_rng(0), pd.date_range("2023", periods=int(days) + 14)
    index = pd.MultiIndex.from_product([dates, range(30), range(int(count) // 30)])
    table = index.to_frame(index=False, name=["date", "store", "item"])
    level = rng.normal(1.5, 0.8, int(count))[table.index % int(count)]
    table["offer"] = (rng.random(len(table)) < 0.1).astype(int)
    mean = np.exp(level + 0.3 * (table.date.dt.day_of_week > 4) + 0.4 * table.offer)
    table["sold"], hide = rng.poisson(mean), table.date >= dates[-14]
    with workspace() as space:
        _new(space, table, hide, ["sold"], "rmse")
        run = space.measured("case", "--budget", budget)
        guesses = pd.read_csv(run["submission"]).sold, mean[hide]
        ours, best = (root_mean_squared_error(table.sold[hide], each) for each in guesses)
        print(f"hidden RMSE {ours:.3f}, the true means {best:.3f}; CV {described(run)}")
        print(Path(space.home, "log").read_text())


def payments(rows: str = "10000000") -> None:
    """A side table of that many dated rows for 200,000 loans: one trial cold, then one warm."""
    rng, count, start = np.random.default_rng(0), int(rows), pd.Timestamp("2022")
    loans = _numbers(rng, 200_000, 3).assign(customer_id=lambda t: t.index + 10**6)
    loans["date"] = start + pd.to_timedelta(rng.integers(300, 700, len(loans)), "D")
    side = pd.DataFrame({"customer_id": rng.choice(loans.customer_id, count)})
    side["date"] = start + pd.to_timedelta(rng.integers(700, size=count), "D")
    side["amount"] = rng.lognormal(3, 1, count).round(2)
    side["kind"] = pd.Categorical.from_codes(rng.integers(8, size=count), list("abcdefgh"))
    earlier = side[side.date < loans.date.to_numpy()[side.customer_id - 10**6]]
    loans["y"] = loans.customer_id.map(np.log(earlier.groupby("customer_id").amount.mean())).fillna(
        3
    )
    with workspace() as space:
        (folder := space.home / "download").mkdir()
        csv.write_csv(pa.table(side.astype({"date": "date32[pyarrow]"})), folder / "payments.csv")
        started = time.monotonic()
        _new(space, loans, loans.index >= 160_000, ["y"], "rmse")
        print(f"new: {time.monotonic() - started:.1f} s")
        for cache, seed in (("cold", 0), ("warm", 1)):
            print(cache, described(space.measured("case", "--trials", 1, "--seed", seed)))


def verdicts(seeds: str = "20") -> None:
    """How often --like calls a planted feature better, and how often a feature of noise."""
    called = {"planted": 0, "noise": 0}
    for seed in range(int(seeds)):
        rng = np.random.default_rng(seed)
        table = _numbers(rng, 3750, 8).rename(columns={"x6": "planted", "x7": "noise"})
        table["y"] = table.x0 + np.sin(2 * table.x1) + 0.25 * table.planted + rng.normal(size=3750)
        with workspace() as space:
            _new(space, table, table.index >= 3000, ["y"], "rmse")
            script = space.home / "competitions/case/train.py"
            source = script.read_text()

            def without(*names: str, script: Path = script, source: str = source) -> None:
                dropping = f"    return table.drop(columns={list(names)})\n"
                script.write_text(source.replace("    return table\n", dropping))

            without(*called)
            space.text("case", "--trials", 5, "--seed", seed, "--name", "base")
            for added, other in (("planted", "noise"), ("noise", "planted")):
                without(other)
                called[added] += space.json("case", "--like", "base")["verdict"] == "better"
    print(f"called better, of {seeds}: {called}")


if __name__ == "__main__":
    dispatch(noise, shapes, large, series, payments, verdicts)
