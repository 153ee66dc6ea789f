"""Gaps between a group and everybody else that are clearly wider after than before."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from redress_jax.analysis import intervals
from redress_jax.analysis.gaps import typical_gap
from redress_jax.analysis.groupings import Grouping
from redress_jax.analysis.groups import NOTABLE_GAP
from redress_jax.analysis.intervals import Estimate
from redress_jax.analysis.like_for_like import LikeForLike

NOTABLE_WIDENING = 0.03  # of a gap in rates, or in mean ranks from 0 to 1
LEAST_COUNTED = 30  # people on each side
# The sign of a gap that is against the group.
RATES_AGAINST = {
    "favourable_rate": -1,
    "mean_rank": -1,
    "false_negative_rate": 1,
    "false_positive_rate": 1,
}


class GapChange(NamedTuple):
    """The adjusted gap is in typical gaps between two people, so that scale plays no part."""

    column: str
    name: str
    figure: str
    against: int  # the sign of a gap that is against the group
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
    """The scores whose adjusted gaps `widened_gaps` needs."""
    old, new = ((score - np.median(score)) / typical_gap(score) for score in (before, after))
    return {"change": new - old, "total": new + old}


def widened_gaps(
    groupings: Sequence[Grouping],
    comparisons: Sequence[Sequence[LikeForLike]],
    values: tuple[dict[str, np.ndarray], dict[str, np.ndarray]],
    among: np.ndarray,
    direction: int,
) -> list[GapChange]:
    """`values` are the `personal_values` before and after. The surest finding comes first."""
    changes = [change for each in groupings for change in _rate_changes(each, *values, among)]
    for (groups, *_), compared in zip(groupings, comparisons, strict=True):
        changes += [
            GapChange(
                groups.column, name, "adjusted_gap", -direction, gaps["change"], gaps["total"]
            )
            for name, gaps in zip(groups.names, (each.gaps for each in compared), strict=True)
            if "change" in gaps
        ]
    # A gap is larger in size, and has not merely changed sides, if both have its sign.
    widened = [
        gap._replace(tests=len(changes))
        for gap in changes
        if gap.change.sign_among(len(changes)) == gap.total.sign == gap.against
        and abs(gap.after) - abs(gap.before)
        >= (NOTABLE_GAP if gap.figure == "adjusted_gap" else NOTABLE_WIDENING)
    ]
    return sorted(widened, key=lambda gap: gap.change.chance)


def _rate_changes(
    grouping: Grouping, old: dict[str, np.ndarray], new: dict[str, np.ndarray], among: np.ndarray
) -> Iterator[GapChange]:
    groups = grouping.groups
    for figure in [name for name in RATES_AGAINST if name in old and name in new]:
        rows = among[(groups.codes[among] >= 0) & ~np.isnan(new[figure][among])]
        codes, before, after = groups.codes[rows], old[figure][rows], new[figure][rows]
        counts = np.bincount(codes)
        for code in np.flatnonzero(np.minimum(counts, len(rows) - counts) >= LEAST_COUNTED):
            change, total = (
                intervals.difference(each[codes == code], each[codes != code])
                for each in (after - before, after + before)
            )
            against = RATES_AGAINST[figure]
            yield GapChange(groups.column, groups.names[code], figure, against, change, total)
