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
_USUAL_CODES = np.sort(np.concatenate([np.arange(-9, 0), _LONG_CODES, -_LONG_CODES]))
# Any other number counts if so many people share it, so many widths of the others' range away.
_LEAST_SHARING = 10
_FAR = 3
_LEAST_OTHERS = 5  # Beside fewer different values, no number stands apart.


def warn_of_codes(name: str, ordered: np.ndarray) -> None:
    """`ordered` are the column's known values, in ascending order."""
    is_first = np.r_[True, ordered[1:] != ordered[:-1]]
    values = ordered[is_first]
    counts = np.diff(np.flatnonzero(is_first), append=len(ordered))
    is_code = _usual_codes(values, counts) | _far_ends(values, counts)
    if is_code.any():
        codes = ",".join(f"{code:.15g}" for code in values[is_code])
        warn(
            f"Column {name!r}: {codes} may mean 'not known', but counted as amounts. If so, pass "
            f"`missing='{name}={codes}'`."
        )


def _usual_codes(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Which of the distinct `values` are usual codes, and stand apart from the others."""
    # Looking the few codes up among the sorted values is quick in a column of any length.
    places = np.searchsorted(values, _USUAL_CODES).clip(max=len(values) - 1)
    is_present = values[places] == _USUAL_CODES
    is_usual = np.zeros(len(values), bool)
    is_usual[places[is_present]] = True
    others = values[~is_usual]
    if not is_usual.any() or len(others) < _LEAST_OTHERS:
        return np.zeros(len(values), bool)
    low = others[0]
    high = others[-1]
    beyond_others = np.abs(values - np.clip(values, low, high))
    is_apart = beyond_others > (high - low) / 2

    # Negative codes stand beside amounts that cannot be negative. On a scale that runs through 0,
    # there would be a -1, and it would be about as common as 1.
    minus_ones = counts[values == -1].sum()
    ones = counts[values == 1].sum()
    runs_through_zero = 0 < minus_ones <= 3 * ones + 2
    if low >= 0 and not runs_through_zero:
        return is_usual & (is_apart | (values < 0))
    is_long_code = np.abs(values) > 9
    return is_usual & is_apart & is_long_code


def _far_ends(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Whether the least or the greatest value is shared by many, far from all the others."""
    is_far = np.zeros(len(values), bool)
    if len(values) > _LEAST_OTHERS:
        range_without_least = values[-1] - values[1]
        range_without_greatest = values[-2] - values[0]
        is_far[0] = values[1] - values[0] > _FAR * range_without_least
        is_far[-1] = values[-1] - values[-2] > _FAR * range_without_greatest
    is_shared = counts >= _LEAST_SHARING
    return is_far & is_shared & (values != 0)  # Many people have none of a thing.
