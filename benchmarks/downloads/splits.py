"""Populations of rows, one for each way in which organisers split test from train.

Each builder returns the published columns and two private ones: `IS_TEST`, and `SIGNAL`, the
split's own contribution to the target. Dates are in the column `DATE`.
"""

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.downloads.traits import Traits, choose_option

IS_TEST, SIGNAL, DATE = "_is_test", "_signal", "date"
TEST_FRACTION = 0.3
KEY_COLUMNS = {  # They identify a row, so a composed id is made of them.
    "group_column": ["patient_id", "visit"],
    "time_within_entity": ["user", DATE],
    "truncated_histories": ["unit", "cycle"],
    "forecast": ["store", DATE],
    "staggered_ends": ["store", DATE],
    "omitted_zeros": ["store", DATE],
}


def draw_test_mask(rng: Generator, count: int) -> np.ndarray:
    """Return a mask that selects `TEST_FRACTION` of `count` items at random."""
    return rng.permutation(count) < TEST_FRACTION * count


def draw_random_walk(rng: Generator, length: int, scale: float = 1.0) -> np.ndarray:
    """Return a centred random walk whose standard deviation is `scale`."""
    walk = rng.normal(size=length).cumsum()
    return scale * (walk - walk.mean()) / walk.std()


def draw_calendar(rng: Generator, length: int, is_monthly: bool = False) -> pd.DatetimeIndex:
    """Return `length` consecutive days or months that end between 2021 and 2024."""
    end = pd.Timestamp("2021-01-01") + pd.Timedelta(days=int(rng.integers(1400)))
    return pd.date_range(end=end, periods=length, freq="MS" if is_monthly else "D")


def get_positions(codes: np.ndarray) -> np.ndarray:
    """Return each row's index among the rows with the same code."""
    return pd.Series(codes).groupby(codes).cumcount().to_numpy()


def build_random(rng: Generator, row_count: int, traits: Traits) -> pd.DataFrame:
    return pd.DataFrame({IS_TEST: draw_test_mask(rng, row_count), SIGNAL: 0.0})


def build_groups(rng: Generator, row_count: int, traits: Traits) -> pd.DataFrame:
    """Return groups that are whole in train or in test, each with an unobserved effect."""
    group_count = row_count // int(rng.integers(5, 11))
    group = np.sort(rng.integers(group_count, size=row_count))
    attribute, effect = rng.normal(size=(2, group_count))
    rows = pd.DataFrame({IS_TEST: draw_test_mask(rng, group_count)[group]})
    rows[SIGNAL] = (attribute + rng.uniform(0.6, 1.4) * effect)[group]
    if traits.split == "group_numeric_key":
        rows["dose"] = (50 + 9 * attribute).round(4)[group]
        return rows
    rows["height"] = (170 + 9 * attribute[group] + rng.normal(0, 0.05, row_count)).round(2)
    if traits.split == "group_composite_key":
        width = int(np.ceil(np.sqrt(group_count)))
        return rows.assign(field=[f"F{code}" for code in group // width], strip=group % width + 1)
    if traits.split == "group_id_prefix":
        return rows.assign(_group=group)
    names = [f"P{code:04}" for code in rng.permutation(group_count)[group]]
    return rows.assign(patient_id=names, visit=get_positions(group) + 1)


def build_time(rng: Generator, row_count: int, traits: Traits) -> pd.DataFrame:
    """Return transactions with a drifting level. Test is the latest, or each month's last days."""
    length = int(rng.integers(48, 72) if traits.is_monthly else rng.integers(360, 700))
    step = np.sort(rng.integers(length, size=row_count))
    dates = draw_calendar(rng, length, traits.is_monthly)[step]
    signal = draw_random_walk(rng, length)[step] + 0.5 * (dates.day_of_week > 4)
    is_test = dates.day > 20 if traits.split == "test_in_gaps" else step >= 0.72 * length
    return pd.DataFrame({DATE: dates, IS_TEST: is_test, SIGNAL: signal})


def build_entity_histories(rng: Generator, row_count: int, traits: Traits) -> pd.DataFrame:
    """Return users' irregular histories. Test is the end of each user's own history."""
    length = int(rng.integers(24, 45))
    calendar, histories = draw_calendar(rng, 700), []
    for user in range(row_count // length):
        days = rng.integers(500) + rng.integers(1, 5, length).cumsum()
        history = pd.DataFrame({"user": f"U{user:03}", DATE: calendar[days]})
        history[IS_TEST] = np.arange(length) >= (1 - TEST_FRACTION) * length
        history[SIGNAL] = rng.normal() + draw_random_walk(rng, length)
        histories.append(history)
    return pd.concat(histories, ignore_index=True)


def build_series(rng: Generator, row_count: int, traits: Traits) -> pd.DataFrame:
    """Return a series for each store, with a level, a trend and a season."""
    length, period = (60, 12) if traits.is_monthly else (int(rng.integers(100, 150)), 7)
    horizon = length // 5
    gap = choose_option(rng, [0, 0, 3]) if traits.split == "forecast" else 0
    calendar, season = draw_calendar(rng, 2 * length, traits.is_monthly), rng.normal(size=period)
    series = []
    for store in range(row_count // length):
        start = rng.integers(length // 2) if traits.split == "staggered_ends" else 0
        step = start + np.arange(length + gap)
        rows = pd.DataFrame({"store": f"S{store + 1:02}", DATE: calendar[step]})
        rows[IS_TEST] = step > step[-1] - horizon
        rows[SIGNAL] = rng.normal(0, 1.2) + rng.normal(1, 0.7) * step / length
        rows[SIGNAL] += season[step % period] + draw_random_walk(rng, len(step), 0.3)
        series.append(rows.drop(index=range(length - horizon, length - horizon + gap)))
    return pd.concat(series, ignore_index=True)


def build_spatial_blocks(rng: Generator, row_count: int, traits: Traits) -> pd.DataFrame:
    """Return points on a smooth random field. Test is whole squares of a grid."""
    points, side = rng.random((row_count, 2)), int(rng.integers(6, 10))
    block = (points * side).astype(int) @ [side, 1]
    waves = np.cos(points @ rng.normal(0, 22, (2, 60)) + rng.uniform(0, 2 * np.pi, 60))
    names = choose_option(rng, [("latitude", "longitude"), ("lat", "lon"), ("Y_COORD", "X_COORD")])
    rows = pd.DataFrame((3 * points + [44, 7]).round(5), columns=list(names))
    return rows.assign(**{IS_TEST: draw_test_mask(rng, side**2)[block], SIGNAL: waves.sum(1) / 4})


def build_repeated_texts(rng: Generator, row_count: int, traits: Traits) -> pd.DataFrame:
    """Return several ratings of each text. No text is in both train and test."""
    syllables = [consonant + vowel for consonant in "bdklmnprst" for vowel in "aeiou"]
    vocabulary = np.array(["".join(rng.choice(syllables, 3)) for _ in range(300)])
    text_count = row_count // int(rng.integers(3, 7))
    frequencies = 1 / np.arange(5, 305)
    tokens = rng.choice(300, (text_count, 12), p=frequencies / frequencies.sum())
    texts = np.array([" ".join(words).capitalize() + "." for words in vocabulary[tokens]])
    signal = rng.normal(0, 0.25, 300)[tokens].sum(1) + rng.normal(size=text_count)
    text = rng.integers(text_count, size=row_count)
    is_test = draw_test_mask(rng, text_count)[text]
    return pd.DataFrame({"comment": texts[text], IS_TEST: is_test, SIGNAL: signal[text]})


def build_truncated_histories(rng: Generator, row_count: int, traits: Traits) -> pd.DataFrame:
    """Return machines that run to failure in train, and whose records end earlier in test."""
    lifetimes = rng.integers(12, 40, row_count // 23)
    is_test = draw_test_mask(rng, len(lifetimes))
    lengths = np.where(is_test, lifetimes * rng.uniform(0.4, 0.9, len(lifetimes)), lifetimes)
    unit = np.repeat(np.arange(len(lifetimes)), lengths.astype(int))
    cycle = get_positions(unit) + 1
    remaining = lifetimes[unit] - cycle
    rows = pd.DataFrame({"unit": unit + 1, "cycle": cycle, IS_TEST: is_test[unit]})
    rows["vibration"] = (np.exp(-remaining / 15) + rng.normal(0, 0.2, len(unit))).round(4)
    return rows.assign(**{SIGNAL: remaining / 2.5})


BUILDERS = {
    "random": build_random,
    "group_column": build_groups,
    "group_id_prefix": build_groups,
    "group_numeric_key": build_groups,
    "group_composite_key": build_groups,
    "time": build_time,
    "test_in_gaps": build_time,
    "time_within_entity": build_entity_histories,
    "forecast": build_series,
    "staggered_ends": build_series,
    "omitted_zeros": build_series,
    "spatial_blocks": build_spatial_blocks,
    "repeated_texts": build_repeated_texts,
    "truncated_histories": build_truncated_histories,
}
