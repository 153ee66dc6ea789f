"""An audit's figures for each group of people, and whether it is at a disadvantage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from redress_jax.analysis import intervals
from redress_jax.analysis.gaps import typical_gap
from redress_jax.analysis.group_rates import measure_rates
from redress_jax.analysis.groupings import Grouping
from redress_jax.analysis.intervals import Estimate
from redress_jax.analysis.like_for_like import LikeForLike
from redress_jax.analysis.treatment import Treatment

# An adjusted gap is a disadvantage from this share of the mean gap between random people.
NOTABLE_GAP = 0.05
LEAST_IN_REFERENCE = 30  # A smaller group would have the highest favourable rate by luck.


@dataclass(frozen=True)
class GroupFigures:
    column: str
    name: str
    is_intersection: bool
    people: int
    measured: int  # those who were audited and have a peer
    figures: dict[str, Estimate]
    comparison: LikeForLike
    is_disadvantaged: bool  # scored clearly worse than like people outside the group

    @property
    def obstacle(self) -> str | None:
        """Why it has no adjusted gap: a key of `OBSTACLES`."""
        return None if "adjusted_gap" in self.figures else self.comparison.obstacle or "constant"


def is_disadvantage(gap: Estimate, typical: float, direction: int, tests: int) -> bool:
    """Whether an adjusted gap, one of so many `tests`, is surely and notably unfavourable."""
    return gap.sign_among(tests) == -direction and abs(gap.value) >= NOTABLE_GAP * typical


def measure_groups(
    treatment: Treatment,
    groupings: Sequence[Grouping],
    comparisons: Sequence[Sequence[LikeForLike]],
    side: str,
    values: dict[str, np.ndarray],
) -> list[GroupFigures]:
    """`side` names the treatment's score in `comparisons`, and `values` are `personal_values`.

    A person's peers may be of any group.
    """
    peers, outcomes, found = treatment.peers, treatment.outcomes, []
    typical = 0 if outcomes.score is None else typical_gap(outcomes.score)
    tests = sum(not each.obstacle for grouping in comparisons for each in grouping)
    for (groups, _, is_intersection), compared in zip(groupings, comparisons, strict=True):
        of_all, of_audited = groups.codes[peers.among], groups.codes[peers.rows]
        members = [peers.among[of_all == code] for code in range(len(groups.names))]
        reference = _most_favoured(outcomes.is_favoured, members)
        for code, name in enumerate(groups.names):
            if not len(members[code]):
                continue
            measured = (of_audited == code) & peers.has_peer
            figures = treatment.figures_of(measured) | measure_rates(values, members[code])
            if reference is not None and outcomes.is_favoured is not None:
                pair = (outcomes.is_favoured[members[each]] for each in (code, reference))
                is_reference = code == reference
                figures["favourable_ratio"] = (
                    Estimate(1.0) if is_reference else intervals.rate_ratio(*pair)
                )
            is_behind = False
            if (gap := compared[code].gaps.get(side)) is not None:
                figures["adjusted_gap"] = gap
                is_behind = is_disadvantage(gap, typical, outcomes.direction, tests)
            counts = len(members[code]), int(measured.sum())
            found.append(
                GroupFigures(
                    groups.column,
                    name,
                    is_intersection,
                    *counts,
                    figures,
                    compared[code],
                    is_behind,
                )
            )
    return found


def _most_favoured(is_favoured: np.ndarray | None, members: list[np.ndarray]) -> int | None:
    if is_favoured is None or not members:
        return None
    least = max(min(LEAST_IN_REFERENCE, max(map(len, members))), 1)
    rates = [is_favoured[rows].mean() if len(rows) >= least else 0 for rows in members]
    return int(np.argmax(rates)) if max(rates) else None
