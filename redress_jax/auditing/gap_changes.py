"""Which gaps between a group and everybody else grew from one set of outputs to the next.

Each gap is estimated on every person's change (after minus before) and on their total (after plus
before). It has grown, and not merely changed sides, if those two estimates share a sign.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from redress_jax.auditing.changes import NOTABLE_CHANGE
from redress_jax.auditing.comparison import NOTABLE_GAP, Comparison
from redress_jax.auditing.groups import Grouping
from redress_jax.metrics import intervals
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.gaps import typical_gap
from redress_jax.metrics.group_gaps import MIN_GROUP_SIZE
from redress_jax.metrics.intervals import Estimate

# The figures whose gaps between groups are watched, and the sign of a gap against the group.
# With 0 either sign is, as it also is for the first two if the favourable end is not known.
SIGNS_AGAINST = {
    "favourable_rate": -1,
    "mean_rank": -1,
    "false_negative_rate": 1,
    "false_positive_rate": 1,
    "calibration_gap": 0,
}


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
    """The scores whose adjusted gaps `widened_gaps` needs, in units of each one's typical gap."""
    old = (before - np.median(before)) / typical_gap(before)
    new = (after - np.median(after)) / typical_gap(after)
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
    gaps: list[GapChange] = []
    for grouping in groupings:
        gaps += _plain_changes(grouping.groups, values["before"], values["after"], among, direction)
    for grouping, compared in zip(groupings, comparisons, strict=True):
        gaps += _adjusted_changes(grouping.groups, compared, direction)

    tests = len(gaps)
    widened = []
    for gap in gaps:
        has_grown = gap.side and gap.change.corrected_sign(tests) == gap.side
        growth = abs(gap.after) - abs(gap.before)
        notable = NOTABLE_GAP if gap.figure == "adjusted_gap" else NOTABLE_CHANGE
        if has_grown and growth >= notable:
            widened.append(gap._replace(tests=tests))
    return sorted(widened, key=lambda gap: gap.change.p_value)


def _adjusted_changes(
    groups: Categories, comparisons: Sequence[Comparison], direction: int
) -> Iterator[GapChange]:
    """The changes in the gaps to people with the same features."""
    for name, comparison in zip(groups.names, comparisons, strict=True):
        if "change" not in comparison.gaps or "change" in comparison.doubted:
            continue
        change = comparison.gaps["change"]
        total = comparison.gaps["total"]
        favours_group = total.sign == direction
        side = 0 if favours_group else total.sign
        yield GapChange(groups.column, name, "adjusted_gap", side, change, total)


def _plain_changes(
    groups: Categories,
    old: dict[str, np.ndarray],
    new: dict[str, np.ndarray],
    among: np.ndarray,
    direction: int,
) -> Iterator[GapChange]:
    """The changes in the gaps between means, with no feature held fixed."""
    for figure, sign_against in SIGNS_AGAINST.items():
        if figure not in old or figure not in new:
            continue
        is_known = (groups.codes[among] >= 0) & ~np.isnan(new[figure][among])
        rows = among[is_known]
        codes = groups.codes[rows]
        before = old[figure][rows]
        after = new[figure][rows]
        sizes = np.bincount(codes)
        smaller_sides = np.minimum(sizes, len(rows) - sizes)
        either_sign_counts = sign_against < 0 and not direction

        for code in np.flatnonzero(smaller_sides >= MIN_GROUP_SIZE):
            is_member = codes == code
            change = _gap(after - before, is_member)
            total = _gap(after + before, is_member)
            if figure == "calibration_gap":
                side = _calibration_side(before, after, is_member)
            elif either_sign_counts or total.sign == sign_against:
                side = total.sign
            else:
                side = 0
            yield GapChange(groups.column, groups.names[code], figure, side, change, total)


def _calibration_side(before: np.ndarray, after: np.ndarray, is_member: np.ndarray) -> int:
    """A gap in calibration is against the group whose own calibration got worse."""
    got_worse = abs(after[is_member].mean()) > abs(before[is_member].mean())
    return _gap(after, is_member).sign if got_worse else 0


def _gap(values: np.ndarray, is_member: np.ndarray) -> Estimate:
    return intervals.difference(values[is_member], values[~is_member])
