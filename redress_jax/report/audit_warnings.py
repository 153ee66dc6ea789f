"""What could make an audit's verdict misleading, from its summary.

The warnings are about the favourable end, the outputs, the peers and proxies, in that order.
"""

from redress_jax.auditing.summary import Summary
from redress_jax.report.figures import column_name, group_name

HEAVY_TIES = 0.1  # Ties get a warning if they affect this share of people.
NEARLY_COLLAPSED = 1e-3  # Outputs that differ by less of their size may differ only by noise.
FEW_WITH_PEERS = 0.5  # Below this share, the verdict leaves out most people.


def audit_warnings(summary: Summary) -> list[str]:
    """Every warning that applies, as a sentence or two."""
    found = _direction_warnings(summary)
    found += _output_warnings(summary, summary["k"])
    if summary["before"] is not None:
        found += [f"Before: {text}" for text in _output_warnings(summary["before"], summary["k"])]
    found += _peer_warnings(summary)
    found += _proxy_warnings(summary)
    return found


def _direction_warnings(summary: Summary) -> list[str]:
    outputs = summary["outputs"]
    compares_groups = outputs["has_score"] and summary["groups"]
    if outputs["favourable"] or not compares_groups:
        return []
    for_class = f" for {outputs['positive']!r}" if outputs["positive"] else ""
    return [
        f"Is a high score{for_class} good for a person? Until you say, no group is called worse "
        "off. Pass `favourable='high'` or `favourable='low'`."
    ]


def _output_warnings(assessment: Summary, k: int) -> list[str]:
    if assessment["verdict"] is None:
        return ["The outputs have collapsed: they are constant, so they rank nobody."]
    outputs = assessment["outputs"]
    found = []
    if outputs["spread"] < NEARLY_COLLAPSED:
        found.append(
            f"The outputs have nearly collapsed: they differ by at most {outputs['spread']:.0e} "
            "of their size. The figures describe these small differences."
        )
    if outputs["tied"] >= HEAVY_TIES:
        found.append(
            f"Heavy ties in the outputs: {outputs['tied']:.0%} of people share theirs with more "
            f"than {k} others, so NDCG and ERR are averaged over the orders of ties."
        )
    if outputs["kind"] == "embedding" and outputs["columns"] == 2:
        found.append(
            "The two columns do not sum to 1, so they were audited as an embedding. For a decision "
            "between two classes, pass probabilities, or one score with `output_columns`."
        )
    if outputs["has_score"] and not outputs["has_decisions"]:
        found.append(
            "Disagreement was not measured: the scores are not probabilities, so a decision "
            "needs `threshold` or `decision`."
        )
    elif outputs["has_decisions"] and not assessment["shuffled"]["disagreement"]:
        hint = "" if outputs["threshold"] is None else " Check `threshold`."
        found.append(f"Everybody gets the same decision, so disagreement says nothing.{hint}")
    if assessment["guesswork"]:
        found.append(
            "The outputs predict the labels little or no better than an uninformed guess, and a "
            f"lottery can look fair. {assessment['utility_note']}"
        )
    return found


def _peer_warnings(summary: Summary) -> list[str]:
    found = []
    tied = summary["peers"]["tied"]
    if tied >= HEAVY_TIES:
        found.append(
            f"Heavy ties in the oracle: for {tied:.0%} of people, more than {summary['k']} others "
            "are as similar as their last peer. The figures average over all of them."
        )
    share = 1 - summary["nodes_without_peers"] / summary["nodes_audited"]
    if share < FEW_WITH_PEERS:
        found.append(
            f"Only {share:.0%} of people have a peer, and the verdict is about them alone."
        )
    return found


def _proxy_warnings(summary: Summary) -> list[str]:
    """Each group column gets one, about the largest group that is given away."""
    by_column = {}
    for group in sorted(summary["groups"], key=lambda group: group["nodes"]):
        if group["given_away_by"] is not None:
            by_column[group["column"]] = (
                "The columns that say who is alike largely give away who is in the group "
                f"{group_name(summary, group)} (AUC {group['given_away_auc']:.0%}), above all "
                f"{column_name(group['given_away_by'])}. Unequal treatment that works through them "
                "passes as fair. Consider leaving it out, with `oracle_columns` or `drop`."
            )
    return list(by_column.values())
