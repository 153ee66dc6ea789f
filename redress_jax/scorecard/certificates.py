"""Exact bounds on a scorecard's score, over all values within a tolerance of a person's own.

The total is a sum over columns, so its extremes over a box are the sums of each column's extremes.
Those lie at an end of the column's interval or at a knot inside it. The score rises with the total.

A tolerance is an array with an amount for each column, in the column's own unit. Infinity allows
any value, and categories have either that or 0.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from redress_jax.scorecard.card import Scorecard, decisions_at
from redress_jax.scorecard.columns import Column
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
    kept: float  # by the card that was kept


def tolerance_of(
    columns: Sequence[Column], values: np.ndarray, stated: Mapping[str, float]
) -> np.ndarray:
    """What is `stated`, and for the other columns the default."""
    amounts = []
    for column, column_values in zip(columns, values.T, strict=True):
        default = _default_tolerance(column, column_values)
        amounts.append(stated.get(column.name, default))
    return np.array(amounts, float)


def _default_tolerance(column: Column, values: np.ndarray) -> float:
    # A flag of 0 or 1 is a category: no value lies between.
    is_flag = column.is_whole and column.knots.tolist() == [0, 1]
    if column.categories or is_flag:
        return 0.0
    return DEFAULT_DEVIATIONS * np.nanstd(values)


def certify(
    card: Scorecard, values: np.ndarray, tolerance: np.ndarray, thresholds: np.ndarray
) -> Certificates:
    """For each row of `values` [people, columns], the range of scores within the `tolerance`."""
    if card.result is None:
        return _certify_classes(card, values, tolerance)
    least, greatest = _extreme_sums(card, card.points, values, tolerance)
    low = card.results(card.base + least)
    high = card.results(card.base + greatest)
    is_same = decisions_at(thresholds, low) == decisions_at(thresholds, high)
    return Certificates(low[:, 0], high[:, 0], is_same.all(axis=1))


def _certify_classes(card: Scorecard, values: np.ndarray, tolerance: np.ndarray) -> Certificates:
    """Each rival's lead is a sum over columns too, so the decision is certified exactly.

    The rivals need not reach their extremes together, so the score may stay inside its bounds.
    """
    totals = card.totals(values)
    predicted = totals.argmax(axis=1)
    least_leads = np.empty(totals.shape)
    greatest_leads = np.empty(totals.shape)
    for winner in np.unique(predicted):
        rows = predicted == winner
        lead_tables = [table - table[:, [winner]] for table in card.points]
        base_leads = card.base - card.base[winner]
        least, greatest = _extreme_sums(card, lead_tables, values[rows], tolerance)
        least_leads[rows] = base_leads + least
        greatest_leads[rows] = base_leads + greatest

    people = np.arange(len(values))
    low = card.results(greatest_leads)[people, predicted]
    high = card.results(least_leads)[people, predicted]
    is_certified = greatest_leads.argmax(axis=1) == predicted
    return Certificates(low, high, is_certified)


def _extreme_sums(
    card: Scorecard, tables: Sequence[np.ndarray], values: np.ndarray, tolerance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest sums [people, outputs] of `tables`, one for each column."""
    least_sums = np.zeros((len(values), len(card.base)))
    greatest_sums = np.zeros_like(least_sums)
    for place, column in enumerate(card.columns):
        least, greatest = _extreme_points(column, tables[place], values[:, place], tolerance[place])
        least_sums += least
        greatest_sums += greatest
    return least_sums, greatest_sums


def _extreme_points(
    column: Column, table: np.ndarray, values: np.ndarray, amount: float
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest points of one column within `amount` of each of the `values`."""
    if np.isinf(amount):
        # A missing value's 0 is the mean of the points, and so lies between these.
        return table.min(axis=0), table.max(axis=0)
    at_lower_end = column.lookup(table, values - amount)
    at_upper_end = column.lookup(table, values + amount)
    least = np.minimum(at_lower_end, at_upper_end)
    greatest = np.maximum(at_lower_end, at_upper_end)
    if amount == 0:
        return least, greatest
    for knot, points in zip(column.knots, table, strict=True):
        is_inside = np.abs(values[:, None] - knot) < amount
        np.minimum(least, points, out=least, where=is_inside)
        np.maximum(greatest, points, out=greatest, where=is_inside)
    return least, greatest


def spans_within(pieces: Pieces, tolerance: np.ndarray) -> np.ndarray:
    """[people, pieces]: how much of each piece lies within each person's tolerance."""
    at_upper_end = pieces.ramps_at(pieces.values + tolerance)
    at_lower_end = pieces.ramps_at(pieces.values - tolerance)
    return np.nan_to_num(at_upper_end - at_lower_end)
