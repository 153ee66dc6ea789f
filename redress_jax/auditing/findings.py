"""Everything that an audit finds, from arrays, and whether its verdict survives other peers.

`examine` assesses each set of outputs on peers, groups and utility, and compares the two if there
are two. `Findings.names` then says which findings hold. `check_robustness` measures the leading
figure again with another number of peers, and under another oracle.

The leading figure (`lead`) is the one that suits the kind of outputs. Its `progress` is how far it
lies on the way from shuffled outputs to perfect ones, and a `band` is a named stretch of that way.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from redress_jax.auditing.changes import (
    NOTABLE_CHANGE,
    Change,
    DecisionChanges,
    decision_changes,
    measure_change,
)
from redress_jax.auditing.comparison import Comparison
from redress_jax.auditing.consistency import Consistency, band_of, measure_consistency
from redress_jax.auditing.features import PeerDifference, WeightRange
from redress_jax.auditing.gap_changes import GapChange, combined_scores, widened_gaps
from redress_jax.auditing.groups import (
    MAX_COMPARED,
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
BAND_POINTS = 50  # An interval is tried at so many points, to find the verdicts that it reaches.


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
        has_direction = self.consistency.predictions.favourable is not None
        flagged_groups = self.disadvantaged if has_direction else self.apart
        return "moderate" if band == "strong" and flagged_groups else band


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
    after: Assessment  # of the audited outputs
    before: Assessment | None = None  # of earlier ones, if a change is audited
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
        """The consistency of the audited outputs, and then that of any earlier ones."""
        return [side.consistency for side in (self.after, self.before) if side is not None]

    @property
    def lost_utility(self) -> str | None:
        """The name of the main utility figure, if it fell by much."""
        if not self.utility_changes:
            return None
        name = next(iter(self.utility_changes))  # The main figure comes first.
        change = self.utility_changes[name]
        is_clear = change.interval is None or change.sign < 0
        is_large = change.value <= -NOTABLE_CHANGE
        return name if is_clear and is_large else None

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
        whole_groups = [group for group in self.after.groups if not group.is_intersection]
        has_direction = self.after.consistency.predictions.favourable is not None
        holds = {
            "uses_group": any(use.moved for use in self.group_uses),
            "disadvantaged": self.after.disadvantaged,
            "adverse_impact": has_direction and self.after.impacted,
            "gap_widened": self.widened,
            "utility_lost": self.lost_utility,
            "less_fair": self.change_verdict == "less_fair",
            "inconsistent": self.after.verdict in (None, "chance", "worse"),
            "not_comparable": any(group.not_compared for group in whole_groups),
            "proxy": any(group.comparison.proxy for group in whole_groups),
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
    outputs = {"after": after}
    if before is not None:
        outputs["before"] = before
    probe = None if scales is None else ScaleProbe(peers, scales)
    sides = {side: measure_consistency(peers, outputs[side], probe) for side in outputs}
    groupings = make_groupings(groups)
    comparisons = _comparisons(groupings, features, sides) if groups else []
    label_codes = labels.codes if labels else None
    label_names = labels.names if labels else ()

    values = {}
    assessments = {}
    for side, consistency in sides.items():
        values[side] = personal_values(outputs[side], label_codes, label_names) if groups else {}
        by_group = measure_groups(consistency, groupings, comparisons, side, values[side])
        utility = measure_utility(consistency, labels)
        assessments[side] = Assessment(consistency, utility, by_group)
    if before is None:
        return Findings(assessments["after"])

    new = assessments["after"]
    old = assessments["before"]
    change = measure_change(old.consistency, new.consistency)
    if change.verdict == "rescaled":  # A rescaling moves adjusted gaps, though nobody is worse off.
        comparisons = [_without_gaps(compared) for compared in comparisons]
    direction = after.direction if after.favourable else 0
    return Findings(
        after=new,
        before=old,
        change=change,
        decision_changes=decision_changes(before, after, peers.among, groups),
        widened=widened_gaps(groupings, comparisons, values, peers.among, direction),
        utility_changes=new.utility.changes_from(old.utility),
    )


def _comparisons(
    groupings: Sequence[Grouping], features: ScaledFeatures | str, sides: dict[str, Consistency]
) -> list[list[Comparison]]:
    """Every group's comparison with like people, or the reason why there is none."""
    scores = {}
    for side, consistency in sides.items():
        if consistency.predictions.score is not None and not consistency.is_constant:
            scores[side] = consistency.predictions.score
    if not scores:
        reason = "no_score" if sides["after"].predictions.score is None else "constant"
        return _not_compared(groupings, reason)
    if isinstance(features, str):
        return _not_compared(groupings, reason=features)

    modelled = list(scores.values())
    if len(scores) == 2:
        scores |= combined_scores(scores["before"], scores["after"])
    peers = sides["after"].peers
    rows = peers.first(peers.among, MAX_COMPARED)
    comparisons = compare_groups(groupings, features, rows, scores, modelled)
    return comparisons or _not_compared(groupings, "too_many_features")


def _not_compared(groupings: Sequence[Grouping], reason: str) -> list[list[Comparison]]:
    return [[Comparison(reason)] * len(grouping.groups.names) for grouping in groupings]


def _without_gaps(comparisons: Sequence[Comparison]) -> list[Comparison]:
    return [replace(comparison, gaps={}) for comparison in comparisons]


def check_robustness(findings: Findings, other: OtherOracle | None) -> list[RobustnessCheck]:
    """The verdict with another number of peers, and under the `other` oracle."""
    if findings.after.consistency.is_constant:
        return []
    peers = findings.peers
    checks = []
    if peers.other_k != peers.k:
        rows = np.sort(peers.first(peers.rows, MAX_CHECKED))
        other_peers = replace(peers, k=peers.other_k, rows=rows)
        probe = findings.after.consistency.probe
        scales = probe.scales if probe else None
        checks.append(_check(findings, other_peers, scales, kind=None))
    if other is not None:
        other_peers = _peers_under(other, peers)
        checks.append(_check(findings, other_peers, other.scales, other.kind))
    return [check for check in checks if check is not None]


def _peers_under(other: OtherOracle, peers: Peers) -> Peers:
    """The peers that another oracle gives to a sample of the audited people."""
    twins = twin_keys(other.oracle)
    assert twins is not None
    blocks = Blocks(twins, peers.order)
    affordable = MAX_SEARCHED_NUMBERS // (len(blocks) * other.width)
    count = min(max(affordable, MIN_CHECKED), MAX_CHECKED)
    rows = np.sort(peers.first(peers.rows, count))
    ranking = rank_peers(other.oracle, blocks, rows, peers.depth)
    return replace(peers, oracle=other.oracle, rows=rows, ranking=ranking)


def _check(
    findings: Findings, peers: Peers, scales: Scales | None, kind: str | None
) -> RobustnessCheck | None:
    """The verdict and the change among these other `peers`; None if nobody has one."""
    if not peers.has_peer.any():
        return None
    probe = None if scales is None else ScaleProbe(peers, scales)
    after = replace(findings.after.consistency, peers=peers, probe=probe)

    change = None
    keeps_change = True
    if findings.before and findings.change and findings.change.figures:
        before = replace(findings.before.consistency, peers=peers, probe=probe)
        change = after.change_from(before, after.lead)
        if findings.change.verdict in ("fairer", "less_fair"):
            audited_sign = findings.change.figures[after.lead].sign
            keeps_change = change.value * audited_sign >= 0

    likely_verdicts = {findings.after.verdict_for(band) for band in _likely_bands(after)}
    return RobustnessCheck(
        k=peers.k,
        oracle=kind,
        people=len(peers.rows),
        figure=after.figure(after.lead),
        change=change,
        verdict=findings.after.verdict_for(after.band),
        keeps_verdict=findings.after.verdict in likely_verdicts,
        keeps_change=keeps_change,
    )


def _likely_bands(consistency: Consistency) -> set[str]:
    """Its own band, and any other that the leading figure's interval reaches."""
    progress = consistency.progress
    low, high = progress.interval or (progress.value, progress.value)
    bands = {band_of(point) for point in np.linspace(low, high, BAND_POINTS)}
    return bands | {consistency.band}
