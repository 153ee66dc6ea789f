"""The gap in score between a group and other people who have the same features.

Peers cannot tell this: they lie nearer the centre than a person does, so a group's signed gap
inherits any difference in its features. Here membership is predicted from the features, and the
score is regressed on what is left of it. That weighs most the people who could be in either group
(Li, Morgan and Zaslavsky's overlap weights), and balances every term of the basis exactly.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, logit

from redress_jax.auditing.basis import orthonormal, whitening
from redress_jax.metrics import intervals
from redress_jax.metrics.intervals import Estimate

# A few residuals can be small by luck, so everybody's variance counts as this many more people.
POOLED_PEOPLE = 10
# Features are float32, so no gap is surer than this share of the scores' deviation.
PRECISION = 1e-6
NEWTON_STEPS = 15


@dataclass(frozen=True, eq=False)
class Contrast:
    """Weights on people, whose product with any scores is the adjusted gap in those scores."""

    weights: np.ndarray
    basis: np.ndarray  # orthonormal, with membership in its span
    overlap: float  # the share of the variance in membership that the features leave unexplained

    def gap(self, score: np.ndarray) -> Estimate:
        score = score - np.median(score)
        scale = np.abs(score).max() or 1.0
        score = score / scale
        squares = np.square(score - self.basis @ (self.basis.T @ score))
        # A residual understates its error by the person's leverage, which HC2 corrects.
        free = np.maximum(1 - np.einsum("ij,ij->i", self.basis, self.basis), 0.05)
        shares = np.square(self.weights)
        robust = shares @ (squares / free)
        pooled = shares.sum() * squares.sum() / free.sum()
        # This is the effective number of people, given how uneven their weights are.
        people = min(shares.sum() ** 2 / np.square(shares).sum(), free.sum())
        blended = (people * robust + POOLED_PEOPLE * pooled) / (people + POOLED_PEOPLE)
        variance = max(robust, blended) + PRECISION**2 * score.var()
        return intervals.student(self.weights @ score, variance, max(people, 1)).scaled(scale)

    def typical_gap(self, score: np.ndarray) -> float:
        """Between two random people of those who are compared, counted by their weights."""
        order = np.argsort(score)
        below = np.cumsum(np.abs(self.weights[order]))[:-1] / np.abs(self.weights).sum()
        return float(2 * (np.diff(score[order]) * below * (1 - below)).sum())


def contrast(terms: np.ndarray, is_member: np.ndarray) -> Contrast:
    """Between members and others. The columns of `terms` [people, terms] have lengths near 1."""
    propensity = _probabilities(_logistic_regression(terms, is_member)[0])
    # The fit is penalised, so it leaves the terms a little unbalanced. Weighted least squares
    # takes the rest of them out of its residuals.
    root = np.sqrt(propensity * (1 - propensity))
    residuals = (is_member - propensity) / root
    scaled = terms * root[:, None]
    turn = whitening(scaled)
    weights = root * (residuals - scaled @ (turn @ (turn.T @ (scaled.T @ residuals))))
    total = weights @ is_member
    freedom = max(len(terms) - turn.shape[1] + 1, 1)
    overlap = float(np.clip(total / (is_member.var() * freedom), 0, 1))
    with_group = orthonormal(np.column_stack([terms, is_member / np.sqrt(is_member.sum())]))
    return Contrast(weights / max(total, 1e-12), with_group, overlap)


def held_out_logits(terms: np.ndarray, is_member: np.ndarray) -> np.ndarray:
    """Each person's log odds of being a member, as if they had been left out of the fit."""
    logits, covariance = _logistic_regression(terms, is_member)
    variances = ((terms @ covariance) * terms).sum(axis=1)
    propensity = _probabilities(logits)
    leverage = variances * propensity * (1 - propensity)
    return logits - variances * (is_member - propensity) / np.maximum(1 - leverage, 1e-3)


def _probabilities(logits: np.ndarray) -> np.ndarray:
    return expit(logits).clip(1e-4, 1 - 1e-4)


def _logistic_regression(terms: np.ndarray, is_member: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logits, and the slopes' covariance, by Newton's method with a ridge penalty."""
    size, width = terms.shape
    smaller = min(is_member.sum(), size - is_member.sum())
    ridge = (1 + width**2 / smaller) / size  # It grows as people get scarce beside the terms.
    signs = np.where(is_member, 1, -1)
    rough = terms.astype(np.float32)

    def loss(slopes: np.ndarray, logits: np.ndarray) -> float:
        return ridge * slopes @ slopes / 2 - log_expit(signs * logits).sum()

    slopes = np.zeros(width)
    logits = np.full(size, logit(is_member.mean()))
    for _ in range(NEWTON_STEPS):
        fitted = expit(logits)
        scaled = rough * np.sqrt(fitted * (1 - fitted) + 1e-6).astype(np.float32)[:, None]
        covariance = np.linalg.inv(scaled.T @ scaled + ridge * np.eye(width))
        gradient = terms.T @ (is_member - fitted) - ridge * slopes
        step = covariance @ gradient
        move = terms @ step
        start = loss(slopes, logits)
        for length in 0.5 ** np.arange(20):
            if loss(slopes + length * step, logits + length * move) <= start:
                slopes = slopes + length * step
                logits = logits + length * move
                break
        # This is twice the gain in log likelihood. A gain below 1 is within the fit's own noise.
        if step @ gradient < 2:
            break
    return logits, covariance
