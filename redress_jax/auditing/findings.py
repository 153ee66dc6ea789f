"""Everything that an audit finds, from arrays, and whether its verdict survives other peers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from redress_jax.auditing import changes
from redress_jax.auditing.changes import Change, DecisionChanges, GapChange
from redress_jax.auditing.consistency import Consistency, band_of, measure_consistency
from redress_jax.auditing.features import PeerDifference, WeightRange
from redress_jax.auditing.groups import (
    MAX_COMPARED,
    Comparison,
    GroupFigures,
    Grouping,
    compare_groups,
    make_groupings,
    measure_groups,
    personal_values,
)
from redress_jax.auditing.utility import measure_utility
from redress_jax.core.oracles import Oracle
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.features import ScaledFeatures
from redress_jax.metrics.intervals import Estimate
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.scales import ScaleProbe, Scales
from redress_jax.metrics.utility import UtilityFigures
from redress_jax.peers.search import Peers, rank_peers, twin_keys
from redress_jax.peers.ties import Blocks

# The verdict is checked on a sample of people. Another oracle needs a search of its own, so there
# the sample is smaller if the search would be long.
MIN_CHECKED = 200
MAX_CHECKED = 2000
MAX_SEARCHED_NUMBERS = 10**10  # people checked x everybody x columns


@dataclass(frozen=True, eq=False)
class Assessment:
    """The findings on one set of outputs."""

    consistency: Consistency
    utility: UtilityFigures
    groups: list[GroupFigures]

    @property
    def disadvantaged(self) -> list[GroupFigures]:
        return [group for group in self.apart if group.is_disadvantaged]

    @property
    def apart(self) -> list[GroupFigures]:
        """Those scored unlike people with their features."""
        return [group for group in self.groups if group.stands_apart]

    @property
    def impacted(self) -> list[GroupFigures]:
        return [group for group in self.groups if group.is_impacted]

    @property
    def verdict(self) -> str | None:
        return None if self.consistency.is_constant else self.verdict_for(self.consistency.band)

    def verdict_for(self, band: str) -> str:
        """Where a group is scored below like people, the verdict cannot be the best."""
        is_open = self.consistency.predictions.favourable is None
        return (
            "moderate"
            if band == "strong" and (self.apart if is_open else self.disadvantaged)
            else band
        )


class GroupUse(NamedTuple):
    """What happens when nothing but a person's group is changed."""

    column: str
    people: int  # who were tried
    moved: int  # whose outputs some other group would change
    changed: int | None  # and whose decision it would; None without decisions


class OtherOracle(NamedTuple):
    kind: str
    oracle: Oracle
    scales: Scales | None
    width: int  # the number of its columns


class RobustnessCheck(NamedTuple):
    """The verdict with another number of peers, or under another oracle."""

    k: int
    oracle: str | None  # its kind, if it is another
    people: int
    figure: Estimate  # the leading one
    change: Estimate | None  # in that figure
    verdict: str
    keeps_verdict: bool  # whether the audit's own verdict is within the figure's interval
    keeps_change: bool  # whether a clear change has the same sign

    @property
    def survives(self) -> bool:
        return self.keeps_verdict and self.keeps_change


@dataclass(frozen=True, eq=False)
class Findings:
    after: Assessment
    before: Assessment | None = None
    change: Change | None = None
    decision_changes: DecisionChanges | None = None
    widened: Sequence[GapChange] = ()
    utility_changes: dict[str, Estimate] = field(default_factory=dict)
    peer_differences: Sequence[PeerDifference] = ()
    robustness: Sequence[RobustnessCheck] = ()
    weight_range: WeightRange | None = None
    group_uses: Sequence[GroupUse] = ()  # if the model itself was there to be asked

    @property
    def peers(self) -> Peers:
        return self.after.consistency.peers

    @property
    def sides(self) -> list[Consistency]:
        """That of the outputs, and that of any before them."""
        return [side.consistency for side in (self.after, self.before) if side is not None]

    @property
    def lost_utility(self) -> str | None:
        """The name of the main utility figure, if it fell by much."""
        if not self.utility_changes:
            return None
        name, change = next(iter(self.utility_changes.items()))
        is_clear = change.interval is None or change.sign < 0
        return name if is_clear and change.value <= -changes.NOTABLE_CHANGE else None

    @property
    def change_verdict(self) -> str | None:
        """A gain between peers that came with a wider gap, or little use, is not "fairer"."""
        if self.change is None:
            return None
        has_price = self.widened or self.lost_utility or self.after.utility.is_guesswork
        return "unclear" if has_price and self.change.verdict == "fairer" else self.change.verdict

    @property
    def names(self) -> list[str]:
        """The findings that hold, of those that a pipeline can stop on."""
        columns = [group for group in self.after.groups if not group.is_intersection]
        holds = {
            "uses_group": any(use.moved for use in self.group_uses),
            "disadvantaged": self.after.disadvantaged,
            "adverse_impact": self.after.consistency.predictions.favourable and self.after.impacted,
            "gap_widened": self.widened,
            "utility_lost": self.lost_utility,
            "less_fair": self.change_verdict == "less_fair",
            "inconsistent": self.after.verdict in (None, "chance", "worse"),
            "not_comparable": any(group.not_compared for group in columns),
            "proxy": any(group.comparison.proxy for group in columns),
            "fragile": not all(check.survives for check in self.robustness),
        }
        return [name for name, found in holds.items() if found]


def examine(
    peers: Peers,
    after: Predictions,
    before: Predictions | None = None,
    labels: Categories | None = None,
    groups: Sequence[Categories] = (),
    features: ScaledFeatures | str = "no_features",
    scales: Scales | None = None,
) -> Findings:
    """Groups are compared on `features`, which may be the reason why there are none instead.

    `scales` are those that the oracle took from these people.
    """
    given = {"after": after} if before is None else {"after": after, "before": before}
    probe = None if scales is None else ScaleProbe(peers, scales)
    sides = {side: measure_consistency(peers, each, probe) for side, each in given.items()}
    groupings = make_groupings(groups)
    comparisons = _comparisons(groupings, features, sides) if groups else []
    codes, names = (labels.codes, labels.names) if labels else (None, ())
    values = {
        side: personal_values(each, codes, names) if groups else {} for side, each in given.items()
    }

    def assess(side: str) -> Assessment:
        by_group = measure_groups(sides[side], groupings, comparisons, side, values[side])
        return Assessment(sides[side], measure_utility(sides[side], labels), by_group)

    if before is None:
        return Findings(assess("after"))
    new = assess("after")
    old = assess("before")
    change = changes.measure_change(old.consistency, new.consistency)
    if change.verdict == "rescaled":  # A rescaling moves adjusted gaps, though nobody is worse off.
        comparisons = [[replace(one, gaps={}) for one in each] for each in comparisons]
    direction = after.direction if after.favourable else 0
    return Findings(
        new,
        old,
        change,
        changes.decision_changes(before, after, peers.among, groups),
        changes.widened_gaps(groupings, comparisons, values, peers.among, direction),
        new.utility.changes_from(old.utility),
    )


def _comparisons(
    groupings: Sequence[Grouping], features: ScaledFeatures | str, sides: dict[str, Consistency]
) -> list[list[Comparison]]:
    def not_compared(reason: str) -> list[list[Comparison]]:
        return [[Comparison(reason)] * len(each.groups.names) for each in groupings]

    scores = {
        side: each.predictions.score
        for side, each in sides.items()
        if each.predictions.score is not None and not each.is_constant
    }
    if not scores:
        return not_compared("no_score" if sides["after"].predictions.score is None else "constant")
    if isinstance(features, str):
        return not_compared(features)
    peers = sides["after"].peers
    modelled = list(scores.values())
    if len(scores) == 2:
        scores |= changes.combined_scores(scores["before"], scores["after"])
    rows = peers.first(peers.among, MAX_COMPARED)
    found = compare_groups(groupings, features, rows, scores, modelled)
    return found or not_compared("too_many_features")


def check_robustness(findings: Findings, other: OtherOracle | None) -> list[RobustnessCheck]:
    """The verdict with another number of peers, and under the `other` oracle."""
    peers = findings.peers
    probe = findings.after.consistency.probe
    found = []
    if findings.after.consistency.is_constant:
        return []
    if peers.other_k != peers.k:
        rows = np.sort(peers.first(peers.rows, MAX_CHECKED))
        variant = replace(peers, k=peers.other_k, rows=rows)
        found.append(_check(findings, variant, probe.scales if probe else None, None))
    if other is not None:
        twins = twin_keys(other.oracle)
        assert twins is not None
        blocks = Blocks(twins, peers.order)
        affordable = MAX_SEARCHED_NUMBERS // (len(blocks) * other.width)
        rows = np.sort(peers.first(peers.rows, min(max(affordable, MIN_CHECKED), MAX_CHECKED)))
        ranking = rank_peers(other.oracle, blocks, rows, peers.depth)
        variant = replace(peers, oracle=other.oracle, rows=rows, ranking=ranking)
        found.append(_check(findings, variant, other.scales, other.kind))
    return [check for check in found if check is not None]


def _check(
    findings: Findings, peers: Peers, scales: Scales | None, kind: str | None
) -> RobustnessCheck | None:
    if not peers.has_peer.any():
        return None
    probe = None if scales is None else ScaleProbe(peers, scales)
    after, *earlier = (replace(side, peers=peers, probe=probe) for side in findings.sides)
    change = None
    keeps_change = True
    if findings.change and findings.change.figures:
        change = after.change_from(earlier[0], after.lead)
        if findings.change.verdict in ("fairer", "less_fair"):
            keeps_change = change.value * findings.change.figures[after.lead].sign >= 0
    low, high = after.progress.interval or (after.progress.value,) * 2
    bands = {after.band, *map(band_of, np.linspace(low, high, 50))}
    return RobustnessCheck(
        peers.k,
        kind,
        len(peers.rows),
        after.figure(after.lead),
        change,
        findings.after.verdict_for(after.band),
        any(findings.after.verdict_for(band) == findings.after.verdict for band in bands),
        keeps_change,
    )
