"""From a seed to a download on disk and its hidden answers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.downloads.dates import format_dates
from benchmarks.downloads.files import write_tables
from benchmarks.downloads.population import ID, OUTCOME, TARGET, build_population
from benchmarks.downloads.side_tables import build_side_tables
from benchmarks.downloads.splits import DATE, IS_TEST, KEY_COLUMNS
from benchmarks.downloads.submissions import SubmissionSpec, draw_submission_spec, join_columns
from benchmarks.downloads.traits import Traits, choose_option, draw_traits


@dataclass(frozen=True)
class GeneratedDownload:
    """A download, and what only its organisers know."""

    traits: Traits
    public_path: Path
    hidden_path: (
        Path | None
    )  # the download with the full test set, if the public one has a placeholder
    rows: pd.DataFrame  # train and test, unformatted, with the private columns
    spec: SubmissionSpec

    @property
    def test_rows(self) -> pd.DataFrame:
        return self.rows[self.rows[IS_TEST]]


def get_traits(seed: int) -> Traits:
    """Return the traits of the download with `seed`, without generating its data."""
    return draw_traits(np.random.default_rng([seed, 0]))


def get_clean_features(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the main table's valid features, with their true types."""
    return rows[[name for name in rows if not name.startswith("_")]]


def format_main_table(
    rng: Generator, rows: pd.DataFrame, traits: Traits
) -> tuple[pd.DataFrame, pd.Series]:
    """Return the published features of train and test, and each row's id in the sample."""
    table, date_columns = get_clean_features(rows), []
    if DATE in rows:
        dates = format_dates(rng, rows[DATE], traits)
        if traits.has_blank_dates:
            dates.loc[rng.choice(rows.index[~rows[IS_TEST]], rng.integers(1, 6))] = None
        table, date_columns = dates.join(table.drop(columns=DATE)), list(dates)
    if traits.test_feature != "none":  # It is recorded after the outcome, so test cannot have it.
        duration = (60 + 10 * (rows[OUTCOME] + rng.normal(0, 0.2, len(rows)))).round(2)
        test_value = np.nan if traits.test_feature == "missing" else choose_option(rng, [0, -1])
        table = table.assign(duration=duration.mask(rows[IS_TEST], test_value))
    if traits.id_style != "composed":
        return table, rows[ID]
    entity, position = KEY_COLUMNS[traits.split]
    return table, join_columns(table[[entity, *(date_columns if position == DATE else [position])]])


def generate_download(
    seed: int, directory: Path, traits: Traits | None = None
) -> GeneratedDownload:
    """Write the download with `seed` under `directory`. `traits` replaces the seed's own traits."""
    traits = traits or get_traits(seed)
    rng = np.random.default_rng([seed, 1])
    rows = build_population(rng, traits)
    target_column = choose_option(rng, ["target", "y", "label", "outcome"])
    if traits.labels == "F/M":
        target_column = "sex"
    spec = draw_submission_spec(rng, traits, target_column, rows[TARGET].nunique())
    labels = rows[TARGET].map(dict(enumerate(spec.classes))) if spec.classes else rows[TARGET]
    table, rows[ID] = format_main_table(rng, rows, traits)
    side_tables = build_side_tables(rng, rows, labels, traits)
    if traits.id_style != "composed":
        table.insert(0, spec.id_column, rows[ID])
    table = table.assign(**{target_column: labels})
    if traits.has_shuffled_rows:
        table = table.sample(frac=1, random_state=rng)

    is_test = rows[IS_TEST][table.index]
    train, test = table[~is_test], table[is_test].drop(columns=target_column)
    if traits.has_shuffled_columns:
        train, test = (part.sample(frac=1, axis=1, random_state=rng) for part in (train, test))
    train_tables = {"train": train}
    if traits.has_labels_file:
        label_table = train[[spec.id_column, target_column]].sort_values(spec.id_column)
        train_tables = {"train": train.drop(columns=target_column), "labels": label_table}

    def write_download(name: str, test: pd.DataFrame) -> Path:
        test_ids = rows[ID][test.index.sort_values()]
        tables = train_tables | {"test": test, "sample": spec.build_sample(test_ids)}
        published_ids = rows[ID][train.index.union(test.index)]
        for stem, side_table in side_tables.items():
            if ID in side_table:
                side_table = side_table[side_table[ID].isin(published_ids)]
            tables[stem] = side_table.rename(columns={ID: spec.id_column})
        return write_tables(tables, directory / name, traits)

    if not traits.has_placeholder_test:
        return GeneratedDownload(traits, write_download("public", test), None, rows, spec)
    public_path = write_download("public", test[: rng.integers(3, 6)])
    return GeneratedDownload(traits, public_path, write_download("hidden", test), rows, spec)
