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

from redress_jax.analysis import intervals
from redress_jax.analysis.basis import orthonormal, whitening
from redress_jax.analysis.intervals import Estimate

# The share of the variance in membership that the features must leave unexplained.
LEAST_OVERLAP = 0.1
LEAST_PEOPLE = 10  # on each side
# A few residuals can be small by luck, so everybody's variance counts as this many more people.
POOLED_PEOPLE = 10
PRECISION = 1e-6  # of float32 features, and so of a gap, as a share of the scores' deviation
NEWTON_STEPS, CONVERGED = 15, 2.0  # the latter in twice the log-likelihood


class Propensity(NamedTuple):
    logits: np.ndarray  # of being a member, given the features
    inverse: np.ndarray  # of the fit's curvature

    @property
    def chances(self) -> np.ndarray:
        return expit(self.logits).clip(1e-4, 1 - 1e-4)

    def held_out(self, terms: np.ndarray, is_member: np.ndarray) -> np.ndarray:
        """The logits, as if each person had been left out of the fit."""
        reach, chances = ((terms @ self.inverse) * terms).sum(axis=1), self.chances
        left = np.maximum(1 - reach * chances * (1 - chances), 1e-3)
        return self.logits - reach * (is_member - chances) / left


@dataclass(frozen=True, eq=False)
class Contrast:
    """Weights on people, whose sum with any scores is the adjusted gap in them."""

    rows: np.ndarray
    weights: np.ndarray
    basis: np.ndarray  # orthonormal, with membership in its span
    overlap: float

    def gap(self, score: np.ndarray) -> Estimate:
        score = score[self.rows] - np.median(score[self.rows])
        scale = np.abs(score).max() or 1.0
        score = score / scale
        residuals = score - self.basis @ (self.basis.T @ score)
        # A residual is smaller than its error, the more so the more that the fit leans on it.
        free = np.maximum(1 - np.einsum("ij,ij->i", self.basis, self.basis), 0.05)
        shares = np.square(self.weights)
        own = shares @ (np.square(residuals) / free)
        pooled = shares.sum() * np.square(residuals).sum() / free.sum()
        people = min(shares.sum() ** 2 / np.square(shares).sum(), free.sum())
        variance = max(own, (people * own + POOLED_PEOPLE * pooled) / (people + POOLED_PEOPLE))
        found = intervals.student(
            self.weights @ score, variance + PRECISION**2 * score.var(), max(people, 1)
        )
        assert found.interval is not None
        low, high = (float(scale * end) for end in found.interval)
        return Estimate(float(scale * found.value), (low, high), found.chance)


def contrast(terms: np.ndarray, is_member: np.ndarray, rows: np.ndarray) -> Contrast:
    """Between the members and the others among `rows`. The `terms` have lengths of about 1."""
    chances = propensity(terms, is_member).chances
    root = np.sqrt(chances * (1 - chances))
    left, scaled = (is_member - chances) / root, terms * root[:, None]
    turn = whitening(scaled)
    weights = root * (left - scaled @ (turn @ (turn.T @ (scaled.T @ left))))
    total, free = weights @ is_member, max(len(rows) - turn.shape[1] + 1, 1)
    overlap = float(np.clip(total / (is_member.var() * free), 0, 1))
    with_group = orthonormal(np.column_stack([terms, is_member / np.sqrt(is_member.sum())]))
    return Contrast(rows, weights / max(total, 1e-12), with_group, overlap)


def propensity(terms: np.ndarray, is_member: np.ndarray) -> Propensity:
    """Logistic regression by Newton's method, with a ridge that grows as people get scarce."""
    size, width = terms.shape
    smaller = min(is_member.sum(), size - is_member.sum())
    ridge = (1 + width**2 / smaller) / size
    signs, rough = np.where(is_member, 1, -1), terms.astype(np.float32)

    def loss(slopes: np.ndarray, logits: np.ndarray) -> float:
        return ridge * slopes @ slopes / 2 - log_expit(signs * logits).sum()

    slopes, logits = np.zeros(width), np.full(size, logit(is_member.mean()))
    for _ in range(NEWTON_STEPS):
        chances = expit(logits)
        scaled = rough * np.sqrt(chances * (1 - chances) + 1e-6).astype(np.float32)[:, None]
        inverse = np.linalg.inv(scaled.T @ scaled + ridge * np.eye(width))
        gradient = terms.T @ (is_member - chances) - ridge * slopes
        step = inverse @ gradient
        move, start = terms @ step, loss(slopes, logits)
        lengths = (
            each
            for each in 0.5 ** np.arange(20)
            if loss(slopes + each * step, logits + each * move) <= start
        )
        length = next(lengths, 0.0)
        slopes, logits = slopes + length * step, logits + length * move
        if step @ gradient < CONVERGED:
            break
    return Propensity(logits, inverse)
