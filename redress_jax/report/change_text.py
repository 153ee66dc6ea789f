"""What an audit's summary says of a change: in fairness, in usefulness and in decisions."""

from redress_jax.auditing.summary import Summary
from redress_jax.report.figures import Formatter, estimate, group_name, people_count
from redress_jax.report.group_text import Statement, by_chance

CHANGES = {
    "fairer": "Fairer than {}",
    "less_fair": "Less fair than {}",
    "unclear": "No clear change in fairness",
    "rescaled": "No change in fairness: the scores keep everybody in the same order",
    "constant": "No comparison: one set of outputs is the same for everybody",
}
MOVES_NAMED = 4  # between classes, in a sentence
GROUPS_LISTED = 20  # in a list or a chart. The others are in summary.json.


def change_statement(summary: Summary, before_name: str) -> Statement | None:
    """The verdict on the change, with its figures; None without earlier outputs."""
    change = summary["change"]
    if change is None:
        return None
    details = _fairness_details(summary)
    utilities = changed_utilities(summary)
    if utilities:
        main = utilities[0]
        details.append(f"{Formatter(summary).title(main)} went {_utility_move(summary, main)}.")
    if change["decisions"]:
        details.append(f"The decision changed for {_whom(summary, change['decisions'])}.")
    title = _title(summary).format(before_name.lower())
    return Statement(title, details)


def _fairness_details(summary: Summary) -> list[str]:
    """How the leading figure moved, and how much of that is rescaling."""
    change = summary["change"]
    verdict = change["verdict_of_peers"]
    if verdict == "constant":
        return []
    if verdict == "rescaled":
        return ["Rescaling, squashing, flattening or rounding does not count as a gain."]
    write = Formatter(summary)
    lead = summary["leading_figure"]
    old = write.value(lead, summary["before"][lead])
    new = write.value(lead, summary[lead])
    moved = write.change(lead, estimate(change, lead))
    details = [f"{write.title(lead)} went from {old} to {new}, a change of {moved}."]
    rescaling_matters = verdict == "unclear" or change["mostly_rescaling"]
    if rescaling_matters and change["without_rescaling"] is not None:
        remainder = write.change(lead, estimate(change, "without_rescaling"))
        details.append(f"Without what is mere rescaling, it is {remainder}.")
    return details


def _utility_move(summary: Summary, name: str) -> str:
    """As in "from 81.0% to 79.5%"."""
    write = Formatter(summary)
    old = write.value(name, summary["before"]["utility"][name])
    new = write.value(name, summary["utility"][name])
    return f"from {old} to {new}"


def changed_utilities(summary: Summary) -> list[str]:
    """The figures of utility that both sets of outputs have, the main one first."""
    return [name for name in summary["change"]["utility"] if name != "intervals"]


def _title(summary: Summary) -> str:
    """The headline, with {} where the earlier outputs' name goes."""
    change = summary["change"]
    if change["verdict"] != change["verdict_of_peers"]:
        if change["widened_gaps"]:
            price = "a gap between groups widened"
        elif change["utility_lost"]:
            price = "much utility was lost"
        else:
            price = "it is no better than a guess"
        return f"Not fairer overall: peers are treated more alike, but {price}"
    if change["verdict"] == "fairer" and "disadvantaged" in summary["findings"]:
        return "Peers are treated more alike than {}, but a group is at a disadvantage"
    if change["verdict"] == "rescaled" and not change["keeps_order"]:
        return "No gain in fairness: the outputs are little more than rescaled"
    return CHANGES[change["verdict"]]


def changed_decisions(summary: Summary) -> list[str]:
    """A sentence for each group, the groups with the most changed decisions first."""
    decisions = summary["change"]["decisions"] if summary["change"] else {}
    if not decisions.get("changed"):
        return []
    groups = sorted(decisions.get("groups", []), key=lambda group: -group["changed"])
    sentences = [
        f"In the group {group_name(summary, group)} ({people_count(group['nodes'])}), it changed "
        f"for {_whom(summary, group)}."
        for group in groups[:GROUPS_LISTED]
    ]
    if len(groups) > GROUPS_LISTED:
        sentences.append(f"{len(groups) - GROUPS_LISTED:,} more group(s) are in summary.json.")
    return sentences


def _whom(summary: Summary, decisions: Summary) -> str:
    """As in "12 people: 9 for the better and 3 for the worse"."""
    if not decisions["changed"]:
        return "nobody"
    if "moves" in decisions:
        named = decisions["moves"][:MOVES_NAMED]
        others = decisions["moves"][MOVES_NAMED:]
        parts = [f"{move['nodes']:,} from {move['from']!r} to {move['to']!r}" for move in named]
        if others:
            parts.append(f"{sum(move['nodes'] for move in others):,} otherwise")
    else:
        has_direction = summary["outputs"]["favourable"] is not None
        up = "for the better" if has_direction else "up"
        down = "for the worse" if has_direction else "down"
        parts = [f"{decisions['to_favourable']:,} {up} and {decisions['to_unfavourable']:,} {down}"]
    return f"{people_count(decisions['changed'])}: {', '.join(parts)}"


def utility_loss(summary: Summary) -> Statement | None:
    """The alarm that the main figure of utility fell by much."""
    change = summary["change"]
    if change is None or change["utility_lost"] is None:
        return None
    name = change["utility_lost"]
    write = Formatter(summary)
    loss = estimate(change["utility"], name)
    fall = _utility_move(summary, name)
    text = f"{write.title(name)} fell {fall}, a change of {write.change(name, loss)}."
    certainty = by_chance(change["utility_p_value"], tests=1) if loss.interval else ""
    return Statement("The outputs have become much less useful", [text], certainty)
