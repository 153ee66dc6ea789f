"""What changed between two sets of outputs for the same people, in fairness and in decisions.

Squashing scores along a curve, or flattening probabilities, moves every figure and helps nobody.
So a change in fairness counts only if it is still there with any such rescaling taken out, which
`rescaling` does. Changes in the gaps between groups are in `gap_changes`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from redress_jax.auditing.consistency import RATIOS, Consistency
from redress_jax.auditing.rescaling import keeps_order, take_out_rescaling
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.intervals import Estimate
from redress_jax.metrics.predictions import Predictions

# A smaller change in the leading figure is not called one, however narrow its interval.
SMALLEST_CHANGE = 0.001
NOTABLE_CHANGE = 0.03  # Utility that falls so far is a finding, as is a gap that widens so far.

Verdict = Literal["fairer", "less_fair", "unclear", "rescaled", "constant"]


@dataclass(frozen=True)
class Change:
    """The change in fairness. The verdict is on the leading figure alone."""

    verdict: Verdict
    figures: dict[str, Estimate]  # after minus before, paired by person
    without_rescaling: Estimate | None = None  # that of the leading figure
    is_mostly_rescaling: bool = False
    keeps_order: bool = False


def measure_change(before: Consistency, after: Consistency) -> Change:
    """Whether `after` is fairer than `before`. Both must come from the same `Peers`."""
    if before.is_constant or after.is_constant:
        return Change("constant", {})
    names = [name for name in after.figure_names if name in before.figure_names]
    figures = {name: after.change_from(before, name) for name in names}
    leading = figures[after.lead]
    verdict = _plain_verdict(after.lead, leading)

    if after.predictions.lead:  # No rescaling can move a figure of what people get.
        return Change(verdict, figures)
    if keeps_order(before.predictions, after.predictions):
        return Change("rescaled", figures, keeps_order=True)
    if verdict == "unclear":
        return Change(verdict, figures)

    rest = take_out_rescaling(before, after)
    if rest is None:
        return Change(verdict, figures)
    is_mostly_rescaling = rest.change.value / leading.value < 0.5
    if rest.is_nearly_rescaled and is_mostly_rescaling:
        verdict = "rescaled"
    elif _clear_sign(rest.change) != leading.sign:
        verdict = "unclear"
    return Change(verdict, figures, rest.change, is_mostly_rescaling)


def _plain_verdict(figure: str, change: Estimate) -> Verdict:
    """The verdict on a change in this figure, if none of it is rescaling."""
    if not _clear_sign(change):
        return "unclear"
    fairer_sign = -1 if figure in RATIOS else 1
    return "fairer" if change.sign == fairer_sign else "less_fair"


def _clear_sign(change: Estimate) -> int:
    return change.sign if abs(change.value) >= SMALLEST_CHANGE else 0


@dataclass(frozen=True, eq=False)
class DecisionChanges:
    """How many of some people went from each decision to each other."""

    people: int
    moves: list[tuple[tuple[str, str], int]]  # (from, to) and how many, the commonest first
    ends: tuple[str, str] | None  # for one score: the better decision, or else the higher, first
    groups: dict[tuple[str, str], "DecisionChanges"] = field(default_factory=dict)  # column, name

    @property
    def changed(self) -> int:
        return sum(count for _, count in self.moves)

    def to(self, decision: str) -> int:
        """How many people changed to this decision."""
        return sum(count for (_, new), count in self.moves if new == decision)


def decision_changes(
    before: Predictions, after: Predictions, rows: np.ndarray, columns: Sequence[Categories] = ()
) -> DecisionChanges | None:
    """Among `rows`, and in each group of `columns`; None without decisions of one kind."""
    old = before.decision_names(rows)
    new = after.decision_names(rows)
    if old is None or new is None:
        return None
    ends = None if after.is_favoured is None else after.ends
    only_one_names_classes = (before.classes is None) != (after.classes is None)
    if not ends and only_one_names_classes:
        return None

    groups = {}
    for column in columns:
        codes = column.codes[rows]
        for code, name in enumerate(column.names):
            is_member = codes == code
            if is_member.any():
                groups[column.column, name] = _count_moves(old[is_member], new[is_member], ends)
    return replace(_count_moves(old, new, ends), groups=groups)


def _count_moves(old: np.ndarray, new: np.ndarray, ends: tuple[str, str] | None) -> DecisionChanges:
    differs = old != new
    counts = Counter(zip(old[differs].tolist(), new[differs].tolist(), strict=True))
    by_name = sorted(counts.items())
    commonest_first = sorted(by_name, key=lambda move: -move[1])
    return DecisionChanges(len(old), commonest_first, ends)
