"""Why a scorecard decided as it did, and why a layer moved a score."""

from typing import NamedTuple

import numpy as np

from redress_jax.scorecard.card import Scorecard
from redress_jax.scorecard.columns import Column
from redress_jax.scorecard.layer import Layer

REASONS = 4  # as many as a notice of adverse action usually gives
DIGITS = 4  # of a column's range, to which a needed value is rounded


class Reasons(NamedTuple):
    """Arrays [people, REASONS], with the main reason first."""

    columns: np.ndarray  # their places in the card; -1 for no reason
    points: np.ndarray


class Needed(NamedTuple):
    reasons: Reasons
    # The nearest value of each reason that would alone change the decision, on the scale of its
    # knots; NaN if there is none.
    values: np.ndarray


def reasons_for_decisions(
    card: Scorecard, values: np.ndarray, threshold: float | None, favourable: int
) -> Needed:
    """The columns that did most for each person's decision. None of them spoke against it.

    `favourable` is 1 if a high score is good for a person, -1 if a low one is, and 0 if that is not
    known. If it is known, only a refusal has reasons. Without a `threshold`, they are the columns
    that lost a person most.
    """
    tables, totals, decided = _as_contest(card, values, threshold, favourable)
    places = np.full((len(values), REASONS), -1)
    points = np.zeros((len(values), REASONS))
    needed = np.full((len(values), REASONS), np.nan)
    is_score = card.result is not None
    for winner in np.unique(decided):
        if is_score and favourable and winner == (favourable > 0):
            continue
        rows = np.flatnonzero(decided == winner)
        # Each column's table of what the winner leads every other side by.
        leads = [np.delete(table[:, [winner]] - table, winner, axis=1) for table in tables]
        margins = totals[rows, winner, None] - np.delete(totals[rows], winner, axis=1)
        found = _main_reasons(card, leads, values[rows], margins.argmin(axis=1))
        places[rows] = found.columns
        # A score's reasons keep the sign that their points have in the card.
        points[rows] = -found.points if is_score and not winner else found.points
        for place, column in enumerate(card.columns):
            who, rank = np.nonzero(found.columns == place)
            own = values[rows[who], place]
            needed[rows[who], rank] = _nearest_change(column, leads[place], own, margins[who])
    return Needed(Reasons(places, points + 0.0), needed)


def _as_contest(
    card: Scorecard, values: np.ndarray, threshold: float | None, favourable: int
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """Each column's table, the totals and the winner, with a side for each decision.

    A score has two sides: the total that reaches the threshold, and the person's own.
    """
    totals = card.totals(values)
    if card.result is None:
        return list(card.points), totals, totals.argmax(axis=1)
    if threshold is None:
        # Nobody can reach the good side, so every person gets reasons and no needed value.
        border = -np.inf if favourable < 0 else np.inf
        is_high = np.full(len(values), favourable < 0)
    else:
        border = card.result.first_reaching(threshold)
        is_high = card.results(totals)[:, 0] >= threshold
    tables = [np.hstack([np.zeros_like(table), table]) for table in card.points]
    return tables, np.hstack([np.full_like(totals, border), totals]), 1 * is_high


def _main_reasons(
    card: Scorecard, leads: list[np.ndarray], values: np.ndarray, rivals: np.ndarray
) -> Reasons:
    """Where each person's lead over their nearest rival exceeds the average person's most."""
    over_average = np.zeros(values.shape)
    over_least = np.zeros(values.shape)
    for place, column in enumerate(card.columns):
        own = column.lookup(leads[place], values[:, place])[np.arange(len(values)), rivals]
        over_average[:, place] = own
        is_known = ~np.isnan(values[:, place])
        over_least[:, place] = is_known * (own - leads[place].min(axis=0)[rivals])
    # Under a strict threshold, somebody may be refused who is nowhere below the average. They lost
    # their points against the best values.
    has_reason = (over_average > 0).any(axis=1, keepdims=True)
    return _largest(np.where(has_reason, over_average, over_least).clip(0))


def _nearest_change(
    column: Column, leads: np.ndarray, own: np.ndarray, margins: np.ndarray
) -> np.ndarray:
    """For each of the values `own`, the nearest at which some rival overtakes the winner."""
    if not len(own):
        return own
    without = margins - column.lookup(leads, own)
    best = np.full(len(own), np.nan)
    distances = np.full(len(own), np.inf)
    for piece, knot in enumerate(column.knots):
        at_knot = without + leads[piece]
        if column.categories:
            # The nearest category is the one that changes the decision most narrowly.
            candidates = np.where(at_knot < 0, knot, np.nan)
            away = np.where(at_knot < 0, -at_knot, np.inf)
        elif piece:
            candidates = _crossings(column, piece, without + leads[piece - 1], at_knot)
            away = np.nan_to_num(np.abs(candidates - own[:, None]), nan=np.inf)
        else:
            continue
        nearest = np.arange(len(own)), away.argmin(axis=1)
        is_nearer = away[nearest] < distances
        best[is_nearer] = candidates[nearest][is_nearer]
        distances[is_nearer] = away[nearest][is_nearer]
    # Rounding may have jumped over a narrow stretch in which the decision changes.
    is_changed = (without + column.lookup(leads, best)).min(axis=1) < 0
    return np.where(is_changed, best, np.nan)


def _crossings(column: Column, piece: int, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The first round value past the point of a piece at which a margin turns negative, or NaN."""
    start, end = column.knots[piece - 1 : piece + 1]
    is_crossed = (before < 0) != (after < 0)
    crossings = np.full(before.shape, np.nan)
    share = before[is_crossed] / (before[is_crossed] - after[is_crossed])
    crossings[is_crossed] = start + share * (end - start)
    digits = DIGITS - int(np.ceil(np.log10(np.ptp(column.knots))))
    scale = 1.0 if column.is_whole else 10.0**digits
    # The thousandth keeps the value clear of the crossing itself, where rounding would decide.
    upwards = np.floor(crossings * scale + 1e-3) + 1
    downwards = np.ceil(crossings * scale - 1e-3) - 1
    return np.where(after < 0, upwards, downwards) / scale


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
    standing = layer.usual.profile.normal_scores(given)
    results = layer.results(given, totals, is_kept)
    shown = np.arange(len(given)), results.argmax(axis=1)
    parts = np.empty(values.shape)
    sizes = np.empty(values.shape)
    for place, column in enumerate(card.columns):
        usual_points = layer.usual.trends[place] * standing
        lead = column.lookup(card.points[place], values[:, place]) - usual_points
        parts[:, place] = (results - layer.results(given, totals - lead, is_kept))[shown]
        sizes[:, place] = np.abs(lead).sum(axis=1) + np.finfo(float).eps
    moves = (results - given)[shown][:, None]
    parts += (moves - parts.sum(axis=1, keepdims=True)) * sizes / sizes.sum(axis=1, keepdims=True)

    # No move has no reason. Of the largest parts, the one that does most for the move leads.
    largest = _largest(np.where(moves == 0, 0, parts))
    rank = np.where(largest.points == 0, np.inf, -largest.points * moves)
    order = np.argsort(rank, axis=1, kind="stable")
    return Reasons(*(np.take_along_axis(each, order, axis=1) for each in largest)), moves[:, 0]


def no_reasons(people: int) -> Reasons:
    return _largest(np.zeros((people, 0)))


def _largest(parts: np.ndarray) -> Reasons:
    """Of `parts` [people, columns], by size. A part of 0 is no reason."""
    parts = np.pad(parts, ((0, 0), (0, REASONS)))
    places = np.argsort(-np.abs(parts), axis=1, kind="stable")[:, :REASONS]
    points = np.take_along_axis(parts, places, axis=1)
    return Reasons(np.where(points == 0, -1, places), points)
