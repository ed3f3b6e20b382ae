"""The traits of a download, and how a seed selects them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

SERIES_SPLITS = ("forecast", "staggered_ends", "omitted_zeros")
DATED_SPLITS = (*SERIES_SPLITS, "time", "time_within_entity", "test_in_gaps")
SPLIT_WEIGHTS = {
    "random": 3,
    "group_column": 1,
    "group_id_prefix": 1,
    "group_numeric_key": 1,
    "group_composite_key": 1,
    "time": 2,
    "forecast": 2,
    "time_within_entity": 1,
    "staggered_ends": 1,
    "test_in_gaps": 1,
    "spatial_blocks": 1,
    "repeated_texts": 1,
    "truncated_histories": 1,
    "omitted_zeros": 1,
}
BINARY_LABELS = ("0/1", "True/False", "yes/no")
MULTICLASS_LABELS = ("multi_word", "zero_padded", "class_numbers")
LABELS_BY_METRIC = {
    "rmse": ("numbers",),
    "mae": ("numbers",),
    "auc": (*BINARY_LABELS, "F/M"),
    "logloss": (*BINARY_LABELS, "F/M", *MULTICLASS_LABELS),
    "accuracy": (*BINARY_LABELS, "F/M", *MULTICLASS_LABELS),
    "f1": BINARY_LABELS,
}


@dataclass(frozen=True)
class Traits:
    """What distinguishes a download. The defaults describe the simplest one."""

    split: str = "random"
    duplicates: str = "none"
    has_placeholder_test: bool = False
    is_monthly: bool = False
    metric: str = "rmse"
    labels: str = "numbers"
    sample_layout: str = "one_column"
    id_style: str = "counter"
    date_style: str = "iso"
    has_blank_dates: bool = False
    side_table: str = "none"
    test_feature: str = "none"
    file_format: str = "csv"
    file_names: str = "kaggle"
    has_labels_file: bool = False
    is_zipped: bool = False
    has_shuffled_rows: bool = False
    has_shuffled_columns: bool = False


def choose_option(rng: np.random.Generator, options: Any) -> Any:
    """Return a random item of a sequence, or a random key of a mapping from keys to weights."""
    weights = np.array(list(options.values()) if isinstance(options, dict) else [1] * len(options))
    return list(options)[rng.choice(len(options), p=weights / weights.sum())]


def draw_traits(rng: np.random.Generator) -> Traits:
    """Return random traits, drawn independently unless a combination would be meaningless."""
    split = choose_option(rng, SPLIT_WEIGHTS)
    is_series = split in SERIES_SPLITS
    metric = choose_option(rng, ["rmse", "mae"] if is_series else list(LABELS_BY_METRIC))
    labels = choose_option(rng, LABELS_BY_METRIC[metric])

    sample_layouts = ["one_column"]
    if metric == "logloss" and labels in MULTICLASS_LABELS:
        sample_layouts = ["column_per_class", "long", "long_composed_id"]
    elif metric == "logloss" and labels in ("yes/no", "F/M"):
        sample_layouts.append("column_per_class")

    id_styles = {"counter": 2, "permuted": 1, "zero_padded": 1, "hash": 1}
    if split == "group_id_prefix":
        id_styles = {"group_prefix": 1}
    elif is_series or split in ("group_column", "time_within_entity", "truncated_histories"):
        id_styles["composed"] = 3
    id_style = choose_option(rng, id_styles)
    has_id_column = id_style != "composed"

    side_tables = {"none": 6, "lookup": 2}
    if has_id_column and not is_series:
        side_tables |= {"events": 1, "post_outcome_events": 1, "target_copy": 1}
    side_table = choose_option(rng, side_tables)
    has_dates = split in DATED_SPLITS or side_table.endswith("events")

    duplicates = {"none": 1}
    if has_id_column and not is_series and split != "truncated_histories":
        duplicates = {"none": 7, "oversampled": 1, "replicates": 1}
    date_styles = {"iso": 3, "day_first": 1, "month_names": 1, "columns": 1, "packed": 1}
    return Traits(
        split=split,
        duplicates=choose_option(rng, duplicates),
        has_placeholder_test=not is_series and rng.random() < 0.12,
        is_monthly=split in ("forecast", "staggered_ends", "time") and rng.random() < 0.35,
        metric=metric,
        labels=labels,
        sample_layout=choose_option(rng, sample_layouts),
        id_style=id_style,
        date_style=choose_option(rng, date_styles) if has_dates else "iso",
        has_blank_dates=has_dates and has_id_column and rng.random() < 0.2,
        side_table=side_table,
        test_feature=choose_option(rng, {"none": 8, "missing": 1, "constant": 1}),
        file_format=choose_option(
            rng, {"csv": 4, "tsv": 1, "semicolons": 1, "parquet": 1, "excel": 1}
        ),
        file_names=choose_option(rng, {"kaggle": 3, "drivendata": 1, "zindi": 1}),
        has_labels_file=has_id_column and rng.random() < 0.25,
        is_zipped=rng.random() < 0.2,
        has_shuffled_rows=rng.random() < 0.4,
        has_shuffled_columns=rng.random() < 0.3,
    )
