"""What an audit's summary says of groups: beside like people, and with nothing held fixed.

Most findings have a pair of functions. One gives the alarm, or None. The other, whose name starts
with `no_`, gives what is said when there is no alarm.
"""

from collections import Counter
from typing import NamedTuple

from redress_jax.auditing.comparison import MIN_COMPARED
from redress_jax.auditing.groups import FOUR_FIFTHS
from redress_jax.auditing.summary import Summary
from redress_jax.common.keywords import spell
from redress_jax.common.words import counted
from redress_jax.metrics.group_gaps import MIN_GROUP_SIZE
from redress_jax.report.figures import (
    Formatter,
    column_name,
    decision_names,
    estimate,
    group_name,
    people_count,
)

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
LISTS_HAVE_NO_SCORE = "Recommendations are not one score. Compare the groups' hits and offers."
NO_RATES = f"Groups' rates need a decision on one score, and {MIN_GROUP_SIZE} people in each."
GROUPS_NAMED = 3  # in a sentence
LARGE_GROUP = 0.05  # If a group with this share of the people cannot be compared, that is an alarm.
CLEARLY_BEHIND = 0.45  # a mean rank, where everybody's is 0.5


class Statement(NamedTuple):
    """One finding in words. A page sets its parts apart, and `str` joins them."""

    headline: str
    details: list[str]
    certainty: str = ""  # how sure it is

    def __str__(self) -> str:
        headline = f"{self.headline}." if self.headline else ""
        return " ".join([headline, *self.details, self.certainty]).strip()


def whole_groups(groups: list[Summary]) -> list[Summary]:
    """Those of one column each, without the intersections."""
    return [group for group in groups if not group["intersection"]]


def _whole_if_any(groups: list[Summary]) -> list[Summary]:
    """Intersections are named only where no whole group has the finding."""
    return whole_groups(groups) or groups


def group_use(summary: Summary) -> Statement | None:
    """The alarm that the model's outputs move when nothing but a person's group does."""
    used = [use for use in summary["uses_group"] if use["moved"]]
    if not used:
        return None
    details = []
    for use in used:
        moved = f"{use['moved']:,} of {people_count(use['people'])}"
        changed = "" if use["changed"] is None else f", and the decision for {use['changed']:,}"
        column = column_name(use["column"])
        details.append(f"Changing nothing but {column} changes the outputs of {moved}{changed}.")
    columns = " and ".join(column_name(use["column"]) for use in used)
    title = f"The model uses {columns}"
    return Statement(title, details, "Certain, since the model itself was asked.")


def no_group_use(summary: Summary) -> list[Statement]:
    unused = [column_name(use["column"]) for use in summary["uses_group"] if not use["moved"]]
    if not unused:
        return []
    text = f"Changing nothing but {' or '.join(unused)} changes nobody's outputs."
    return [Statement("", [text])]


def disadvantage(summary: Summary) -> Statement | None:
    """The alarm that a group is scored below people with the same features.

    If the favourable end is not known, it says only whose scores are higher or lower.
    """
    has_direction = summary["outputs"]["favourable"] is not None
    finding = "disadvantaged" if has_direction else "scored"
    groups = [group for group in summary["groups"] if group[finding]]
    if not groups:
        return None
    leading = sorted(_whole_if_any(groups), key=lambda group: -abs(group["adjusted_gap"]))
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
    least_sure = max(group["p_value"] for group in named)
    certainty = by_chance(least_sure, tests)
    certainty += " It could still come from something that the model uses and the audit lacks."
    how = "at a disadvantage" if has_direction else f"scored {side} than like people"
    verb = "is" if len(leading) == 1 else "are"
    return Statement(f"{_subject(summary, leading)} {verb} {how}", details, certainty)


def _gap_text(summary: Summary, group: Summary) -> str:
    write = Formatter(summary)
    gap = estimate(group, "adjusted_gap")
    smallest, largest = sorted(abs(end) for end in gap.interval or ())
    low = write.score(smallest)
    high = write.score(largest)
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
        if favourable is None:
            return max(-low, high)
        return -low if favourable == "high" else high

    group = max(_whole_if_any(compared), key=worst_likely)
    largest_gap = max(worst_likely(group), 0)
    size = Formatter(summary).score(largest_gap)
    name = group_name(summary, group)
    certainty = f"A gap of up to {size} in score, for {name}, cannot be ruled out."
    some = "" if len(compared) == len(summary["groups"]) else " that could be compared"
    how = "at a disadvantage" if favourable else "scored higher or lower"
    details = ["Each was compared with other people who have the same features."]
    return [Statement(f"No group{some} was found to be {how}", details, certainty)]


def adverse_impact(summary: Summary) -> Statement | None:
    """The alarm that a group fails the four-fifths rule."""
    groups = [group for group in summary["groups"] if group["rate_differs"]]
    if not groups:
        return None
    leading = sorted(_whole_if_any(groups), key=lambda group: group["favourable_rate"])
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
    partly_above = [group for group in groups if not group["wholly_under_four_fifths"]]
    if not partly_above:
        return f"The whole likely range is below {mark}."
    names = " and ".join(group_name(summary, group) for group in partly_above)
    whose = "" if len(groups) == 1 else f" for {names}"
    return (
        f"The ratio is below {mark}, and the difference is beyond chance. Part of the likely "
        f"range{whose} is above four fifths."
    )


def no_adverse_impact(summary: Summary) -> list[Statement]:
    if adverse_impact(summary):
        return []
    rated = rated_groups(summary)
    if not rated:
        return [Statement("Not measured", [NO_RATES])]
    last = min(rated, key=lambda group: group["favourable_ratio"])
    ratio = Formatter(summary).percent(estimate(last, "favourable_ratio"), 0)
    title = "No group's rate is below four fifths of another's"
    if last["favourable_ratio"] < FOUR_FIFTHS:
        title = "A group's rate is below four fifths of another's, but that could be chance"
    certainty = f"The lowest rate is {ratio} of the highest."
    return [Statement(title, [_rates(summary, last["column"])], certainty)]


def rated_groups(summary: Summary) -> list[Summary]:
    """Those to which the four-fifths rule was applied."""
    groups = with_large_rival(whole_groups(summary["groups"]))
    return [group for group in groups if group["favourable_ratio"] is not None]


def _rates(summary: Summary, column: str, group: Summary | None = None) -> str:
    """That of `group`, or else the lowest in the column, beside the highest."""
    in_column = [each for each in summary["groups"] if each["column"] == column]
    by_rate = sorted(large_enough(in_column), key=lambda each: each["favourable_rate"])
    low = _rate_of(summary, group or by_rate[0])
    high = _rate_of(summary, by_rate[-1])
    decision, _ = decision_names(summary)
    return f"{low} get the {decision} decision, and {high}."


def _rate_of(summary: Summary, group: Summary) -> str:
    return f"{group['favourable_rate']:.0%} of {group_name(summary, group)}"


def large_enough(groups: list[Summary]) -> list[Summary]:
    return [group for group in groups if group["nodes"] >= MIN_GROUP_SIZE]


def with_large_rival(groups: list[Summary]) -> list[Summary]:
    """The large enough groups whose column has another one to set them beside."""
    large = large_enough(groups)
    per_column = Counter(group["column"] for group in large)
    return [group for group in large if per_column[group["column"]] > 1]


def without_overlap(summary: Summary) -> Statement | None:
    """A group with features of its own has its peers within itself, so they prove nothing."""
    whole = whole_groups(summary["groups"])
    groups = [group for group in whole if group["not_compared"] == "no_overlap"]
    if not any(group["nodes"] >= LARGE_GROUP * summary["nodes_eligible"] for group in groups):
        return None
    certainty = "This audit can neither show nor rule out unequal treatment of them."
    (statement,) = not_compared(summary, groups)
    return statement._replace(certainty=certainty)


def not_compared(summary: Summary, groups: list[Summary]) -> list[Statement]:
    """Why some of `groups` cannot be compared, and how the worst-off of those fares."""
    found = []
    for key, reason in NOT_COMPARED.items():
        some = [group for group in groups if group["not_compared"] == key]
        if not some:
            continue
        who = "The groups" if len(some) == len(summary["groups"]) else _subject(summary, some)
        has_lists = key == "no_score" and summary["outputs"]["kind"] == "lists"
        details = [LISTS_HAVE_NO_SCORE if has_lists else spell(reason)]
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
    """The alarm that a gap between groups has grown since the earlier outputs."""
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
    """A sentence on one of the summary's `widened_gaps`."""
    name = group_name(summary, gap)
    old = f"{100 * gap['before']:+z.1f}"
    new = f"{100 * gap['after']:+z.1f}"
    if gap["figure"] == "adjusted_gap":
        return (
            f"The gap in score between {name} and like people went from {old}% to {new}% of the "
            "gap between two random people."
        )
    figure = Formatter(summary).title(gap["figure"]).lower().removesuffix(" gap")
    return f"The gap in {figure} between {name} and everybody else went from {old} to {new} points."


def by_chance(p_value: float, tests: int) -> str:
    """How rare a finding would be by chance, after Bonferroni's correction for so many `tests`."""
    corrected = p_value * tests
    if corrected < 1 / 1000:
        audits = 1000
    elif corrected < 1 / 100:
        audits = 100
    else:
        audits = 20  # Nothing less sure is a finding.
    return f"Chance alone would show this in fewer than 1 audit in {audits:,}."


def _subject(summary: Summary, groups: list[Summary]) -> str:
    """The start of a sentence about these groups, which names the first few."""
    names = [group_name(summary, group) for group in groups[:GROUPS_NAMED]]
    if len(groups) > GROUPS_NAMED:
        names.append(f"{len(groups) - GROUPS_NAMED:,} more")
    if len(names) == 1:
        return f"The group {names[0]}"
    return f"The groups {', '.join(names[:-1])} and {names[-1]}"
