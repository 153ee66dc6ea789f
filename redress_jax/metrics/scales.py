"""The uncertainty that comes from an oracle's scales, which are estimated from the same people.

With a skewed column it is the larger part of an interval: a few extreme people set the column's
standard deviation, and so its weight in everybody's similarities. By the chain rule, a person's
effect on a figure is their effect on each scale (`Scales`) times the figure's slope in that scale
(`Sensitivity`), which is measured on a sample of people (`ScaleProbe`).
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from redress_jax.peers.search import Peers

MAX_COLUMNS = 64  # It bounds the time and the memory.
MAX_PEOPLE = 200_000  # Among more, the scales are far surer than the figures of any sample.
PROBED_PEOPLE = 2000
WINDOW = 5  # People within so many places of a list's end may enter or leave it.


class Scales(NamedTuple):
    effects: np.ndarray  # [everybody, scales]: how far each person moves each scale
    # From people [rows] and their lists [rows, places] to the similarities' slopes in the scales.
    slopes: Callable[[np.ndarray, np.ndarray], np.ndarray]


class Sensitivity(NamedTuple):
    scales: Scales
    places: np.ndarray  # of the probed people among the audited
    slopes: np.ndarray  # [probed, scales]: of each one's value

    def effects_on_mean(self, chosen: np.ndarray) -> np.ndarray | float:
        """How far each person moves the mean over the `chosen`, by moving the scales."""
        slopes = self.slopes[chosen[self.places]]
        if not slopes.any():
            return 0.0
        size = np.abs(slopes).max()  # Dividing by it keeps huge scores within float32.
        return size * (self.scales.effects @ np.float32(slopes.mean(axis=0) / size)).astype(float)


class ScaleProbe:
    """A sample of the audited people, on whom the slopes of their values are measured."""

    def __init__(self, peers: Peers, scales: Scales) -> None:
        self.scales = scales
        self.k = peers.k
        self.rows = peers.first(peers.rows[peers.has_peer], PROBED_PEOPLE)
        self.places = np.searchsorted(peers.rows, self.rows)
        start = max(peers.k - WINDOW, 0)
        end = min(peers.k + WINDOW, peers.depth)
        ranked = peers.ranking.cut(end).lists(self.rows, end)
        self.borderline = ranked.people[:, start:]  # the people round the end of each list
        self._similarities = ranked.closeness[:, start:, None]

    def of_mean(self, values: np.ndarray) -> Sensitivity:
        """For a mean over peers, given what each `borderline` person would bring to it."""
        slopes = np.einsum("rp,rpq->rq", values, self._entering) / self.k
        return Sensitivity(self.scales, self.places, slopes)

    def of_similarities(self, lists: np.ndarray, rates: np.ndarray) -> Sensitivity:
        """For a value that grows at these `rates` with the similarities along `lists`."""
        lists, rates = lists[self.places], np.where(lists >= 0, rates, 0)[self.places]
        slopes = np.zeros((len(lists), self.scales.effects.shape[1]))
        for start in range(0, lists.shape[1], 2 * WINDOW):  # A few places at a time save memory.
            some = slice(start, start + 2 * WINDOW)
            moves = self.scales.slopes(self.rows, lists[:, some])
            slopes += np.einsum("rp,rpq->rq", rates[:, some], moves)
        return Sensitivity(self.scales, self.places, slopes)

    @cached_property
    def _entering(self) -> np.ndarray:
        """How fast each borderline person's probability of being a peer grows with each scale."""
        moves = self.scales.slopes(self.rows, self.borderline).astype(float)
        # A move that all share, or that follows their similarity, changes nobody's place.
        moves -= moves.mean(axis=1, keepdims=True)
        trend = self._similarities - self._similarities.mean(axis=1, keepdims=True)
        lengths = np.square(trend).sum(axis=1, keepdims=True) + 1e-30
        moves -= trend * (trend * moves).sum(axis=1, keepdims=True) / lengths
        # The probability is the move over the span of the borderline similarities. In a span
        # below a typical move it would pass 1, so the span counts as at least that wide.
        typical = np.linalg.norm(self.scales.effects, axis=0) * moves.std(axis=1, keepdims=True)
        span = np.maximum(np.ptp(self._similarities, axis=1, keepdims=True), 2 * typical + 1e-6)
        gaps = self.borderline.shape[1] - 1
        span *= max(gaps - 1, 1) / max(gaps, 1)  # The trend took one degree of freedom.
        return np.where(self.borderline[:, -1:, None] >= 0, moves / span, 0)


def cosine_scales(features: np.ndarray, standardised: np.ndarray) -> Scales | None:
    """The deviation and the mean of each of the `standardised` columns of `features`."""
    if len(features) > MAX_PEOPLE or not len(standardised):
        return None
    values = features[:, standardised]
    shares = np.square(values) / np.maximum(np.square(values).sum(axis=0), 1e-30)
    # One person may hold much of a variance, so this is the exact change in the log deviation.
    # It is capped, since figures are far from linear in a larger one.
    effects = np.log1p(-np.minimum(shares, 0.75)) / 2
    effects -= effects.mean(axis=0)
    kept = np.argsort(-effects.var(axis=0), kind="stable")[:MAX_COLUMNS]
    values = values[:, kept]
    lengths = np.maximum(np.linalg.norm(features, axis=1), 1e-3)
    slopes = partial(_cosine_slopes, features, values, lengths)
    return Scales(np.hstack([effects[:, kept], -values / len(values)]), slopes)


def distance_scales(values: np.ndarray, numeric: np.ndarray, weights: np.ndarray) -> Scales | None:
    """The log interquartile range of each of the `numeric` columns of a distance's `values`."""
    if len(values) > MAX_PEOPLE:
        return None
    effects: dict[int, np.ndarray] = {}
    for column in numeric:
        if len(effects) < MAX_COLUMNS and (found := _range_effects(values[:, column])) is not None:
            effects[column] = found
    if not effects:
        return None
    kept = list(effects)
    slopes = partial(_distance_slopes, values[:, kept], (weights / weights.sum())[kept])
    return Scales(np.array(list(effects.values()), np.float32).T, slopes)


def _range_effects(values: np.ndarray) -> np.ndarray | None:
    """Each person's effect on a column's unit; None unless that is twice the quartiles' range."""
    known = values[~np.isnan(values)]
    window = 0.05
    if not len(known):
        return None
    # A quantile's influence needs the density at it, which comes from the quantiles either side.
    low, high = np.quantile(known, np.add.outer([0.25, 0.75], [-window, 0, window]))
    if not np.isclose(high[1] - low[1], 0.5):
        return None
    lower, upper = (
        np.where(np.isnan(values), 0, (values > at) - (known > at).mean()) * (above - below)
        for below, at, above in (low, high)
    )
    return (upper - lower) / (window * len(known))


def _cosine_slopes(
    features: np.ndarray,
    values: np.ndarray,
    lengths: np.ndarray,
    rows: np.ndarray,
    lists: np.ndarray,
) -> np.ndarray:
    """The slopes of (cos + 1) / 2 as each column is stretched, and as it is shifted."""
    own_length = lengths[rows, None, None]
    length = lengths[lists, None]
    dots = [np.einsum("ij,ij->i", features[rows], features[place]) for place in lists.T]
    cosine = np.stack(dots, axis=1)[..., None] / (own_length * length)
    own = values[rows, None] / own_length
    other = values[lists] / length
    stretch = 2 * own * other - cosine * (own**2 + other**2)
    shift = (other - cosine * own) / own_length + (own - cosine * other) / length
    return np.concatenate([stretch, shift], axis=2) / 2


def _distance_slopes(
    values: np.ndarray, shares: np.ndarray, rows: np.ndarray, lists: np.ndarray
) -> np.ndarray:
    """A column's distance is capped at 1, and there its unit no longer matters."""
    distances = np.abs(values[rows, None] - values[lists])
    return np.where(distances < 1, distances, 0) * shares.astype(np.float32)
