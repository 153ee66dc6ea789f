"""An oracle's scales are estimated from the same people, which makes every figure less certain.

With a skewed column that is the larger part: a few extreme people set its standard deviation, and
so its weight in everybody's similarities.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from redress_jax.analysis.traits import Traits

MAX_COLUMNS = 64
# Among more people, scales are far surer than the figures of any sample.
MAX_PEOPLE = 200_000
MAX_SHARE = 0.75  # Beyond it, a figure's response is far from linear.
QUARTILE_WINDOW = 0.05  # within which a density is estimated


class Scales(NamedTuple):
    effects: np.ndarray  # [everybody, parameters]: how far each person moves each parameter
    # For people [rows] and their lists [rows, places], how fast each similarity moves with each.
    slopes: Callable[[np.ndarray, np.ndarray], np.ndarray]


def cosine_scales(features: np.ndarray, standardised: np.ndarray) -> Scales | None:
    """The mean and the deviation of each of the `standardised` columns of `features`."""
    if len(features) > MAX_PEOPLE or not len(standardised):
        return None
    values = features[:, standardised]
    shares = np.square(values) / np.maximum(np.square(values).sum(axis=0), 1e-30)
    # Exact, since one person may hold much of a variance.
    effects = np.log1p(-np.minimum(shares, MAX_SHARE)) / 2
    effects -= effects.mean(axis=0)
    kept = np.argsort(-effects.var(axis=0), kind="stable")[:MAX_COLUMNS]
    values, lengths = values[:, kept], np.maximum(np.linalg.norm(features, axis=1), 1e-3)

    slopes = partial(_cosine_slopes, features, values, lengths)
    return Scales(np.hstack([effects[:, kept], -values / len(values)]), slopes)


def distance_scales(traits: Traits, weights: np.ndarray) -> Scales | None:
    """The logarithm of the interquartile range of each column of numbers."""
    columns: list[int] = []
    effects = []
    for column, trait in enumerate(traits.columns if len(traits.values) <= MAX_PEOPLE else ()):
        values = traits.values[:, column]
        known = values[~np.isnan(values)]
        if trait.kind == "category" or not len(known) or len(columns) == MAX_COLUMNS:
            continue
        shares = np.add.outer([0.25, 0.75], [-QUARTILE_WINDOW, 0, QUARTILE_WINDOW])
        low, high = np.quantile(known, shares)
        if not np.isclose(high[1] - low[1], 0.5):  # The unit is not twice this range.
            continue
        lower, upper = (
            np.where(np.isnan(values), 0, (values > at) - (known > at).mean()) * (above - below)
            for below, at, above in (low, high)
        )
        columns.append(column)
        effects.append((upper - lower) / (QUARTILE_WINDOW * len(known)))
    if not columns:
        return None
    values, shares = traits.values[:, columns], (weights / weights.sum())[columns]

    slopes = partial(_distance_slopes, values, shares)
    return Scales(np.array(effects, np.float32).T, slopes)


def _cosine_slopes(
    features: np.ndarray,
    values: np.ndarray,
    lengths: np.ndarray,
    rows: np.ndarray,
    lists: np.ndarray,
) -> np.ndarray:
    own_length, length = lengths[rows, None, None], lengths[lists, None]
    dots = [np.einsum("ij,ij->i", features[rows], features[place]) for place in lists.T]
    cosine = np.stack(dots, axis=1)[..., None] / (own_length * length)
    own, other = values[rows, None] / own_length, values[lists] / length
    stretch = 2 * own * other - cosine * (own**2 + other**2)
    shift = (other - cosine * own) / own_length + (own - cosine * other) / length
    return np.concatenate([stretch, shift], axis=2) / 2


def _distance_slopes(
    values: np.ndarray, shares: np.ndarray, rows: np.ndarray, lists: np.ndarray
) -> np.ndarray:
    distances = np.abs(values[rows, None] - values[lists])
    return np.where(distances < 1, distances, 0) * shares.astype(np.float32)
