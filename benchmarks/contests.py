"""Whole downloads with some of train hidden: forecasts, side tables, many classes and text.

contests.py DATA NAME... runs Outfold with only --data and --metric, or a peer: a forecasting one in
an environment of its own. Cut 0 is the one that the manual reports first, and cut 2 is for tuning.
"""

import argparse
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from cases import read_text
from harness import workspace
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression


@dataclass(frozen=True)
class Contest:
    folder: str
    metric: str
    target: str
    train: str = "train.csv"
    test: str | None = "test.csv"
    group: str | None = None
    keys: tuple[str, ...] = ()  # a forecast's series, and then its date
    cut_offs: tuple[str, ...] = ()
    days: int = 0
    options: tuple[str, ...] = ()


WALMART = ("Store", "Dept", "Date"), ("2012-02-03", "2011-11-04", "2011-08-05"), 273
ITEMS = ("store", "item", "date"), ("2017-01-01", "2017-10-01", "2016-07-01"), 90
MUGS = ("country", "store", "product", "date"), ("2018-01-01", "2017-01-01", "2016-10-01"), 365
VISITS = ("air_store_id", "visit_date"), ("2017-03-15", "2017-02-01", "2016-10-15"), 39
CONTESTS = {
    "walmart": Contest("walmart-store-sales", "mae", "Weekly_Sales", "train.csv.zip", "test.csv.zip", None, *WALMART, ("--score-weight", "IsHoliday=5")),
    "items": Contest("store-item-demand", "smape", "sales", "train.csv.gz", "test.csv", None, *ITEMS),
    "mugs": Contest("tps-jan-2022", "smape", "num_sold", "train.csv", "test.csv", None, *MUGS),
    "restaurants": Contest("recruit-restaurant", "rmsle", "visitors", "air_visit_data.csv.gz", None, None, *VISITS),
    "telstra": Contest("telstra", "logloss", "fault_severity"),
    "tubes": Contest("caterpillar-tube-pricing", "rmsle", "cost", "train_set.csv", "test_set.csv", "tube_assembly_id"),
    "defaults": Contest("zindi-loan-default", "auc", "good_bad_flag", "trainperf.csv", "testperf.csv"),
    "otto": Contest("otto", "logloss", "target", "train.csv.gz", "test.csv.gz"),
    "loans": Contest("playground-s4e10-loans", "auc", "loan_status"),
    "spooky": Contest("spooky-author", "logloss", "author"),
    "cooking": Contest("whats-cooking", "accuracy", "cuisine", "train.json", "test.json"),
    "tweets": Contest("disaster-tweets", "f1", "target"),
}  # fmt: skip


def _read(path: Path) -> pd.DataFrame:
    return pd.read_json(path) if path.suffix == ".json" else read_text(path)


def _write(table: pd.DataFrame, path: Path) -> None:
    if path.suffix == ".json":
        table.to_json(path, orient="records")
    else:
        table.to_csv(path, index=False)


def _parts(contest: Contest, rows: pd.DataFrame, cut: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    if contest.keys:
        ahead = (
            pd.to_datetime(rows[contest.keys[-1]]) - pd.Timestamp(contest.cut_offs[cut])
        ).dt.days
        return rows[ahead < 0], rows[ahead.between(0, contest.days - 1)]
    units = pd.factorize(rows[contest.group])[0] if contest.group else rows.index
    hide = (np.random.default_rng(7 + cut).random(len(rows)) < 0.2)[units]
    return rows[~hide], rows[hide]


def write_download(contest: Contest, data: Path, cut: int, folder: Path) -> pd.DataFrame:
    """Return the hidden rows, in the sample's order."""
    shutil.copytree(data / contest.folder, folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    train, hidden = _parts(contest, _read(folder / contest.train), cut)
    sample_path = next(folder.glob("*ubmission*"))
    sample, hidden = _read(sample_path), hidden.reset_index(drop=True)
    key = sample.columns[0]
    if key not in hidden:
        joined = contest.keys and hidden[list(contest.keys)].agg("_".join, axis=1).tolist()
        hidden[key] = joined if contest.keys and "_" in sample[key][0] else hidden.index + 1
    _write(train, folder / contest.train)
    _write(hidden[[key]].assign(**sample.iloc[0, 1:]), sample_path)
    if contest.test:
        _write(hidden[_read(folder / contest.test).columns], folder / contest.test)
    _move_side_rows(contest, hidden, cut, folder)
    return hidden


def _move_side_rows(contest: Contest, hidden: pd.DataFrame, cut: int, folder: Path) -> None:
    """Reservations end at the cut-off, and the hidden customers' rows go into test's files."""
    for path in folder.glob("air_reserve*"):
        table = _read(path)
        _write(table[table.reserve_datetime < contest.cut_offs[cut]], path)
    for path in (*folder.glob("traindemographics*"), *folder.glob("trainprevloans*")):
        moved = (table := _read(path)).customerid.isin(hidden.customerid)
        _write(table[moved], path.with_name(path.name.replace("train", "test")))
        _write(table[~moved], path)


def score(contest: Contest, hidden: pd.DataFrame, answers: pd.DataFrame) -> float:
    truth, given = hidden[contest.target], answers.iloc[:, 0]
    if contest.metric == "logloss":
        return metrics.log_loss(truth, answers.div(answers.sum(axis=1), axis=0))
    if contest.metric == "accuracy":
        return metrics.accuracy_score(truth, given)
    y = truth.replace({"Good": "1", "Bad": "0"}).astype(float)
    if contest.metric == "smape":
        return float((200 * (y - given).abs() / (y.abs() + given.abs())).fillna(0).mean())
    if contest.metric == "mae":
        return np.average((y - given).abs(), weights=1 + 4 * (hidden.IsHoliday == "TRUE"))
    formulas = {"auc": "roc_auc_score", "f1": "f1_score", "rmsle": "root_mean_squared_log_error"}
    return getattr(metrics, formulas[contest.metric])(y, given)


def tf_idf(contest: Contest, train: pd.DataFrame, hidden: pd.DataFrame) -> pd.Series:
    """Logistic regression on the last column's words, tuned on the hidden rows themselves."""
    texts = [
        table.drop(columns=contest.target).iloc[:, -1].map(lambda cell: cell if isinstance(cell, str) else " ".join(cell))
        for table in (train, hidden)
    ]  # fmt: skip
    guesses = []
    for longest in (1, 2):
        reader = TfidfVectorizer(ngram_range=(1, longest), min_df=2, sublinear_tf=True).fit(
            texts[0]
        )
        x, new = map(reader.transform, texts)
        for c in (3, 10, 30):
            guesses.append(
                LogisticRegression(C=c, max_iter=300).fit(x, train[contest.target]).predict(new)
            )
    return pd.Series(max(guesses, key=lambda guess: (guess == hidden[contest.target]).mean()))


def measure(name: str, args: argparse.Namespace, options: list[str]) -> str:
    contest = CONTESTS[name]
    with workspace() as space:
        folder, out = space.home / "download", space.home / "answers.csv"
        hidden = write_download(contest, args.data, args.cut, folder)
        if args.peer == "tf-idf":
            tf_idf(contest, _read(folder / contest.train), hidden).to_csv(out)
            cost = "the best of six settings"
        elif args.peer:
            hidden[list(contest.keys)].to_csv(out, index=False)
            script, started = Path(__file__).with_name("run_forecaster.py"), time.monotonic()
            given = [args.peer, name, folder / contest.train, str(args.budget), out]
            subprocess.run([args.python, script, *given], check=True, cwd=space.home)
            cost = f"{time.monotonic() - started:.0f} s"
        else:
            space.text("new", name, "--data", folder, "--metric", contest.metric, *contest.options)
            run = space.measured(name, "--budget", args.budget, "--out", out, *options)
            cost = f"CV {run['cv']:.4f}, {run['wall']:.1f} s, {run['memory']:.1f} GB"
        return f"{score(contest, hidden, pd.read_csv(out).iloc[:, 1:]):.4f} ({cost})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to Outfold.")
    parser.add_argument("data", type=Path, help="the folder that holds the downloads")
    parser.add_argument("names", nargs="+", choices=list(CONTESTS))
    parser.add_argument("--cut", type=int, default=0)
    parser.add_argument("--budget", type=int, default=60)
    parser.add_argument("--peer", choices=["mlforecast", "autogluon", "tf-idf"])
    parser.add_argument("--python", help="of an environment that has the peer")
    args, options = parser.parse_known_args()
    for name in args.names:
        who = f"{args.peer or 'outfold'} {args.budget} s"
        print(f"{name}, cut {args.cut}, {who}: {measure(name, args, options)}", flush=True)


if __name__ == "__main__":
    main()
