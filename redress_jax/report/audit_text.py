"""An audit's summary in plain words: its answers to separate questions, and what to do next.

Harm to a group, or to usefulness, is an alarm, and comes before any gain between peers.
"""

from typing import NamedTuple

from redress_jax.auditing.summary import Summary
from redress_jax.common.keywords import spell
from redress_jax.report import change_text, group_text
from redress_jax.report.figures import (
    Formatter,
    column_name,
    estimate,
    people_count,
    utility_names,
)
from redress_jax.report.group_text import Statement

VERDICTS = {
    "strong": "Similar people are mostly treated alike",
    "moderate": "Similar people are only partly treated alike",
    "weak": "Similar people are treated a little more alike than by chance",
    "chance": "Similar people are not clearly treated more alike than by chance",
    "worse": "Similar people are treated less alike than by chance",
}
ALIKE = "Are similar people treated alike?"
LIKE_PEOPLE = "Is a group treated worse than others with the same features?"
OUTCOMES = "Do outcomes differ between groups?"
CHANGE = "What has changed?"
USEFUL = "Is the model useful?"
NEXT = "What to do next"
STEPS = {
    "uses_group": "Take the group out of the model's inputs, and fit it again.",
    "disadvantaged": "Find what else the model uses that differs between these groups.",
    "adverse_impact": "Check that the features which set the groups' rates apart are needed.",
    "gap_widened": "Do not replace the earlier outputs until the wider gap is explained.",
    "utility_lost": "Decide whether the change is worth the lost usefulness.",
    "not_comparable": "Do not take this audit as clearing the groups that it could not compare.",
    "fragile": "Agree on who counts as similar, since the verdict depends on it.",
}
# By the summary's `utility_basis`.
UTILITY_NOTES = {
    "classes": "On {people}.",
    "amounts": "On {people}.",
    "ordered_classes": "Spearman's correlation of score and label, on {people}. If the score "
    "predicts the label, `task='regression'` adds R².",
    "nearest_outputs": "The outputs are not probabilities, so this is how often people with the "
    "nearest outputs share a label. If they are logits, audit their softmax to get accuracy and "
    "log loss.",
}
NOT_CHECKED = {
    "no_labels": "no labels were given (`label`)",
    "one_class": "the labelled people are not of at least two classes",
    "other_classes": "the outputs' columns do not match the classes of the labels. Name each "
    "column probability_<class>",
    "unordered_classes": "one score cannot stand for several classes that have no order",
    "no_labelled_neighbours": "no labelled person has a labelled one among the nearest outputs",
}


class Answer(NamedTuple):
    """All that is said to one question."""

    question: str
    statements: list[Statement]
    alarms: list[Statement]  # those of the statements that are alarms


def with_sentences(summary: Summary, before_name: str) -> Summary:
    """The summary with the keys that state its findings in words."""
    summary = summary | {"utility_note": _utility_note(summary)}
    if summary["before"] is not None:
        before = summary["before"] | {"utility_note": _utility_note(summary["before"])}
        # The earlier outputs are described as an audit of their own would describe them.
        own_audit = summary | before | {"before": None, "change": None, "uses_group": []}
        change = change_text.change_statement(summary, before_name)
        summary["before"] = before | {"verdict_text": _verdict_text(own_audit)}
        summary["change"] = summary["change"] | {"verdict_text": str(change)}
    headline = _verdict_statements(summary)[0].headline
    return {"headline": headline, "verdict_text": _verdict_text(summary)} | summary


def answers(summary: Summary, before_name: str) -> list[Answer]:
    """An answer to each question that applies. The one with the gravest alarm comes first."""
    raised: dict[str, list[Statement]] = {}
    for question, statement in alarms(summary):
        raised.setdefault(question, []).append(statement)
    calm = _calm_statements(summary, before_name)
    questions = list(raised) + [question for question in calm if question not in raised]

    found = []
    for question in questions:
        own_alarms = raised.get(question, [])
        statements = own_alarms + calm.get(question, [])
        if statements:
            found.append(Answer(question, statements, own_alarms))
    return found


def alarms(summary: Summary) -> list[tuple[str, Statement]]:
    """The findings that take the headline, with their questions, the gravest first."""
    found = [
        (LIKE_PEOPLE, group_text.group_use(summary)),
        (LIKE_PEOPLE, group_text.disadvantage(summary)),
        (CHANGE, group_text.widening(summary)),
        (USEFUL, change_text.utility_loss(summary)),
        (OUTCOMES, group_text.adverse_impact(summary)),
        (LIKE_PEOPLE, group_text.without_overlap(summary)),
    ]
    return [(question, statement) for question, statement in found if statement]


def in_words(summary: Summary, before_name: str, reading: str) -> str:
    """What printing a result gives. `reading` says how the columns were read."""
    lines: list[str] = []
    for answer in answers(summary, before_name):
        opening = "Next: " if answer.question == NEXT else ""
        lines += [f"{opening}{statement}" for statement in answer.statements]
        if answer.question == CHANGE:
            lines += change_text.changed_decisions(summary)
    lines.append(f"{pool_statement(summary)} Similarity is by {summary['oracle']['description']}.")
    lines += [decision_statement(summary), reading]
    lines += [f"Warning: {text}" for text in summary["warnings"]]
    return "\n".join(line for line in lines if line)


def _verdict_statements(summary: Summary) -> list[Statement]:
    """Any alarms, and then the verdict on peers."""
    raised = [statement for _, statement in alarms(summary)]
    return [*raised, _consistency(summary)]


def _verdict_text(summary: Summary) -> str:
    texts = [str(statement) for statement in _verdict_statements(summary)]
    texts.append(_usefulness(summary))
    return " ".join(texts)


def _calm_statements(summary: Summary, before_name: str) -> dict[str, list[Statement]]:
    """What there is to say to each question besides any alarm."""
    certainty = f"{_robustness(summary)} {weights_statement(summary)}".strip()
    calm = {ALIKE: [_consistency(summary)._replace(certainty=certainty)]}
    if summary["groups"]:
        calm[LIKE_PEOPLE] = _calm_on_like_people(summary)
        calm[OUTCOMES] = group_text.no_adverse_impact(summary)
    change = change_text.change_statement(summary, before_name)
    if change:
        calm[CHANGE] = [change]
    if "utility_lost" not in summary["findings"]:
        calm[USEFUL] = [Statement("", [_usefulness(summary)])]
    steps = _next_steps(summary)
    if steps:
        calm[NEXT] = [Statement("", steps)]
    return calm


def _calm_on_like_people(summary: Summary) -> list[Statement]:
    groups = group_text.whole_groups(summary["groups"])
    if group_text.without_overlap(summary):  # That alarm has named these groups already.
        groups = [group for group in groups if group["not_compared"] != "no_overlap"]
    return [
        *group_text.no_disadvantage(summary),
        *group_text.not_compared(summary, groups),
        *group_text.no_group_use(summary),
    ]


def _next_steps(summary: Summary) -> list[str]:
    outputs = summary["outputs"]
    if not outputs["has_score"]:  # Without one, no group can be compared, and nobody is a case.
        return []
    steps = []
    if not outputs["favourable"] and summary["groups"]:
        steps.append(
            spell("Say whether a high or a low score is good for a person (`favourable`).")
        )
    steps += [STEPS[name] for name in STEPS if name in summary["findings"]]
    if summary["cases"]:
        steps.append(_review_step(summary))
    return steps


def _review_step(summary: Summary) -> str:
    if summary["outputs"]["favourable"]:
        how = "were refused what most of their peers got"
    else:
        how = "got another decision than most of their peers"
    text = f"Review the cases in the private records: {summary['cases']:,} audited people {how}."
    unexplained = summary["cases_unexplained"]
    if unexplained:
        text += f" Begin with the {unexplained:,} where no column speaks for a favoured peer."
    elif unexplained == 0:
        text += " In each, some column speaks for every favoured peer."
    return text


def weights_statement(summary: Summary) -> str:
    """How far the columns' weights can be defended."""
    agreement = summary["oracle"]["agreement"]
    moved = summary["weight_range"]
    if agreement:
        return (
            f"The learned weights agree with held-out judgements at {agreement['learned']:.2f} out "
            f"of 1, and equal weights at {agreement['equal']:.2f}."
        )
    if not moved:
        return ""
    return (
        f"With other plausible weights on the columns, the {summary[moved['figure']]:.0%} between "
        f"peers could be {moved['low']:.0%} to {moved['high']:.0%}. The weight of "
        f"{column_name(moved['column'])} matters most."
    )


def _consistency(summary: Summary) -> Statement:
    """The verdict on whether similar people are treated alike."""
    if summary["verdict"] is None:
        reason = "Such outputs treat everybody alike and tell nobody apart, so they prove nothing."
        return Statement("No verdict: everybody has the same outputs", [reason])
    details = [_leading_text(summary)]
    at_random = summary["shuffled"]["disagreement"]
    if at_random:
        details.append(
            f"{summary['disagreement']:.1%} of a person's peers get another decision, "
            f"against {at_random:.1%} of random people."
        )
    if summary["verdict"] != summary["verdict_of_peers"]:
        details.append(
            "That would count as mostly alike, if every group were scored as like people are."
        )
    return Statement(VERDICTS[summary["verdict"]], details)


def _leading_text(summary: Summary) -> str:
    """The leading figure, beside its level by chance."""
    write = Formatter(summary)
    lead = summary["leading_figure"]
    figure = estimate(summary, lead)
    if lead == "ndcg":
        return (
            f"{write.title('ndcg')} is {write.percent(figure)}. Shuffled outputs would reach "
            f"{summary['shuffled']['ndcg']:.1%}, and perfect ones 100%."
        )
    if lead == "overlap_gain":
        return (
            f"Beyond what random people share, peers have {write.percent(figure)} of their ten "
            "best recommendations in common."
        )
    share = write.percent(figure, 0)
    if lead == "disagreement_ratio":
        return f"Peers get different decisions {share} as often as random people do."
    return (
        f"Scores differ {share} as much between peers as between random people, where shuffled "
        "scores would give 100%."
    )


def _robustness(summary: Summary) -> str:
    """With which other peers the verdict holds, and with which it does not."""
    checks = summary["robustness"]
    kept = [check_name(summary, check) for check in checks if check["survives"]]
    parts = [f"The same holds {' and '.join(kept)}."] if kept else []
    for check in checks:
        if not check["keeps_verdict"]:
            outcome = VERDICTS[check["verdict"]].removeprefix("Similar people")
            parts.append(f"But {check_name(summary, check)}, they{outcome}.")
        if not check["keeps_change"]:
            parts.append(f"The change goes the other way {check_name(summary, check)}.")
    return " ".join(parts)


def check_name(summary: Summary, check: Summary) -> str:
    """What a check of robustness varied, as in "with 20 peers each"."""
    if check["oracle"] != summary["oracle"]["kind"]:
        return f"with peers chosen by {check['oracle']}"
    return f"with {check['k']} peers each"


def _usefulness(summary: Summary) -> str:
    """The main figure of utility beside a guess's, or why there is none."""
    if not summary["utility"]:
        return summary["utility_note"]
    write = Formatter(summary)
    utility = summary["utility"]
    name = utility_names(summary)[0]
    text = f"{write.title(name)} is {write.value(name, utility[name])}"
    if name in utility["baseline"]:
        text += f", against {write.value(name, utility['baseline'][name])} for an uninformed guess"
    return f"{text}. {write.meaning(name)}".strip()


def _utility_note(assessment: Summary) -> str:
    """What utility was measured on, or why it was not."""
    basis = assessment["utility_basis"]
    if basis is None:
        return assessment["utility_note"]
    if basis in NOT_CHECKED:
        return spell(f"Usefulness was not checked: {NOT_CHECKED[basis]}.")
    people = f"{assessment['utility_nodes']:,} labelled people"
    if assessment["utility_class"] is not None:
        people += f", a high score standing for the label {assessment['utility_class']!r}"
    return spell(UTILITY_NOTES[basis]).format(people=people)


def pool_statement(summary: Summary) -> str:
    """Who was audited, and among whom their peers were sought."""
    size = summary["nodes"]
    audited = summary["nodes_audited"]
    if summary["sampled"]:
        among = people_count(summary["nodes_eligible"])
        who = f"A random sample of {audited:,} of {among} (seed {summary['seed']})"
    elif audited == size:
        who = f"All {people_count(size)}"
    else:
        who = f"{audited:,} of the {people_count(size)}"
    text = f"{who}, each compared with their {summary['k']} closest peers among all {size:,}."
    alone = summary["nodes_without_peers"]
    if alone:
        text += f" The means leave out {people_count(alone)} with no similar peer."
    return text


def decision_statement(summary: Summary) -> str:
    """What the score stands for, what was decided, and which end is good."""
    outputs = summary["outputs"]
    parts = []
    if outputs["positive"]:
        what = "is the probability of" if outputs["is_probability"] else "stands for"
        parts.append(f"The score {what} {outputs['positive']!r}.")
    elif outputs["has_score"] and outputs["kind"] == "probabilities":
        parts.append("The score is the second column's probability.")
    if outputs["decision"]:
        parts.append(f"The decisions are the model's own, from {column_name(outputs['decision'])}.")
    elif outputs["has_decisions"] and not outputs["has_score"]:
        parts.append("The decision is the likeliest class.")
    if outputs["top_share"] is not None:
        rate = outputs["favourable_rate"]
        high_rate = 1 - rate if outputs["favourable"] == "low" else rate
        parts.append(f"The highest {100 * high_rate:.3g}% of scores are set apart.")
    if outputs["has_score"]:
        parts.append(_end_statement(outputs["threshold"], outputs["favourable"]))
    return " ".join(parts)


def _end_statement(threshold: float | None, favourable: str | None) -> str:
    """Where the decision turns, and which side of that is good."""
    if favourable is None:
        unknown = spell("Which end is good for a person is not known (pass `favourable`).")
        if threshold is None:
            return unknown
        return f"A score of {threshold:.12g} or more is the high decision. {unknown}"
    if threshold is None:
        return f"A {favourable} score counts as favourable."
    if favourable == "high":
        return f"A score of {threshold:.12g} or more counts as favourable."
    return f"A score below {threshold:.12g} counts as favourable."
