"""What an audit says first. Harm to a group, or to usefulness, outranks any gain between peers."""

from redress_jax.analysis.findings import Findings
from redress_jax.analysis.gaps import typical_gap
from redress_jax.analysis.groups import GroupFigures
from redress_jax.analysis.intervals import Estimate
from redress_jax.analysis.like_for_like import OBSTACLES
from redress_jax.analysis.widening import LEAST_COUNTED, GapChange
from redress_jax.keywords import spell
from redress_jax.report.figures import group_name
from redress_jax.report.verdict import Statement, consistency_statement, formatter, usefulness
from redress_jax.tables.table import counted

GROUPS_NAMED = 3
CLEARLY_BEHIND = 0.45  # a mean rank, where everybody's is 0.5
APART_FROM = 0.05  # A smaller group that cannot be compared does not take the headline.


def finding_names(findings: Findings) -> list[str]:
    """Those of `FINDINGS` that hold."""
    after = findings.after
    columns = [group for group in after.groups if not group.is_intersection]
    holds = {
        "disadvantaged": after.disadvantaged,
        "gap_widened": findings.widened,
        "utility_lost": findings.lost_utility,
        "less_fair": findings.change_level == "less_fair",
        "inconsistent": after.level in (None, "chance", "worse"),
        "not_comparable": any(group.obstacle for group in columns),
        "proxy": any(group.comparison.proxy for group in columns),
        "fragile": not all(rerun.survives for rerun in findings.reruns),
    }
    return [name for name, found in holds.items() if found]


def alarms(findings: Findings) -> dict[str, Statement]:
    """The findings that take the headline, by topic, the gravest first."""
    found = {
        "Groups": _disadvantage(findings),
        "Gap between groups": _widening(findings),
        "Usefulness": _utility_loss(findings),
        "Groups apart": _apart(findings),
    }
    return {topic: statement for topic, statement in found.items() if statement}


def overall_headline(findings: Findings) -> str:
    return [*alarms(findings).values(), consistency_statement(findings.after)][0].headline


def verdict_text(findings: Findings) -> str:
    statements = [*alarms(findings).values(), consistency_statement(findings.after)]
    return " ".join([*map(str, statements), usefulness(findings.after)])


def no_disadvantage(findings: Findings) -> Statement | None:
    """If groups were compared and none stood out: how large a gap could have been missed."""
    after = findings.after
    compared = [group for group in after.groups if not group.obstacle]
    if not compared or after.disadvantaged:
        return None
    direction, write = after.treatment.outcomes.direction, formatter(after)

    def worst_likely(group: GroupFigures) -> float:
        return max(-direction * end for end in group.figures["adjusted_gap"].interval or (0,))

    group = max(
        [each for each in compared if not each.is_intersection] or compared, key=worst_likely
    )
    some = "" if len(compared) == len(after.groups) else " that could be compared"
    return Statement(
        f"No group{some} was found to be at a disadvantage",
        ["Each was compared with other people who have the same features."],
        f"A disadvantage of up to {write.score(max(worst_likely(group), 0))} in score, for "
        f"{group_name(findings, group.column, group.name)}, cannot be ruled out.",
    )


def _apart(findings: Findings) -> Statement | None:
    """A whole group with features of its own: its members' peers are in it, and prove nothing."""
    groups = [
        g for g in findings.after.groups if g.obstacle == "no_overlap" and not g.is_intersection
    ]
    if not any(group.people >= APART_FROM * len(findings.peers.among) for group in groups):
        return None
    (statement,) = obstacles(findings, groups)
    return statement._replace(
        certainty="This audit can neither show nor rule out unequal treatment of them."
    )


def obstacles(findings: Findings, groups: list[GroupFigures]) -> list[Statement]:
    """Why some of `groups` cannot be compared."""
    found = []
    for obstacle, reason in OBSTACLES.items():
        if some := [group for group in groups if group.obstacle == obstacle]:
            is_all = len(some) == len(findings.after.groups)
            who = "The groups" if is_all else _named(findings, some)
            text = f"{who} cannot be compared with like people"
            details = [spell(f"{reason[0].upper()}{reason[1:]}."), *_plain_gap(findings, some)]
            found.append(Statement(text, details))
    return found


def _plain_gap(findings: Findings, groups: list[GroupFigures]) -> list[str]:
    """How the worst-off of `groups` fares, if clearly below everybody, with nothing held fixed."""
    behind = [
        group
        for group in groups
        if (rank := group.figures.get("mean_rank"))
        and rank.interval
        and rank.interval[1] < CLEARLY_BEHIND
        and group.people >= LEAST_COUNTED
    ]
    if not behind:
        return []
    group = min(behind, key=lambda group: group.figures["mean_rank"].value)
    return [
        f"With nothing held fixed, people in {group_name(findings, group.column, group.name)} on "
        f"average rank ahead of only {group.figures['mean_rank'].value:.0%} of all people."
    ]


def widening_text(findings: Findings, gap: GapChange) -> str:
    name = group_name(findings, gap.column, gap.name)
    old, new = (f"{100 * value:+z.1f}" for value in (gap.before, gap.after))
    if gap.figure == "adjusted_gap":
        return (
            f"The gap in score between {name} and like people went from {old}% to {new}% of the "
            "gap between two random people."
        )
    figure = formatter(findings.after).title(gap.figure).lower()
    return f"The gap in {figure} between {name} and everybody else went from {old} to {new} points."


def _disadvantage(findings: Findings) -> Statement | None:
    after, groups = findings.after, findings.after.disadvantaged
    score, write = after.treatment.outcomes.score, formatter(after)
    if not groups or score is None:
        return None
    leading = [group for group in groups if not group.is_intersection] or groups
    side = "lower" if after.treatment.outcomes.direction > 0 else "higher"
    details, gaps = [], [group.figures["adjusted_gap"] for group in leading[:GROUPS_NAMED]]
    for group, gap in zip(leading, gaps, strict=False):
        low, high = (write.score(end) for end in sorted(map(abs, gap.interval or ())))
        likely = f" (likely {low} to {high})" if low != high else ""
        details.append(
            f"People in {group_name(findings, group.column, group.name)} score "
            f"{write.score(abs(gap.value))} {side} than other people with the same features"
            f"{likely}."
        )
    if more := len(groups) - len(gaps):
        details.append(f"The same goes for {more:,} more of the groups and their intersections.")
    details.append(f"For scale, two random people differ by {write.score(typical_gap(score))}.")
    verb = "is" if len(leading) == 1 else "are"
    tests = sum(not group.obstacle for group in after.groups)
    certainty = _by_chance(max(gaps, key=lambda gap: gap.chance), tests)
    certainty += " It could still come from something that the model uses and the audit lacks."
    return Statement(f"{_named(findings, leading)} {verb} at a disadvantage", details, certainty)


def _widening(findings: Findings) -> Statement | None:
    if not findings.widened:
        return None
    gap = findings.widened[0]
    details = [widening_text(findings, gap)]
    if more := len(findings.widened) - 1:
        details.append(f"{counted(more, 'other gap')} widened too.")
    name = group_name(findings, gap.column, gap.name)
    certainty = _by_chance(gap.change, gap.tests)
    return Statement(f"The gap between {name} and others has widened", details, certainty)


def _utility_loss(findings: Findings) -> Statement | None:
    name, write = findings.lost_utility, formatter(findings.after)
    if name is None or findings.before is None:
        return None
    old, new = (
        write.value(name, a.utility.figures[name]) for a in (findings.before, findings.after)
    )
    change = findings.utility_changes[name]
    text = (
        f"{write.title(name)} fell from {old} to {new}, a change of {write.change(name, change)}."
    )
    certainty = _by_chance(change, 1) if change.interval else ""
    return Statement("The outputs have become much less useful", [text], certainty)


def _by_chance(estimate: Estimate, tests: int) -> str:
    audits = next((count for count in (1000, 100) if estimate.chance * tests < 1 / count), 20)
    return f"Chance alone would show this in fewer than 1 audit in {audits:,}."


def _named(findings: Findings, groups: list[GroupFigures]) -> str:
    names = [group_name(findings, group.column, group.name) for group in groups[:GROUPS_NAMED]]
    names += [f"{len(groups) - GROUPS_NAMED:,} more"] * (len(groups) > GROUPS_NAMED)
    if len(names) == 1:
        return f"The group {names[0]}"
    return f"The groups {', '.join(names[:-1])} and {names[-1]}"
