"""The measurements: their checks, their impossible zeros and the features made of them."""

import numpy as np
import pandas as pd

from outfold import Download, Features, Task
from outfold.schema import numbers
from outfold.tables import match_columns, refuse, select

NEVER_ZERO = ["Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI"]
MEASUREMENTS = ["Pregnancies", *NEVER_ZERO, "DiabetesPedigreeFunction", "Age"]
COLUMNS = [*MEASUREMENTS, "Outcome"]


def patients(table: pd.DataFrame) -> pd.DataFrame:
    table = match_columns(table, ["id", *COLUMNS], {"class": "Outcome"})
    measured = {name: numbers(cells) for name, cells in select(table, MEASUREMENTS).items()}
    for name, values in measured.items():
        refuse(table[name], values < 0, "a measurement cannot be negative. Correct it")
    return table.assign(
        **measured | {name: measured[name].replace(0, np.nan) for name in NEVER_ZERO}
    )


def build_features(task: Task, data: Download) -> Features:
    """Missing values stay missing here, and each model fills them in its own way."""
    table = task.table[MEASUREMENTS]
    derived = {
        "glucose by BMI": table["Glucose"] * table["BMI"],
        "glucose by age": table["Glucose"] * np.log(table["Age"].clip(lower=1)),
        "insulin resistance": table["Glucose"] * table["Insulin"],
        # In this table the risk peaks in middle age, and levels off once the BMI marks obesity.
        "years from 50": (table["Age"] - 50).abs(),
        "BMI up to 30": table["BMI"].clip(upper=30),
    }
    return Features(table.assign(**derived), crosses=[])
