"""The ways in which organisers write a date."""

import pandas as pd
from numpy.random import Generator

from benchmarks.downloads.traits import Traits, choose_option

DAILY_PATTERNS = {
    "iso": ["%Y-%m-%d"],
    "day_first": ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"],
    "month_names": ["%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%d {french} %Y"],
    "packed": ["%Y%m%d"],
}
MONTHLY_PATTERNS = {
    "iso": ["%Y-%m-%d", "%Y-%m"],
    "day_first": ["%m/%Y"],
    "month_names": ["%b-%y", "%B %Y", "{french} %Y"],
    "packed": ["%Y%m"],
}
FRENCH_MONTHS = (
    *("janvier", "février", "mars", "avril", "mai", "juin"),
    *("juillet", "août", "septembre", "octobre", "novembre", "décembre"),
)


def format_dates(rng: Generator, dates: pd.Series, traits: Traits) -> pd.DataFrame:
    """Return the column or columns that represent `dates` in the style `traits.date_style`."""
    if traits.date_style == "columns":
        parts = ["year", "month"] if traits.is_monthly else ["year", "month", "day"]
        return pd.DataFrame({part: getattr(dates.dt, part) for part in parts}, dtype="Int64")
    patterns = MONTHLY_PATTERNS if traits.is_monthly else DAILY_PATTERNS
    pattern = choose_option(rng, patterns[traits.date_style])
    texts = [date.strftime(pattern).format(french=FRENCH_MONTHS[date.month - 1]) for date in dates]
    column = pd.Series(texts, dates.index)
    name = choose_option(rng, ["date", "Date", "period", "recorded"])
    return (column.astype("Int64") if traits.date_style == "packed" else column).to_frame(name)
