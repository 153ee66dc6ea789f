"""Numbers that may mean "not known", such as -9 or 9999. They are named, and never replaced.

A number is suspect if it is a usual code that lies apart from the column's other values, or if it
is an extreme that many people share and that lies far from all the rest.
"""

import numpy as np

from redress_jax.common.notices import warn

# What surveys and credit bureaus write, besides -1 to -9: 88, 999, -9998 and so on.
_NINES = [int("9" * count + last) for count in range(1, 10) for last in "6789"]
_REPEATS = [int(digit * count) for digit in "678" for count in range(2, 10)]
_LONG_CODES = np.array(_NINES + _REPEATS)
_SHORT_CODES = np.arange(-9, 0)
_USUAL_CODES = np.concatenate([_SHORT_CODES, _LONG_CODES, -_LONG_CODES])
# Any other number counts if so many people share it, so many widths of the others' range away.
_LEAST_SHARING = 10
_FAR = 3
_LEAST_OTHERS = 5  # Beside fewer different values, no number stands apart.


def warn_of_codes(name: str, ordered: np.ndarray) -> None:
    """`ordered` are the column's known values, in ascending order."""
    differs_from_last = ordered[1:] != ordered[:-1]
    firsts = np.flatnonzero(np.r_[True, differs_from_last])
    values = ordered[firsts]
    counts = np.diff(firsts, append=len(ordered))
    is_code = _usual_codes(values, counts) | _far_ends(values, counts)
    if is_code.any():
        codes = ",".join(f"{code:.15g}" for code in values[is_code])
        warn(
            f"Column {name!r}: {codes} may mean 'not known', but counted as amounts. If so, pass "
            f"`missing='{name}={codes}'`."
        )


def _usual_codes(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Which of the distinct `values` are usual codes, and stand apart from the others."""
    is_usual = _is_usual_code(values)
    others = values[~is_usual]
    if not is_usual.any() or len(others) < _LEAST_OTHERS:
        return np.zeros(len(values), bool)
    low = others[0]
    high = others[-1]
    nearest_within = np.clip(values, low, high)
    beyond_others = np.abs(values - nearest_within)
    is_apart = beyond_others > (high - low) / 2

    # Negative codes stand beside amounts that cannot be negative.
    if low >= 0 and not _runs_through_zero(values, counts):
        is_negative = values < 0
        return is_usual & (is_apart | is_negative)
    is_long_code = np.abs(values) > 9
    return is_usual & is_apart & is_long_code


def _is_usual_code(values: np.ndarray) -> np.ndarray:
    # Looking the few codes up among the sorted values is quick in a column of any length.
    places = np.searchsorted(values, _USUAL_CODES)
    places = places.clip(max=len(values) - 1)
    is_present = values[places] == _USUAL_CODES
    is_usual = np.zeros(len(values), bool)
    is_usual[places[is_present]] = True
    return is_usual


def _runs_through_zero(values: np.ndarray, counts: np.ndarray) -> bool:
    """On such a scale there is a -1, and it is about as common as 1."""
    minus_ones = counts[values == -1].sum()
    ones = counts[values == 1].sum()
    return bool(0 < minus_ones <= 3 * ones + 2)


def _far_ends(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Whether the least or the greatest value is shared by many, far from all the others."""
    is_far = np.zeros(len(values), bool)
    if len(values) > _LEAST_OTHERS:
        least, second_least = values[:2]
        second_greatest, greatest = values[-2:]
        gap_below = second_least - least
        gap_above = greatest - second_greatest
        is_far[0] = gap_below > _FAR * (greatest - second_least)
        is_far[-1] = gap_above > _FAR * (second_greatest - least)
    is_shared = counts >= _LEAST_SHARING
    is_zero = values == 0  # Many people have none of a thing.
    return is_far & is_shared & ~is_zero
