"""Everything that an audit finds, from arrays: the figures, utility, groups and any change."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from redress_jax.analysis.closeness import Closeness
from redress_jax.analysis.comparison import Change, is_large_loss, measure_change, utility_changes
from redress_jax.analysis.flips import Flips, count_flips
from redress_jax.analysis.group_rates import personal_values
from redress_jax.analysis.groupings import Grouping, make_groupings
from redress_jax.analysis.groups import GroupFigures, measure_groups
from redress_jax.analysis.intervals import Estimate
from redress_jax.analysis.like_for_like import MAX_COMPARED, LikeForLike, compare_groups
from redress_jax.analysis.outcomes import Outcomes, UtilityFigures
from redress_jax.analysis.peers import Peers
from redress_jax.analysis.robustness import Rerun
from redress_jax.analysis.traits import Traits
from redress_jax.analysis.treatment import Treatment, measure_treatment, verdict_of
from redress_jax.analysis.utility import measure_utility, unchecked
from redress_jax.analysis.widening import GapChange, combined_scores, widened_gaps
from redress_jax.tables.labels import Categories


@dataclass(frozen=True, eq=False)
class Assessment:
    """The findings on one set of outputs."""

    treatment: Treatment
    utility: UtilityFigures
    groups: list[GroupFigures]

    @property
    def disadvantaged(self) -> list[GroupFigures]:
        """Whole columns' groups first, and the largest gap first."""
        return sorted(
            (group for group in self.groups if group.is_disadvantaged),
            key=lambda group: (group.is_intersection, -abs(group.figures["adjusted_gap"].value)),
        )

    @property
    def level(self) -> str | None:
        """The verdict."""
        if self.treatment.is_constant:
            return None
        return verdict_of(self.treatment.band, bool(self.disadvantaged))


@dataclass(frozen=True, eq=False)
class Findings:
    after: Assessment
    before: Assessment | None = None
    change: Change | None = None
    flips: Flips | None = None  # None without decisions to compare
    widened: Sequence[GapChange] = ()
    utility_changes: dict[str, Estimate] = field(default_factory=dict)
    closeness: Sequence[Closeness] = ()
    reruns: Sequence[Rerun] = ()

    @property
    def peers(self) -> Peers:
        return self.after.treatment.peers

    @property
    def lost_utility(self) -> str | None:
        """The main utility figure, if it fell by much."""
        name = next(iter(self.utility_changes), None)
        return name if name and is_large_loss(self.utility_changes[name]) else None

    @property
    def change_level(self) -> str | None:
        """A gain between peers that came with a wider gap, or at a high price, is not "fairer"."""
        if self.change is None:
            return None
        is_bought = self.change.finding == "fairer" and (self.widened or self.lost_utility)
        return "unclear" if is_bought else self.change.finding


def examine(
    peers: Peers,
    after: Outcomes,
    before: Outcomes | None = None,
    labels: Categories | None = None,
    groups: Sequence[Categories] = (),
    traits: Traits | str = "no_features",
) -> Findings:
    """`traits` are what groups are compared on, or else the obstacle to that."""
    given = {"after": after} if before is None else {"after": after, "before": before}
    treatments = {side: measure_treatment(peers, outcomes) for side, outcomes in given.items()}
    groupings = make_groupings(groups)
    comparisons = _comparisons(groupings, traits, treatments)
    codes, names = (labels.codes, labels.names) if labels else (None, ())
    values = {
        side: personal_values(outcomes, codes, names) if groups else {}
        for side, outcomes in given.items()
    }

    def assess(side: str) -> Assessment:
        treatment = treatments[side]
        by_group = measure_groups(treatment, groupings, comparisons, side, values[side])
        return Assessment(treatment, _utility(treatment, labels), by_group)

    if before is None:
        return Findings(assess("after"))
    new, old = assess("after"), assess("before")
    flips = count_flips(before, after, peers.among)
    change = measure_change(old.treatment, new.treatment)
    if change.finding == "rescaled":  # A curve through the same order widens nothing but itself.
        comparisons = [[replace(one, gaps={}) for one in each] for each in comparisons]
    both = values["before"], values["after"]
    return Findings(
        new,
        old,
        change,
        flips and flips.by(groups, peers.among),
        widened_gaps(groupings, comparisons, both, peers.among, after.direction),
        utility_changes(old.utility, new.utility),
    )


def _utility(treatment: Treatment, labels: Categories | None) -> UtilityFigures:
    if treatment.outcomes.utility is not None:
        return treatment.outcomes.utility
    if labels is None:
        return unchecked("no labels were given (`label`)")
    return measure_utility(treatment, labels.codes, labels.names)


def _comparisons(
    groupings: Sequence[Grouping], traits: Traits | str, treatments: dict[str, Treatment]
) -> list[list[LikeForLike]]:
    after, found = treatments["after"], None
    scores = {
        side: score
        for side, treatment in treatments.items()
        if (score := treatment.outcomes.score) is not None and not treatment.is_constant
    }
    if not scores:
        obstacle = "no_score" if after.outcomes.score is None else "constant"
    elif isinstance(traits, str):
        obstacle = traits
    else:
        obstacle, modelled = "too_many_features", list(scores.values())
        if len(scores) == 2:
            scores |= combined_scores(scores["before"], scores["after"])
        rows = after.peers.first(after.peers.among, MAX_COMPARED)
        found = compare_groups(groupings, traits, rows, scores, modelled) if groupings else []
    return found or [[LikeForLike(obstacle)] * len(each.groups.names) for each in groupings]
