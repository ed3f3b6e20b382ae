"""Side tables: a lookup, timed events, and a table that contains the target."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.downloads.population import ID, OUTCOME
from benchmarks.downloads.splits import DATE, IS_TEST, SIGNAL
from benchmarks.downloads.traits import Traits, choose_option


def build_lookup(rng: Generator, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return a table with one row for each store or product."""
    name, key = ("stores", "store") if "store" in rows else ("products", "product_code")
    unique = rows.drop_duplicates(key).sort_values(key)
    table = unique[[key]].assign(rating=(3 + 0.5 * unique["_quality"]).round(2))
    return {name: table.assign(region=rng.choice(["north", "south", "east"], len(table)))}


def build_events(rng: Generator, rows: pd.DataFrame, has_leak: bool) -> dict[str, pd.DataFrame]:
    """Return payments before each row's date; with `has_leak`, also later ones for train rows."""

    def build_payments(owners: pd.DataFrame, level: str, direction: int) -> pd.DataFrame:
        offsets = pd.to_timedelta(direction * rng.integers(1, 90, len(owners)), unit="D")
        noise = rng.normal(0, 1.5 if level == SIGNAL else 0.1, len(owners))
        return owners[[ID]].assign(
            payment_date=(owners[DATE] + offsets.to_numpy()).dt.strftime("%Y-%m-%d").to_numpy(),
            amount=(200 + 20 * (owners[level].to_numpy() + noise)).round(2),
        )

    payments = [build_payments(rows.loc[rows.index.repeat(rng.poisson(2, len(rows)))], SIGNAL, -1)]
    if has_leak:
        payments.append(build_payments(rows[~rows[IS_TEST]], OUTCOME, 1))
    return {"payments": pd.concat(payments, ignore_index=True).sort_values("payment_date")}


def build_target_copy(
    rng: Generator, rows: pd.DataFrame, labels: pd.Series
) -> dict[str, pd.DataFrame]:
    """Return one or more rows for each id, with a column that equals the label in train only."""
    test_value = choose_option(rng, [None, labels.iloc[0]])
    table = rows[[ID]].assign(final_value=labels.astype(object).mask(rows[IS_TEST], test_value))
    repeats = rng.integers(1, choose_option(rng, [2, 4]), len(rows))
    table = table.iloc[np.repeat(np.arange(len(rows)), repeats)]
    return {"reviews": table.assign(minutes=rng.integers(1, 60, len(table)))}


def build_side_tables(
    rng: Generator, rows: pd.DataFrame, labels: pd.Series, traits: Traits
) -> dict[str, pd.DataFrame]:
    """Return the side tables that `traits.side_table` names, by file stem."""
    if traits.side_table == "lookup":
        return build_lookup(rng, rows)
    if traits.side_table == "target_copy":
        return build_target_copy(rng, rows, labels)
    if traits.side_table.endswith("events"):
        return build_events(rng, rows, has_leak=traits.side_table == "post_outcome_events")
    return {}
