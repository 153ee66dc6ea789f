"""From totals to results that are distributed as the given scores were.

Every threshold then keeps its share of people, and squashing the totals together gains nothing.
For one score, `result_curve` matches the quantiles of the totals to those of the given scores. For
several classes, `class_offsets` shifts each class's total until it wins as often as it did. Both
count the results after the cap.
"""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import softmax

from redress_jax.metrics.anonymous import MIN_PEOPLE_PER_VALUE
from redress_jax.scorecard.cap import Cap, floored_logs
from redress_jax.scorecard.card import Curve, merge_ties

TIED = 1e-7  # Totals that differ by so few points differ only by rounding.
# The offsets are final after so many rounds, or once no count is off by this share of the people.
MAX_ROUNDS = 50
CLOSE_ENOUGH = 0.001
DAMPING = 0.6  # All classes move at once, so a whole step would overshoot.
# A class that must win for nobody, or for everybody, moves this far beyond the last person's tie.
BEYOND_LAST = 0.1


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
    if cap is None:
        least = np.full(len(given), -np.inf)
        greatest = np.full(len(given), np.inf)
    else:
        least, greatest = cap.bounds(given)

    def undecided_at(level: float) -> slice:
        """The people whom the cap lets fall on either side of this level."""
        start = np.searchsorted(greatest, level)
        stop = np.searchsorted(least, level, "right")
        return slice(start, stop)

    knots = []
    for level in levels:
        rows = undecided_at(level)
        for border in _borders(totals[rows], given[rows], level):
            knots.append((border, level))
    if not knots:
        knots.append((0.0, np.median(levels)))
    borders, knot_levels = np.transpose(knots)
    # Each border was found among other people, so they need not rise yet.
    rising_borders = isotonic_regression(borders).x
    curve = merge_ties(rising_borders, knot_levels)

    for threshold in thresholds:
        rows = undecided_at(threshold)
        below = int(np.searchsorted(given[rows], threshold))
        clear_border = _clear_border(totals[rows], below)
        if clear_border is not None:
            curve = _through(curve, clear_border, threshold)
    return curve


def _borders(totals: np.ndarray, given: np.ndarray, level: float) -> list[float]:
    """The totals that as many people pass as passed the `level` with their sorted `given` scores.

    People who tie at the level give it two borders, between which the curve is flat.
    """
    if len(totals) < MIN_PEOPLE_PER_VALUE:
        return []
    below = int(np.searchsorted(given, level, "left"))
    up_to = int(np.searchsorted(given, level, "right"))
    counts = sorted({below, up_to})
    return [_border(totals, count) for count in counts]


def _border(totals: np.ndarray, below: int) -> float:
    """A total with about so many people `below` it. It is a mean, and so nobody's own."""
    size = MIN_PEOPLE_PER_VALUE
    first = np.clip(below - size // 2, 0, len(totals) - size)
    from_first = np.partition(totals, first)[first:]
    window = np.partition(from_first, size - 1)[:size]
    return window.mean()


def _clear_border(totals: np.ndarray, below: int) -> float | None:
    """The middle of the nearest gap between totals, so that rounding decides for nobody."""
    ordered = np.sort(totals)
    gaps = np.flatnonzero(np.diff(ordered) > 4 * TIED)
    if not len(gaps):
        return None
    people_below = gaps + 1
    nearest = gaps[np.abs(people_below - below).argmin()]
    return float(ordered[nearest : nearest + 2].mean())


def _through(curve: Curve, border: float, threshold: float) -> Curve:
    """The curve with a knot that reaches `threshold` at `border`, less the knots against that."""
    is_below = (curve.x < border) & (curve.y < threshold)
    is_above = (curve.x > border) & (curve.y >= threshold)
    x_below = curve.x[is_below]
    y_below = curve.y[is_below]
    if not is_below.any():
        # Without a knot below the border, the curve would pass everybody there.
        x_below = np.array([border - TIED])
        y_below = np.minimum(curve.y[:1], threshold)
    x = np.r_[x_below, border, curve.x[is_above]]
    y = np.r_[y_below, threshold, curve.y[is_above]]
    return Curve(x, y)


def class_offsets(totals: np.ndarray, given: np.ndarray, cap: Cap | None = None) -> np.ndarray:
    """What to add to each class's total, so that it wins for as many people as it did."""
    wanted_wins = _count_wins(given)
    # The start gives each class the mean logarithm that it had.
    offsets = np.mean(floored_logs(given) - totals, axis=0)
    for _ in range(MAX_ROUNDS):
        probabilities = softmax(totals + offsets, axis=1)
        if cap is not None:
            probabilities = cap.hold(given, probabilities)
        logs = floored_logs(probabilities)
        misses = np.abs(_count_wins(logs) - wanted_wins)
        if misses.max() <= CLOSE_ENOUGH * len(totals):
            break
        shifts = _shifts_to_win(logs, wanted_wins)
        offsets += DAMPING * np.where(misses == 0, 0, shifts)
    return offsets


def _count_wins(scores: np.ndarray) -> np.ndarray:
    winners = scores.argmax(axis=1)
    return np.bincount(winners, minlength=scores.shape[1])


def _shifts_to_win(logs: np.ndarray, wanted_wins: np.ndarray) -> np.ndarray:
    """How far each class alone would have to move to win for so many people."""
    best_last = np.partition(logs, -2, axis=1)
    best = best_last[:, [-1]]
    second_best = best_last[:, [-2]]
    best_rival = np.where(logs == best, second_best, best)
    deficits = np.sort(best_rival - logs, axis=0)

    # A class wins for j people if it moves by an amount between the rows j and j + 1.
    for_nobody = deficits[0] - BEYOND_LAST
    for_everybody = deficits[-1] + BEYOND_LAST
    shifts = np.vstack([for_nobody, deficits, for_everybody])
    classes = np.arange(logs.shape[1])
    least = shifts[wanted_wins, classes]
    greatest = shifts[wanted_wins + 1, classes]
    return (least + greatest) / 2
