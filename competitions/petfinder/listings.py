"""The columns of train.csv and test.csv."""

import pandas as pd

from outfold.schema import numbers
from outfold.tables import match_columns, refuse, select

WORDS = ["PetID", "RescuerID", "Name", "Description"]
COLOURS = ["Color1", "Color2", "Color3"]
HEALTH = ["Vaccinated", "Dewormed", "Sterilized", "Health"]
CODES = [
    "Type",
    "Breed1",
    "Breed2",
    "Gender",
    *COLOURS,
    "MaturitySize",
    "FurLength",
    *HEALTH,
    "State",
]
AMOUNTS = ["Age", "Quantity", "Fee", "VideoAmt", "PhotoAmt"]


def listings(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its numbers checked. Names such as 'None' and 'nan' stay text."""
    table = match_columns(table, [*WORDS, *CODES, *AMOUNTS, "AdoptionSpeed"])
    select(table, [*WORDS, *CODES, *AMOUNTS])
    refuse(
        table["PetID"], table["PetID"].duplicated(), "this pet is listed twice. Download it again"
    )
    return table.assign(**{name: numbers(table[name]) for name in [*CODES, *AMOUNTS]})
