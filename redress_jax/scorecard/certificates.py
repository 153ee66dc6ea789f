"""Exact bounds on a scorecard's score, over all values within a tolerance of a person's own.

The total is a sum over columns, so its extremes over a box are the sums of each column's extremes.
Those lie at an end of the column's interval or at a knot inside it. The score rises with the total.

A tolerance is an array with an amount for each column, in the column's own unit. Infinity allows
any value, and categories have either that or 0.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from redress_jax.scorecard.card import Scorecard
from redress_jax.scorecard.columns import Column
from redress_jax.scorecard.drift import decisions_at
from redress_jax.scorecard.pieces import Pieces

DEFAULT_DEVIATIONS = 0.3  # as in published work on certified fairness


class Certificates(NamedTuple):
    """Arrays [people]. With several classes, the score is the predicted class's probability."""

    low: np.ndarray
    high: np.ndarray
    is_certified: np.ndarray  # whether every value within the tolerance gets the same decision


class CertifiedShares(NamedTuple):
    """The shares of some people whose decisions are certified."""

    plain: float  # by the card with no term of fairness
    kept: float


def tolerance_of(
    columns: Sequence[Column], values: np.ndarray, stated: Mapping[str, float]
) -> np.ndarray:
    """What is `stated`, and for the other columns the default."""
    found = []
    for column, own in zip(columns, values.T, strict=True):
        # A flag of 0 or 1 is a category: no value lies between.
        is_flag = column.is_whole and column.knots.tolist() == [0, 1]
        default = 0 if column.categories or is_flag else DEFAULT_DEVIATIONS * np.nanstd(own)
        found.append(stated.get(column.name, default))
    return np.array(found, float)


def certify(
    card: Scorecard, values: np.ndarray, tolerance: np.ndarray, thresholds: np.ndarray
) -> Certificates:
    if card.result is None:
        return _certify_classes(card, values, tolerance)
    least, greatest = _extremes(card, card.points, values, tolerance)
    low = card.results(card.base + least)
    high = card.results(card.base + greatest)
    is_alike = decisions_at(thresholds, low) == decisions_at(thresholds, high)
    return Certificates(low[:, 0], high[:, 0], is_alike.all(axis=1))


def _certify_classes(card: Scorecard, values: np.ndarray, tolerance: np.ndarray) -> Certificates:
    """Each rival's lead is a sum over columns too, so the decision is certified exactly.

    The rivals need not reach their extremes together, so the score may stay inside its bounds.
    """
    predicted = card.totals(values).argmax(axis=1)
    least = np.empty((len(values), len(card.base)))
    greatest = np.empty_like(least)
    for winner in np.unique(predicted):
        rows = predicted == winner
        leads = [table - table[:, [winner]] for table in card.points]
        own_least, own_greatest = _extremes(card, leads, values[rows], tolerance)
        least[rows] = card.base - card.base[winner] + own_least
        greatest[rows] = card.base - card.base[winner] + own_greatest
    people = np.arange(len(values))
    low = card.results(greatest)[people, predicted]
    high = card.results(least)[people, predicted]
    return Certificates(low, high, greatest.argmax(axis=1) == predicted)


def _extremes(
    card: Scorecard, tables: Sequence[np.ndarray], values: np.ndarray, tolerance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest sums [people, outputs] of `tables`, one for each column."""
    least = np.zeros((len(values), len(card.base)))
    greatest = np.zeros_like(least)
    for column, table, own, amount in zip(card.columns, tables, values.T, tolerance, strict=True):
        if np.isinf(amount):
            # A missing value's 0 is the mean of the points, and so lies between these.
            least += table.min(axis=0)
            greatest += table.max(axis=0)
            continue
        at_lower_end = column.lookup(table, own - amount)
        at_upper_end = column.lookup(table, own + amount)
        lowest = np.minimum(at_lower_end, at_upper_end)
        highest = np.maximum(at_lower_end, at_upper_end)
        for knot, points in zip(column.knots, table, strict=True) if amount else ():
            is_inside = (np.abs(own - knot) < amount)[:, None]
            np.minimum(lowest, points, out=lowest, where=is_inside)
            np.maximum(highest, points, out=highest, where=is_inside)
        least += lowest
        greatest += highest
    return least, greatest


def spans_within(pieces: Pieces, tolerance: np.ndarray) -> np.ndarray:
    """[people, pieces]: how much of each piece lies within each person's tolerance."""
    spans = pieces.ramps_at(pieces.values + tolerance) - pieces.ramps_at(pieces.values - tolerance)
    return np.nan_to_num(spans)
