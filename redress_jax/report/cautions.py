"""The warnings that stand beside an audit's verdict."""

from redress_jax.analysis.findings import Assessment, Findings
from redress_jax.keywords import spell
from redress_jax.report.figures import column_name, group_name
from redress_jax.report.roster import Roster

COLLAPSED_BELOW = 1e-3
HEAVY_TIES_FROM = 0.1
FEW_WITH_PEERS = 0.5


def audit_warnings(findings: Findings, roster: Roster) -> list[str]:
    found = [*roster.people.warnings, *_output_warnings(findings.after)]
    if findings.before is not None:
        found += [f"Before: {text}" for text in _output_warnings(findings.before)]
    peers = findings.peers
    if (tied := (peers.candidates > peers.k)[peers.has_peer].mean()) >= HEAVY_TIES_FROM:
        found.append(
            f"Heavy ties in the oracle: for {tied:.0%} of people, more than {peers.k} others are "
            "as similar as their last peer. The figures average over all of them."
        )
    if (share := peers.has_peer.mean()) < FEW_WITH_PEERS:
        found.append(
            f"Only {share:.0%} of people have a peer, and the verdict is about them alone."
        )
    return list(map(spell, [*found, *_proxy_warnings(findings)]))


def _proxy_warnings(findings: Findings) -> list[str]:
    """One for each group column that the features give away, about its largest such group."""
    found = {}
    for group in sorted(findings.after.groups, key=lambda group: group.people):
        if proxy := group.comparison.proxy:
            found[group.column] = (
                "The columns that say who is alike largely give away who is in the group "
                f"{group_name(findings, group.column, group.name)} (AUC {proxy.auc:.0%}), "
                f"above all {column_name(proxy.column)}. Unequal treatment that works through them "
                "passes as fair. Consider leaving it out, with `oracle_columns` or `drop`."
            )
    return list(found.values())


def _output_warnings(assessment: Assessment) -> list[str]:
    treatment, utility, found = assessment.treatment, assessment.utility, []
    outcomes = treatment.outcomes
    if treatment.is_constant:
        return ["The outputs have collapsed: they are constant, so they rank nobody."]
    if treatment.spread < COLLAPSED_BELOW:
        found.append(
            f"The outputs have nearly collapsed: they differ by at most {treatment.spread:.0e} of "
            "their size. The figures describe these small differences."
        )
    if (tied := (treatment.twins > treatment.peers.k).mean()) >= HEAVY_TIES_FROM:
        found.append(
            f"Heavy ties in the outputs: {tied:.0%} of people share theirs with more than "
            f"{treatment.peers.k} others, so NDCG and ERR are averaged over the orders of ties."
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
    elif outcomes.decisions is not None and not treatment.shuffled["disagreement"]:
        hint = "" if outcomes.score is None else " Check `threshold`."
        found.append(f"Everybody gets the same decision, so disagreement says nothing.{hint}")
    name = next(iter(utility.figures), None)
    if name in utility.baseline and utility.figures[name] <= utility.baseline[name] + 0.02:
        found.append(
            "The outputs predict the labels little or no better than an uninformed guess, and a "
            f"lottery can look fair. {utility.note}"
        )
    return found
