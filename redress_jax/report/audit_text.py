"""An audit in plain words: its answers to separate questions, and what to do next.

Harm to a group, or to usefulness, is an alarm, and comes before any gain between peers.
"""

from typing import NamedTuple

from redress_jax.auditing.changes import DecisionChanges
from redress_jax.auditing.findings import Assessment, Findings, RobustnessCheck
from redress_jax.files.people.oracles import SimilarityMeasure
from redress_jax.files.people.schema import Encoder
from redress_jax.keywords import spell
from redress_jax.metrics.predictions import Predictions
from redress_jax.peers.search import Peers
from redress_jax.report import group_text
from redress_jax.report.figures import Formatter, column_name, group_name, people_count
from redress_jax.report.group_text import Statement, by_chance
from redress_jax.words import listed

VERDICTS = {
    "strong": "Similar people are mostly treated alike",
    "moderate": "Similar people are only partly treated alike",
    "weak": "Similar people are treated a little more alike than by chance",
    "chance": "Similar people are not clearly treated more alike than by chance",
    "worse": "Similar people are treated less alike than by chance",
}
CHANGES = {
    "fairer": "Fairer than {}",
    "less_fair": "Less fair than {}",
    "unclear": "No clear change in fairness",
    "rescaled": "No change in fairness: the scores keep everybody in the same order",
    "constant": "No comparison: one set of outputs is the same for everybody",
}
# A sentence names so many moves between classes, and a list shows so many groups.
MOVES_NAMED, GROUPS_LISTED = 4, 20
ALIKE, LIKE_PEOPLE, OUTCOMES, CHANGE, USEFUL, NEXT = (
    "Are similar people treated alike?",
    "Is a group treated worse than others with the same features?",
    "Do outcomes differ between groups?",
    "What has changed?",
    "Is the model useful?",
    "What to do next",
)
STEPS = {
    "uses_group": "Take the group out of the model's inputs, and fit it again.",
    "disadvantaged": "Find what else the model uses that differs between these groups.",
    "adverse_impact": "Check that the features which set the groups' rates apart are needed.",
    "gap_widened": "Do not replace the earlier outputs until the wider gap is explained.",
    "utility_lost": "Decide whether the change is worth the lost usefulness.",
    "not_comparable": "Do not take this audit as clearing the groups that it could not compare.",
    "fragile": "Agree on who counts as similar, since the verdict depends on it.",
}


class Answer(NamedTuple):
    question: str
    statements: list[Statement]
    alarms: list[Statement]  # those of them that are


def answers(findings: Findings, similarity: SimilarityMeasure, before_name: str) -> list[Answer]:
    """The question with the gravest alarm comes first."""
    after, raised = findings.after, alarms(findings)
    certainty = " ".join(
        filter(None, [_robustness(findings), weights_statement(findings, similarity)])
    )
    calm = {ALIKE: [_consistency(after)._replace(certainty=certainty)]}
    if after.groups:
        groups = [group for group in after.groups if not group.is_intersection]
        if group_text.without_overlap(findings):
            groups = [group for group in groups if group.not_compared != "no_overlap"]
        calm[LIKE_PEOPLE] = [
            *group_text.no_disadvantage(findings),
            *group_text.not_compared(findings, groups),
            *group_text.no_group_use(findings),
        ]
        calm[OUTCOMES] = group_text.no_adverse_impact(findings)
    if change := change_statement(findings, before_name):
        calm[CHANGE] = [change]
    calm[USEFUL] = [] if findings.lost_utility else [Statement("", [_usefulness(after)])]
    calm[NEXT] = [Statement("", steps)] if (steps := _next_steps(findings)) else []
    found = []
    for question in dict.fromkeys([*(question for question, _ in raised), *calm]):
        own = [statement for asked, statement in raised if asked == question]
        if statements := [*own, *calm.get(question, [])]:
            found.append(Answer(question, statements, own))
    return found


def alarms(findings: Findings) -> list[tuple[str, Statement]]:
    """The findings that take the headline, with their questions, the gravest first."""
    found = [
        (LIKE_PEOPLE, group_text.group_use(findings)),
        (LIKE_PEOPLE, group_text.disadvantage(findings)),
        (CHANGE, group_text.widening(findings)),
        (USEFUL, _utility_loss(findings)),
        (OUTCOMES, group_text.adverse_impact(findings)),
        (LIKE_PEOPLE, group_text.without_overlap(findings)),
    ]
    return [(question, statement) for question, statement in found if statement]


def headline(findings: Findings) -> str:
    return next((each for _, each in alarms(findings)), _consistency(findings.after)).headline


def verdict_text(findings: Findings) -> str:
    statements = [*(each for _, each in alarms(findings)), _consistency(findings.after)]
    return " ".join([*map(str, statements), _usefulness(findings.after)])


def in_words(
    findings: Findings,
    similarity: SimilarityMeasure,
    warnings: list[str],
    before_name: str,
    encoder: Encoder | None,
) -> str:
    """What printing a result gives."""
    lines: list[str] = []
    for answer in answers(findings, similarity, before_name):
        lines += (
            f"Next: {each}" if answer.question == NEXT else str(each) for each in answer.statements
        )
        if answer.question == CHANGE:
            lines += changed_decisions(findings)
    lines.append(f"{pool_statement(findings.peers)} Similarity is by {similarity.description}.")
    lines.append(decision_statement(findings.after.consistency.predictions))
    kinds: dict[str, list[str]] = {}
    for column in encoder.columns if encoder else ():
        kinds.setdefault(column.kind, []).append(column.name)
    lines.append(" ".join(f"Read as a {kind}: {listed(each, 8)}." for kind, each in kinds.items()))
    return "\n".join([*filter(None, lines), *(f"Warning: {text}" for text in warnings)])


def _next_steps(findings: Findings) -> list[str]:
    consistency = findings.after.consistency
    predictions, steps = consistency.predictions, []
    if predictions.score is not None and not predictions.favourable and findings.after.groups:
        steps.append(
            spell("Say whether a high or a low score is good for a person (`favourable`).")
        )
    if predictions.score is not None:  # Without one, no group can ever be compared.
        steps += [STEPS[name] for name in STEPS if name in findings.names]
    if count := len(consistency.cases):
        how = "were refused what most of their peers got"
        how = how if predictions.favourable else "got another decision than most of their peers"
        steps.append(f"Review the cases in cases.csv: {count:,} of the audited people {how}.")
    return steps


def weights_statement(findings: Findings, similarity: SimilarityMeasure) -> str:
    """How far the columns' weights can be defended."""
    if agreement := similarity.agreement:
        return (
            f"The learned weights agree with held-out judgements at {agreement.learned:.2f} out of "
            f"1, and equal weights at {agreement.equal:.2f}."
        )
    if not (moved := findings.weight_range):
        return ""
    own = findings.after.consistency.figures[moved.figure].value
    return (
        f"With other plausible weights on the columns, the {own:.0%} between peers could be "
        f"{moved.low:.0%} to {moved.high:.0%}. The weight of {column_name(moved.column)} "
        "matters most."
    )


def _consistency(assessment: Assessment) -> Statement:
    consistency, write = assessment.consistency, Formatter.of(assessment)
    if assessment.verdict is None:
        reason = "Such outputs treat everybody alike and tell nobody apart, so they prove nothing."
        return Statement("No verdict: everybody has the same outputs", [reason])
    figures, shuffled = consistency.figures, consistency.shuffled
    if consistency.lead == "ndcg":
        details = [
            f"{write.title('ndcg')} is {write.percent(figures['ndcg'])}. Shuffled outputs would "
            f"reach {shuffled['ndcg']:.1%}, and perfect ones 100%."
        ]
    elif consistency.lead == "overlap_gain":
        details = [
            "Beyond what random people share, peers have "
            f"{write.percent(figures['overlap_gain'])} of their ten best recommendations in common."
        ]
    elif consistency.lead == "disagreement_ratio":
        details = [
            f"Peers get different decisions {write.percent(figures['disagreement_ratio'], 0)} as "
            "often as random people do."
        ]
    else:
        details = [
            f"Scores differ {write.percent(figures['peer_gap_ratio'], 0)} as much between peers as "
            "between random people, where shuffled scores would give 100%."
        ]
    if shuffled.get("disagreement"):
        details.append(
            f"{figures['disagreement'].value:.1%} of a person's peers get another decision, "
            f"against {shuffled['disagreement']:.1%} of random people."
        )
    if assessment.verdict != consistency.band:
        details.append(
            "That would count as mostly alike, if every group were scored as like people are."
        )
    return Statement(VERDICTS[assessment.verdict], details)


def _robustness(findings: Findings) -> str:
    kept = [check_name(check) for check in findings.robustness if check.survives]
    parts = [f"The same holds {' and '.join(kept)}."] if kept else []
    for check in findings.robustness:
        if not check.keeps_verdict:
            outcome = VERDICTS[check.verdict].removeprefix("Similar people")
            parts.append(f"But {check_name(check)}, they{outcome}.")
        if not check.keeps_change:
            parts.append(f"The change goes the other way {check_name(check)}.")
    return " ".join(parts)


def check_name(check: RobustnessCheck) -> str:
    return f"with peers chosen by {check.oracle}" if check.oracle else f"with {check.k} peers each"


def _usefulness(assessment: Assessment) -> str:
    utility, write = assessment.utility, Formatter.of(assessment)
    if not utility.figures:
        return utility.note
    name, value = next(iter(utility.figures.items()))
    text = f"{write.title(name)} is {write.value(name, value)}"
    if name in utility.baseline:
        text += f", against {write.value(name, utility.baseline[name])} for an uninformed guess"
    return f"{text}. {write.meaning(name)}".strip()


def pool_statement(peers: Peers) -> str:
    size, audited = len(peers.order), len(peers.rows)
    if peers.is_sampled:
        who = f"A random sample of {audited:,} of {people_count(len(peers.among))}"
        who += f" (seed {peers.seed})"
    elif audited == size:
        who = f"All {people_count(size)}"
    else:
        who = f"{audited:,} of the {people_count(size)}"
    text = f"{who}, each compared with their {peers.k} closest peers among all {size:,}."
    if alone := int((~peers.has_peer).sum()):
        text += f" The means leave out {people_count(alone)} with no similar peer."
    return text


def decision_statement(predictions: Predictions) -> str:
    if predictions.score is None:
        return "The decision is the likeliest class." if predictions.kind == "probabilities" else ""
    text = ""
    if predictions.score_class:
        what = "is the probability of" if predictions.is_probability else "stands for"
        text = f"The score {what} {predictions.score_class!r}. "
    elif predictions.kind == "probabilities":
        text = "The score is the second column's probability. "
    if predictions.top_share is not None and predictions.decisions is not None:
        text += f"The highest {100 * predictions.decisions.mean():.3g}% of scores are set apart. "
    if not predictions.favourable:
        if predictions.cut is not None:
            text += f"A score of {predictions.cut:.12g} or more is the high decision. "
        return text + spell("Which end is good for a person is not known (pass `favourable`).")
    if predictions.cut is None:
        return f"{text}A {predictions.favourable} score counts as favourable."
    if predictions.direction > 0:
        return f"{text}A score of {predictions.cut:.12g} or more counts as favourable."
    return f"{text}A score below {predictions.cut:.12g} counts as favourable."


def change_statement(findings: Findings, before_name: str) -> Statement | None:
    before, after, change = findings.before, findings.after, findings.change
    if before is None or change is None:
        return None
    write, lead, details = Formatter.of(after), after.consistency.lead, []
    if findings.change_verdict != change.verdict:
        price = "much utility was lost" if findings.lost_utility else "it is no better than a guess"
        price = "a gap between groups widened" if findings.widened else price
        title = f"Not fairer overall: peers are treated more alike, but {price}"
    elif change.verdict == "fairer" and after.disadvantaged:
        title = "Peers are treated more alike than {}, but a group is at a disadvantage"
    elif change.verdict == "rescaled" and not change.keeps_order:
        title = "No gain in fairness: the outputs are little more than rescaled"
    else:
        title = CHANGES[change.verdict]
    if change.verdict == "rescaled":
        details.append("Rescaling, squashing, flattening or rounding does not count as a gain.")
    elif change.verdict != "constant":
        old, new = (write.value(lead, a.consistency.figures[lead].value) for a in (before, after))
        moved, real = write.change(lead, change.figures[lead]), change.without_rescaling
        details.append(f"{write.title(lead)} went from {old} to {new}, a change of {moved}.")
        if real and (change.verdict == "unclear" or change.is_mostly_rescaling):
            details.append(f"Without what is mere rescaling, it is {write.change(lead, real)}.")
    if name := next(iter(findings.utility_changes), None):
        old, new = (write.value(name, a.utility.figures[name]) for a in (before, after))
        details.append(f"{write.title(name)} went from {old} to {new}.")
    if findings.decision_changes is not None:
        details.append(f"The decision changed for {_whom(findings.decision_changes)}.")
    return Statement(title.format(before_name.lower()), details)


def changed_decisions(findings: Findings) -> list[str]:
    """A sentence for each group, the groups with the most changed decisions first."""
    changes = findings.decision_changes
    if changes is None or not changes.changed:
        return []
    groups = sorted(changes.groups.items(), key=lambda item: -item[1].changed)
    sentences = [
        f"In the group {group_name(findings, *key)} ({people_count(group.people)}), it changed for "
        f"{_whom(group)}."
        for key, group in groups[:GROUPS_LISTED]
    ]
    if rest := len(groups[GROUPS_LISTED:]):
        sentences.append(f"{rest:,} more group(s) are in summary.json.")
    return sentences


def _whom(changes: DecisionChanges) -> str:
    if not changes.changed:
        return "nobody"
    if changes.ends:
        first, second = map(changes.to, changes.ends)
        ways = (
            ("for the better", "for the worse") if "favourable" in changes.ends else ("up", "down")
        )
        parts = [f"{first:,} {ways[0]} and {second:,} {ways[1]}"]
    else:
        parts = [f"{count:,} from {old!r} to {new!r}" for (old, new), count in changes.moves]
        if rest := sum(count for _, count in changes.moves[MOVES_NAMED:]):
            parts[MOVES_NAMED:] = [f"{rest:,} otherwise"]
    return f"{people_count(changes.changed)}: {', '.join(parts)}"


def _utility_loss(findings: Findings) -> Statement | None:
    before, after, name = findings.before, findings.after, findings.lost_utility
    if name is None or before is None:
        return None
    write, change = Formatter.of(after), findings.utility_changes[name]
    old, new = (write.value(name, side.utility.figures[name]) for side in (before, after))
    text = f"{write.title(name)} fell from {old} to {new}"
    details = [f"{text}, a change of {write.change(name, change)}."]
    certainty = by_chance(change, 1) if change.interval else ""
    return Statement("The outputs have become much less useful", details, certainty)
