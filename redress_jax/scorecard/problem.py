"""What the weights of a scorecard minimise at one price of fairness, gamma.

    squared distance from the targets + gamma * (gaps between peers + range within the tolerance)
        + squared excess over the promises' limits

Each term is a quadratic around the last solution, so a step is one convex solve. Weighting each
pair of peers by the inverse of its last gap turns squared gaps into absolute ones.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.scorecard.pieces import Pieces
from redress_jax.scorecard.promises import Limit, Promises
from redress_jax.scorecard.sample import Sample
from redress_jax.scorecard.solver import covariance, minimise

MIN_SCORE_WEIGHT = 0.02  # so that the given score always counts
LEAST_DOUBT = 0.003  # Confident people still count a little, since AUC sees their order.
# A result's slope is measured over this share of the totals' spread, either way.
STEP = 0.2
LIMIT_WEIGHT = 1000.0  # An excess of one point costs a tenth of the targets' variance.
FAR_FROM_LIMIT = 0.02  # A limit is forgotten once it has this much room.
MAX_LIMITS = 96


class Candidate(NamedTuple):
    """A scorecard or a layer, with what it gives the sample's people."""

    model: Any
    weights: np.ndarray
    totals: np.ndarray
    results: np.ndarray
    results_at: Callable[[np.ndarray], np.ndarray]  # from other totals, for the same people


@dataclass(frozen=True, eq=False)
class Problem:
    sample: Sample
    pieces: Pieces
    promises: Promises
    targets: np.ndarray  # [people, outputs]: log-odds, or what stands for them
    doubt: np.ndarray  # [people]: how much a change in their total changes their result

    def rescaled(self, weights: np.ndarray) -> np.ndarray:
        """With the spread of the targets, which the terms of fairness shrink."""
        variance = weights @ self._closeness @ weights
        return weights / np.sqrt(variance) if variance > 0 else weights

    def peer_term(self, totals: np.ndarray) -> np.ndarray:
        """Its matrix. Near these `totals`, it is the peers' mean gap over that of the targets."""
        first, second = self._pairs
        gaps = np.linalg.norm(totals[first] - totals[second], axis=1)
        # Gaps below the mean stay squares, or the pairs that tie would take all the weight.
        mean_gap = np.average(gaps, weights=self._pair_doubt) or 1.0
        strengths = self._pair_doubt / np.maximum(gaps, mean_gap) / self._target_gaps
        links = sp.csr_array((strengths, (first, second)), (len(totals), len(totals)))
        links = links + links.T
        laplacian = sp.diags_array(links.sum(axis=1)) - links
        return self.pieces.gram(lambda columns: laplacian @ columns)

    def range_term(self, last: Candidate, spans: np.ndarray) -> np.ndarray:
        """The matrix of the squared range of totals within the tolerance, over the last one.

        `spans` [people, pieces] is how much of each piece lies within each person's tolerance.
        Only the ranges of people near a change of decision count.
        """
        decisions = self.sample.decisions
        of_pieces = np.zeros(len(self.pieces.directions))
        for output, directions in enumerate(self.pieces.directions.T):
            lower, higher = self._nudged(last, output)
            is_near = (decisions(lower) != decisions(higher)).any(axis=1)
            of_pieces += is_near @ spans * np.abs(directions)
        ranges = np.r_[0, of_pieces]
        return np.outer(ranges, ranges) / ((ranges @ last.weights) ** 2 or 1)

    def solve(
        self, last: Candidate, fairness: np.ndarray, limits: dict[Hashable, Limit]
    ) -> np.ndarray:
        """The next weights. `fairness` is the sum of its terms' matrices, each times its price."""
        curvature = self._closeness + fairness
        # The last weights would be the best of their multiples, so that bounds keep their meaning.
        curvature = curvature / (last.weights @ curvature @ last.weights)
        least = np.r_[MIN_SCORE_WEIGHT, self.pieces.least[1:]]
        rows = np.sqrt(LIMIT_WEIGHT) * self._linearised(last, list(limits.values()))
        return self.rescaled(minimise(curvature, self._pull, least, rows))

    def limits_near(self, last: Candidate, earlier: dict[Hashable, Limit]) -> dict[Hashable, Limit]:
        """Those that `last` exceeds, and the `earlier` ones that may be holding it back."""
        figures = self._figures(last.results)
        near = earlier | self.promises.exceeded(figures)
        excesses = {key: limit.excess(figures) for key, limit in near.items()}
        nearest = sorted(near, key=lambda key: -excesses[key])[:MAX_LIMITS]
        return {key: near[key] for key in nearest if excesses[key] > -FAR_FROM_LIMIT}

    def _linearised(self, last: Candidate, limits: list[Limit]) -> np.ndarray:
        """[limits, weights]: each row times the weights is that limit's excess, to first order."""
        rows = np.zeros((len(limits), len(self.pieces)))
        if not limits:
            return rows
        validation = self.sample.validation
        figures = self._figures(last.results)
        for column in {limit.column for limit in limits}:
            places = [place for place, limit in enumerate(limits) if limit.column == column]
            # The figures have a column for each class twice over, or else all are of the one score.
            output = column % self.targets.shape[1]
            lower, higher = self._nudged(last, output)
            rises = self._figures(higher)[:, column] - self._figures(lower)[:, column]
            sensitivity = rises / (2 * STEP * self._spread)
            weights = np.column_stack([limits[place].weights for place in places])
            slopes = np.zeros((len(self.targets), len(places)))
            slopes[validation] = _net_slopes(weights, sensitivity, last.totals[validation, output])
            rows[places] = self.pieces.gradients(slopes, output)
        # The scale of the weights changes no result, so the present excess counts per unit of it.
        excesses = [limit.excess(figures) for limit in limits]
        return rows + np.outer(excesses, self._closeness @ last.weights)

    def _nudged(self, last: Candidate, output: int) -> tuple[np.ndarray, np.ndarray]:
        """The results if one of everybody's totals were a step lower, and a step higher."""
        step = STEP * self._spread * np.eye(self.targets.shape[1])[output]
        return last.results_at(last.totals - step), last.results_at(last.totals + step)

    def _figures(self, results: np.ndarray) -> np.ndarray:
        return self.promises.figures(results[self.sample.validation])

    @cached_property
    def _variance(self) -> float:
        return float(np.sum(self.targets * covariance(self.doubt)(self.targets)))

    @cached_property
    def _spread(self) -> float:
        return float(np.sqrt(self._variance / self.doubt.sum()))

    @cached_property
    def _closeness(self) -> np.ndarray:
        return self.pieces.gram(covariance(self.doubt)) / self._variance

    @cached_property
    def _pull(self) -> np.ndarray:
        return self.pieces.gradient(covariance(self.doubt)(self.targets)) / self._variance

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        peers = self.sample.peers
        lists = peers.drawn.people[:, : peers.k]
        row, place = np.nonzero(lists >= 0)
        return peers.rows[row], lists[row, place]

    @cached_property
    def _pair_doubt(self) -> np.ndarray:
        first, second = self._pairs
        return self.doubt[first] + self.doubt[second]

    @cached_property
    def _target_gaps(self) -> float:
        first, second = self._pairs
        gaps = np.linalg.norm(self.targets[first] - self.targets[second], axis=1)
        return float(self._pair_doubt @ gaps) or 1.0


def doubt_of(probabilities: np.ndarray) -> np.ndarray:
    """[people]: the slope of their most open probability against its log-odds."""
    return np.maximum((probabilities * (1 - probabilities)).max(axis=1), LEAST_DOUBT)


def _net_slopes(weights: np.ndarray, sensitivity: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """How sums with these `weights` [people, sums] change with each person's total.

    The results keep their distribution, which undoes any shift or stretch of all the totals.
    """
    root = np.sqrt(sensitivity.clip(0))[:, None]
    undone = root * np.column_stack([np.ones(len(totals)), totals])
    fitted = undone @ np.linalg.lstsq(undone, root * weights)[0]
    return root * (root * weights - fitted)
