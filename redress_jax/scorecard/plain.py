"""The scorecard with no term of fairness: a monotone regression of the labels on the pieces.

An ordinary linear model first tells which way each column of numbers goes, and in which order the
categories stand. Newton's method then fits the pieces, with one convex solve for each step.
It minimises, over weights that keep their directions,

    -log likelihood + RIDGE / 2 * sum(weights ** 2)

Amounts have a squared error in place of the likelihood, and so need only one solve.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, softmax
from scipy.stats import rankdata

from redress_jax.scorecard.card import POINTS, Curve, Scorecard
from redress_jax.scorecard.columns import Column
from redress_jax.scorecard.pieces import Effect, Pieces, directed
from redress_jax.scorecard.solver import covariance, minimise

RIDGE = 5.0  # Each rise has a prior of about 0.45 in log-odds, which matters only on small tables.
# Newton's method ends after so many steps, or when the totals move by less than this on average.
MAX_STEPS = 40
SETTLED = 1e-4
MIN_CURVATURE = 1e-3  # It keeps a step finite for somebody whose probability is nearly 0 or 1.
LOG_ODDS = np.linspace(-12, 12, 193)  # A line through these is within 0.0002 of the logistic curve.


class Labels(NamedTuple):
    truth: np.ndarray  # amounts, or each person's class from 0; of two, 1 is the score's
    classes: int  # 0 for amounts


class PlainCard(NamedTuple):
    card: Scorecard
    effects: list[Effect]  # of its columns
    weights: np.ndarray  # of their `Pieces`


def linear_effects(
    columns: Sequence[Column], values: np.ndarray, labels: Labels, directions: Mapping[str, int]
) -> list[Effect]:
    """Each column's effect in a linear model, in which numbers count by their rank.

    `directions` overrule it. Columns that are left with no direction are left out.
    """
    if not columns:
        return []
    blocks = [_coded(column, values[:, place]) for place, column in enumerate(columns)]
    slopes = _linear_slopes(sp.hstack(blocks, "csr"), labels)
    ends = np.cumsum([block.shape[1] for block in blocks])
    slopes_by_column = np.split(slopes, ends[:-1])

    effects = []
    for column, column_slopes in zip(columns, slopes_by_column, strict=True):
        effect = _effect_of_slopes(column, column_slopes)
        effect = directed(effect, directions.get(column.name))
        if effect.steps.any():
            effects.append(effect)
    return effects


def _effect_of_slopes(column: Column, slopes: np.ndarray) -> Effect:
    """Categories have a slope each. A number's one slope is shared evenly among its pieces."""
    if column.categories:
        return Effect.of_levels(column, slopes)
    piece_count = len(column.knots) - 1
    steps = np.tile(slopes / piece_count, (piece_count, 1))
    return Effect(column, steps)


def fit_plain_card(effects: Sequence[Effect], values: np.ndarray, labels: Labels) -> PlainCard:
    """`values` [people, effects] are those of the effects' columns."""
    outputs = labels.classes if labels.classes > 2 else 1
    no_score = np.zeros((len(values), outputs))
    pieces = Pieces(effects, values, given=no_score)
    if not labels.classes:
        card, weights = _fit_amounts(pieces, labels)
    elif labels.classes == 2:
        card, weights = _fit_two_classes(pieces, labels)
    else:
        card, weights = _fit_several_classes(pieces, labels)
    return PlainCard(card, list(effects), weights)


def _fit_amounts(pieces: Pieces, labels: Labels) -> tuple[Scorecard, np.ndarray]:
    deviation = labels.truth.std() or 1.0
    targets = labels.truth[:, None] / deviation
    weights, base = _regression(pieces, targets, importance=np.ones(len(targets)))
    points = pieces.points(POINTS * weights)

    # The curve is a line that reaches beyond every possible total.
    largest_total = sum(np.abs(table).max() for table in points)
    ends = (1 + largest_total) * np.array([-1.0, 1.0])
    amounts_at_ends = deviation * (base + ends / POINTS)
    line = Curve(ends, amounts_at_ends)
    card = Scorecard(pieces.columns, points, base=np.zeros(1), result=line)
    return card, weights


def _fit_two_classes(pieces: Pieces, labels: Labels) -> tuple[Scorecard, np.ndarray]:
    is_positive = labels.truth[:, None] == 1
    # Half a person on each side keeps the start finite for a class that nobody has.
    positives = is_positive.sum(axis=0) + 0.5
    negatives = len(is_positive) + 1 - positives
    weights, base = _newton(pieces, is_positive, base=np.log(positives / negatives))
    points = pieces.points(POINTS * weights)
    logistic = Curve(POINTS * (LOG_ODDS - base), expit(LOG_ODDS))
    card = Scorecard(pieces.columns, points, base=np.zeros(1), result=logistic)
    return card, weights


def _fit_several_classes(pieces: Pieces, labels: Labels) -> tuple[Scorecard, np.ndarray]:
    has_class = labels.truth[:, None] == np.arange(labels.classes)
    counts = has_class.sum(axis=0) + 0.5
    weights, base = _newton(pieces, has_class, base=np.log(counts / counts.sum()))
    card = Scorecard(pieces.columns, pieces.points(weights), base, result=None)
    return card, weights


def _newton(
    pieces: Pieces, outcomes: np.ndarray, base: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the base for `outcomes` [people, outputs], by reweighted least squares."""
    people, outputs = outcomes.shape
    totals = np.tile(base, (people, 1))
    for _ in range(MAX_STEPS):
        probabilities = expit(totals) if outputs == 1 else softmax(totals, axis=1)
        variances = probabilities * (1 - probabilities)
        curvature = variances.max(axis=1)
        if outputs > 1:  # Twice the largest variance bounds the curvature in every direction.
            curvature *= 2
        curvature += MIN_CURVATURE

        errors = outcomes - probabilities
        targets = totals + errors / curvature[:, None]
        weights, base = _regression(pieces, targets, importance=curvature)
        earlier_totals = totals
        totals = base + pieces.totals(weights)
        if np.abs(totals - earlier_totals).mean() < SETTLED:
            break
    return weights, base


def _regression(
    pieces: Pieces, targets: np.ndarray, importance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the base of a ridge regression, in which people count by `importance`."""
    around_mean = covariance(importance)
    ridge = RIDGE * np.eye(len(pieces))
    weights = minimise(
        quadratic=pieces.gram(around_mean) + ridge,
        linear=pieces.gradient(around_mean(targets)),
        lower_bounds=pieces.lower_bounds,
    )
    residuals = targets - pieces.totals(weights)
    base = np.average(residuals, axis=0, weights=importance)
    return weights, base


def _coded(column: Column, values: np.ndarray) -> sp.csr_array:
    """A flag for each category, or a number's standardised rank."""
    if column.categories:
        flags = values[:, None] == column.knots
        return sp.csr_array(flags, dtype=float)
    ranks = rankdata(values, nan_policy="omit")
    deviation = np.nanstd(ranks) or 1
    standardised = (ranks - np.nanmean(ranks)) / deviation
    return sp.csr_array(np.nan_to_num(standardised)[:, None])


def _linear_slopes(design: sp.csr_array, labels: Labels) -> np.ndarray:
    """[coded columns, outputs]."""
    # scikit-learn is slow to import, and only fitting needs it.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    if not labels.classes:
        deviation = labels.truth.std() or 1
        standardised = (labels.truth - labels.truth.mean()) / deviation
        model = Ridge(RIDGE).fit(design, standardised)
        return model.coef_[:, None]
    # The slopes only give the pieces their directions, so they need not have converged.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=1 / RIDGE, max_iter=300)
        model.fit(design, labels.truth)
    if labels.classes == 2:
        return model.coef_.T
    # Of two seen classes, scikit-learn gives the slopes of the second alone.
    classes_with_slopes = model.classes_[-len(model.coef_) :]
    slopes = np.zeros((design.shape[1], labels.classes))
    slopes[:, classes_with_slopes] = model.coef_.T
    return slopes - slopes.mean(axis=1, keepdims=True)
