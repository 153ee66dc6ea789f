"""Numbers that may mean "not known", such as -9 or 9999. They are named, and never replaced."""

import numpy as np

from redress_jax.notices import warn

# What surveys and credit bureaus write, besides -1 to -9: 88, 999, -9998 and so on.
_NINES = [int("9" * count + last) for count in range(1, 10) for last in "6789"]
_REPEATS = [int(digit * count) for digit in "678" for count in range(2, 10)]
_USUAL_CODES = np.sort(np.r_[-9:0, _NINES, _REPEATS, np.negative(_NINES + _REPEATS)])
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
    is_usual = np.zeros(len(values), bool)
    places = np.searchsorted(values, _USUAL_CODES).clip(max=len(values) - 1)
    is_usual[places[values[places] == _USUAL_CODES]] = True
    others = values[~is_usual]
    if not is_usual.any() or len(others) < _LEAST_OTHERS:
        return np.zeros(len(values), bool)
    low = others[0]
    high = others[-1]
    is_apart = np.abs(values - np.clip(values, low, high)) > (high - low) / 2
    # Negative codes stand beside amounts that cannot be negative. On a scale that runs through 0,
    # there would be a -1, and it would be about as common as 1.
    minus_ones = counts[values == -1].sum()
    ones = counts[values == 1].sum()
    if low >= 0 and (minus_ones == 0 or minus_ones > 3 * ones + 2):
        return is_usual & (is_apart | (values < 0))
    return is_usual & is_apart & (np.abs(values) > 9)


def _far_ends(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Whether the least or the greatest value is shared by many, far from all the others."""
    is_far = np.zeros(len(values), bool)
    if len(values) > _LEAST_OTHERS:
        is_far[0] = values[1] - values[0] > _FAR * (values[-1] - values[1])
        is_far[-1] = values[-1] - values[-2] > _FAR * (values[-2] - values[0])
    return is_far & (counts >= _LEAST_SHARING) & (values != 0)  # Many people have none of a thing.
