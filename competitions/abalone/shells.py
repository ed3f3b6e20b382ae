"""The measurements: their spellings, their checks and the features made of them."""

import numpy as np
import pandas as pd

from outfold import Download, Features, Task
from outfold.schema import numbers
from outfold.tables import match_columns, name_key, refuse, select

SIZES = ["Length", "Diameter", "Height"]
PARTS = ["Shucked weight", "Viscera weight", "Shell weight"]
MEASUREMENTS = [*SIZES, "Whole weight", *PARTS]
COLUMNS = ["Sex", *MEASUREMENTS, "Rings"]
PLAYGROUND = {"Whole weight.1": "Shucked weight", "Whole weight.2": "Viscera weight"}
SEXES = {"M": "M", "F": "F", "I": "I", "MALE": "M", "FEMALE": "F", "INFANT": "I"}


def is_playground(table: pd.DataFrame) -> bool:
    """Kaggle's Playground S4E4 gives itself away by two misnamed columns."""
    return name_key("Whole weight.1") in map(name_key, table.columns)


def shells(table: pd.DataFrame) -> pd.DataFrame:
    table = match_columns(table, ["id", *COLUMNS], PLAYGROUND)
    sex = select(table, COLUMNS[:-1])["Sex"].str.upper().map(SEXES)
    refuse(table["Sex"], sex.isna(), "the sex must be M, F or I. Correct it")
    measured = {name: numbers(table[name]) for name in MEASUREMENTS}
    for name, values in measured.items():
        refuse(table[name], values < 0, "a size or weight cannot be negative. Correct it")
    return table.assign(Sex=sex, **measured)


def mismeasured(table: pd.DataFrame) -> pd.Series:
    """No shell is flat, and none is nearly as high as it is wide."""
    return (table["Height"] == 0) | (table["Height"] > 0.8 * table["Diameter"])


def build_features(task: Task, data: Download) -> Features:
    table = task.table[COLUMNS[:-1]].copy()
    # Such rows are never trained on but still need an answer, so they get a usual height.
    table["Height"] = table["Height"].mask(mismeasured(table), table["Diameter"] / 3)
    whole = table["Whole weight"].where(table["Whole weight"] > 0)
    derived = {
        "characteristic length": np.cbrt(table[SIZES].prod(axis=1, skipna=False)),
        "cube root of weight": np.cbrt(table["Whole weight"]),
        "infant": table["Sex"] == "I",
        "weight lost": whole - table[PARTS].sum(axis=1, skipna=False),
        "shell share": table["Shell weight"] / whole,
        "meat share": table["Shucked weight"] / whole,
    }
    return Features(table.assign(**derived))
