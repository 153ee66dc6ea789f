"""Whether a batch of scores can be from the model that a layer was fitted on.

Scores are compared as normal scores: their rank among the fitted ones, on the scale of a standard
normal distribution. The layer knows which normal score a person's columns lead one to expect.

`ScoreProfile.drift` asks whether the scores still have their distribution, and still follow the
columns. `parted_shares` asks whether the layer and the model still agree on each decision's share.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from redress_jax.metrics.anonymous import MIN_PEOPLE_PER_VALUE, anonymous_quantiles, window_starts
from redress_jax.scorecard.card import merge_ties

# Every percentile, and more in the tails, where the threshold of a rare class lies.
_TAIL = np.array([0, 0.001, 0.002, 0.005])
SHARES = np.r_[_TAIL, np.arange(1, 100) / 100, 1 - _TAIL[::-1]]
# A batch is refused or warned of only beyond this many standard errors, as services check many.
SURE_ERRORS = 4.0
MIN_BATCH = 20  # Fewer people may all be unusual, so they are never refused.

# A batch has drifted if some threshold passes this much more or less of it than in fitting.
DRIFTED_SHARE = 0.1
# It has also drifted if its distance from the expected scores has grown both by this factor and by
# so many standard deviations.
DRIFTED_MISFIT = 1.25
DRIFTED_DEVIATIONS = 0.2
FOREIGN_MISFIT = 2.0  # Beyond this factor, the scores are from another model.

# In a batch of so many, the layer's share of a decision may leave the model's by this much, beyond
# so many standard errors. An unchanged model's shares agree, so the margin alone is seldom passed.
MIN_SHARE_BATCH = 200
MAX_SHARE_GAP = 0.05
SHARE_ERRORS = 2.0


class Drift(NamedTuple):
    """What is amiss with a batch."""

    far: int  # how many scores lie far outside those in fitting
    is_off_scale: bool = False  # whether most do, with no extreme column to earn it
    is_reversed: bool = False  # whether they fall where they used to rise
    is_foreign: bool = False  # whether they do not follow the columns
    has_drifted: bool = False  # whether they have changed at all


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
        people, outputs = scores.shape
        quantiles = [anonymous_quantiles(output, SHARES) for output in scores.T]
        window_middles = window_starts(people, SHARES) + MIN_PEOPLE_PER_VALUE / 2
        return ScoreProfile(
            shares=window_middles / people,
            quantiles=np.column_stack(quantiles),
            explained=np.zeros(outputs),
        )

    def normal_scores(self, scores: np.ndarray) -> np.ndarray:
        """Each of the `scores` [people, outputs] as a standard normal value of the same rank."""
        normal_quantiles = ndtri(self.shares)
        by_output = []
        for output, quantiles in zip(scores.T, self.quantiles.T, strict=True):
            to_normal = merge_ties(quantiles, normal_quantiles)
            by_output.append(to_normal.at(output))
        return np.column_stack(by_output)

    def drift(self, scores: np.ndarray, expected: np.ndarray, is_extreme: np.ndarray) -> Drift:
        """`expected` are normal scores. `is_extreme` marks the people with an extreme column."""
        is_far = self._is_far(scores)
        drift = Drift(far=int(is_far.sum()))
        if len(scores) < MIN_BATCH:
            return drift
        is_far_without_cause = is_far & ~is_extreme
        drift = drift._replace(
            is_off_scale=bool(is_far_without_cause.mean() > 0.5),
            has_drifted=self._has_shifted(scores),
        )

        # Somebody may try many scores on one person, or on a few like people. That shows nothing.
        spread = _rms(expected.std(axis=0))
        usual_spread = _rms(np.sqrt(self._explained))
        if spread <= usual_spread / 2:
            return drift

        observed = self.normal_scores(scores)
        distance = _rms(observed - expected)
        usual_distance = _rms(np.sqrt(1 - self._explained))
        # Choosing people by their columns leaves the regression of `observed` on `expected` as it
        # was, and choosing them by their score leaves the reverse one. So both must have changed.
        reverse_distance = _rms(expected - self._explained * observed)
        reverse_variance = self._explained * (1 - self._explained)
        usual_reverse_distance = _rms(np.sqrt(reverse_variance))
        misfit = min(distance / usual_distance, reverse_distance / usual_reverse_distance)
        sure_misfit = misfit - SURE_ERRORS / len(scores) ** 0.5

        is_further = distance > usual_distance + DRIFTED_DEVIATIONS
        follows_less = is_further and sure_misfit > DRIFTED_MISFIT
        is_grave = distance > 1  # The columns then say less of the scores than their mean does.
        return drift._replace(
            is_reversed=is_grave and _is_opposed(observed, expected),
            is_foreign=is_grave and sure_misfit > FOREIGN_MISFIT,
            has_drifted=follows_less or drift.has_drifted,
        )

    def usual_shares(self, expected: np.ndarray, fitted_shares: np.ndarray) -> np.ndarray:
        """Those of each decision among people with these `expected` normal scores."""
        cuts = ndtri(1 - fitted_shares)
        residual_deviation = np.sqrt(1 - self._explained)
        chances = ndtr((expected - cuts) / residual_deviation)
        return chances.mean(axis=0)

    @property
    def _explained(self) -> np.ndarray:
        """Clear of 0 and 1, so that no usual distance is 0."""
        return self.explained.clip(1e-3, 1 - 1e-6)

    def _is_far(self, scores: np.ndarray) -> np.ndarray:
        """Who has a score that lies outside the fitted range by more than half of that range."""
        low = self.quantiles[0]
        high = self.quantiles[-1]
        from_middle = np.abs(scores - (low + high) / 2)
        return np.any(from_middle > high - low, axis=1)

    def _has_shifted(self, scores: np.ndarray) -> bool:
        """Kolmogorov and Smirnov's comparison, which allows for scores that tie."""
        people = len(scores)
        largest_error = 0.5 / people**0.5  # of a share
        margin = DRIFTED_SHARE + SURE_ERRORS * largest_error
        for output, quantiles in zip(scores.T, self.quantiles.T, strict=True):
            ordered = np.sort(output)
            share_below = np.searchsorted(ordered, quantiles, "left") / people
            share_up_to = np.searchsorted(ordered, quantiles, "right") / people
            shift_down = np.max(share_below - self.shares)
            shift_up = np.max(self.shares - share_up_to)
            if max(shift_down, shift_up) > margin:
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
    model_shares = before.mean(axis=0)
    layer_shares = after.mean(axis=0)
    changes = after.astype(float) - before
    gaps = changes.mean(axis=0)
    noise = SHARE_ERRORS * changes.std(axis=0) / len(before) ** 0.5
    is_clear = np.abs(gaps) - noise > MAX_SHARE_GAP

    # A changed model has left its usual share by at least half of the gap, away from the layer.
    model_moves = (usual - model_shares) * np.sign(gaps)
    has_changed = model_moves > np.abs(gaps) / 2
    parted = np.flatnonzero(is_clear & has_changed)
    if not len(parted):
        return None
    first = parted[0]
    return Shares(model=float(model_shares[first]), layer=float(layer_shares[first]))


def _is_opposed(observed: np.ndarray, expected: np.ndarray) -> bool:
    """Whether their covariance is surely negative."""
    centred_observed = observed - observed.mean(axis=0)
    centred_expected = expected - expected.mean(axis=0)
    covariance = np.mean(centred_observed * centred_expected)
    deviations = observed.std(axis=0) * expected.std(axis=0)
    error = _rms(deviations) / len(observed) ** 0.5
    return bool(covariance < -SURE_ERRORS * error)


def _rms(values: np.ndarray) -> float:
    """The root mean square."""
    return float(np.sqrt(np.mean(values**2)))
