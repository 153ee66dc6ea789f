"""The scorecard with no term of fairness: a monotone regression of the labels on the pieces.

An ordinary linear model first tells which way each column of numbers goes, and in which order the
categories stand. Newton's method then fits the pieces, with one convex solve for each step.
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
MAX_STEPS, SETTLED = 40, 1e-4  # It ends when no total moves by more than this, on average.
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
    blocks = [_coded(column, own) for column, own in zip(columns, values.T, strict=True)]
    slopes = _linear_slopes(sp.hstack(blocks, "csr"), labels)
    ends = np.cumsum([block.shape[1] for block in blocks])
    effects = []
    for column, own in zip(columns, np.split(slopes, ends[:-1]), strict=True):
        if column.categories:
            effect = Effect.of_levels(column, own)
        else:
            pieces = len(column.knots) - 1
            effect = Effect(column, np.tile(own / pieces, (pieces, 1)))
        effects.append(directed(effect, directions.get(column.name)))
    return [effect for effect in effects if effect.steps.any()]


def fit_plain_card(effects: Sequence[Effect], values: np.ndarray, labels: Labels) -> PlainCard:
    """`values` [people, effects] are those of the effects' columns."""
    outputs = labels.classes if labels.classes > 2 else 1
    pieces = Pieces(effects, values, np.zeros((len(values), outputs)))
    if not labels.classes:
        return _fit_amounts(effects, pieces, labels)
    scored = np.arange(labels.classes) if labels.classes > 2 else np.array([1])
    outcomes = 1.0 * (labels.truth[:, None] == scored)
    # Half a person keeps the base finite for a class that nobody has.
    counts = outcomes.sum(axis=0) + 0.5
    if labels.classes > 2:
        base = np.log(counts / counts.sum())
    else:
        base = np.log(counts / (len(values) + 1 - counts))
    weights = np.zeros(len(pieces))
    totals = np.tile(base, (len(values), 1))
    for _ in range(MAX_STEPS):
        chances = softmax(totals, axis=1) if labels.classes > 2 else expit(totals)
        # With more classes, twice the largest variance bounds the curvature in every direction.
        doubt = (chances * (1 - chances)).max(axis=1) * (2 if labels.classes > 2 else 1) + 1e-3
        working = totals + (outcomes - chances) / doubt[:, None]
        weights, base = _regression(pieces, working, doubt)
        earlier = totals
        totals = base + pieces.totals(weights)
        if np.abs(totals - earlier).mean() < SETTLED:
            break
    if labels.classes > 2:
        card = Scorecard(pieces.columns, pieces.points(weights), base, None)
    else:
        curve = Curve(POINTS * (LOG_ODDS - base), expit(LOG_ODDS))
        card = Scorecard(pieces.columns, pieces.points(POINTS * weights), np.zeros(1), curve)
    return PlainCard(card, list(effects), weights)


def _fit_amounts(effects: Sequence[Effect], pieces: Pieces, labels: Labels) -> PlainCard:
    spread = labels.truth.std() or 1.0
    weights, base = _regression(pieces, labels.truth[:, None] / spread, np.ones(len(labels.truth)))
    points = pieces.points(POINTS * weights)
    reach = 1 + sum(np.abs(table).max() for table in points)
    ends = np.array([-reach, reach])
    curve = Curve(ends, spread * (base + ends / POINTS))
    return PlainCard(Scorecard(pieces.columns, points, np.zeros(1), curve), list(effects), weights)


def _regression(
    pieces: Pieces, targets: np.ndarray, importance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the base of a weighted ridge regression."""
    around_mean = covariance(importance)
    curvature = pieces.gram(around_mean) + RIDGE * np.eye(len(pieces))
    weights = minimise(curvature, pieces.gradient(around_mean(targets)), pieces.least)
    return weights, np.average(targets - pieces.totals(weights), axis=0, weights=importance)


def _coded(column: Column, values: np.ndarray) -> sp.csr_array:
    if column.categories:
        return sp.csr_array(values[:, None] == column.knots, dtype=float)
    ranks = rankdata(values, nan_policy="omit")
    standard = (ranks - np.nanmean(ranks)) / (np.nanstd(ranks) or 1)
    return sp.csr_array(np.nan_to_num(standard)[:, None])


def _linear_slopes(design: sp.csr_array, labels: Labels) -> np.ndarray:
    """[coded columns, outputs]."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    if not labels.classes:
        standard = (labels.truth - labels.truth.mean()) / (labels.truth.std() or 1)
        return Ridge(RIDGE).fit(design, standard).coef_[:, None]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=1 / RIDGE, max_iter=300)
        model.fit(design, labels.truth)
    if labels.classes == 2:
        return model.coef_.T
    # Of two seen classes, scikit-learn gives the slopes of the second alone.
    slopes = np.zeros((design.shape[1], labels.classes))
    slopes[:, model.classes_[-len(model.coef_) :]] = model.coef_.T
    return slopes - slopes.mean(axis=1, keepdims=True)
