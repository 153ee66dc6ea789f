"""What a model may store about a column: values that give away nobody's own."""

import numpy as np

MIN_PEOPLE_PER_VALUE = 10


def anonymous_quantiles(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Quantiles that give away nobody's value: one that many share, or else the mean of many."""
    ordered = np.sort(values)
    windows = ordered[window_starts(len(values), shares)[:, None] + np.arange(MIN_PEOPLE_PER_VALUE)]
    middles = windows[:, MIN_PEOPLE_PER_VALUE // 2]
    sharing = np.searchsorted(ordered, middles, "right") - np.searchsorted(ordered, middles)
    return np.where(sharing >= MIN_PEOPLE_PER_VALUE, middles, windows.mean(axis=1))


def window_starts(people: int, shares: np.ndarray) -> np.ndarray:
    """Where the people behind each quantile begin. Overlapping means would reveal a value."""
    gaps = max(people // MIN_PEOPLE_PER_VALUE - 1, 1)
    windows = np.unique(np.round(shares * gaps).astype(int))
    return windows * (people - MIN_PEOPLE_PER_VALUE) // gaps
