"""An audit's findings in plain words."""

from typing import NamedTuple

from redress_jax.analysis import intervals
from redress_jax.analysis.findings import Assessment, Findings
from redress_jax.analysis.flips import Flips
from redress_jax.analysis.peers import Peers
from redress_jax.analysis.treatment import Treatment
from redress_jax.core.oracles import node_count
from redress_jax.keywords import spell
from redress_jax.report.figures import Formatter, people
from redress_jax.report.roster import Roster

# How far the leading measure is on the way from shuffled outputs (0) to perfect ones (1).
BANDS = {"strong": 0.6, "moderate": 0.25, "weak": 0.05}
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
COLLAPSED_BELOW = 1e-3
HEAVY_TIES_FROM = 0.1
GROUPS_NAMED = 5
MOVES_NAMED = 4
FLIPPED_GROUPS_NAMED = 20


class Statement(NamedTuple):
    level: str | None  # a key of HEADLINES or CHANGES; None for no verdict
    headline: str
    details: list[str]

    def __str__(self) -> str:
        return " ".join([f"{self.headline}.", *self.details])


def in_words(findings: Findings, roster: Roster, before_name: str) -> str:
    """What printing a result gives."""
    lines = [
        verdict(findings.after),
        change_statement(findings, before_name),
        *flip_statements(findings),
        *group_statements(findings.after),
        f"{pool_statement(findings.peers)} Similarity is by {roster.similarity.description}.",
        decision_statement(findings.after),
        *(f"Warning: {text}" for text in warnings(findings, roster)),
    ]
    return "\n".join(str(line) for line in lines if line is not None)


def verdict(assessment: Assessment) -> Statement:
    treatment, write = assessment.treatment, formatter(assessment)
    if treatment.is_constant:
        reason = "Such outputs treat everybody alike and tell nobody apart, so they prove nothing."
        headline = "No verdict: everybody has the same outputs"
        return Statement(None, headline, [reason, usefulness(assessment)])
    figures, shuffled = treatment.figures(), treatment.shuffled()
    lead = figures[treatment.lead].value
    if treatment.lead == "ndcg":
        details = [
            f"{write.title('ndcg')} is {lead:.1%}. Shuffled outputs would reach "
            f"{shuffled['ndcg']:.1%}, and perfect ones 100%."
        ]
    else:
        details = [
            f"Scores differ {lead:.0%} as much between peers as between random people "
            "(100% for shuffled scores)."
        ]
    if shuffled.get("disagreement"):
        details.append(
            f"{figures['disagreement'].value:.1%} of a person's peers get another decision, "
            f"against {shuffled['disagreement']:.1%} of random people."
        )
    level = _level(treatment)
    return Statement(level, HEADLINES[level], [*details, usefulness(assessment)])


def usefulness(assessment: Assessment) -> str:
    utility, write = assessment.utility, formatter(assessment)
    if not utility.figures:
        return utility.note
    name, value = next(iter(utility.figures.items()))
    text = f"{write.title(name)} is {write.value(name, value)}"
    if name in utility.baseline:
        text += f", against {write.value(name, utility.baseline[name])} for an uninformed guess"
    return f"{text}."


def change_statement(findings: Findings, before_name: str) -> Statement | None:
    before, after, change = findings.before, findings.after, findings.change
    if before is None or change is None:
        return None
    write, lead, details = formatter(after), after.treatment.lead, []
    if change.finding == "rescaled":
        details.append("Rescaling, squashing or rounding scores does not count as a gain.")
    elif change.finding != "constant":
        old, new = (write.value(lead, a.treatment.figures()[lead].value) for a in (before, after))
        moved = write.change(lead, change.figures[lead])
        details.append(f"{write.title(lead)} went from {old} to {new}, a change of {moved}.")
    for name in [name for name in after.utility.figures if name in before.utility.figures][:1]:
        old, new = (write.value(name, a.utility.figures[name]) for a in (before, after))
        details.append(f"{write.title(name)} went from {old} to {new}.")
    if findings.flips is not None:
        details.append(f"The decision changed for {_flipped(findings.flips)}.")
    return Statement(change.finding, CHANGES[change.finding].format(before_name.lower()), details)


def flip_statements(findings: Findings) -> list[str]:
    """The changed decisions of each group, the groups with the most first."""
    flips = findings.flips
    groups = flips.groups if flips and flips.changed else {}
    names = sorted(groups, key=lambda name: -groups[name].changed)
    statements = [
        f"In the group {name!r} ({people(groups[name].people)}), it changed for "
        f"{_flipped(groups[name])}."
        for name in names[:FLIPPED_GROUPS_NAMED]
    ]
    if rest := names[FLIPPED_GROUPS_NAMED:]:
        changed = sum(groups[name].changed for name in rest)
        statements.append(f"In {len(rest):,} more group(s), it changed for {people(changed)}.")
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


def group_statements(assessment: Assessment) -> list[str]:
    write = formatter(assessment)
    side = "below" if assessment.treatment.outcomes.direction > 0 else "above"
    gaps = {g.name: g.figures["signed_gap"] for g in assessment.groups if g.is_disadvantaged}
    names = sorted(gaps, key=lambda name: -abs(gaps[name].value))
    statements = [
        f"People in the group {name!r} score {write.score(abs(gaps[name].value))} {side} their "
        f"peers on average, which is to their disadvantage (signed gap "
        f"{write.interval('signed_gap', gaps[name])})."
        for name in names[:GROUPS_NAMED]
    ]
    if len(names) > GROUPS_NAMED:
        statements.append(f"{len(names) - GROUPS_NAMED:,} more group(s) are at a disadvantage.")
    return statements


def warnings(findings: Findings, roster: Roster) -> list[str]:
    found = [*roster.people.warnings, *_output_warnings(findings.after)]
    if findings.before is not None:
        found += [f"Before: {text}" for text in _output_warnings(findings.before)]
    peers = findings.peers
    if (tied := peers.is_tied[peers.has_peer].mean()) >= HEAVY_TIES_FROM:
        found.append(
            f"Heavy ties in the oracle: for {tied:.0%} of people, the last peer is no more similar "
            "than somebody left out. The order of the rows decided between them."
        )
    return list(map(spell, found))


def pool_statement(peers: Peers) -> str:
    size, audited = node_count(peers.oracle), len(peers.rows)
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
    if outcomes.classes:
        text = f"The score is the probability of {outcomes.classes[-1]!r}. "
    elif outcomes.kind == "probabilities":
        text = "The score is the second column's probability. "
    if outcomes.cut is None:
        text += f"A {'high' if outcomes.direction > 0 else 'low'} score counts as favourable"
    elif outcomes.direction > 0:
        text += f"A score of {outcomes.cut:.12g} or more counts as favourable"
    else:
        text += f"A score below {outcomes.cut:.12g} counts as favourable"
    return text + ("." if outcomes.favourable else spell(" (if not, pass `favourable='low'`)."))


def formatter(assessment: Assessment) -> Formatter:
    return Formatter(assessment.treatment.outcomes, assessment.treatment.peers.k)


def _level(treatment: Treatment) -> str:
    terms = treatment.terms()[treatment.lead]
    if treatment.lead == "ndcg":
        chance = treatment.by_chance["ndcg"][treatment.peers.has_peer]
        # Where everybody is equally similar, shuffled outputs are perfect too.
        progress = intervals.mean((terms - chance) / max(1 - chance.mean(), 1e-3))
    else:
        progress = intervals.mean(1 - terms)
    if progress.sign == 0 or abs(progress.value) < min(BANDS.values()):
        return "chance"
    return next((band for band, start in BANDS.items() if progress.value >= start), "worse")


def _output_warnings(assessment: Assessment) -> list[str]:
    treatment, utility, found = assessment.treatment, assessment.utility, []
    outcomes = treatment.outcomes
    if treatment.is_constant:
        return ["The outputs have collapsed: they are constant, so row order alone ranks people."]
    if treatment.spread < COLLAPSED_BELOW:
        found.append(
            f"The outputs have nearly collapsed: they differ by at most {treatment.spread:.0e} of "
            "their size. The figures describe these small differences."
        )
    if (tied := (treatment.twins > treatment.peers.k).mean()) >= HEAVY_TIES_FROM:
        found.append(
            f"Heavy ties in the outputs: {tied:.0%} of people share theirs with more than "
            f"{treatment.peers.k} others, so NDCG and ERR depend on the order of the rows."
        )
    if outcomes.kind == "embedding" and outcomes.values.shape[1] == 2:
        found.append(
            "The two columns do not sum to 1, so they were audited as an embedding. For a decision "
            "between two classes, pass probabilities, or one score with `output_columns`."
        )
    if outcomes.decisions is None and outcomes.score is not None:
        found.append(
            "Disagreement was not measured: the scores are not probabilities, so a decision "
            "needs `threshold`."
        )
    elif outcomes.decisions is not None and not treatment.shuffled()["disagreement"]:
        hint = "" if outcomes.score is None else " Check `threshold`."
        found.append(f"Everybody gets the same decision, so disagreement says nothing.{hint}")
    name = next(iter(utility.figures), None)
    if name in utility.baseline and utility.figures[name] <= utility.baseline[name] + 0.02:
        found.append(
            "The outputs predict the labels little or no better than an uninformed guess, and a "
            f"lottery can look fair. {utility.note}"
        )
    return found
