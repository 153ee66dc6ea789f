"""How much of an adjusted gap could come from what the regression misses.

If a score and a group's membership both jump at a curved boundary, the regression puts some people
on the wrong side. Their residuals then look like a penalty. Two signs tell how large that can be:

- If bends and products took away part of the gap, finer ones could take more, as in Oster (2019).
  The fewer the people, the more is left to take.
- If a person's unexplained membership goes with their neighbours' unexplained scores, then a
  boundary was missed altogether. No penalty on the person can cause that.

The constants were chosen on the jumps of experiments/simulate_jumps.py, all but the ripples.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri

from redress_jax.auditing.adjusted_gap import Contrast, contrast
from redress_jax.auditing.basis import orthonormal
from redress_jax.metrics.intervals import Estimate, ranks

# Among so many people, as much may be left as was taken. That share falls with this power of them.
EVEN_AT = 1058
FALL = 0.55
NEIGHBOURS = 5
NEIGHBOUR_COLUMNS = 8
NEIGHBOURS_OF = 5000
# Neighbours share only about a sixth of a missed boundary. It counts from so many standard errors.
NEIGHBOUR_FACTOR = 6
NEIGHBOUR_T = 2.5


@dataclass(frozen=True, eq=False)
class Misfit:
    between: Contrast
    terms: np.ndarray  # those of `between`
    linear: np.ndarray  # the plain columns among them
    is_member: np.ndarray

    def could_explain(self, score: np.ndarray, gap: Estimate) -> bool:
        """Whether less than one standard error of the gap is left after both allowances."""
        assert gap.interval is not None
        sign = np.sign(gap.value)
        score = score - np.median(score)
        taken = max(sign * (self._plain.weights @ score - gap.value), 0)
        left = abs(gap.value) - taken * (EVEN_AT / len(score)) ** FALL
        margin = np.ptp(gap.interval) / 4
        return bool(left < margin or left - self._by_neighbours(sign * score) < margin)

    @cached_property
    def _plain(self) -> Contrast:
        """With each column only as it is and by its ranks, so that a skew is no bend."""
        size = len(self.linear)
        normal = [ndtri((ranks(each) - 0.5) / size) for each in self.linear.T if _is_number(each)]
        terms = orthonormal(np.column_stack([np.ones(size), self.linear, *normal]))
        return contrast(terms, self.is_member)

    def _by_neighbours(self, score: np.ndarray) -> float:
        basis = orthonormal(self.terms)
        weights = self.between.weights
        linear = self.linear
        residuals = score - basis @ (basis.T @ score)
        targets = np.column_stack([score, self.is_member])
        relevance = np.abs(linear.T @ (targets - targets.mean(axis=0))) @ (1 / targets.std(axis=0))
        points = linear[:, np.argsort(-relevance, kind="stable")[:NEIGHBOUR_COLUMNS]].clip(-3, 3)
        if not points.size:
            return 0.0
        # People come in random order within each side, so this is an even sample.
        rows = np.arange(0, len(score), -(-len(score) // NEIGHBOURS_OF))
        found = KDTree(points).query(points[rows], NEIGHBOURS + 1)[1]
        is_self = found == rows[:, None]  # Among twins, a person need not come first.
        near = np.take_along_axis(found, np.argsort(is_self, kind="stable"), 1)[:, :NEIGHBOURS]
        # A fit pushes neighbours' residuals apart by their shared leverage, which is given back.
        shared = sum(np.einsum("ij,ij->i", basis[rows], basis[each]) for each in near.T)
        theirs = (residuals[near].sum(axis=1) + shared * residuals[rows]) / NEIGHBOURS
        parts = weights[rows] * theirs * len(score) / len(rows)
        is_clear = parts.sum() > NEIGHBOUR_T * np.linalg.norm(parts)
        return NEIGHBOUR_FACTOR * float(parts.sum()) if is_clear else 0.0


def _is_number(column: np.ndarray) -> bool:
    return bool(((column != column.min()) & (column != column.max())).any())
