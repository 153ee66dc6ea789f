"""What an audit says of groups: beside like people, and with nothing held fixed."""

from typing import NamedTuple

from redress_jax.auditing.changes import GapChange
from redress_jax.auditing.findings import Findings
from redress_jax.auditing.groups import MIN_COMPARED, MIN_GROUP_SIZE, GroupFigures
from redress_jax.keywords import spell
from redress_jax.metrics.gaps import typical_gap
from redress_jax.metrics.intervals import Estimate
from redress_jax.report.figures import Formatter, column_name, group_name, people_count
from redress_jax.words import counted

NOT_COMPARED = {
    "no_score": "The outputs are not one score (choose a class with `positive`).",
    "constant": "Everybody has the same score.",
    "no_features": "There are no features to say who is alike (pass `nodes`).",
    "too_many_features": "There are too many features for this number of people (choose some "
    "with `oracle_columns`).",
    "too_few": f"It takes {MIN_COMPARED} people in a group, and as many outside it.",
    "no_overlap": "Hardly anybody in another group has the same features.",
    "misfit": "A gap shows, but score and membership both follow the features in ways that the "
    "comparison catches only in part, and what it misses could explain that gap.",
}
GROUPS_NAMED = 3  # in a sentence


class Statement(NamedTuple):
    headline: str
    details: list[str]
    certainty: str = ""  # how sure it is

    def __str__(self) -> str:
        headline = f"{self.headline}." if self.headline else ""
        return " ".join([headline, *self.details, self.certainty]).strip()


def group_use(findings: Findings) -> Statement | None:
    if not (used := [use for use in findings.group_uses if use.moved]):
        return None
    details = [
        f"Changing nothing but {column_name(use.column)} changes the outputs of {use.moved:,} of "
        + people_count(use.people)
        + ("." if use.changed is None else f", and the decision for {use.changed:,}.")
        for use in used
    ]
    title = f"The model uses {' and '.join(column_name(use.column) for use in used)}"
    return Statement(title, details, "Certain, since the model itself was asked.")


def no_group_use(findings: Findings) -> list[Statement]:
    unused = [column_name(use.column) for use in findings.group_uses if not use.moved]
    text = f"Changing nothing but {' or '.join(unused)} changes nobody's outputs."
    return [Statement("", [text])] if unused else []


def disadvantage(findings: Findings) -> Statement | None:
    """If the favourable end is not known, it says only whose scores are higher or lower."""
    after, predictions = findings.after, findings.after.consistency.predictions
    groups = after.disadvantaged if predictions.favourable else after.apart
    if not groups or predictions.score is None:
        return None
    leading = [group for group in groups if not group.is_intersection] or groups
    sign = max(group.stands_apart for group in leading)
    groups, leading = ([g for g in each if g.stands_apart == sign] for each in (groups, leading))
    side, write = "higher" if sign > 0 else "lower", Formatter.of(after)
    details, gaps = [], [group.figures["adjusted_gap"] for group in leading[:GROUPS_NAMED]]
    for group, gap in zip(leading, gaps, strict=False):
        low, high = (write.score(end) for end in sorted(map(abs, gap.interval or ())))
        likely = f" (likely {low} to {high})" if low != high else ""
        details.append(
            f"People in {_name(findings, group)} score {write.score(abs(gap.value))} {side} than "
            f"other people with the same features{likely}."
        )
    if more := len(groups) - len(gaps):
        details.append(f"The same goes for {more:,} more of the groups and their intersections.")
    typical = write.score(typical_gap(predictions.score))
    details.append(f"For scale, two random people differ by {typical}.")
    tests = sum(not group.not_compared for group in after.groups)
    certainty = by_chance(max(gaps, key=lambda gap: gap.p_value), tests)
    certainty += " It could still come from something that the model uses and the audit lacks."
    how = "at a disadvantage" if predictions.favourable else f"scored {side} than like people"
    verb = "is" if len(leading) == 1 else "are"
    return Statement(f"{_subject(findings, leading)} {verb} {how}", details, certainty)


def no_disadvantage(findings: Findings) -> list[Statement]:
    """If groups were compared and none stood out: how large a gap could have been missed."""
    after, predictions = findings.after, findings.after.consistency.predictions
    compared = [group for group in after.groups if not group.not_compared]
    if not compared or disadvantage(findings):
        return []

    def worst_likely(group: GroupFigures) -> float:
        ends = group.figures["adjusted_gap"].interval or (0,)
        return max(-predictions.direction * e if predictions.favourable else abs(e) for e in ends)

    group = max([g for g in compared if not g.is_intersection] or compared, key=worst_likely)
    some = "" if len(compared) == len(after.groups) else " that could be compared"
    certainty = (
        f"A gap of up to {Formatter.of(after).score(max(worst_likely(group), 0))} in score, for "
        f"{_name(findings, group)}, cannot be ruled out."
    )
    how = "at a disadvantage" if predictions.favourable else "scored higher or lower"
    details = ["Each was compared with other people who have the same features."]
    return [Statement(f"No group{some} was found to be {how}", details, certainty)]


def adverse_impact(findings: Findings) -> Statement | None:
    after, groups = findings.after, findings.after.impacted
    if not groups:
        return None
    leading = [group for group in groups if not group.is_intersection] or groups
    caution = "This holds nothing fixed, so it is a reason to look, and not a verdict."
    if not after.consistency.predictions.favourable:
        details = [_rates(findings, leading[0].column), caution]
        certainty = "Whichever decision is the good one, the groups get it at clearly unlike rates."
        return Statement("Decisions differ widely between groups", details, certainty)
    details = [
        f"{_rates(findings, group.column, group)} That is "
        f"{Formatter.of(after).percent(group.figures['favourable_ratio'], 0)} as often."
        for group in leading[:GROUPS_NAMED]
    ]
    verb = "gets" if len(leading) == 1 else "get"
    return Statement(
        f"{_subject(findings, leading)} {verb} the favourable decision much less often",
        [*details, caution],
        "The whole likely range is below four fifths, the usual mark of adverse impact.",
    )


def no_adverse_impact(findings: Findings) -> list[Statement]:
    after = findings.after
    rated = [g for g in after.groups if "favourable_ratio" in g.figures and not g.is_intersection]
    rated = [group for group in rated if group.people >= MIN_GROUP_SIZE]
    if after.impacted:
        return []
    if len(rated) < 2:
        reason = f"It takes a decision on one score, and two groups of {MIN_GROUP_SIZE} people."
        return [Statement("Not measured", [reason])]
    last = min(rated, key=lambda group: group.figures["favourable_ratio"].value)
    ratio = Formatter.of(after).percent(last.figures["favourable_ratio"], 0)
    certainty = f"The lowest rate is {ratio} of the highest."
    title = "No group's rate is clearly below four fifths of another's"
    return [Statement(title, [_rates(findings, last.column)], certainty)]


def _rates(findings: Findings, column: str, group: GroupFigures | None = None) -> str:
    """That of `group`, or else the lowest in the column, beside the highest."""
    groups = [g for g in findings.after.groups if g.column == column]
    groups = [g for g in groups if g.people >= MIN_GROUP_SIZE]
    groups.sort(key=lambda each: each.figures["favourable_rate"].value)
    low, high = (
        f"{each.figures['favourable_rate'].value:.0%} of {_name(findings, each)}"
        for each in (group or groups[0], groups[-1])
    )
    return f"{low} get the {findings.after.consistency.predictions.ends[0]} decision, and {high}."


def without_overlap(findings: Findings) -> Statement | None:
    """A group with features of its own has its peers within itself, so they prove nothing.

    That is an alarm if the group holds at least 5% of the people.
    """
    groups = [g for g in findings.after.groups if not g.is_intersection]
    groups = [g for g in groups if g.not_compared == "no_overlap"]
    if not any(group.people >= 0.05 * len(findings.peers.among) for group in groups):
        return None
    certainty = "This audit can neither show nor rule out unequal treatment of them."
    return not_compared(findings, groups)[0]._replace(certainty=certainty)


def not_compared(findings: Findings, groups: list[GroupFigures]) -> list[Statement]:
    """Why some of `groups` cannot be compared, and how the worst-off of those fares."""
    found = []
    for key, reason in NOT_COMPARED.items():
        if not (some := [group for group in groups if group.not_compared == key]):
            continue
        who = "The groups" if len(some) == len(findings.after.groups) else _subject(findings, some)
        details = [spell(reason)]
        behind = [group for group in some if _ranks_clearly_behind(group)]
        if behind and findings.after.consistency.predictions.favourable:
            worst = min(behind, key=lambda group: group.figures["mean_rank"].value)
            details.append(
                f"With nothing held fixed, people in {_name(findings, worst)} on average rank "
                f"ahead of only {worst.figures['mean_rank'].value:.0%} of all people."
            )
        found.append(Statement(f"{who} cannot be compared with like people", details))
    return found


def _ranks_clearly_behind(group: GroupFigures) -> bool:
    """Whether its mean rank is surely 5 points or more below everybody's, which is 50%."""
    rank = group.figures.get("mean_rank")
    is_behind = rank is not None and rank.interval is not None and rank.interval[1] < 0.45
    return is_behind and group.people >= MIN_GROUP_SIZE


def widening(findings: Findings) -> Statement | None:
    if not findings.widened:
        return None
    gap = findings.widened[0]
    details = [widening_text(findings, gap)]
    if more := len(findings.widened) - 1:
        details.append(f"{counted(more, 'other gap')} widened too.")
    title = f"The gap between {_name(findings, gap)} and others has widened"
    return Statement(title, details, by_chance(gap.change, gap.tests))


def widening_text(findings: Findings, gap: GapChange) -> str:
    name = _name(findings, gap)
    old, new = (f"{100 * value:+z.1f}" for value in (gap.before, gap.after))
    if gap.figure == "adjusted_gap":
        return (
            f"The gap in score between {name} and like people went from {old}% to {new}% of the "
            "gap between two random people."
        )
    figure = (
        Formatter.of(findings.after)
        .title(gap.figure)
        .lower()
        .replace("calibration gap", "calibration")
    )
    return f"The gap in {figure} between {name} and everybody else went from {old} to {new} points."


def by_chance(estimate: Estimate, tests: int) -> str:
    audits = next((count for count in (1000, 100) if estimate.p_value * tests < 1 / count), 20)
    return f"Chance alone would show this in fewer than 1 audit in {audits:,}."


def _name(findings: Findings, group: GroupFigures | GapChange) -> str:
    return group_name(findings, group.column, group.name)


def _subject(findings: Findings, groups: list[GroupFigures]) -> str:
    names = [_name(findings, group) for group in groups[:GROUPS_NAMED]]
    if rest := len(groups[GROUPS_NAMED:]):
        names.append(f"{rest:,} more")
    if len(names) == 1:
        return f"The group {names[0]}"
    return f"The groups {', '.join(names[:-1])} and {names[-1]}"
