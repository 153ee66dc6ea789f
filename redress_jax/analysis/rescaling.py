"""Telling a change of scale from a change in who is treated like whom.

Squashing scores along a curve, or flattening probabilities, moves every figure and helps nobody.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, softmax

from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.utility import ranks

NEARLY_IN_ORDER = 0.99  # Spearman's correlation
FITTED_NUMBERS = 50_000
# The shares of the squared move that a rescaling must explain to matter, and to be all there is.
PARTLY_EXPLAINED, NEARLY_EXPLAINED = 0.3, 0.9


def keeps_order(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether nobody overtook anybody."""
    return bool((np.diff(after[np.lexsort((after, before))]) >= 0).all())


def nearly_keeps_order(before: np.ndarray, after: np.ndarray) -> bool:
    return bool(
        np.corrcoef(ranks(before), ranks(on_scale_of(before, after)))[0, 1] >= NEARLY_IN_ORDER
    )


def on_scale_of(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The scores `before`, dealt out in the order of those `after`. Ties keep the old order."""
    order = np.lexsort((before, after))
    is_new = np.r_[True, (np.diff(after[order]) != 0) | (np.diff(before[order]) != 0)]
    starts, counts = np.flatnonzero(is_new), np.bincount(np.cumsum(is_new) - 1)
    dealt = np.empty(len(before))
    dealt[order] = np.repeat(np.sort(before)[starts + counts // 2], counts)
    return dealt


def imitation(
    before: Outcomes, after: Outcomes, order: np.ndarray
) -> tuple[Outcomes, float] | None:
    """The rescaling of the columns `before` that is most like those `after`, if any is.

    With it comes the share of the move that it explains. It is fitted on the first of `order`.
    """
    if before.values.shape != after.values.shape:
        return None
    rows = order[: max(FITTED_NUMBERS // before.values.shape[1], 500)]
    old, new = before.values[rows], after.values[rows]
    if before.kind == after.kind == "probabilities":
        parameters = _fit_tempering(old, new)

        def rescale(values: np.ndarray) -> np.ndarray:
            return _tempered(values, parameters)
    else:
        size = np.abs(old).max()
        centred = (old - old.mean(axis=0)) / size
        slopes = (centred * new).sum(axis=0) / np.maximum(np.square(centred).sum(axis=0), 1e-300)
        # A negative slope would reverse the order of a column.
        slopes = np.maximum(slopes, 0) / size

        def rescale(values: np.ndarray) -> np.ndarray:
            return new.mean(axis=0) + slopes * (values - old.mean(axis=0))

    moved, left = (
        np.square(_directions(new) - _directions(each)).sum() for each in (old, rescale(old))
    )
    if not left < (1 - PARTLY_EXPLAINED) * moved:
        return None
    return replace(after, values=rescale(before.values)), float(1 - left / moved)


def _directions(values: np.ndarray) -> np.ndarray:
    """All that a cosine sees."""
    values = values / (np.abs(values).max() or 1)
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-300)


def _tempered(probabilities: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """At another softmax temperature, and mixed with equal probabilities."""
    logits = np.log(np.maximum(probabilities, 1e-300)) * np.exp(parameters[0])
    mix = expit(parameters[1])
    return (1 - mix) * softmax(logits, axis=1) + mix / probabilities.shape[1]


def _fit_tempering(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    from scipy.optimize import least_squares  # Slow to import, and seldom needed.

    fits = (
        least_squares(
            lambda at: (_tempered(old, at) - new).ravel(), start, bounds=([-12, -30], [12, 12])
        )
        for start in ([0.0, -20.0], [0.0, 0.0])
    )
    return min(fits, key=lambda fit: fit.cost).x
