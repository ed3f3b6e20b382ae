"""Writing tables in the organisers' file formats, and reading a submission back."""

import shutil
from pathlib import Path

import pandas as pd

from benchmarks.downloads.traits import Traits

SUFFIXES = {
    "csv": ".csv",
    "tsv": ".tsv",
    "semicolons": ".csv",
    "parquet": ".parquet",
    "excel": ".xlsx",
}
DELIMITERS = {"tsv": "\t", "semicolons": ";"}
FILE_STEMS = {
    "kaggle": {"labels": "train_labels", "sample": "sample_submission"},
    "drivendata": {
        "train": "train_values",
        "test": "test_values",
        "labels": "train_labels",
        "sample": "submission_format",
    },
    "zindi": {
        "train": "Train",
        "test": "Test",
        "labels": "TrainLabels",
        "sample": "SampleSubmission",
    },
}


def write_tables(tables: dict[str, pd.DataFrame], directory: Path, traits: Traits) -> Path:
    """Write `tables` into `directory`, and return the directory or a zip archive of it.

    The sample is always a text file, as it is on the competition platforms.
    """
    directory.mkdir(parents=True)
    for name, table in tables.items():
        file_format = traits.file_format
        if name == "sample" and file_format not in DELIMITERS:
            file_format = "csv"
        path = directory / (FILE_STEMS[traits.file_names].get(name, name) + SUFFIXES[file_format])
        if file_format == "parquet":
            table.to_parquet(path, index=False)
        elif file_format == "excel":
            table.to_excel(path, index=False)
        else:
            decimal = "," if file_format == "semicolons" and name != "sample" else "."
            table.to_csv(path, index=False, sep=DELIMITERS.get(file_format, ","), decimal=decimal)
    if traits.is_zipped:
        return Path(shutil.make_archive(str(directory), "zip", directory))
    return directory


def read_submission(path: Path, traits: Traits) -> pd.DataFrame:
    """Return the submission at `path` as strings. Its delimiter is a comma or the sample's."""
    header = path.read_text(encoding="utf-8").partition("\n")[0]
    delimiter = "," if "," in header else DELIMITERS.get(traits.file_format, ",")
    return pd.read_csv(path, sep=delimiter, dtype=str, keep_default_na=False)
