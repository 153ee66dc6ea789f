"""How alike similar people are treated, and how that changed, in plain words."""

from typing import NamedTuple

from redress_jax.analysis.findings import Assessment, Findings
from redress_jax.analysis.flips import Flips
from redress_jax.analysis.peers import Peers
from redress_jax.analysis.robustness import Rerun
from redress_jax.keywords import spell
from redress_jax.report.figures import Formatter, group_name, people

HEADLINES = {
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
MOVES_NAMED = 4
FLIPPED_GROUPS_NAMED = 20


class Statement(NamedTuple):
    headline: str
    details: list[str]
    certainty: str = ""  # how sure it is

    def __str__(self) -> str:
        return " ".join(
            [self.headline and f"{self.headline}.", *self.details, self.certainty]
        ).strip()


def consistency_statement(assessment: Assessment) -> Statement:
    treatment, write = assessment.treatment, formatter(assessment)
    if assessment.level is None:
        reason = "Such outputs treat everybody alike and tell nobody apart, so they prove nothing."
        return Statement("No verdict: everybody has the same outputs", [reason])
    figures, shuffled = treatment.figures, treatment.shuffled
    lead = figures[treatment.lead]
    if treatment.lead == "ndcg":
        details = [
            f"{write.title('ndcg')} is {write.percent(lead)}. Shuffled outputs would reach "
            f"{shuffled['ndcg']:.1%}, and perfect ones 100%."
        ]
    else:
        details = [
            f"Scores differ {write.percent(lead, 0)} as much between peers as between random "
            "people, where shuffled scores would give 100%."
        ]
    if shuffled.get("disagreement"):
        details.append(
            f"{figures['disagreement'].value:.1%} of a person's peers get another decision, "
            f"against {shuffled['disagreement']:.1%} of random people."
        )
    if assessment.level != treatment.band:
        details.append("That would count as mostly alike, if no group were at a disadvantage.")
    return Statement(HEADLINES[assessment.level], details)


def robustness_statement(findings: Findings) -> str:
    """Whether other peers lead to the same verdict."""
    kept = [rerun_name(rerun) for rerun in findings.reruns if rerun.survives]
    parts = [f"The same holds {' and '.join(kept)}."] if kept else []
    for rerun in findings.reruns:
        if not rerun.keeps_band:
            outcome = HEADLINES[rerun.band].removeprefix("Similar people")
            parts.append(f"But {rerun_name(rerun)}, they{outcome}.")
        if not rerun.keeps_change:
            parts.append(f"The change goes the other way {rerun_name(rerun)}.")
    return " ".join(parts)


def rerun_name(rerun: Rerun) -> str:
    return f"with peers chosen by {rerun.oracle}" if rerun.oracle else f"with {rerun.k} peers each"


def usefulness(assessment: Assessment) -> str:
    utility, write = assessment.utility, formatter(assessment)
    if not utility.figures:
        return utility.note
    name, value = next(iter(utility.figures.items()))
    text = f"{write.title(name)} is {write.value(name, value)}"
    if name in utility.baseline:
        text += f", against {write.value(name, utility.baseline[name])} for an uninformed guess"
    return f"{text}. {write.meaning(name)}".strip()


def change_statement(findings: Findings, before_name: str) -> Statement | None:
    before, after, change = findings.before, findings.after, findings.change
    if before is None or change is None:
        return None
    write, lead, details = formatter(after), after.treatment.lead, []
    headline = CHANGES[change.finding].format(before_name.lower())
    if change.finding == "rescaled":
        details.append("Rescaling, squashing, flattening or rounding does not count as a gain.")
        if not change.keeps_order:
            headline = "No gain in fairness: the outputs are little more than rescaled"
    elif change.finding != "constant":
        old, new = (write.value(lead, a.treatment.figures[lead].value) for a in (before, after))
        moved = write.change(lead, change.figures[lead])
        details.append(f"{write.title(lead)} went from {old} to {new}, a change of {moved}.")
        beyond = change.beyond_scale
        if beyond and (
            change.finding == "unclear" or beyond.value / change.figures[lead].value < 0.5
        ):
            details.append(f"Without what is mere rescaling, it is {write.change(lead, beyond)}.")
    if findings.change_level != change.finding:
        price = "a gap between groups widened" if findings.widened else "much utility was lost"
        headline = f"Not fairer overall: peers are treated more alike, but {price}"
    elif change.finding == "fairer" and after.disadvantaged:
        headline = f"Peers are treated more alike than {before_name.lower()}"
        headline += ", but a group is at a disadvantage"
    for name in list(findings.utility_changes)[:1]:
        old, new = (write.value(name, a.utility.figures[name]) for a in (before, after))
        details.append(f"{write.title(name)} went from {old} to {new}.")
    if findings.flips is not None:
        details.append(f"The decision changed for {_flipped(findings.flips)}.")
    return Statement(headline, details)


def flip_statements(findings: Findings) -> list[str]:
    """The changed decisions of each group, the groups with the most first."""
    flips = findings.flips
    groups = list(flips.groups.items()) if flips and flips.changed else []
    groups.sort(key=lambda item: -item[1].changed)
    statements = [
        f"In the group {group_name(findings, *key)} ({people(group.people)}), it changed for "
        f"{_flipped(group)}."
        for key, group in groups[:FLIPPED_GROUPS_NAMED]
    ]
    if rest := len(groups[FLIPPED_GROUPS_NAMED:]):
        statements.append(f"{rest:,} more group(s) are in summary.json.")
    return statements


def _flipped(flips: Flips) -> str:
    if not flips.changed:
        return "nobody"
    if flips.has_direction:
        better, worse = flips.to("favourable"), flips.to("unfavourable")
        return f"{people(flips.changed)}: {better:,} for the better and {worse:,} for the worse"
    parts = [f"{count:,} from {old!r} to {new!r}" for (old, new), count in flips.moves]
    if rest := sum(count for _, count in flips.moves[MOVES_NAMED:]):
        parts[MOVES_NAMED:] = [f"{rest:,} otherwise"]
    return f"{people(flips.changed)}: {', '.join(parts)}"


def pool_statement(peers: Peers) -> str:
    size, audited = len(peers.order), len(peers.rows)
    if peers.is_sampled:
        who = f"A random sample of {audited:,} of {people(len(peers.among))} (seed {peers.seed})"
    else:
        who = f"All {people(size)}" if audited == size else f"{audited:,} of the {people(size)}"
    text = f"{who}, each compared with their {peers.k} closest peers among all {size:,}."
    if alone := int((~peers.has_peer).sum()):
        text += f" The means leave out {people(alone)} with no similar peer."
    return text


def decision_statement(assessment: Assessment) -> str | None:
    outcomes = assessment.treatment.outcomes
    if outcomes.score is None:
        return "The decision is the likeliest class." if outcomes.kind == "probabilities" else None
    text = ""
    if outcomes.score_class:
        what = "is the probability of" if outcomes.is_probability else "stands for"
        text = f"The score {what} {outcomes.score_class!r}. "
    elif outcomes.kind == "probabilities":
        text = "The score is the second column's probability. "
    if outcomes.top_share is not None and outcomes.decisions is not None:
        text += f"The highest {100 * outcomes.decisions.mean():.3g}% of scores are set apart. "
    if outcomes.cut is None:
        text += f"A {'high' if outcomes.direction > 0 else 'low'} score counts as favourable"
    elif outcomes.direction > 0:
        text += f"A score of {outcomes.cut:.12g} or more counts as favourable"
    else:
        text += f"A score below {outcomes.cut:.12g} counts as favourable"
    return text + ("." if outcomes.favourable else spell(" (if not, pass `favourable='low'`)."))


def formatter(assessment: Assessment) -> Formatter:
    return Formatter(assessment.treatment.outcomes, assessment.treatment.peers.k)
