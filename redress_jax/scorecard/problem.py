"""What the weights of a scorecard minimise at one weight of fairness, gamma.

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

MIN_SCORE_WEIGHT = 0.02  # The given score always counts a little, so its order is never lost.
MIN_SENSITIVITY = 0.003  # Confident people still count a little, since AUC sees their order.
# Decisions jump, so a result's slope is measured over this share of the totals' deviation each way.
NUDGE = 0.2
LIMIT_WEIGHT = 1000.0  # An excess of one point costs a tenth of the targets' variance.
# These bound the size of a solve. A limit is forgotten once its figure is so far inside it.
MAX_LIMITS = 96
FAR_FROM_LIMIT = 0.02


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
    sensitivity: np.ndarray  # [people]: how much a change in their total changes their result

    def rescaled(self, weights: np.ndarray) -> np.ndarray:
        """With the spread of the targets, which the terms of fairness shrink."""
        variance = weights @ self._quadratic @ weights
        return weights / np.sqrt(variance) if variance > 0 else weights

    def peer_term(self, totals: np.ndarray) -> np.ndarray:
        """Its matrix. Near these `totals`, it is the peers' mean gap over that of the targets."""
        gaps = self._peer_gaps(totals)
        # Gaps below the mean stay squares, or the pairs that tie would take all the weight.
        mean_gap = np.average(gaps, weights=self._pair_weights) or 1.0
        floored_gaps = np.maximum(gaps, mean_gap)
        strengths = self._pair_weights / floored_gaps / self._sum_of_target_gaps

        people = len(totals)
        one_way = sp.csr_array((strengths, self._pairs), shape=(people, people))
        adjacency = one_way + one_way.T
        laplacian = sp.diags_array(adjacency.sum(axis=1)) - adjacency
        return self.pieces.gram(lambda columns: laplacian @ columns)

    def range_term(self, last: Candidate, spans: np.ndarray) -> np.ndarray:
        """The matrix of the squared range of totals within the tolerance, over the last one.

        `spans` [people, pieces] is how much of each piece lies within each person's tolerance.
        Only the ranges of people near a change of decision count.
        """
        piece_ranges = np.zeros(len(self.pieces.directions))
        for output, directions in enumerate(self.pieces.directions.T):
            lower, higher = self._nudged(last, output)
            flips = self.sample.decisions(lower) != self.sample.decisions(higher)
            is_near = flips.any(axis=1)
            piece_ranges += is_near @ spans * np.abs(directions)
        ranges = np.r_[0, piece_ranges]  # The given score has no tolerance.
        last_range = ranges @ last.weights
        return np.outer(ranges, ranges) / (last_range**2 or 1)

    def solve(
        self, last: Candidate, fairness: np.ndarray, limits: dict[Hashable, Limit]
    ) -> np.ndarray:
        """The next weights. `fairness` is the sum of its terms' matrices, each times its gamma."""
        quadratic = self._quadratic + fairness
        # At this scale the last weights are the best of their multiples, so bounds keep their size.
        quadratic = quadratic / (last.weights @ quadratic @ last.weights)
        lower_bounds = np.r_[MIN_SCORE_WEIGHT, self.pieces.lower_bounds[1:]]
        excess_rows = self._linearised(last, list(limits.values()))
        weighted_rows = np.sqrt(LIMIT_WEIGHT) * excess_rows
        weights = minimise(quadratic, self._linear, lower_bounds, weighted_rows)
        return self.rescaled(weights)

    def limits_near(self, last: Candidate, earlier: dict[Hashable, Limit]) -> dict[Hashable, Limit]:
        """Those that `last` exceeds, and the `earlier` ones that may be holding it back."""
        figures = self._figures(last.results)
        limits = earlier | self.promises.exceeded(figures)
        excesses = {key: limits[key].excess(figures) for key in limits}
        near = [key for key in limits if excesses[key] > -FAR_FROM_LIMIT]
        near.sort(key=lambda key: -excesses[key])
        return {key: limits[key] for key in near[:MAX_LIMITS]}

    def _linearised(self, last: Candidate, limits: list[Limit]) -> np.ndarray:
        """[limits, weights]: each row times the weights is that limit's excess, to first order."""
        gradients = np.zeros((len(limits), len(self.pieces)))
        if not limits:
            return gradients
        columns = np.array([limit.column for limit in limits])
        for column in np.unique(columns):
            places = np.flatnonzero(columns == column)
            person_weights = np.column_stack([limits[place].weights for place in places])
            gradients[places] = self._figure_gradients(last, column, person_weights)

        # The scale of the weights changes no result, so the present excess counts per unit of it.
        figures = self._figures(last.results)
        excesses = [limit.excess(figures) for limit in limits]
        scale_gradient = self._quadratic @ last.weights
        return gradients + np.outer(excesses, scale_gradient)

    def _figure_gradients(
        self, last: Candidate, column: int, person_weights: np.ndarray
    ) -> np.ndarray:
        """[sums, weights]: the gradients of the sums `person_weights.T @ figures[:, column]`."""
        people, outputs = self.targets.shape
        validation = self.sample.validation
        # The figures have a column for each class twice over, or else all are of the one score.
        output = column % outputs
        lower, higher = self._nudged(last, output)
        rises = self._figures(higher) - self._figures(lower)
        figure_slopes = rises[:, column] / (2 * NUDGE * self._deviation)

        totals = last.totals[validation, output]
        slopes = np.zeros((people, person_weights.shape[1]))
        slopes[validation] = _net_slopes(person_weights, figure_slopes, totals)
        return self.pieces.gradients(slopes, output)

    def _nudged(self, last: Candidate, output: int) -> tuple[np.ndarray, np.ndarray]:
        """The results if one of everybody's totals were a little lower, and a little higher."""
        nudge = np.zeros(self.targets.shape[1])
        nudge[output] = NUDGE * self._deviation
        lower = last.results_at(last.totals - nudge)
        higher = last.results_at(last.totals + nudge)
        return lower, higher

    def _figures(self, results: np.ndarray) -> np.ndarray:
        return self.promises.figures(results[self.sample.validation])

    # The squared distance from the targets is w @ _quadratic @ w - 2 * _linear @ w + 1. People
    # count by their sensitivity, and the unit is the targets' own sum of squares.

    @cached_property
    def _quadratic(self) -> np.ndarray:
        around_mean = covariance(self.sensitivity)
        return self.pieces.gram(around_mean) / self._sum_of_squares

    @cached_property
    def _linear(self) -> np.ndarray:
        return self.pieces.gradient(self._centred_targets) / self._sum_of_squares

    @cached_property
    def _centred_targets(self) -> np.ndarray:
        """Times each person's sensitivity."""
        around_mean = covariance(self.sensitivity)
        return around_mean(self.targets)

    @cached_property
    def _sum_of_squares(self) -> float:
        return float(np.sum(self.targets * self._centred_targets))

    @cached_property
    def _deviation(self) -> float:
        """The targets' standard deviation."""
        variance = self._sum_of_squares / self.sensitivity.sum()
        return float(np.sqrt(variance))

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The two sides of every pair of a person and one of their peers."""
        peers = self.sample.peers
        lists = peers.drawn.people[:, : peers.k]
        row, place = np.nonzero(lists >= 0)
        return peers.rows[row], lists[row, place]

    @cached_property
    def _pair_weights(self) -> np.ndarray:
        first, second = self._pairs
        return self.sensitivity[first] + self.sensitivity[second]

    def _peer_gaps(self, totals: np.ndarray) -> np.ndarray:
        first, second = self._pairs
        return np.linalg.norm(totals[first] - totals[second], axis=1)

    @cached_property
    def _sum_of_target_gaps(self) -> float:
        gaps = self._peer_gaps(self.targets)
        return float(self._pair_weights @ gaps) or 1.0


def sensitivity_of(probabilities: np.ndarray) -> np.ndarray:
    """[people]: the slope of their least certain probability against its log-odds."""
    slopes = probabilities * (1 - probabilities)
    return np.maximum(slopes.max(axis=1), MIN_SENSITIVITY)


def _net_slopes(weights: np.ndarray, figure_slopes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """How sums of figures with these `weights` [people, sums] change with each person's total.

    The results keep their distribution, which undoes any shift or stretch of all the totals. So
    what a line in the totals explains of the weights is taken out, by weighted least squares.
    """
    roots = np.sqrt(figure_slopes.clip(0))[:, None]
    shift_and_stretch = np.column_stack([np.ones(len(totals)), totals])
    design = roots * shift_and_stretch
    targets = roots * weights
    line = np.linalg.lstsq(design, targets)[0]
    residuals = targets - design @ line
    return roots * residuals
