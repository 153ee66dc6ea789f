"""How much of an adjusted gap could come from what the regression misses.

If a score and a group's membership both jump at a curved boundary, the regression puts some people
on the wrong side. Their residuals then look like a penalty. Two signs tell how large that can be:

- If bends and products took away part of the gap, finer ones could take more, as in Oster (2019).
  The fewer the people, the more is left to take.
- If a person's unexplained membership goes with their neighbours' unexplained scores, then a
  boundary was missed altogether. No penalty on the person can cause that.

The constants were chosen on the jumps of experiments/simulate_jumps.py, all but the ripples.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri

from redress_jax.auditing.adjusted_gap import Contrast, contrast
from redress_jax.auditing.linear_algebra import orthonormal, project
from redress_jax.metrics.intervals import Estimate, ranks

# Among this many people, finer terms could take as much again as bends and products took.
BREAK_EVEN_PEOPLE = 1058
DECAY_POWER = 0.55  # That share falls with this power of the number of people.

NEIGHBOURS = 5  # of each person, whose residuals are averaged
NEIGHBOUR_COLUMNS = 8  # Neighbours are sought in the most relevant columns,
NEIGHBOUR_CLIP = 3  # which are clipped at so many standard deviations.
MAX_SAMPLED = 5000  # It bounds the number of people whose neighbours are sought.
NEIGHBOUR_FACTOR = 6  # Neighbours share only about a sixth of a missed boundary.
NEIGHBOUR_ERRORS = 2.5  # What they share counts from so many standard errors.


@dataclass(frozen=True, eq=False)
class Misfit:
    """The two allowances for misfit in one group's comparison with the others."""

    between: Contrast
    terms: np.ndarray  # those of `between`
    linear: np.ndarray  # the plain columns among them
    is_member: np.ndarray

    def could_explain(self, score: np.ndarray, gap: Estimate) -> bool:
        """Whether less than one standard error of the gap is left after both allowances."""
        assert gap.interval is not None
        standard_error = np.ptp(gap.interval) / 4  # A 95% interval is about four of them wide.
        sign = np.sign(gap.value)
        score = score - np.median(score)

        plain_gap = self._plain_contrast.weights @ score
        taken_by_bends = max(sign * (plain_gap - gap.value), 0)
        share_to_come = (BREAK_EVEN_PEOPLE / len(score)) ** DECAY_POWER
        left = abs(gap.value) - taken_by_bends * share_to_come
        if left < standard_error:
            return True
        left -= self._missed_boundary(sign * score)
        return bool(left < standard_error)

    @cached_property
    def _plain_contrast(self) -> Contrast:
        """With each column only as it is and by its ranks, so that a skew is no bend."""
        size = len(self.linear)
        numbers = [column for column in self.linear.T if _has_over_two_values(column)]
        normal_scores = [ndtri((ranks(column) - 0.5) / size) for column in numbers]
        terms = np.column_stack([np.ones(size), self.linear, *normal_scores])
        return contrast(orthonormal(terms), self.is_member)

    def _missed_boundary(self, score: np.ndarray) -> float:
        """The part of a positive gap that shows in neighbours' residuals, if that is clear."""
        points = self._relevant_columns(score)
        if not points.size:
            return 0.0
        # People come in random order within each side, so this is an even sample.
        size = len(score)
        sample = np.arange(0, size, math.ceil(size / MAX_SAMPLED))
        neighbours = _nearest_others(points, sample)

        basis = orthonormal(self.terms)
        residuals = score - project(basis, score)
        # A fit pushes neighbours' residuals apart by their shared leverage, which is given back.
        shared_leverage = np.zeros(len(sample))
        for neighbour in neighbours.T:
            shared_leverage += np.einsum("ij,ij->i", basis[sample], basis[neighbour])
        residual_sums = residuals[neighbours].sum(axis=1) + shared_leverage * residuals[sample]
        neighbour_means = residual_sums / NEIGHBOURS

        contributions = self.between.weights[sample] * neighbour_means * size / len(sample)
        neighbours_gap = float(contributions.sum())
        standard_error = np.linalg.norm(contributions)
        is_clear = neighbours_gap > NEIGHBOUR_ERRORS * standard_error
        return NEIGHBOUR_FACTOR * neighbours_gap if is_clear else 0.0

    def _relevant_columns(self, score: np.ndarray) -> np.ndarray:
        """The plain columns that correlate most with the score and with membership."""
        targets = np.column_stack([score, self.is_member])
        covariances = self.linear.T @ (targets - targets.mean(axis=0))
        relevance = np.abs(covariances) @ (1 / targets.std(axis=0))
        most_relevant = np.argsort(-relevance, kind="stable")[:NEIGHBOUR_COLUMNS]
        return self.linear[:, most_relevant].clip(-NEIGHBOUR_CLIP, NEIGHBOUR_CLIP)


def _nearest_others(points: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """[sample, NEIGHBOURS]: the people nearest to each sampled one."""
    _, nearest = KDTree(points).query(points[sample], NEIGHBOURS + 1)
    is_self = nearest == sample[:, None]  # Among twins, a person need not come first.
    self_last = np.argsort(is_self, kind="stable")
    return np.take_along_axis(nearest, self_last, axis=1)[:, :NEIGHBOURS]


def _has_over_two_values(column: np.ndarray) -> bool:
    is_between = (column != column.min()) & (column != column.max())
    return bool(is_between.any())
