"""An audit's figures for each group of people."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from redress_jax.analysis import intervals
from redress_jax.analysis.intervals import Estimate
from redress_jax.analysis.treatment import Treatment
from redress_jax.errors import InputError

MAX_GROUPS = 1000
# A signed gap is pointed out from this share of the mean gap between random people.
NOTABLE_GAP = 0.05


@dataclass(frozen=True)
class GroupFigures:
    name: str
    people: int
    measured: int  # those who were audited and have a peer
    figures: dict[str, Estimate]
    is_disadvantaged: bool  # scored clearly worse than their peers


def check_group_count(count: int) -> None:
    if count > MAX_GROUPS:
        raise InputError(
            f"`group` has {count:,} different values, over the limit of {MAX_GROUPS:,}. "
            "Choose a column of categories, or put the values into bands."
        )


def measure_groups(
    treatment: Treatment, groups: np.ndarray, names: Sequence[str]
) -> list[GroupFigures]:
    """`groups` index `names`, and -1 is no group. A person's peers may be of any group."""
    peers, favoured = treatment.peers, treatment.outcomes.is_favoured
    of_all, of_audited = groups[peers.among], groups[peers.rows]
    found = []
    for code, name in enumerate(names):
        members = peers.among[of_all == code]
        if not len(members):
            continue
        measured = (of_audited == code) & peers.has_peer
        figures = treatment.figures(measured)
        if favoured is not None:
            figures["favourable_rate"] = intervals.rate(favoured[members])
        is_behind = "peer_gap_ratio" in figures and _is_behind(treatment, measured, len(names))
        found.append(GroupFigures(name, len(members), int(measured.sum()), figures, is_behind))
    return found


def _is_behind(treatment: Treatment, members: np.ndarray, group_count: int) -> bool:
    # Bonferroni's correction: among many groups, some would be singled out by chance.
    level = 1 - (1 - intervals.LEVEL) / group_count
    gains = treatment.outcomes.direction * treatment.measures["signed_gap"][members]
    gain = intervals.mean(gains, level)
    return gain.sign < 0 and -gain.value >= NOTABLE_GAP * treatment.shuffled()["peer_gap"]
