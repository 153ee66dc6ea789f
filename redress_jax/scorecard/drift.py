"""Whether a batch of scores can be from the model that a layer was fitted on.

Scores are compared as normal scores: their rank among the fitted ones, on the scale of a standard
normal distribution. The layer knows which normal score a person's columns lead one to expect.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from redress_jax.metrics.anonymous import MIN_PEOPLE_PER_VALUE, anonymous_quantiles, window_starts

# Every percentile, and more in the tails, where the threshold of a rare class lies.
_TAIL = np.array([0, 0.001, 0.002, 0.005])
SHARES = np.r_[_TAIL, np.arange(1, 100) / 100, 1 - _TAIL[::-1]]
# A batch is refused or warned of only beyond this many standard errors. Services check many.
SURE = 4.0
# A batch has drifted if some threshold passes this much more or less of it than in fitting, or if
# its scores lie this many standard deviations further from the expected ones.
DRIFTED_SHARE, DRIFTED_SCORES = 0.1, 0.2
# So many times the usual distance from the expected scores is a drift, and another model.
DRIFTED_MISFIT, FOREIGN_MISFIT = 1.25, 2.0
MIN_BATCH = 20  # Fewer people may all be unusual, so they are never refused.
# In a batch of so many, the layer's share of a decision may leave the model's by this much, beyond
# two standard errors. An unchanged model's shares agree, so the margin alone is seldom passed.
MIN_SHARE_BATCH, MAX_SHARE_GAP, SHARE_ERRORS = 200, 0.05, 2.0


class Drift(NamedTuple):
    """What is amiss with a batch."""

    far: int  # how many scores lie far outside those in fitting
    is_off_scale: bool  # whether most do, with no extreme column to earn it
    is_reversed: bool  # whether they fall where they used to rise
    is_foreign: bool  # whether they do not follow the columns
    has_drifted: bool  # whether they have changed at all


class Shares(NamedTuple):
    """Of the people in a batch who get one decision."""

    model: float
    layer: float


@dataclass(frozen=True, eq=False)
class ScoreProfile:
    """The given scores in fitting."""

    shares: np.ndarray  # [knots]
    quantiles: np.ndarray  # [knots, outputs]
    explained: np.ndarray  # [outputs]: the share of the normal scores' variance that is expected

    @staticmethod
    def of(scores: np.ndarray) -> "ScoreProfile":
        quantiles = np.column_stack([anonymous_quantiles(own, SHARES) for own in scores.T])
        shares = (window_starts(len(scores), SHARES) + MIN_PEOPLE_PER_VALUE / 2) / len(scores)
        return ScoreProfile(shares, quantiles, np.zeros(scores.shape[1]))

    def normal_scores(self, scores: np.ndarray) -> np.ndarray:
        normal = ndtri(self.shares)
        pairs = zip(scores.T, self.quantiles.T, strict=True)
        return np.column_stack([np.interp(own, *merge_ties(knots, normal)) for own, knots in pairs])

    def drift(self, scores: np.ndarray, expected: np.ndarray, is_extreme: np.ndarray) -> Drift:
        """`expected` are normal scores. `is_extreme` marks the people with an extreme column."""
        low = self.quantiles[0]
        high = self.quantiles[-1]
        is_far = (np.abs(scores - (low + high) / 2) > high - low).any(axis=1)
        far = int(is_far.sum())
        if len(scores) < MIN_BATCH:
            return Drift(far, False, False, False, False)
        is_off_scale = bool((is_far & ~is_extreme).mean() > 0.5)
        has_shifted = self._has_shifted(scores)
        # Somebody may try many scores on one person, or on a few like people. That shows nothing.
        if _rms(expected.std(axis=0)) <= _rms(np.sqrt(self._explained)) / 2:
            return Drift(far, is_off_scale, False, False, has_shifted)

        found = self.normal_scores(scores)
        distance = _rms(found - expected)
        usual_distance = _rms(np.sqrt(1 - self._explained))
        # Choosing people by their columns leaves the regression of `found` on `expected` as it
        # was, and choosing them by their score leaves the reverse one. So both must have changed.
        usual_reverse = _rms(np.sqrt(self._explained * (1 - self._explained)))
        reverse = _rms(expected - self._explained * found) / usual_reverse
        misfit = min(distance / usual_distance, reverse) - SURE / len(found) ** 0.5
        has_changed = misfit > DRIFTED_MISFIT and distance > usual_distance + DRIFTED_SCORES
        is_grave = distance > 1
        return Drift(
            far,
            is_off_scale,
            is_reversed=is_grave and _is_opposed(found, expected),
            is_foreign=is_grave and misfit > FOREIGN_MISFIT,
            has_drifted=has_changed or has_shifted,
        )

    def usual_shares(self, expected: np.ndarray, fitted_shares: np.ndarray) -> np.ndarray:
        """Those of each decision among people with these `expected` normal scores."""
        cuts = ndtri(1 - fitted_shares)
        return ndtr((expected - cuts) / np.sqrt(1 - self._explained)).mean(axis=0)

    @property
    def _explained(self) -> np.ndarray:
        """Clear of 0 and 1, so that no usual distance is 0."""
        return self.explained.clip(1e-3, 1 - 1e-6)

    def _has_shifted(self, scores: np.ndarray) -> bool:
        """Kolmogorov and Smirnov's comparison, which allows for scores that tie."""
        margin = DRIFTED_SHARE + SURE * 0.5 / len(scores) ** 0.5
        for own, knots in zip(np.sort(scores, axis=0).T, self.quantiles.T, strict=True):
            below = np.searchsorted(own, knots, "left") / len(own)
            up_to = np.searchsorted(own, knots, "right") / len(own)
            if max((below - self.shares).max(), (self.shares - up_to).max()) > margin:
                return True
        return False


def parted_shares(before: np.ndarray, after: np.ndarray, usual: np.ndarray) -> Shares | None:
    """The shares of a decision on which the layer has clearly left a changed model, if any.

    `before` and `after` are [people, decisions]. `usual` are the shares that the model used to give
    people with these columns. A layer resists a change in its model, and so stays nearer to those.
    It also leaves an unchanged model in a batch of one segment, which is no fault.
    """
    if len(before) < MIN_SHARE_BATCH:
        return None
    changes = 1.0 * after - before
    gaps = changes.mean(axis=0)
    sure_gaps = np.abs(gaps) - SHARE_ERRORS * changes.std(axis=0) / len(before) ** 0.5
    # A changed model has left its usual share by at least half of the gap, away from the layer.
    has_changed = (usual - before.mean(axis=0)) * np.sign(gaps) > np.abs(gaps) / 2
    parted = np.flatnonzero((sure_gaps > MAX_SHARE_GAP) & has_changed)
    if not len(parted):
        return None
    return Shares(float(before[:, parted[0]].mean()), float(after[:, parted[0]].mean()))


def decisions_at(thresholds: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """[people, thresholds] for one score, and otherwise [people, classes]."""
    if scores.shape[1] == 1:
        return scores >= thresholds
    return scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1])


def merge_ties(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of sorted `x`, each with the middle one of its `y`."""
    distinct, firsts, counts = np.unique(x, return_index=True, return_counts=True)
    return distinct, y[firsts + counts // 2]


def _is_opposed(found: np.ndarray, expected: np.ndarray) -> bool:
    covariance = np.mean((found - found.mean(axis=0)) * (expected - expected.mean(axis=0)))
    error = _rms(found.std(axis=0) * expected.std(axis=0)) / len(found) ** 0.5
    return bool(covariance < -SURE * error)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
