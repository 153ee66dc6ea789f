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
PROBED_PEOPLE = 2000  # It bounds the sample on which slopes are measured.
WINDOW = 5  # People within so many places of a list's end may enter or leave it.
PLACES_AT_ONCE = 10  # It bounds the memory of the slopes along a list.
# One person's share of a variance is capped, since figures are far from linear in a larger change.
MAX_VARIANCE_SHARE = 0.75
DENSITY_WINDOW = 0.05  # The density at a quartile comes from the quantiles so far either side.


class Scales(NamedTuple):
    """How an oracle's scales depend on each person, and its similarities on the scales."""

    effects: np.ndarray  # [everybody, scales]: how far each person moves each scale
    # From people [rows] and their lists [rows, places] to the similarities' slopes in the scales.
    slopes: Callable[[np.ndarray, np.ndarray], np.ndarray]


class Sensitivity(NamedTuple):
    """How the probed people's values of one figure depend on the scales."""

    scales: Scales
    places: np.ndarray  # of the probed people among the audited
    slopes: np.ndarray  # [probed, scales]: of each one's value

    def effects_on_mean(self, chosen: np.ndarray) -> np.ndarray | float:
        """How far each person moves the mean over the `chosen`, by moving the scales."""
        slopes = self.slopes[chosen[self.places]]
        if not slopes.any():
            return 0.0
        size = np.abs(slopes).max()  # Dividing by it keeps huge scores within float32.
        mean_slopes = np.float32(slopes.mean(axis=0) / size)
        effects = self.scales.effects @ mean_slopes
        return size * effects.astype(float)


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
        rates = np.where(lists >= 0, rates, 0)[self.places]
        lists = lists[self.places]
        slopes = np.zeros((len(lists), self.scales.effects.shape[1]))
        for start in range(0, lists.shape[1], PLACES_AT_ONCE):
            places = slice(start, start + PLACES_AT_ONCE)
            similarity_slopes = self.scales.slopes(self.rows, lists[:, places])
            slopes += np.einsum("rp,rpq->rq", rates[:, places], similarity_slopes)
        return Sensitivity(self.scales, self.places, slopes)

    @cached_property
    def _entering(self) -> np.ndarray:
        """How fast each borderline person's probability of being a peer grows with each scale.

        It is the move in their similarity, over the span of the borderline similarities.
        """
        moves = self._relative_moves()
        # In a span below a typical move the probability would pass 1, so it counts as that wide.
        scale_errors = np.linalg.norm(self.scales.effects, axis=0)
        typical_move = scale_errors * moves.std(axis=1, keepdims=True)
        span = np.ptp(self._similarities, axis=1, keepdims=True)
        span = np.maximum(span, 2 * typical_move + 1e-6)
        freedom = self.borderline.shape[1] - 1
        span *= max(freedom - 1, 1) / max(freedom, 1)  # The trend took one degree of freedom.
        has_full_window = self.borderline[:, -1:, None] >= 0
        return np.where(has_full_window, moves / span, 0)

    def _relative_moves(self) -> np.ndarray:
        """[probed, borderline, scales]: the similarities' slopes, less their mean and trend.

        A move that all share, or that follows their similarity, changes nobody's place.
        """
        moves = self.scales.slopes(self.rows, self.borderline).astype(float)
        moves -= moves.mean(axis=1, keepdims=True)
        centred = self._similarities - self._similarities.mean(axis=1, keepdims=True)
        sum_of_squares = np.square(centred).sum(axis=1, keepdims=True) + 1e-30
        sum_of_products = (centred * moves).sum(axis=1, keepdims=True)
        return moves - centred * sum_of_products / sum_of_squares


def cosine_scales(features: np.ndarray, standardised: np.ndarray) -> Scales | None:
    """The log deviation and the mean of each of the `standardised` columns of `features`."""
    if len(features) > MAX_PEOPLE or not len(standardised):
        return None
    values = features[:, standardised]
    squares = np.square(values)
    variance_shares = squares / np.maximum(squares.sum(axis=0), 1e-30)
    # One person may hold much of a variance, so this is the exact change in the log deviation.
    capped_shares = np.minimum(variance_shares, MAX_VARIANCE_SHARE)
    on_deviation = np.log1p(-capped_shares) / 2
    on_deviation -= on_deviation.mean(axis=0)

    least_certain = np.argsort(-on_deviation.var(axis=0), kind="stable")[:MAX_COLUMNS]
    values = values[:, least_certain]
    on_mean = -values / len(values)
    effects = np.hstack([on_deviation[:, least_certain], on_mean])
    lengths = np.maximum(np.linalg.norm(features, axis=1), 1e-3)
    return Scales(effects, partial(_cosine_slopes, features, values, lengths))


def distance_scales(values: np.ndarray, numeric: np.ndarray, weights: np.ndarray) -> Scales | None:
    """The log interquartile range of each of the `numeric` columns of a distance's `values`."""
    if len(values) > MAX_PEOPLE:
        return None
    columns = []
    effects = []
    for column in numeric:
        column_effects = _range_effects(values[:, column])
        if column_effects is not None:
            columns.append(column)
            effects.append(column_effects)
        if len(columns) == MAX_COLUMNS:
            break
    if not columns:
        return None
    weight_shares = weights / weights.sum()
    slopes = partial(_distance_slopes, values[:, columns], weight_shares[columns])
    return Scales(np.array(effects, np.float32).T, slopes)


def _range_effects(values: np.ndarray) -> np.ndarray | None:
    """Each person's effect on a column's unit; None unless that is twice the quartiles' range."""
    known = values[~np.isnan(values)]
    if not len(known):
        return None
    window = np.array([-DENSITY_WINDOW, 0, DENSITY_WINDOW])
    lower, upper = np.quantile(known, [0.25 + window, 0.75 + window])
    if not np.isclose(upper[1] - lower[1], 0.5):
        return None

    def pull_on(quantiles: np.ndarray) -> np.ndarray:
        """The influence function of the middle quantile, times twice the window."""
        below, quartile, above = quantiles
        is_above = values > quartile
        share_above = (known > quartile).mean()
        pulls = np.where(np.isnan(values), 0, is_above - share_above)
        return pulls * (above - below)

    # The range is 0.5, so the effect on its logarithm is twice that on the range.
    return (pull_on(upper) - pull_on(lower)) / (DENSITY_WINDOW * len(known))


def _cosine_slopes(
    features: np.ndarray,
    values: np.ndarray,
    lengths: np.ndarray,
    rows: np.ndarray,
    lists: np.ndarray,
) -> np.ndarray:
    """The slopes of (cos + 1) / 2 as each column is stretched, and as it is shifted."""
    own_length = lengths[rows, None, None]
    other_length = lengths[lists, None]
    dots = [np.einsum("ij,ij->i", features[rows], features[others]) for others in lists.T]
    products = np.stack(dots, axis=1)[..., None]
    cosine = products / (own_length * other_length)
    own = values[rows, None] / own_length
    other = values[lists] / other_length
    stretch = 2 * own * other - cosine * (own**2 + other**2)
    shift_of_own = (other - cosine * own) / own_length
    shift_of_other = (own - cosine * other) / other_length
    shift = shift_of_own + shift_of_other
    return np.concatenate([stretch, shift], axis=2) / 2


def _distance_slopes(
    values: np.ndarray, weight_shares: np.ndarray, rows: np.ndarray, lists: np.ndarray
) -> np.ndarray:
    """The slopes of 1 - distance in each log unit. At a column's cap of 1, the slope is 0."""
    distances = np.abs(values[rows, None] - values[lists])
    uncapped = np.where(distances < 1, distances, 0)
    return uncapped * weight_shares.astype(np.float32)
