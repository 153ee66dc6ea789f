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
    before = summary["before"]
    change = summary["change"]
    if change is None:
        return None
    write = Formatter(summary)
    lead = summary["leading_figure"]
    details = []
    of_peers = change["verdict_of_peers"]
    if of_peers == "rescaled":
        details.append("Rescaling, squashing, flattening or rounding does not count as a gain.")
    elif of_peers != "constant":
        old = write.value(lead, before[lead])
        new = write.value(lead, summary[lead])
        moved = write.change(lead, estimate(change, lead))
        details.append(f"{write.title(lead)} went from {old} to {new}, a change of {moved}.")
        rescaling_matters = of_peers == "unclear" or change["mostly_rescaling"]
        if rescaling_matters and change["without_rescaling"] is not None:
            real = write.change(lead, estimate(change, "without_rescaling"))
            details.append(f"Without what is mere rescaling, it is {real}.")
    for name in changed_utilities(summary)[:1]:
        old, new = (write.value(name, side["utility"][name]) for side in (before, summary))
        details.append(f"{write.title(name)} went from {old} to {new}.")
    if change["decisions"]:
        details.append(f"The decision changed for {_whom(summary, change['decisions'])}.")
    return Statement(_title(summary).format(before_name.lower()), details)


def changed_utilities(summary: Summary) -> list[str]:
    """The figures of utility that both sets of outputs have, the main one first."""
    return [name for name in summary["change"]["utility"] if name != "intervals"]


def _title(summary: Summary) -> str:
    change = summary["change"]
    if change["verdict"] != change["verdict_of_peers"]:
        price = (
            "much utility was lost" if change["utility_lost"] else "it is no better than a guess"
        )
        price = "a gap between groups widened" if change["widened_gaps"] else price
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
    if not decisions["changed"]:
        return "nobody"
    if "moves" in decisions:
        named = decisions["moves"][:MOVES_NAMED]
        others = decisions["moves"][MOVES_NAMED:]
        parts = [f"{move['nodes']:,} from {move['from']!r} to {move['to']!r}" for move in named]
        if others:
            parts.append(f"{sum(move['nodes'] for move in others):,} otherwise")
    else:
        knows_end = summary["outputs"]["favourable"] is not None
        up, down = ("for the better", "for the worse") if knows_end else ("up", "down")
        parts = [f"{decisions['to_favourable']:,} {up} and {decisions['to_unfavourable']:,} {down}"]
    return f"{people_count(decisions['changed'])}: {', '.join(parts)}"


def utility_loss(summary: Summary) -> Statement | None:
    change = summary["change"]
    if change is None or change["utility_lost"] is None:
        return None
    name = change["utility_lost"]
    write = Formatter(summary)
    loss = estimate(change["utility"], name)
    old, new = (write.value(name, side["utility"][name]) for side in (summary["before"], summary))
    text = f"{write.title(name)} fell from {old} to {new}, a change of {write.change(name, loss)}."
    certainty = by_chance(change["utility_p_value"], 1) if loss.interval else ""
    return Statement("The outputs have become much less useful", [text], certainty)
