"""Everything that an audit finds, from arrays: the figures, utility, groups and any change."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from redress_jax.analysis.comparison import Change, measure_change
from redress_jax.analysis.flips import Flips, count_flips
from redress_jax.analysis.groups import GroupFigures, measure_groups
from redress_jax.analysis.outcomes import Outcomes, UtilityFigures
from redress_jax.analysis.peers import Peers
from redress_jax.analysis.treatment import Treatment, measure_treatment
from redress_jax.analysis.utility import measure_utility, unchecked


class Coded(Protocol):
    """Labels or groups: each person's index into `names`, or -1 for none."""

    @property
    def codes(self) -> np.ndarray: ...

    @property
    def names(self) -> Sequence[str]: ...


@dataclass(frozen=True, eq=False)
class Assessment:
    """The findings on one set of outputs."""

    treatment: Treatment
    utility: UtilityFigures
    groups: list[GroupFigures]


@dataclass(frozen=True, eq=False)
class Findings:
    after: Assessment
    before: Assessment | None = None
    change: Change | None = None
    flips: Flips | None = None  # None without decisions to compare

    @property
    def peers(self) -> Peers:
        return self.after.treatment.peers


def examine(
    peers: Peers,
    after: Outcomes,
    before: Outcomes | None = None,
    labels: Coded | None = None,
    groups: Coded | None = None,
) -> Findings:
    def assess(outcomes: Outcomes) -> Assessment:
        treatment = measure_treatment(peers, outcomes)
        if outcomes.utility is not None:
            utility = outcomes.utility
        elif labels is None:
            utility = unchecked("no labels were given (`label`)")
        else:
            utility = measure_utility(treatment, labels.codes, labels.names)
        by_group = [] if groups is None else measure_groups(treatment, groups.codes, groups.names)
        return Assessment(treatment, utility, by_group)

    if before is None:
        return Findings(assess(after))
    new, old = assess(after), assess(before)
    flips = count_flips(before, after, peers.among)
    if flips is not None and groups is not None:
        flips = flips.by(groups.codes[peers.among], groups.names)
    return Findings(new, old, measure_change(old.treatment, new.treatment), flips)
