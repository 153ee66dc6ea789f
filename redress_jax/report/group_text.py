"""What an audit's summary says of groups: beside like people, and with nothing held fixed."""

from typing import NamedTuple

from redress_jax.auditing.comparison import MIN_COMPARED
from redress_jax.auditing.groups import FOUR_FIFTHS
from redress_jax.auditing.summary import Summary
from redress_jax.keywords import spell
from redress_jax.metrics.group_gaps import MIN_GROUP_SIZE
from redress_jax.report.figures import (
    Formatter,
    column_name,
    decision_names,
    estimate,
    group_name,
    people_count,
)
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
LARGE_GROUP = 0.05  # If a group with this share of the people cannot be compared, that is an alarm.
CLEARLY_BEHIND = 0.45  # a mean rank, where everybody's is 0.5


class Statement(NamedTuple):
    headline: str
    details: list[str]
    certainty: str = ""  # how sure it is

    def __str__(self) -> str:
        headline = f"{self.headline}." if self.headline else ""
        return " ".join([headline, *self.details, self.certainty]).strip()


def whole_groups(groups: list[Summary]) -> list[Summary]:
    """Those of one column each, without the intersections."""
    return [group for group in groups if not group["intersection"]]


def group_use(summary: Summary) -> Statement | None:
    used = [use for use in summary["uses_group"] if use["moved"]]
    if not used:
        return None
    details = []
    for use in used:
        moved = f"{use['moved']:,} of {people_count(use['people'])}"
        changed = "" if use["changed"] is None else f", and the decision for {use['changed']:,}"
        column = column_name(use["column"])
        details.append(f"Changing nothing but {column} changes the outputs of {moved}{changed}.")
    title = f"The model uses {' and '.join(column_name(use['column']) for use in used)}"
    return Statement(title, details, "Certain, since the model itself was asked.")


def no_group_use(summary: Summary) -> list[Statement]:
    unused = [column_name(use["column"]) for use in summary["uses_group"] if not use["moved"]]
    text = f"Changing nothing but {' or '.join(unused)} changes nobody's outputs."
    return [Statement("", [text])] if unused else []


def disadvantage(summary: Summary) -> Statement | None:
    """If the favourable end is not known, it says only whose scores are higher or lower."""
    knows_end = summary["outputs"]["favourable"] is not None
    groups = [g for g in summary["groups"] if g["disadvantaged" if knows_end else "scored"]]
    if not groups:
        return None
    leading = sorted(whole_groups(groups) or groups, key=lambda group: -abs(group["adjusted_gap"]))
    side = "higher" if any(group["scored"] == "higher" for group in leading) else "lower"
    leading = [group for group in leading if group["scored"] == side]
    named = leading[:GROUPS_NAMED]

    details = [_gap_text(summary, group) for group in named]
    more = sum(group["scored"] == side for group in groups) - len(named)
    if more:
        details.append(f"The same goes for {more:,} more of the groups and their intersections.")
    typical = Formatter(summary).score(summary["outputs"]["typical_gap"])
    details.append(f"For scale, two random people differ by {typical}.")
    tests = sum(not group["not_compared"] for group in summary["groups"])
    certainty = by_chance(max(group["p_value"] for group in named), tests)
    certainty += " It could still come from something that the model uses and the audit lacks."
    how = "at a disadvantage" if knows_end else f"scored {side} than like people"
    verb = "is" if len(leading) == 1 else "are"
    return Statement(f"{_subject(summary, leading)} {verb} {how}", details, certainty)


def _gap_text(summary: Summary, group: Summary) -> str:
    write = Formatter(summary)
    gap = estimate(group, "adjusted_gap")
    low, high = (write.score(end) for end in sorted(map(abs, gap.interval or ())))
    likely = f" (likely {low} to {high})" if low != high else ""
    return (
        f"People in {group_name(summary, group)} score {write.score(abs(gap.value))} "
        f"{group['scored']} than other people with the same features{likely}."
    )


def no_disadvantage(summary: Summary) -> list[Statement]:
    """If groups were compared and none stood out: how large a gap could have been missed."""
    compared = [group for group in summary["groups"] if not group["not_compared"]]
    if not compared or disadvantage(summary):
        return []
    favourable = summary["outputs"]["favourable"]

    def worst_likely(group: Summary) -> float:
        low, high = estimate(group, "adjusted_gap").interval or (0, 0)
        return {"high": -low, "low": high, None: max(-low, high)}[favourable]

    group = max(whole_groups(compared) or compared, key=worst_likely)
    size = Formatter(summary).score(max(worst_likely(group), 0))
    name = group_name(summary, group)
    certainty = f"A gap of up to {size} in score, for {name}, cannot be ruled out."
    some = "" if len(compared) == len(summary["groups"]) else " that could be compared"
    how = "at a disadvantage" if favourable else "scored higher or lower"
    details = ["Each was compared with other people who have the same features."]
    return [Statement(f"No group{some} was found to be {how}", details, certainty)]


def adverse_impact(summary: Summary) -> Statement | None:
    groups = [group for group in summary["groups"] if group["rate_differs"]]
    if not groups:
        return None
    leading = sorted(whole_groups(groups) or groups, key=lambda group: group["favourable_rate"])
    caution = "This holds nothing fixed, so it is a reason to look, and not a verdict."
    if not summary["outputs"]["favourable"]:
        details = [_rates(summary, leading[0]["column"]), caution]
        certainty = "Whichever decision is the good one, the groups get it at clearly unlike rates."
        return Statement("Decisions differ widely between groups", details, certainty)
    named = leading[:GROUPS_NAMED]
    details = []
    for group in named:
        ratio = Formatter(summary).percent(estimate(group, "favourable_ratio"), 0)
        details.append(f"{_rates(summary, group['column'], group)} That is {ratio} as often.")
    verb = "gets" if len(leading) == 1 else "get"
    title = f"{_subject(summary, leading)} {verb} the favourable decision much less often"
    return Statement(title, [*details, caution], _impact_certainty(summary, named))


def _impact_certainty(summary: Summary, groups: list[Summary]) -> str:
    mark = "four fifths, the usual mark of adverse impact"
    partly = [group_name(summary, g) for g in groups if not g["wholly_under_four_fifths"]]
    if not partly:
        return f"The whole likely range is below {mark}."
    whose = "" if len(groups) == 1 else f" for {' and '.join(partly)}"
    return (
        f"The ratio is below {mark}, and the difference is beyond chance. Part of the likely "
        f"range{whose} is above four fifths."
    )


def no_adverse_impact(summary: Summary) -> list[Statement]:
    if adverse_impact(summary):
        return []
    rated = [g for g in whole_groups(summary["groups"]) if g["favourable_ratio"] is not None]
    rated = [group for group in rated if group["nodes"] >= MIN_GROUP_SIZE]
    if len(rated) < 2:
        reason = f"It takes a decision on one score, and two groups of {MIN_GROUP_SIZE} people."
        return [Statement("Not measured", [reason])]
    last = min(rated, key=lambda group: group["favourable_ratio"])
    ratio = Formatter(summary).percent(estimate(last, "favourable_ratio"), 0)
    title = "No group's rate is below four fifths of another's"
    if last["favourable_ratio"] < FOUR_FIFTHS:
        title = "A group's rate is below four fifths of another's, but that could be chance"
    certainty = f"The lowest rate is {ratio} of the highest."
    return [Statement(title, [_rates(summary, last["column"])], certainty)]


def _rates(summary: Summary, column: str, group: Summary | None = None) -> str:
    """That of `group`, or else the lowest in the column, beside the highest."""
    groups = [g for g in summary["groups"] if g["column"] == column]
    groups = [g for g in groups if g["nodes"] >= MIN_GROUP_SIZE]
    groups.sort(key=lambda each: each["favourable_rate"])
    low, high = (
        f"{each['favourable_rate']:.0%} of {group_name(summary, each)}"
        for each in (group or groups[0], groups[-1])
    )
    return f"{low} get the {decision_names(summary)[0]} decision, and {high}."


def without_overlap(summary: Summary) -> Statement | None:
    """A group with features of its own has its peers within itself, so they prove nothing."""
    groups = [g for g in whole_groups(summary["groups"]) if g["not_compared"] == "no_overlap"]
    if not any(group["nodes"] >= LARGE_GROUP * summary["nodes_eligible"] for group in groups):
        return None
    certainty = "This audit can neither show nor rule out unequal treatment of them."
    return not_compared(summary, groups)[0]._replace(certainty=certainty)


def not_compared(summary: Summary, groups: list[Summary]) -> list[Statement]:
    """Why some of `groups` cannot be compared, and how the worst-off of those fares."""
    found = []
    for key, reason in NOT_COMPARED.items():
        some = [group for group in groups if group["not_compared"] == key]
        if not some:
            continue
        who = "The groups" if len(some) == len(summary["groups"]) else _subject(summary, some)
        details = [spell(reason)]
        behind = [group for group in some if _ranks_clearly_behind(group)]
        if behind and summary["outputs"]["favourable"]:
            worst = min(behind, key=lambda group: group["mean_rank"])
            details.append(
                f"With nothing held fixed, people in {group_name(summary, worst)} on average rank "
                f"ahead of only {worst['mean_rank']:.0%} of all people."
            )
        found.append(Statement(f"{who} cannot be compared with like people", details))
    return found


def _ranks_clearly_behind(group: Summary) -> bool:
    _, highest = group["intervals"].get("mean_rank", (0, 1))
    return highest < CLEARLY_BEHIND and group["nodes"] >= MIN_GROUP_SIZE


def widening(summary: Summary) -> Statement | None:
    gaps = summary["change"]["widened_gaps"] if summary["change"] else []
    if not gaps:
        return None
    surest = gaps[0]
    details = [widening_text(summary, surest)]
    if len(gaps) > 1:
        details.append(f"{counted(len(gaps) - 1, 'other gap')} widened too.")
    title = f"The gap between {group_name(summary, surest)} and others has widened"
    return Statement(title, details, by_chance(surest["p_value"], surest["tests"]))


def widening_text(summary: Summary, gap: Summary) -> str:
    name = group_name(summary, gap)
    old, new = (f"{100 * gap[side]:+z.1f}" for side in ("before", "after"))
    if gap["figure"] == "adjusted_gap":
        return (
            f"The gap in score between {name} and like people went from {old}% to {new}% of the "
            "gap between two random people."
        )
    figure = Formatter(summary).title(gap["figure"]).lower().removesuffix(" gap")
    return f"The gap in {figure} between {name} and everybody else went from {old} to {new} points."


def by_chance(p_value: float, tests: int) -> str:
    audits = next((count for count in (1000, 100) if p_value * tests < 1 / count), 20)
    return f"Chance alone would show this in fewer than 1 audit in {audits:,}."


def _subject(summary: Summary, groups: list[Summary]) -> str:
    names = [group_name(summary, group) for group in groups[:GROUPS_NAMED]]
    if len(groups) > GROUPS_NAMED:
        names.append(f"{len(groups) - GROUPS_NAMED:,} more")
    if len(names) == 1:
        return f"The group {names[0]}"
    return f"The groups {', '.join(names[:-1])} and {names[-1]}"
