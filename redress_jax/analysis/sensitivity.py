"""How fast each person's measures move with the oracle's scales. A sample of people shows that."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from redress_jax.analysis.scales import Scales
from redress_jax.analysis.ties import Lists

PROBED_PEOPLE = 2000
WINDOW = 5  # places on each side of a list's end


class Response(NamedTuple):
    places: np.ndarray  # among the audited
    slopes: np.ndarray  # [places, parameters]
    effects: np.ndarray  # those of the scales

    def through_scales(self, chosen: np.ndarray) -> np.ndarray | float:
        """How far each person moves the mean over the `chosen`, by moving the scales."""
        slopes = self.slopes[chosen[self.places]]
        if not slopes.any():
            return 0.0
        # The effects are in float32, which scores may overflow.
        size = np.abs(slopes).max()
        return size * (self.effects @ np.float32(slopes.mean(axis=0) / size)).astype(float)


@dataclass(frozen=True, eq=False)
class Probe:
    scales: Scales
    places: np.ndarray  # among the audited
    rows: np.ndarray  # the same people, among everybody
    ranked: Lists  # their peers, and some more
    k: int

    @property
    def borderline(self) -> np.ndarray:
        """[rows, places]: the people round the end of each list, who may enter or leave it."""
        return self.ranked.people[:, max(self.k - WINDOW, 0) :]

    def of_mean(self, values: np.ndarray) -> Response:
        """That of a mean over peers, from its `values` for the `borderline` people."""
        slopes = np.einsum("rp,rpq->rq", values, self._entering) / self.k
        return Response(self.places, slopes, self.scales.effects)

    def of_similarities(self, lists: np.ndarray, rates: np.ndarray) -> Response:
        """That of a value which moves at these `rates` with the similarities along `lists`."""
        lists, rates = lists[self.places], rates[self.places]
        slopes = np.zeros((len(lists), self.scales.effects.shape[1]))
        for start in range(0, lists.shape[1], 2 * WINDOW):
            some, speed = (each[:, start : start + 2 * WINDOW] for each in (lists, rates))
            moves = self.scales.slopes(self.rows, some)
            slopes += np.einsum("rp,rpq->rq", np.where(some >= 0, speed, 0), moves)
        return Response(self.places, slopes, self.scales.effects)

    @cached_property
    def _entering(self) -> np.ndarray:
        """How fast each borderline person's chance of being a peer grows with each parameter."""
        closeness = self.ranked.closeness[:, max(self.k - WINDOW, 0) :, None]
        moves = self.scales.slopes(self.rows, self.borderline).astype(float)
        # A move that all share, or that follows their similarity, changes nobody's place.
        moves -= moves.mean(axis=1, keepdims=True)
        trend = closeness - closeness.mean(axis=1, keepdims=True)
        lengths = np.square(trend).sum(axis=1, keepdims=True) + 1e-30
        moves -= trend * (trend * moves).sum(axis=1, keepdims=True) / lengths
        # Where the list's end is crowded, a typical move already passes everybody in it.
        typical = np.linalg.norm(self.scales.effects, axis=0) * moves.std(axis=1, keepdims=True)
        span = np.maximum(np.ptp(closeness, axis=1, keepdims=True), 2 * typical + 1e-6)
        gaps = closeness.shape[1] - 1
        span *= max(gaps - 1, 1) / max(gaps, 1)  # The trend took one degree of freedom.
        return np.where(self.borderline[:, -1:, None] >= 0, moves / span, 0)
