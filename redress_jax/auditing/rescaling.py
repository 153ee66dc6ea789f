"""How much of a change in fairness is left when both sets of outputs are put on one scale.

For one score, the old scores are dealt out in the new order, which undoes any rising curve. For
several columns, a simple rescaling is fitted to the change: a temperature and a smoothing for
probabilities, and otherwise a shift and a stretch of each column.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy  # It loads `scipy.optimize`, which is slow to import, only when that is first used.
from scipy.special import expit, softmax

from redress_jax.auditing.consistency import Consistency, measure_consistency
from redress_jax.metrics.intervals import Estimate, ranks
from redress_jax.metrics.predictions import Predictions

NEARLY_IN_ORDER = 0.99  # Scores with this rank correlation are nearly a rescaling.
# Of the move in several columns, what a rescaling must explain to matter, and to be nearly all.
PARTLY_EXPLAINED = 0.3
NEARLY_EXPLAINED = 0.9
# A sample of this size is enough to fit a rescaling.
FITTED_NUMBERS = 50_000
LEAST_FITTED_PEOPLE = 500
TINY = 1e-300  # It stands in for 0 in a logarithm or a divisor.

# Tempering has two parameters: the log of the inverse temperature, and the logit of the smoothing.
TEMPERING_BOUNDS = ([-12, -30], [12, 12])  # the lower ones, and the upper ones
TEMPERING_STARTS = ([0.0, -20.0], [0.0, 0.0])  # without smoothing, and with much of it

Rescale = Callable[[np.ndarray], np.ndarray]


class Remainder(NamedTuple):
    change: Estimate  # in the leading figure, with both sets of outputs on one scale
    is_nearly_rescaled: bool  # whether a rescaling is nearly all that happened to the outputs


def keeps_order(before: Predictions, after: Predictions) -> bool:
    """Whether both have one score, and no two people's scores changed places."""
    if before.score is None or after.score is None:
        return False
    old_order = np.lexsort((after.score, before.score))
    steps = np.diff(after.score[old_order])
    return bool((steps >= 0).all())


def take_out_rescaling(before: Consistency, after: Consistency) -> Remainder | None:
    """What is left of the change; None if no rescaling explains much of it."""
    old = before.predictions.score
    new = after.predictions.score
    if old is None or new is None:
        return _remainder_of_columns(before, after)
    dealt = _dealt_out(old, new)
    if not dealt.std():
        return Remainder(Estimate(0.0), is_nearly_rescaled=False)
    at_old_scale = replace(before, predictions=Predictions(dealt[:, None], "score"))
    change = at_old_scale.change_from(before, after.lead)
    rank_correlation = np.corrcoef(ranks(old), ranks(dealt))[0, 1]
    return Remainder(change, rank_correlation >= NEARLY_IN_ORDER)


def _dealt_out(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The `old` scores, dealt out in the order of the `new` ones. Ties keep the old order."""
    order = np.lexsort((old, new))
    # People who tie in both scores form a run, and all get the score at the middle of that run.
    new_differs = np.diff(new[order]) != 0
    old_differs = np.diff(old[order]) != 0
    ends_run = new_differs | old_differs
    starts = np.flatnonzero(np.r_[True, ends_run])
    lengths = np.diff(starts, append=len(old))
    middle_scores = np.sort(old)[starts + lengths // 2]
    dealt = np.empty(len(old))
    dealt[order] = np.repeat(middle_scores, lengths)
    return dealt


def _remainder_of_columns(before: Consistency, after: Consistency) -> Remainder | None:
    old = before.predictions.values
    new = after.predictions.values
    if old.shape != new.shape:
        return None
    sample_size = max(FITTED_NUMBERS // old.shape[1], LEAST_FITTED_PEOPLE)
    sample = after.peers.order[:sample_size]
    some_old = old[sample]
    some_new = new[sample]
    if before.predictions.kind == after.predictions.kind == "probabilities":
        rescale = _fit_tempering(some_old, some_new)
    else:
        rescale = _fit_stretch(some_old, some_new)

    moved = _squared_turn(some_old, some_new)
    unexplained = _squared_turn(rescale(some_old), some_new)
    explains_part = unexplained < (1 - PARTLY_EXPLAINED) * moved
    if not explains_part:
        return None
    rescaled = replace(after.predictions, values=rescale(old))
    at_new_scale = measure_consistency(after.peers, rescaled, after.probe)
    change = after.change_from(at_new_scale, after.lead)
    explained_share = 1 - unexplained / moved
    return Remainder(change, explained_share >= NEARLY_EXPLAINED)


def _squared_turn(old: np.ndarray, new: np.ndarray) -> float:
    """The squared distance between the rows' directions, which are all that a cosine sees."""
    turns = _directions(new) - _directions(old)
    return float(np.square(turns).sum())


def _directions(values: np.ndarray) -> np.ndarray:
    values = values / (np.abs(values).max() or 1)  # Squares of huge values would overflow.
    lengths = np.linalg.norm(values, axis=1, keepdims=True)
    return values / np.maximum(lengths, TINY)


def _fit_stretch(old: np.ndarray, new: np.ndarray) -> Rescale:
    """The shift and stretch of each column that bring `old` nearest to `new`."""
    size = np.abs(old).max()
    old_means = old.mean(axis=0)
    new_means = new.mean(axis=0)
    centred = (old - old_means) / size
    sums_of_squares = np.maximum(np.square(centred).sum(axis=0), TINY)
    slopes = (centred * new).sum(axis=0) / sums_of_squares
    slopes = np.maximum(slopes, 0) / size  # A negative slope would reverse a column's order.
    return lambda values: new_means + slopes * (values - old_means)


def _fit_tempering(old: np.ndarray, new: np.ndarray) -> Rescale:
    """The softmax temperature and the smoothing that bring `old` nearest to `new`."""

    def errors(parameters: np.ndarray) -> np.ndarray:
        return (_tempered(old, parameters) - new).ravel()

    fits = [
        scipy.optimize.least_squares(errors, start, bounds=TEMPERING_BOUNDS)
        for start in TEMPERING_STARTS
    ]
    best = min(fits, key=lambda fit: fit.cost)
    return lambda values: _tempered(values, best.x)


def _tempered(probabilities: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    inverse_temperature = np.exp(parameters[0])
    smoothing = expit(parameters[1])
    logits = np.log(np.maximum(probabilities, TINY)) * inverse_temperature
    classes = probabilities.shape[1]
    return (1 - smoothing) * softmax(logits, axis=1) + smoothing / classes
