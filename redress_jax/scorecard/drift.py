"""Whether a batch of scores can be from the model that a layer was fitted on.

Scores are compared as normal scores: their rank among the fitted ones, on the scale of a standard
normal distribution. The layer knows which normal score a person's columns lead one to expect.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from redress_jax.errors import InputError
from redress_jax.metrics.anonymous import MIN_PEOPLE_PER_VALUE, anonymous_quantiles, window_starts

# Every percentile, and more in the tails, where the threshold of a rare class lies.
_TAIL = np.array([0, 0.001, 0.002, 0.005])
SHARES = np.r_[_TAIL, np.arange(1, 100) / 100, 1 - _TAIL[::-1]]
# A batch is refused or warned of only beyond this many standard errors. Services check many.
SURE = 4.0
# A batch has drifted if some threshold passes this much more or less of it than in fitting, or if
# its scores lie this many standard deviations further from the expected ones.
DRIFTED_SHARE, DRIFTED_SCORES = 0.1, 0.2


class ScoreProfile(NamedTuple):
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
        normal = np.array(list(map(NormalDist().inv_cdf, self.shares)))
        pairs = zip(scores.T, self.quantiles.T, strict=True)
        return np.column_stack([np.interp(own, *merge_ties(knots, normal)) for own, knots in pairs])

    def check(self, scores: np.ndarray, expected: np.ndarray, is_extreme: np.ndarray) -> list[str]:
        """Refuse `scores` or return warnings. `is_extreme` marks those with an extreme column."""
        low, high = self.quantiles[[0, -1]]
        is_far = (np.abs(scores - (low + high) / 2) > high - low).any(axis=1)
        known = f"from about {low.min():.4g} to {high.max():.4g}"
        # Extreme columns may earn an extreme score, but ordinary ones cannot.
        if (is_far & ~is_extreme).mean() > 0.5:
            raise InputError(
                f"The outputs run from {scores.min():.4g} to {scores.max():.4g}, but those that "
                f"the layer was fitted on ran {known}. Pass the same model's, on the same scale."
            )
        warnings = []
        if is_far.any():
            warnings.append(
                f"Warning: {is_far.sum():,} output(s) lie far outside those that the layer was "
                f"fitted on, which ran {known}."
            )
        if self._has_changed(self.normal_scores(scores), expected) or self._has_shifted(scores):
            warnings.append(
                "Warning: these outputs have drifted from those that the layer was fitted on, so "
                "thresholds may not keep their share of people. If the model or the people have "
                "changed, fit the layer again."
            )
        return warnings

    def _has_changed(self, found: np.ndarray, expected: np.ndarray) -> bool:
        """Whether scores follow the columns less than they did. A grave case is refused.

        Choosing people by their columns leaves the regression of `found` on `expected` as it was,
        and choosing them by their score leaves the reverse one. So both must have changed.
        """
        count, explained = len(found), self.explained.clip(1e-3, 1 - 1e-6)
        distance, usual = _rms(found - expected), _rms(np.sqrt(1 - explained))
        reverse = _rms(expected - explained * found) / _rms(np.sqrt(explained * (1 - explained)))
        misfit = min(distance / usual, reverse) - SURE / count**0.5
        # Somebody may try many scores on one person, or on a few like people. That shows nothing.
        is_varied = _rms(expected.std(axis=0)) > _rms(np.sqrt(explained)) / 2
        if not is_varied or count < MIN_PEOPLE_PER_VALUE:
            return False
        covariance = np.mean((found - found.mean(axis=0)) * (expected - expected.mean(axis=0)))
        error = _rms(found.std(axis=0) * expected.std(axis=0)) / count**0.5
        is_reversed = covariance < -SURE * error
        if distance > 1 and (is_reversed or misfit > 2):
            how = "fall where they used to rise" if is_reversed else "do not follow the columns"
            raise InputError(
                f"The outputs cannot be from the model that the layer was fitted on: they {how}. "
                "They may be upside down, on another scale, or matched with the wrong people."
            )
        return misfit > 1.25 and distance > usual + DRIFTED_SCORES

    def _has_shifted(self, scores: np.ndarray) -> bool:
        """Kolmogorov and Smirnov's comparison, which allows for scores that tie."""
        margin = DRIFTED_SHARE + SURE * 0.5 / len(scores) ** 0.5
        for own, knots in zip(np.sort(scores, axis=0).T, self.quantiles.T, strict=True):
            below, up_to = (
                np.searchsorted(own, knots, side) / len(own) for side in ("left", "right")
            )
            if max((below - self.shares).max(), (self.shares - up_to).max()) > margin:
                return True
        return False


def merge_ties(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of sorted `x`, each with the middle one of its `y`."""
    distinct, firsts, counts = np.unique(x, return_index=True, return_counts=True)
    return distinct, y[firsts + counts // 2]


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
