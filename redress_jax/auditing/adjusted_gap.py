"""The gap in score between a group and other people who have the same features.

Peers cannot tell this: they lie nearer the centre than a person does, so a group's signed gap
inherits any difference in its features. Here membership is predicted from the features, and the
score is regressed on what is left of it. That weighs most the people who could be in either group
(Li, Morgan and Zaslavsky's overlap weights), and balances every term of the basis exactly.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from redress_jax.auditing.linear_algebra import orthonormal, project, whitening
from redress_jax.metrics import intervals
from redress_jax.metrics.intervals import Estimate

# A few residuals can be small by luck, so everybody's variance counts as this many more people.
POOLED_PEOPLE = 10
# Features are float32, so no gap is surer than this share of the scores' deviation.
PRECISION = 1e-6
LEAST_FREEDOM = 0.05  # It bounds HC2's correction for somebody whose leverage is nearly 1.
LEAST_PROPENSITY = 1e-4  # Residuals are divided by a propensity's deviation, which must not be 0.
# These bound the time of the logistic regression.
NEWTON_STEPS = 15
STEP_HALVINGS = 20


@dataclass(frozen=True, eq=False)
class Contrast:
    """Weights on people, whose product with any scores is the adjusted gap in those scores."""

    weights: np.ndarray
    basis: np.ndarray  # orthonormal, with membership in its span
    overlap: float  # the share of the variance in membership that the features leave unexplained

    def gap(self, score: np.ndarray) -> Estimate:
        """The adjusted gap, with an interval that allows for unequal variances."""
        # At a size of 1, the squares of huge or tiny scores stay in range.
        score = score - np.median(score)
        scale = np.abs(score).max() or 1.0
        score = score / scale

        squared_residuals = np.square(score - project(self.basis, score))
        squared_weights = np.square(self.weights)
        # A residual understates its error by the person's leverage, which HC2 corrects.
        leverage = np.einsum("ij,ij->i", self.basis, self.basis)
        freedom = np.maximum(1 - leverage, LEAST_FREEDOM)
        robust = squared_weights @ (squared_residuals / freedom)
        pooled = squared_weights.sum() * squared_residuals.sum() / freedom.sum()

        # Uneven weights leave fewer people in effect.
        effective_people = squared_weights.sum() ** 2 / np.square(squared_weights).sum()
        people = min(effective_people, freedom.sum())
        blended = (people * robust + POOLED_PEOPLE * pooled) / (people + POOLED_PEOPLE)
        variance = max(robust, blended) + PRECISION**2 * score.var()
        estimate = intervals.student(self.weights @ score, variance, max(people, 1))
        return estimate.scaled(scale)

    def typical_gap(self, score: np.ndarray) -> float:
        """Between two random people of those who are compared, counted by their weights."""
        order = np.argsort(score)
        steps = np.diff(score[order])
        sizes = np.abs(self.weights)
        share_below = np.cumsum(sizes[order])[:-1] / sizes.sum()
        # A step counts for the pairs that have one person below it and one above.
        share_above = 1 - share_below
        return float(2 * np.sum(steps * share_below * share_above))


def contrast(terms: np.ndarray, is_member: np.ndarray) -> Contrast:
    """Between members and others. The columns of `terms` [people, terms] have lengths near 1."""
    fit = _logistic_regression(terms, is_member)
    propensity = _propensities(fit.logits)

    # The fit is penalised, so it leaves the terms a little unbalanced. Weighted least squares
    # takes the rest of them out of its residuals.
    deviation = np.sqrt(propensity * (1 - propensity))
    residuals = (is_member - propensity) / deviation
    weighted_terms = terms * deviation[:, None]
    whitener = whitening(weighted_terms)
    products = weighted_terms.T @ residuals
    slopes = whitener @ (whitener.T @ products)
    weights = deviation * (residuals - weighted_terms @ slopes)

    members_weight = weights @ is_member
    rank = whitener.shape[1]
    freedom = max(len(terms) - rank + 1, 1)
    unexplained_share = members_weight / (is_member.var() * freedom)
    membership = is_member / np.sqrt(is_member.sum())
    return Contrast(
        weights=weights / max(members_weight, 1e-12),
        basis=orthonormal(np.column_stack([terms, membership])),
        overlap=float(np.clip(unexplained_share, 0, 1)),
    )


def held_out_logits(terms: np.ndarray, is_member: np.ndarray) -> np.ndarray:
    """Each person's log odds of being a member, as if they had been left out of the fit."""
    fit = _logistic_regression(terms, is_member)
    logit_variances = ((terms @ fit.covariance) * terms).sum(axis=1)
    propensity = _propensities(fit.logits)
    leverage = logit_variances * propensity * (1 - propensity)
    freedom = np.maximum(1 - leverage, 1e-3)
    own_pull = logit_variances * (is_member - propensity) / freedom
    return fit.logits - own_pull


def _propensities(logits: np.ndarray) -> np.ndarray:
    return expit(logits).clip(LEAST_PROPENSITY, 1 - LEAST_PROPENSITY)


class _LogisticFit(NamedTuple):
    logits: np.ndarray
    covariance: np.ndarray  # of the slopes


def _logistic_regression(terms: np.ndarray, is_member: np.ndarray) -> _LogisticFit:
    """Membership regressed on the terms, by Newton's method with a ridge penalty."""
    size, width = terms.shape
    smaller_side = min(is_member.sum(), size - is_member.sum())
    ridge = (1 + width**2 / smaller_side) / size  # It grows as people get scarce beside the terms.
    signs = np.where(is_member, 1, -1)
    single_precision_terms = terms.astype(np.float32)

    def loss(slopes: np.ndarray, logits: np.ndarray) -> float:
        penalty = ridge * slopes @ slopes / 2
        return penalty - log_expit(signs * logits).sum()

    slopes = np.zeros(width)
    logits = np.full(size, logit(is_member.mean()))
    for _ in range(NEWTON_STEPS):
        fitted = expit(logits)
        variance = fitted * (1 - fitted) + 1e-6
        deviation = np.sqrt(variance).astype(np.float32)
        weighted_terms = single_precision_terms * deviation[:, None]
        hessian = weighted_terms.T @ weighted_terms + ridge * np.eye(width)
        covariance = np.linalg.inv(hessian)
        gradient = terms.T @ (is_member - fitted) - ridge * slopes
        slope_step = covariance @ gradient
        logit_step = terms @ slope_step

        # The step is halved until it no longer raises the loss.
        loss_before = loss(slopes, logits)
        for length in 0.5 ** np.arange(STEP_HALVINGS):
            new_slopes = slopes + length * slope_step
            new_logits = logits + length * logit_step
            if loss(new_slopes, new_logits) <= loss_before:
                slopes = new_slopes
                logits = new_logits
                break

        log_likelihood_gain = slope_step @ gradient / 2
        if log_likelihood_gain < 1:  # That is within the fit's own noise.
            break
    return _LogisticFit(logits, covariance)
