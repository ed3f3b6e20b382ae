"""A simulated population, from published figures. It is a demo: no real person is in it.

Cycles of 29.7 ± 5.7 days and periods of 4.1 ± 1.8 follow Li et al. (2020), and a luteal phase of
12.4 days Bull et al. (2019). How often the app is opened and the base rate are the hackathon's.
"""

import uuid
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from competitions.clue.records import TARGETS, Array

OPENING = [0.71, 0.54, 0.41, 0.31, 0.21, 0.13, 0.08]
FAMILIES = ["emotion", "energy", "pain", "skin", "craving", "digestion", "fluid", "mental", "sleep"]
OTHERS = [
    *("carbs", "chocolate", "salty", "sweet", "bloated", "gassy", "great_digestion", "nauseated"),
    *("creamy", "egg_white", "sticky", "atypical", "calm", "distracted", "focused", "stressed"),
    *("0-3", "3-6", "6-9", ">9"),
]
SYMPTOMS = TARGETS + OTHERS
# Log odds on a day when the app is open: always, in the period, in the last days, at ovulation.
PHASES = {
    "happy": (-1.2, -0.5, -0.4, 0.4),
    "pms": (-3.0, 0.8, 2.2, 0),
    "sad": (-2.2, 0.4, 0.7, 0),
    "sensitive_emotion": (-1.5, 0.5, 0.8, 0),
    "energized": (-3.0, -0.5, -0.3, 0.5),
    "exhausted": (-2.2, 0.6, 0.3, 0),
    "high_energy": (-1.7, -0.6, -0.3, 0.4),
    "low_energy": (-1.3, 0.6, 0.4, 0),
    "cramps": (-2.4, 2.6, 1.0, 0.2),
    "headache": (-2.2, 0.7, 0.6, 0),
    "ovulation_pain": (-4.2, 0, 0, 2.8),
    "tender_breasts": (-2.6, 0.6, 2.0, 0.2),
    "acne_skin": (-1.7, 0.4, 0.6, 0),
    "good_skin": (-1.7, -0.3, -0.3, 0.3),
    "oily_skin": (-2.3, 0.2, 0.3, 0),
    "dry_skin": (-2.8, 0, 0, 0),
}


@dataclass(frozen=True)
class Settings:
    users: int = 1000
    cycles: float = 6  # complete ones, on average
    habit: float = 1.2  # the spread between users in a symptom's log odds
    keenness: float = 1.1  # the same for opening the app
    drift: float = 0.4  # how much of either changes from one cycle to the next
    seed: int = 0


def simulate(settings: Settings) -> dict[str, pd.DataFrame]:
    """The five tables, and under `answers` the tracking of the cycles to be predicted."""
    rng = np.random.default_rng(settings.seed)
    users = _users(rng, settings.users)
    cycles = _cycles(rng, settings)
    cycles["user_id"] = users["user_id"].to_numpy()[cycles["user"]]
    days = _opened_days(rng, settings, cycles)
    tracking = _tracking(rng, settings, days)
    where = ["user_id", "cycle_id", "day_in_cycle"]
    tracking = tracking[[*where, "category", "symptom", "date"]]
    complete, coming = cycles[cycles["cycle_id"] > 0], cycles[cycles["cycle_id"] == 0]
    starts = ["user_id", "cycle_id", "cycle_start"]
    return {
        "users": users,
        "cycles": complete[[*starts, "cycle_length", "period_length", "expected_cycle_length"]],
        "cycles0": coming[[*starts, "expected_cycle_length"]],
        "tracking": tracking[tracking["cycle_id"] > 0],
        "active_days": days[days["cycle_id"] > 0][["user_id", "date", *where[1:]]],
        "answers": tracking[tracking["cycle_id"] == 0],
    }


def write_demo(folder: Path, settings: Settings | None = None) -> pd.DataFrame:
    """Write the five tables, and return the answers."""
    tables = simulate(settings or Settings())
    answers = tables.pop("answers")
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return answers


def _users(rng: np.random.Generator, count: int) -> pd.DataFrame:
    told = np.where(rng.random(count) < 0.4, np.nan, 1)
    return pd.DataFrame(
        {
            "user_id": [str(uuid.UUID(bytes=rng.bytes(16), version=4)) for _ in range(count)],
            "birthyear": (2003 - rng.gamma(3, 3.5, count)).round(),
            "weight": told * rng.lognormal(4.13, 0.2, count).round(),
            "height": told * rng.normal(165, 7, count).round(),
            "country": rng.choice(["Germany", "United States", "Brazil", "France"], count),
            "platform": rng.choice(["ios", "android"], count),
        }
    )


def _cycles(rng: np.random.Generator, settings: Settings) -> pd.DataFrame:
    """Oldest first within each user, ending with cycle 0."""
    count = settings.users
    user = np.repeat(
        np.arange(count), 1 + rng.negative_binomial(5, 5 / (5 + settings.cycles), count)
    )
    usual, spread = 21 + rng.gamma(6, 1.45, count), rng.lognormal(np.log(2.4), 0.75, count)
    length = usual[user] + spread[user] * (rng.gamma(4, 0.5, len(user)) - 2)
    period = rng.normal(4.1, 1.4, count)[user] + rng.normal(0, 1.1, len(user))
    cycles = pd.DataFrame({"user": user, "cycle_length": length.round().clip(15, 90)})
    by_user = cycles.groupby("user")["cycle_length"]
    before = by_user.cumsum() - cycles["cycle_length"]
    first_day = pd.Timestamp(2016, 1, 1) + pd.to_timedelta(rng.integers(90, size=count)[user], "D")
    return cycles.assign(
        cycle_id=by_user.cumcount(ascending=False),
        cycle_start=first_day + pd.to_timedelta(before.to_numpy(), "D"),
        period_length=period.round().clip(1, 12),
        expected_cycle_length=(before / by_user.cumcount()).fillna(29).round(2),
        luteal=rng.normal(12.4, 2, count)[user] + rng.normal(0, 1.3, len(user)),
    )


def _traits(rng: np.random.Generator, user: Array, columns: int, drift: float) -> Array:
    """Cycles by columns: standard normal, and each of a user's cycles like the one before."""
    traits = rng.normal(size=(len(user), columns)).astype(np.float32)
    turn = pd.Series(user).groupby(user).cumcount().to_numpy()
    for step in range(1, turn.max() + 1):
        rows = np.flatnonzero(turn == step)
        traits[rows] = (1 - drift**2) ** 0.5 * traits[rows - 1] + drift * traits[rows]
    return traits


def _opened_days(
    rng: np.random.Generator, settings: Settings, cycles: pd.DataFrame
) -> pd.DataFrame:
    cycle = np.repeat(np.arange(len(cycles)), cycles["cycle_length"].astype(int))
    day = pd.Series(cycle).groupby(cycle).cumcount().to_numpy() + 1
    left = cycles["cycle_length"].to_numpy()[cycle] - day
    share = np.where(left < 3, 0.09, np.append(OPENING, 0.055)[np.minimum(day, 8) - 1])
    keen = settings.keenness * _traits(rng, cycles["user"].to_numpy(), 1, settings.drift)[cycle, 0]
    bleeding = day <= cycles["period_length"].to_numpy()[cycle]
    urge = keen + bleeding + rng.logistic(size=len(day))
    # Each day keeps its published share of users: those with the strongest urge.
    opened = pd.Series(-urge).groupby(share).rank(pct=True).to_numpy() <= share
    days = cycles.iloc[cycle[opened]].reset_index(names="cycle").assign(day_in_cycle=day[opened])
    days["date"] = days["cycle_start"] + pd.to_timedelta(days["day_in_cycle"] - 1, "D")
    return days


def _tracking(rng: np.random.Generator, settings: Settings, days: pd.DataFrame) -> pd.DataFrame:
    day, left = days["day_in_cycle"], days["cycle_length"] - days["day_in_cycle"]
    phases = [np.ones(len(days)), (day <= days["period_length"]) * np.exp(-(day - 1) / 4)]
    phases += [np.exp(-left / 4), np.exp(-0.5 * ((left - days["luteal"]) / 1.5) ** 2)]
    effects = np.array([PHASES.get(name, (-2.6, 0.2, 0.2, 0)) for name in SYMPTOMS])
    cycles, which = np.unique(days["cycle"], return_inverse=True)
    user = days.drop_duplicates("cycle")["user"].to_numpy()
    habit = settings.habit * _traits(rng, user, len(SYMPTOMS), settings.drift / 2)
    mood = rng.normal(0, 0.4, (len(cycles), len(FAMILIES))).repeat(4, axis=1)
    # People choose which categories they track at all.
    tracks = rng.random((settings.users, len(FAMILIES))) < [0.8, 0.65, 0.85, 0.5, *[0.4] * 5]
    odds = np.column_stack(phases) @ effects.T + (habit + mood)[which]
    felt = odds + rng.logistic(size=odds.shape) > 0
    row, symptom = np.nonzero(felt & tracks.repeat(4, axis=1)[days["user"]])
    names = {"category": np.array(FAMILIES)[symptom // 4], "symptom": np.array(SYMPTOMS)[symptom]}
    return days.iloc[row].assign(**names)
