"""What a model may store about a column: values that give away nobody's own.

The sorted values are cut into windows of ten people, which do not overlap. A quantile is the mean
of the window at its share, or that window's middle value if at least ten people have it.
"""

import numpy as np

MIN_PEOPLE_PER_VALUE = 10  # a usual least size for a cell of published statistics


def anonymous_quantiles(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The quantiles at `shares`. Shares that fall into the same window give only one."""
    ordered = np.sort(values)
    starts = window_starts(len(values), shares)
    positions = starts[:, None] + np.arange(MIN_PEOPLE_PER_VALUE)
    windows = ordered[positions]

    middles = windows[:, MIN_PEOPLE_PER_VALUE // 2]
    people_below = np.searchsorted(ordered, middles, "left")
    people_up_to = np.searchsorted(ordered, middles, "right")
    is_common = people_up_to - people_below >= MIN_PEOPLE_PER_VALUE
    return np.where(is_common, middles, windows.mean(axis=1))


def window_starts(people: int, shares: np.ndarray) -> np.ndarray:
    """Where the people behind each quantile begin. Overlapping means would reveal a value."""
    last_window = max(people // MIN_PEOPLE_PER_VALUE - 1, 1)
    last_start = people - MIN_PEOPLE_PER_VALUE
    nearest_windows = np.round(shares * last_window).astype(int)
    return np.unique(nearest_windows) * last_start // last_window
