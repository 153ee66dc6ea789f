"""From totals to results that are distributed as the given scores were.

Every threshold then keeps its share of people, and squashing the totals together gains nothing.
"""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import softmax

from redress_jax.metrics.anonymous import MIN_PEOPLE_PER_VALUE
from redress_jax.scorecard.cap import Cap, floored_logs
from redress_jax.scorecard.card import Curve
from redress_jax.scorecard.drift import merge_ties

TIED = 1e-7  # Totals that differ by so few points differ only by rounding.
MAX_ROUNDS = 50
DAMPING = 0.6  # All classes move at once, so a whole step would overshoot.
CLOSE_ENOUGH = 0.001  # of the people, in each class's count


def result_curve(
    totals: np.ndarray,
    given: np.ndarray,
    levels: np.ndarray,
    thresholds: np.ndarray,
    cap: Cap | None = None,
) -> Curve:
    """The rising curve under which as many people pass each of `levels` as `given` scores did.

    The `thresholds` are levels that decide, and so are placed with more care.
    """
    order = np.argsort(given, kind="stable")
    totals = totals[order]
    given = given[order]
    least, greatest = (given - np.inf, given + np.inf) if cap is None else cap.bounds(given)

    def in_question(level: float) -> tuple[np.ndarray, np.ndarray]:
        """The totals and scores of the people whom the cap lets fall on either side of it."""
        rows = slice(np.searchsorted(greatest, level), np.searchsorted(least, level, "right"))
        return totals[rows], given[rows]

    knots = []
    for level in levels:
        own_totals, own_given = in_question(level)
        if len(own_totals) >= MIN_PEOPLE_PER_VALUE:
            # People who tie at a level give it two knots, between which the curve is flat.
            ends = {int(np.searchsorted(own_given, level, side)) for side in ("left", "right")}
            knots += [(_border(own_totals, below), level) for below in sorted(ends)]
    x, y = np.transpose(knots or [(0.0, np.median(levels))])
    x, y = merge_ties(isotonic_regression(x).x, y)

    for threshold in thresholds:
        own_totals, own_given = in_question(threshold)
        border = _clear_border(own_totals, int(np.searchsorted(own_given, threshold)))
        if border is not None:
            is_below = (x < border) & (y < threshold)
            is_above = (x > border) & (y >= threshold)
            # Without a knot below the border, the curve would pass everybody there.
            first = (x[is_below], y[is_below]) if is_below.any() else ([border - TIED], [y[0]])
            x = np.r_[first[0], border, x[is_above]]
            y = np.r_[np.minimum(first[1], threshold), threshold, y[is_above]]
    return Curve(x, y)


def _border(totals: np.ndarray, below: int) -> float:
    """A total with about so many people `below` it. It is a mean, and so nobody's own."""
    first = np.clip(below - MIN_PEOPLE_PER_VALUE // 2, 0, len(totals) - MIN_PEOPLE_PER_VALUE)
    from_first = np.partition(totals, first)[first:]
    return np.partition(from_first, MIN_PEOPLE_PER_VALUE - 1)[:MIN_PEOPLE_PER_VALUE].mean()


def _clear_border(totals: np.ndarray, below: int) -> float | None:
    """The middle of the nearest gap between totals, so that rounding decides for nobody."""
    ordered = np.sort(totals)
    gaps = np.flatnonzero(np.diff(ordered) > 4 * TIED)
    if not len(gaps):
        return None
    nearest = gaps[np.abs(gaps + 1 - below).argmin()]
    return float(ordered[nearest : nearest + 2].mean())


def class_offsets(totals: np.ndarray, given: np.ndarray, cap: Cap | None = None) -> np.ndarray:
    """What to add to each class's total, so that it wins for as many people as it did."""
    classes = np.arange(totals.shape[1])
    wanted = np.bincount(given.argmax(axis=1), minlength=len(classes))
    # The start gives each class the mean logarithm that it had.
    offsets = (floored_logs(given) - totals).mean(axis=0)
    for _ in range(MAX_ROUNDS):
        chances = softmax(totals + offsets, axis=1)
        logs = floored_logs(chances if cap is None else cap.hold(given, chances))
        counts = np.bincount(logs.argmax(axis=1), minlength=len(classes))
        if np.abs(counts - wanted).max() <= CLOSE_ENOUGH * len(totals):
            break
        best_two = np.partition(logs, -2, axis=1)[:, -2:]
        rival = np.where(logs == best_two[:, 1:], best_two[:, :1], best_two[:, 1:])
        # Row j holds what each class needs to win for j people.
        behind = np.sort(rival - logs, axis=0)
        behind = np.vstack([behind[0] - 0.1, behind, behind[-1] + 0.1])
        needed = (behind[wanted, classes] + behind[wanted + 1, classes]) / 2
        offsets += DAMPING * np.where(counts == wanted, 0, needed)
    return offsets
