"""Why a scorecard decided as it did, and why a layer moved a score.

A decision is a contest between *sides*. With several classes, each class is a side. A score has
two: the total that reaches the threshold, and the person's own. The winner's *lead* over a rival
is a sum over columns, and the reasons are the columns that add most to it. A reason's *needed
value* is the nearest at which that lead would turn negative.

A layer's reasons share out its move, and say nothing of how the model came to its score.
"""

from typing import NamedTuple

import numpy as np

from redress_jax.scorecard.card import Scorecard
from redress_jax.scorecard.columns import Column
from redress_jax.scorecard.layer import Layer

REASONS = 4  # as many as a notice of adverse action usually gives
DIGITS = 4  # A needed value is rounded to so many digits of its column's range.
# A needed value stays this share of its last digit clear of the exact crossing, where the rounding
# of floats would decide.
CLEARANCE = 1e-3


class Reasons(NamedTuple):
    """Arrays [people, REASONS], with the main reason first."""

    columns: np.ndarray  # their places in the card; -1 for no reason
    points: np.ndarray


class Needed(NamedTuple):
    reasons: Reasons
    # The nearest value of each reason that would alone change the decision, on the scale of its
    # knots; NaN if there is none.
    values: np.ndarray


class _Contest(NamedTuple):
    tables: list[np.ndarray]  # [knots, sides] for each column
    totals: np.ndarray  # [people, sides]
    winners: np.ndarray  # [people]; for a score, 1 is the high decision and 0 the low one


def reasons_for_decisions(
    card: Scorecard, values: np.ndarray, threshold: float | None, favourable: int
) -> Needed:
    """The columns that did most for each person's decision. None of them spoke against it.

    `favourable` is 1 if a high score is good for a person, -1 if a low one is, and 0 if that is not
    known. If it is known, only a refusal has reasons. Without a `threshold`, they are the columns
    that lost a person most.
    """
    contest = _as_contest(card, values, threshold, favourable)
    is_score = card.result is not None
    winners = np.unique(contest.winners)
    if is_score and favourable:
        approval = 1 if favourable > 0 else 0
        winners = winners[winners != approval]

    shape = (len(values), REASONS)
    columns = np.full(shape, -1)
    points = np.zeros(shape)
    needed = np.full(shape, np.nan)
    for winner in winners:
        rows = contest.winners == winner
        lead_tables = [_leads(table, winner) for table in contest.tables]
        total_leads = _leads(contest.totals[rows], winner)
        nearest_rivals = total_leads.argmin(axis=1)
        reasons = _main_reasons(card, lead_tables, values[rows], nearest_rivals)
        columns[rows] = reasons.columns
        # A score's reasons keep the sign that their points have in the card.
        is_low_score = is_score and winner == 0
        points[rows] = -reasons.points if is_low_score else reasons.points
        needed[rows] = _needed_values(card, lead_tables, values[rows], total_leads, reasons)
    points += 0.0  # It turns -0.0, which would be written with its sign, into 0.0.
    return Needed(Reasons(columns, points), needed)


def _as_contest(
    card: Scorecard, values: np.ndarray, threshold: float | None, favourable: int
) -> _Contest:
    totals = card.totals(values)
    if card.result is None:
        return _Contest(list(card.points), totals, winners=totals.argmax(axis=1))
    if threshold is None:
        # Nobody can reach the good side, so every person gets reasons and no needed value.
        high_is_bad = favourable < 0
        border = -np.inf if high_is_bad else np.inf
        is_high = np.full(len(values), high_is_bad)
    else:
        border = card.result.first_reaching(threshold)
        scores = card.results(totals)[:, 0]
        is_high = scores >= threshold
    # The low side has the border as its total, and no points in any column.
    borders = np.full_like(totals, border)
    tables = [np.hstack([np.zeros_like(table), table]) for table in card.points]
    return _Contest(tables, np.hstack([borders, totals]), winners=is_high.astype(int))


def _leads(points: np.ndarray, winner: int) -> np.ndarray:
    """From `points` [rows, sides] to the winner's lead over each other side, [rows, rivals]."""
    of_rivals = np.delete(points, winner, axis=1)
    return points[:, [winner]] - of_rivals


def _main_reasons(
    card: Scorecard, lead_tables: list[np.ndarray], values: np.ndarray, rivals: np.ndarray
) -> Reasons:
    """Where each person's lead over their nearest rival exceeds the average person's most."""
    people = np.arange(len(values))
    over_average = np.zeros(values.shape)
    over_least = np.zeros(values.shape)
    for place, column in enumerate(card.columns):
        table = lead_tables[place]
        column_values = values[:, place]
        leads = column.lookup(table, column_values)[people, rivals]
        least_leads = table.min(axis=0)[rivals]
        is_known = ~np.isnan(column_values)
        over_average[:, place] = leads  # The average person has 0 points.
        over_least[:, place] = is_known * (leads - least_leads)
    # Under a strict threshold, somebody may be refused who is nowhere below the average. They lost
    # their points against the best values.
    has_reason = np.any(over_average > 0, axis=1, keepdims=True)
    parts = np.where(has_reason, over_average, over_least)
    return _largest(parts.clip(0))


def _needed_values(
    card: Scorecard,
    lead_tables: list[np.ndarray],
    values: np.ndarray,
    total_leads: np.ndarray,
    reasons: Reasons,
) -> np.ndarray:
    """[people, REASONS]: the nearest value of each reason at which a rival overtakes the winner."""
    needed = np.full(reasons.columns.shape, np.nan)
    for place, column in enumerate(card.columns):
        people, ranks = np.nonzero(reasons.columns == place)
        if not len(people):
            continue
        table = lead_tables[place]
        own_values = values[people, place]
        other_leads = total_leads[people] - column.lookup(table, own_values)
        if column.categories:
            nearest = _narrowest_category(column, table, other_leads)
        else:
            nearest = _nearest_number(column, table, other_leads, own_values)
        # Rounding may have jumped over a narrow stretch in which the decision changes.
        new_leads = other_leads + column.lookup(table, nearest)
        is_changed = new_leads.min(axis=1) < 0
        needed[people, ranks] = np.where(is_changed, nearest, np.nan)
    return needed


def _narrowest_category(column: Column, table: np.ndarray, other_leads: np.ndarray) -> np.ndarray:
    """The knot of the category that changes each decision most narrowly, or NaN.

    `other_leads` [people, rivals] are the winner's leads from all the other columns.
    """
    nearest = _Nearest(len(other_leads))
    for knot, column_leads in zip(column.knots, table, strict=True):
        leads = other_leads + column_leads
        deficits = np.where(leads < 0, -leads, np.inf)
        nearest.consider(np.full(leads.shape, knot), distances=deficits)
    return nearest.values


def _nearest_number(
    column: Column, table: np.ndarray, other_leads: np.ndarray, own_values: np.ndarray
) -> np.ndarray:
    """The round value that changes each decision and is nearest to the person's own, or NaN."""
    nearest = _Nearest(len(other_leads))
    for piece in range(len(column.knots) - 1):
        at_start = other_leads + table[piece]
        at_end = other_leads + table[piece + 1]
        crossings = _crossings(column, piece, at_start, at_end)
        distances = np.abs(crossings - own_values[:, None])
        nearest.consider(crossings, distances=np.nan_to_num(distances, nan=np.inf))
    return nearest.values


class _Nearest:
    """Each person's nearest value so far; NaN until one has a finite distance."""

    def __init__(self, people: int) -> None:
        self.values = np.full(people, np.nan)
        self.distances = np.full(people, np.inf)

    def consider(self, values: np.ndarray, distances: np.ndarray) -> None:
        """Both arrays are [people, rivals]."""
        people = np.arange(len(values))
        rivals = distances.argmin(axis=1)
        values = values[people, rivals]
        distances = distances[people, rivals]
        is_nearer = distances < self.distances
        self.values[is_nearer] = values[is_nearer]
        self.distances[is_nearer] = distances[is_nearer]


def _crossings(column: Column, piece: int, at_start: np.ndarray, at_end: np.ndarray) -> np.ndarray:
    """The first round value past the point of a piece at which a lead turns negative, or NaN."""
    start = column.knots[piece]
    width = column.knots[piece + 1] - start
    is_crossed = (at_start < 0) != (at_end < 0)
    falls = at_start[is_crossed] - at_end[is_crossed]
    shares = at_start[is_crossed] / falls
    crossings = np.full(at_start.shape, np.nan)
    crossings[is_crossed] = start + shares * width

    scale = _rounding_scale(column)
    scaled = crossings * scale
    next_above = np.floor(scaled + CLEARANCE) + 1
    next_below = np.ceil(scaled - CLEARANCE) - 1
    return np.where(at_end < 0, next_above, next_below) / scale


def _rounding_scale(column: Column) -> float:
    """The factor that makes the column's round values whole numbers."""
    if column.is_whole:
        return 1.0
    column_range = np.ptp(column.knots)
    whole_digits = int(np.ceil(np.log10(column_range)))
    return 10.0 ** (DIGITS - whole_digits)


def reasons_for_moves(
    layer: Layer, given: np.ndarray, values: np.ndarray, is_kept: np.ndarray
) -> tuple[Reasons, np.ndarray]:
    """Each person's main reasons, in the score's own unit, and their whole move.

    A column's part is what the result would lose if it had the points that are usual at this given
    score. Those parts need not sum to the move, so they share the rest by their size. With several
    classes, the move is that of the class that is predicted.
    """
    assert layer.usual is not None
    card = layer.card
    totals = layer.totals(given, values)
    normal_scores = layer.usual.profile.normal_scores(given)
    results = layer.results(given, totals, is_kept)
    people = np.arange(len(given))
    predicted = results.argmax(axis=1)
    moves = (results - given)[people, predicted]

    parts = np.empty(values.shape)
    sizes = np.empty(values.shape)
    for place, column in enumerate(card.columns):
        points = column.lookup(card.points[place], values[:, place])
        usual_points = layer.usual.trends[place] * normal_scores
        unusual_points = points - usual_points
        usual_results = layer.results(given, totals - unusual_points, is_kept)
        parts[:, place] = (results - usual_results)[people, predicted]
        sizes[:, place] = np.abs(unusual_points).sum(axis=1)
    sizes += np.finfo(float).eps  # Somebody may have the usual points in every column.
    remainders = moves - parts.sum(axis=1)
    parts += remainders[:, None] * sizes / sizes.sum(axis=1, keepdims=True)
    parts[moves == 0] = 0

    # Of the largest parts, the one that does most for the move comes first.
    largest = _largest(parts)
    towards_move = largest.points * moves[:, None]
    towards_move[largest.points == 0] = -np.inf
    order = np.argsort(-towards_move, axis=1, kind="stable")
    reasons = Reasons(
        columns=np.take_along_axis(largest.columns, order, axis=1),
        points=np.take_along_axis(largest.points, order, axis=1),
    )
    return reasons, moves


def no_reasons(people: int) -> Reasons:
    shape = (people, REASONS)
    return Reasons(columns=np.full(shape, -1), points=np.zeros(shape))


def _largest(parts: np.ndarray) -> Reasons:
    """Of `parts` [people, columns], by size. A part of 0 is no reason."""
    padding = np.zeros((len(parts), REASONS))  # A card may have fewer columns than reasons.
    parts = np.hstack([parts, padding])
    largest_first = np.argsort(-np.abs(parts), axis=1, kind="stable")
    columns = largest_first[:, :REASONS]
    points = np.take_along_axis(parts, columns, axis=1)
    return Reasons(np.where(points == 0, -1, columns), points)
