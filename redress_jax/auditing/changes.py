"""What changed between two sets of outputs for the same people: fairness, decisions and gaps.

Squashing scores along a curve, or flattening probabilities, moves every figure and helps nobody.
So a change in fairness counts only if it is still there with any such rescaling taken out.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import scipy  # It loads `scipy.optimize`, which is slow to import, only when that is first used.
from scipy.special import expit, softmax

from redress_jax.auditing.consistency import RATIOS, Consistency, measure_consistency
from redress_jax.auditing.groups import MIN_GROUP_SIZE, NOTABLE_GAP, Comparison, Grouping
from redress_jax.metrics import intervals
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.gaps import typical_gap
from redress_jax.metrics.intervals import Estimate, ranks
from redress_jax.metrics.predictions import Predictions

# A smaller change in the leading figure is not called one, however narrow its interval.
SMALLEST_CHANGE = 0.001
NOTABLE_CHANGE = 0.03  # Utility that falls so far is a finding, as is a gap that widens so far.
NEARLY_IN_ORDER = 0.99  # Scores with this rank correlation are nearly a rescaling.
# Of the move in several columns, what a rescaling must explain to matter, and to be nearly all.
PARTLY_EXPLAINED = 0.3
NEARLY_EXPLAINED = 0.9
FITTED_NUMBERS = 50_000  # enough to fit such a rescaling
# The figures whose gaps between groups are watched, and the sign of a gap against the group.
# With 0 either sign is, as it also is for the first two if the favourable end is not known.
SIGNS_AGAINST = {
    "favourable_rate": -1,
    "mean_rank": -1,
    "false_negative_rate": 1,
    "false_positive_rate": 1,
    "calibration_gap": 0,
}


@dataclass(frozen=True)
class Change:
    """The change in fairness. The verdict is on the leading figure alone."""

    verdict: Literal["fairer", "less_fair", "unclear", "rescaled", "constant"]
    figures: dict[str, Estimate]  # after minus before, paired by person
    without_rescaling: Estimate | None = None  # that of the leading figure
    is_mostly_rescaling: bool = False
    keeps_order: bool = False


def measure_change(before: Consistency, after: Consistency) -> Change:
    """Both must come from the same `Peers`."""
    if before.is_constant or after.is_constant:
        return Change("constant", {})
    names = [name for name in after.figure_names if name in before.figure_names]
    figures = {name: after.change_from(before, name) for name in names}
    old = before.predictions.score
    new = after.predictions.score
    lead = figures[after.lead]
    is_gain = lead.sign == (-1 if after.lead in RATIOS else 1)
    verdict: Literal["fairer", "less_fair"] = "fairer" if is_gain else "less_fair"
    if after.predictions.lead:  # No rescaling can move a figure of what people get.
        return Change(verdict if _clear_sign(lead) else "unclear", figures)
    if old is not None and new is not None and (np.diff(new[np.lexsort((new, old))]) >= 0).all():
        return Change("rescaled", figures, keeps_order=True)
    if not _clear_sign(lead):
        return Change("unclear", figures)
    real, is_nearly_rescaled = _without_rescaling(before, after)
    is_mostly_rescaling = real is not None and real.value / lead.value < 0.5
    found = figures, real, is_mostly_rescaling
    if is_nearly_rescaled and is_mostly_rescaling:
        return Change("rescaled", *found)
    if real is not None and _clear_sign(real) != lead.sign:
        return Change("unclear", *found)
    return Change(verdict, *found)


def _clear_sign(change: Estimate) -> int:
    return change.sign if abs(change.value) >= SMALLEST_CHANGE else 0


def _without_rescaling(before: Consistency, after: Consistency) -> tuple[Estimate | None, bool]:
    """The leading figure's change at one scale, and whether a rescaling is nearly all there is."""
    old = before.predictions.score
    new = after.predictions.score
    if old is not None and new is not None:
        dealt = _dealt_out(old, new)
        if not dealt.std():
            return Estimate(0.0), False
        at_old_scale = replace(before, predictions=Predictions(dealt[:, None], "score"))
        correlation = np.corrcoef(ranks(old), ranks(dealt))[0, 1]
        return at_old_scale.change_from(before, after.lead), correlation >= NEARLY_IN_ORDER
    old = before.predictions.values
    new = after.predictions.values
    if old.shape != new.shape:
        return None, False
    rows = after.peers.order[: max(FITTED_NUMBERS // old.shape[1], 500)]
    are_probabilities = before.predictions.kind == after.predictions.kind == "probabilities"
    rescale = (_fit_tempering if are_probabilities else _fit_stretch)(old[rows], new[rows])
    moved, left = (_squared_turn(each, new[rows]) for each in (old[rows], rescale(old[rows])))
    if not left < (1 - PARTLY_EXPLAINED) * moved:
        return None, False
    rescaled = replace(after.predictions, values=rescale(old))
    at_new_scale = measure_consistency(after.peers, rescaled, after.probe)
    return after.change_from(at_new_scale, after.lead), 1 - left / moved >= NEARLY_EXPLAINED


def _dealt_out(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The scores `before`, dealt out in the order of those `after`. Ties keep the old order."""
    order = np.lexsort((before, after))
    is_new = np.r_[True, (np.diff(after[order]) != 0) | (np.diff(before[order]) != 0)]
    starts = np.flatnonzero(is_new)
    counts = np.bincount(np.cumsum(is_new) - 1)
    dealt = np.empty(len(before))
    dealt[order] = np.repeat(np.sort(before)[starts + counts // 2], counts)
    return dealt


def _squared_turn(old: np.ndarray, new: np.ndarray) -> float:
    """The squared distance between the rows' directions, which are all that a cosine sees."""

    def directions(values: np.ndarray) -> np.ndarray:
        values = values / (np.abs(values).max() or 1)
        return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-300)

    return float(np.square(directions(new) - directions(old)).sum())


def _fit_stretch(old: np.ndarray, new: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The shift and stretch of each column that bring `old` nearest to `new`."""
    size = np.abs(old).max()
    centred = (old - old.mean(axis=0)) / size
    slopes = (centred * new).sum(axis=0) / np.maximum(np.square(centred).sum(axis=0), 1e-300)
    slopes = np.maximum(slopes, 0) / size  # A negative slope would reverse a column's order.
    return lambda values: new.mean(axis=0) + slopes * (values - old.mean(axis=0))


def _fit_tempering(old: np.ndarray, new: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The softmax temperature and the smoothing that bring `old` nearest to `new`."""

    def tempered(probabilities: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        logits = np.log(np.maximum(probabilities, 1e-300)) * np.exp(parameters[0])
        smoothing = expit(parameters[1])
        return (1 - smoothing) * softmax(logits, axis=1) + smoothing / probabilities.shape[1]

    fits = (
        scipy.optimize.least_squares(
            lambda at: (tempered(old, at) - new).ravel(), start, bounds=([-12, -30], [12, 12])
        )
        for start in ([0.0, -20.0], [0.0, 0.0])  # without smoothing, and with much of it
    )
    best = min(fits, key=lambda fit: fit.cost).x
    return lambda values: tempered(values, best)


@dataclass(frozen=True, eq=False)
class DecisionChanges:
    people: int
    moves: list[tuple[tuple[str, str], int]]  # (from, to) and how many, the commonest first
    ends: tuple[str, str] | None  # for one score: the better decision, or else the higher, first
    groups: dict[tuple[str, str], "DecisionChanges"] = field(default_factory=dict)  # column, name

    @property
    def changed(self) -> int:
        return sum(count for _, count in self.moves)

    def to(self, decision: str) -> int:
        return sum(count for (_, new), count in self.moves if new == decision)


def decision_changes(
    before: Predictions, after: Predictions, rows: np.ndarray, columns: Sequence[Categories] = ()
) -> DecisionChanges | None:
    """Among `rows`, and in each group of `columns`; None without decisions of one kind."""
    old = before.decision_names(rows)
    new = after.decision_names(rows)
    ends = None if after.is_favoured is None else after.ends
    if old is None or new is None:
        return None
    if not ends and (before.classes is None) != (after.classes is None):
        return None
    differs = old != new

    def count(chosen: np.ndarray) -> DecisionChanges:
        pairs = zip(old[chosen & differs].tolist(), new[chosen & differs].tolist(), strict=True)
        moves = sorted(Counter(pairs).items(), key=lambda move: (-move[1], move[0]))
        return DecisionChanges(int(chosen.sum()), moves, ends)

    groups = {
        (column.column, name): count(is_member)
        for column in columns
        for code, name in enumerate(column.names)
        if (is_member := column.codes[rows] == code).any()
    }
    return replace(count(np.ones(len(rows), bool)), groups=groups)


class GapChange(NamedTuple):
    """The change in the gap between a group and everybody else, in one figure."""

    column: str
    name: str
    figure: str
    side: int  # the sign of the gap if it is surely against the group, or else 0
    change: Estimate  # after minus before
    total: Estimate  # after plus before
    tests: int = 1  # how many gaps were examined

    @property
    def before(self) -> float:
        return (self.total.value - self.change.value) / 2

    @property
    def after(self) -> float:
        return (self.total.value + self.change.value) / 2


def combined_scores(before: np.ndarray, after: np.ndarray) -> dict[str, np.ndarray]:
    """The scores whose adjusted gaps `widened_gaps` needs, in units that no rescaling changes."""
    old, new = ((score - np.median(score)) / typical_gap(score) for score in (before, after))
    return {"change": new - old, "total": new + old}


def widened_gaps(
    groupings: Sequence[Grouping],
    comparisons: Sequence[Sequence[Comparison]],
    values: dict[str, dict[str, np.ndarray]],
    among: np.ndarray,
    direction: int,
) -> list[GapChange]:
    """The gaps against a group that clearly grew, the surest first.

    `values` holds the `personal_values` "before" and "after". A `direction` of 0 is not known.
    """
    changes = [
        change
        for groups, *_ in groupings
        for change in _rate_changes(groups, values["before"], values["after"], among, direction)
    ]
    for (groups, *_), compared in zip(groupings, comparisons, strict=True):
        for name, comparison in zip(groups.names, compared, strict=True):
            if "change" in comparison.gaps and "change" not in comparison.doubted:
                change = comparison.gaps["change"]
                total = comparison.gaps["total"]
                side = 0 if total.sign == direction else total.sign
                changes.append(GapChange(groups.column, name, "adjusted_gap", side, change, total))
    widened = []
    for gap in changes:
        # A gap has grown, and not merely changed sides, if the change and the total share a sign.
        has_grown = gap.side and gap.change.corrected_sign(len(changes)) == gap.side
        notable = NOTABLE_GAP if gap.figure == "adjusted_gap" else NOTABLE_CHANGE
        if has_grown and abs(gap.after) - abs(gap.before) >= notable:
            widened.append(gap._replace(tests=len(changes)))
    return sorted(widened, key=lambda gap: gap.change.p_value)


def _rate_changes(
    groups: Categories,
    old: dict[str, np.ndarray],
    new: dict[str, np.ndarray],
    among: np.ndarray,
    direction: int,
) -> Iterator[GapChange]:
    for figure, against in SIGNS_AGAINST.items():
        if figure not in old or figure not in new:
            continue
        rows = among[(groups.codes[among] >= 0) & ~np.isnan(new[figure][among])]
        codes = groups.codes[rows]
        before = old[figure][rows]
        after = new[figure][rows]
        counts = np.bincount(codes)
        for code in np.flatnonzero(np.minimum(counts, len(rows) - counts) >= MIN_GROUP_SIZE):
            is_member = codes == code
            change, total, last = (
                intervals.difference(each[is_member], each[~is_member])
                for each in (after - before, after + before, after)
            )
            side = total.sign if total.sign == against or (against < 0 and not direction) else 0
            if not against:  # It is against the group whose own calibration got worse.
                had, has = (abs(each[is_member].mean()) for each in (before, after))
                side = last.sign if has > had else 0
            yield GapChange(groups.column, groups.names[code], figure, side, change, total)
