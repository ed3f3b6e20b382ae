"""The rows of a competition before they are formatted: features, target, duplicates and ids.

A column whose name starts with an underscore is private, and is never published as it is.
"""

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.downloads import splits
from benchmarks.downloads.splits import DATE, IS_TEST, SIGNAL
from benchmarks.downloads.traits import MULTICLASS_LABELS, SERIES_SPLITS, Traits

ID, TARGET = "_id", "_target"  # The target of a classification is a class index.
OUTCOME = "_outcome"  # the standardized signal plus noise, from which the target is computed
MEASUREMENTS = ["temperature", "pressure", "income", "balance", "density", "speed", "ratio"]
PRODUCT_COUNT = 80


def add_features(rng: Generator, rows: pd.DataFrame, traits: Traits) -> None:
    """Add ordinary numeric and categorical features to `rows`, and their effects to its signal."""
    row_count = len(rows)
    if traits.split in SERIES_SPLITS:
        rows["promotion"] = (rng.random(row_count) < 0.2).astype(int)
        rows[SIGNAL] += 0.8 * rows.promotion
        return
    names = rng.choice(MEASUREMENTS, rng.integers(3, 7), replace=False)
    values = rng.normal(size=(len(names), row_count))
    for name, column in zip(names, values, strict=True):
        rows[str(name)] = (rng.uniform(5, 80) + rng.uniform(1, 9) * column).round(4)
    channel = rng.integers(4, size=row_count)
    rows["channel"] = np.array(["web", "phone", "branch", "partner"])[channel]
    rows[SIGNAL] += 0.8 * values[0] + 0.6 * np.sin(2 * values[1]) + 0.3 * values[0] * values[2]
    rows[SIGNAL] += rng.normal(0, 0.4, 4)[channel]
    rows.loc[rng.random(row_count) < 0.03, names[2]] = np.nan


def add_lookup_key(rng: Generator, rows: pd.DataFrame) -> None:
    """Add a product code to `rows`, unless stores are the key, and the key's private `_quality`."""
    if "store" not in rows:
        rows["product_code"] = [
            f"K{code:03}" for code in rng.integers(PRODUCT_COUNT, size=len(rows))
        ]
    codes, keys = pd.factorize(rows["store" if "store" in rows else "product_code"])
    rows["_quality"] = rng.normal(size=len(keys))[codes]
    rows[SIGNAL] += 0.7 * rows["_quality"]


def add_target(rng: Generator, rows: pd.DataFrame, traits: Traits) -> None:
    """Add the target to `rows`, with enough noise that the error on test varies little by chance."""
    rows[SIGNAL] = (rows[SIGNAL] - rows[SIGNAL].mean()) / rows[SIGNAL].std()
    noise_scale = rng.uniform(0.35, 0.6) if traits.labels == "numbers" else rng.uniform(0.65, 0.9)
    outcome = rows[SIGNAL] + rng.normal(0, noise_scale, len(rows))
    rows[OUTCOME] = outcome
    if traits.split == "omitted_zeros":
        has_sales = rng.random(len(rows)) < rng.uniform(0.35, 0.7)
        rows[TARGET] = has_sales * (1 + rng.poisson(8 * np.exp(0.3 * rows[SIGNAL])))
    elif traits.labels == "numbers":
        rows[TARGET] = (rng.uniform(2, 40) * (outcome + 5)).round(2)
    elif traits.labels in MULTICLASS_LABELS:
        rows[TARGET] = pd.qcut(outcome, int(rng.integers(3, 6)), labels=False)
    else:
        rows[TARGET] = (outcome > outcome.quantile(rng.uniform(0.5, 0.72))).astype(int)


def duplicate_train_rows(rng: Generator, rows: pd.DataFrame, traits: Traits) -> pd.DataFrame:
    """Return `rows` with part of train replaced by exact or approximate copies of the rest."""
    train, test = rows[~rows[IS_TEST]], rows[rows[IS_TEST]]
    originals = train.sample(frac=0.45, random_state=rng)
    candidates = originals
    if traits.duplicates == "oversampled":  # the rarest class, or the largest values
        candidates = originals[originals[TARGET] >= originals[TARGET].quantile(0.8)]
    copies = candidates.sample(len(train) - len(originals), replace=True, random_state=rng)
    if traits.duplicates == "replicates":
        for name in copies.columns.intersection(MEASUREMENTS):
            jitter = rng.normal(0, 0.01 * train[name].std(), len(copies))
            copies[name] = (copies[name] + jitter).round(4)
    return pd.concat([originals, copies, test]).sort_index(kind="stable").reset_index(drop=True)


def draw_ids(rng: Generator, rows: pd.DataFrame, id_style: str) -> np.ndarray | list[str]:
    """Return a unique id for each row. Counters run through train and then through test."""
    counter = rows[IS_TEST].rank(method="first").to_numpy(int)
    if id_style == "group_prefix":
        groups = rows["_group"].to_numpy()
        pairs = zip(groups, splits.get_positions(groups), strict=True)
        return [f"{group + 1:04}_{index + 1:02}" for group, index in pairs]
    if id_style == "zero_padded":
        return [f"{number:06}" for number in counter]
    if id_style == "hash":
        return [f"ID_{number:08x}" for number in rng.choice(16**8, len(rows), replace=False)]
    return rng.permutation(counter) if id_style == "permuted" else counter


def build_population(rng: Generator, traits: Traits) -> pd.DataFrame:
    """Return the train and test rows of a competition with `traits`."""
    rows = splits.BUILDERS[traits.split](rng, int(rng.integers(2400, 3800)), traits)
    add_features(rng, rows, traits)
    if traits.side_table == "lookup":
        add_lookup_key(rng, rows)
    if traits.side_table.endswith("events") and DATE not in rows:
        rows[DATE] = splits.draw_calendar(rng, 500)[rng.integers(500, size=len(rows))]
    add_target(rng, rows, traits)
    if traits.split == "omitted_zeros":
        rows = rows[rows[IS_TEST] | (rows[TARGET] > 0)].reset_index(drop=True)
    if traits.duplicates != "none":
        rows = duplicate_train_rows(rng, rows, traits)
    rows[ID] = draw_ids(rng, rows, traits.id_style)
    return rows
