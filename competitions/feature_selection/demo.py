"""A generated problem in the course's format, with two planted features among noise."""

from pathlib import Path

import numpy as np

PLANTED = (4, 11)  # counted from 1


def planted(rows: int, features: int, seed: int = 0) -> np.ndarray:
    """The class, then the features. The class follows a curve in the planted pair, bar 3% noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, features))
    a, b = (x[:, (feature - 1) % features] for feature in PLANTED)
    above = (b > np.sin(2 * a) + 0.3 * a) ^ (rng.random(rows) < 0.03)
    return np.column_stack([1 + above, x])


def write_demo(folder: Path) -> None:
    table = planted(800, 16)
    np.savetxt(folder / "train.txt", table[:600], fmt="%15.7e")
    np.savetxt(folder / "test.txt", table[600:], fmt="%15.7e")
