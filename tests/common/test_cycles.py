import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import interp1d
from scipy.signal import savgol_filter

from outfold.cycles import map_back, rescale

LENGTHS = np.arange(1, 121)


@pytest.mark.parametrize("method", ["linear", "luteal"])
def test_a_constant_stays_constant_at_every_length(method):
    curves = rescale(np.full((120, 120), 0.3), LENGTHS, method)
    np.testing.assert_allclose(curves, 0.3)
    days = map_back(curves, LENGTHS - 0.4, method)
    np.testing.assert_array_equal(np.isfinite(days).sum(1), LENGTHS)
    np.testing.assert_allclose(days[np.isfinite(days)], 0.3)


@given(st.lists(st.floats(0.5, 120), min_size=1, max_size=6), st.integers(0, 99))
def test_all_users_at_once_agree_with_scipy_on_each(lengths, seed):
    curves = np.random.default_rng(seed).uniform(-0.2, 1.2, (len(lengths), 29))
    for curve, length, ours in zip(
        curves, np.ceil(lengths).astype(int), map_back(curves, lengths), strict=True
    ):
        theirs = interp1d(np.arange(29), curve)(np.linspace(0, 28, length))
        theirs = savgol_filter(theirs, 5, 3) if length >= 5 else theirs
        np.testing.assert_allclose(ours[:length], theirs.clip(0.001, 0.99), atol=1e-9)


@given(st.integers(15, 120))
def test_the_luteal_rescaling_keeps_the_last_14_days(length):
    days = np.arange(length, dtype=float)[None] ** 2
    np.testing.assert_allclose(rescale(days, [length], "luteal")[0, -14:], days[0, -14:])


def test_the_floor_can_be_lowered():
    assert map_back(np.zeros((1, 29)), [3], floor=1e-5).tolist() == [[1e-5] * 3]
