"""An audit's result as plain data: the figures of summary.json, with no sentence and no person.

Every report is made from this dict, so it can say nothing that summary.json does not hold.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from redress_jax.auditing.changes import DecisionChanges
from redress_jax.auditing.consistency import Consistency
from redress_jax.auditing.findings import Assessment, Findings, RobustnessCheck
from redress_jax.auditing.gap_changes import GapChange
from redress_jax.auditing.groups import FOUR_FIFTHS, RATES, GroupFigures
from redress_jax.metrics.gaps import typical_gap
from redress_jax.metrics.intervals import CONFIDENCE, Estimate
from redress_jax.metrics.predictions import Predictions
from redress_jax.peers.search import Peers

Summary = dict[str, Any]

# These keys are always present, and null where they do not apply.
FAIRNESS_KEYS = (
    "ndcg",
    "err",
    "peer_gap_ratio",
    "disagreement",
    "disagreement_ratio",
    "overlap_gain",
)
GROUP_MEANS = (*RATES, "favourable_ratio", "mean_rank", "calibration_gap")
GROUP_KEYS = (*FAIRNESS_KEYS, "signed_gap", "adjusted_gap", *GROUP_MEANS)
BINS = 31  # of a histogram. It is odd, so that a gap of 0 lies in the middle of one.
SHOWN_GAPS = 0.995  # The few beyond this share would squeeze everybody else into one bin.


def summarise(findings: Findings) -> Summary:
    """Everything in `findings` that names nobody, in types that JSON can hold."""
    peers = findings.peers
    weight_range = findings.weight_range
    before = findings.before
    return {
        "findings": findings.names,
        **_assessment(findings.after),
        "before": _assessment(before) if before else None,
        "change": _change(findings),
        "uses_group": [use._asdict() for use in findings.group_uses],
        "cases": len(findings.after.consistency.cases),
        "distribution": _distribution(findings.sides),
        "closeness": [each._asdict() for each in findings.peer_differences],
        "weight_range": weight_range._asdict() if weight_range else None,
        "robustness": [_robustness(check) for check in findings.robustness],
        "peers": _peers(peers),
        "k": peers.k,
        "nodes": len(peers.order),
        "nodes_eligible": len(peers.among),
        "nodes_audited": len(peers.rows),
        "nodes_without_peers": int((~peers.has_peer).sum()),
        "sampled": peers.is_sampled,
        "seed": int(peers.seed),
        "confidence": CONFIDENCE,
    }


def _assessment(assessment: Assessment) -> Summary:
    """The keys that the earlier outputs get too."""
    consistency = assessment.consistency
    utility = assessment.utility
    has_direction = consistency.predictions.favourable is not None
    return {
        "verdict": assessment.verdict,
        "verdict_of_peers": None if consistency.is_constant else consistency.band,
        "leading_figure": consistency.lead,
        **_figures(consistency.figures, FAIRNESS_KEYS),
        "shuffled": {name: consistency.shuffled.get(name) for name in FAIRNESS_KEYS},
        "utility": {**utility.figures, "baseline": utility.baseline} if utility.figures else None,
        "utility_intervals": _figures(utility.estimates, utility.figures)["intervals"],
        "utility_note": utility.note,
        "utility_basis": utility.basis,
        "utility_nodes": utility.people,
        "utility_class": utility.positive,
        "guesswork": utility.is_guesswork,
        "outputs": _meaning(consistency.predictions) | _spread(consistency),
        "groups": [_group(group, has_direction) for group in assessment.groups],
    }


def _meaning(predictions: Predictions) -> Summary:
    return {
        "kind": predictions.kind,
        "columns": predictions.values.shape[1],
        "similarity": "euclidean" if predictions.kind == "score" else "cosine",
        "has_score": predictions.score is not None,
        "has_decisions": predictions.decisions is not None,
        "is_probability": predictions.is_probability,
        "decision": predictions.decision_column,
        "threshold": predictions.cut,
        "favourable": predictions.favourable,
        "positive": predictions.score_class,
        "top_share": predictions.top_share,
    }


def _spread(consistency: Consistency) -> Summary:
    """How far the outputs tell people apart."""
    peers = consistency.peers
    predictions = consistency.predictions
    score = predictions.score
    is_favoured = predictions.is_favoured
    equal_outputs = consistency.nearest.blocks
    own_blocks = equal_outputs.of[peers.rows]
    twins = equal_outputs.counts[own_blocks] - 1
    return {
        "spread": consistency.spread,
        "tied": float((twins > peers.k).mean()),
        # Sorting keeps the order of the rows from changing the last digit.
        "deviation": None if score is None else float(np.sort(score).std()),
        "typical_gap": None if score is None else float(typical_gap(score)),
        "favourable_rate": None if is_favoured is None else float(is_favoured[peers.among].mean()),
    }


def _peers(peers: Peers) -> Summary:
    similarities = peers.similarities[:, : peers.k]
    median, lowest_tenth = np.quantile(similarities[similarities > 0], [0.5, 0.1])
    has_tie_for_last = peers.candidates > peers.k
    return {
        "median_similarity": float(median),
        "low_similarity": float(lowest_tenth),
        "tied": float(has_tie_for_last[peers.has_peer].mean()),
    }


def _group(group: GroupFigures, has_direction: bool) -> Summary:
    proxy = group.comparison.proxy
    gap = group.figures.get("adjusted_gap")
    is_adverse = group.is_impacted and has_direction
    ratio = group.figures.get("favourable_ratio")
    interval = ratio.interval if ratio else None
    is_all_under = interval is not None and interval[1] < FOUR_FIFTHS
    return {
        "name": group.name,
        "column": group.column,
        "intersection": group.is_intersection,
        "nodes": group.people,
        "nodes_measured": group.measured,
        "disadvantaged": group.is_disadvantaged,
        "scored": {1: "higher", -1: "lower", 0: None}[group.stands_apart],
        "p_value": gap.p_value if gap else None,
        "rate_differs": group.is_impacted,
        "adverse_impact": is_adverse,
        "wholly_under_four_fifths": is_adverse and is_all_under,
        "not_compared": group.not_compared,
        "overlap": group.comparison.overlap,
        "given_away_by": proxy.column if proxy else None,
        "given_away_auc": proxy.auc if proxy else None,
        **_figures(group.figures, GROUP_KEYS),
    }


def _change(findings: Findings) -> Summary | None:
    change = findings.change
    lost = findings.lost_utility
    if change is None:
        return None
    figures = dict(change.figures)
    if change.without_rescaling:
        figures["without_rescaling"] = change.without_rescaling
    return {
        "verdict": findings.change_verdict,
        "verdict_of_peers": change.verdict,
        **_figures(figures, [*FAIRNESS_KEYS, "without_rescaling"]),
        "mostly_rescaling": bool(change.is_mostly_rescaling),
        "keeps_order": change.keeps_order,
        "decisions": _decisions(findings.decision_changes) if findings.decision_changes else {},
        "utility": _figures(findings.utility_changes, findings.utility_changes),
        "utility_lost": lost,
        "utility_p_value": findings.utility_changes[lost].p_value if lost else None,
        "widened_gaps": [_widened(gap) for gap in findings.widened],
    }


def _widened(gap: GapChange) -> Summary:
    return {
        "column": gap.column,
        "name": gap.name,
        "figure": gap.figure,
        "before": gap.before,
        "after": gap.after,
        "interval": _interval(gap.change),
        "p_value": gap.change.p_value,
        "tests": gap.tests,
    }


def _decisions(changes: DecisionChanges) -> Summary:
    found: Summary = {"changed": changes.changed}
    if changes.ends:
        favourable, unfavourable = changes.ends
        found["to_favourable"] = changes.to(favourable)
        found["to_unfavourable"] = changes.to(unfavourable)
    else:
        found["moves"] = [
            {"from": old, "to": new, "nodes": count} for (old, new), count in changes.moves
        ]
    if changes.groups:
        found["groups"] = [
            {"column": column, "name": name, "nodes": group.people, **_decisions(group)}
            for (column, name), group in changes.groups.items()
        ]
    return found


def _robustness(check: RobustnessCheck) -> Summary:
    return {
        "k": check.k,
        "oracle": check.oracle,
        "nodes_audited": check.people,
        "figure": check.figure.value,
        "interval": _interval(check.figure),
        "change": check.change.value if check.change else None,
        "change_interval": _interval(check.change) if check.change else None,
        "verdict": check.verdict,
        "keeps_verdict": check.keeps_verdict,
        "keeps_change": bool(check.keeps_change),
        "survives": bool(check.survives),
    }


def _distribution(sides: list[Consistency]) -> Summary | None:
    """A histogram of people's signed gaps or, without a score, of their NDCG."""
    if sides[0].is_constant:
        return None
    name = "ndcg" if sides[0].predictions.score is None else "signed_gap"
    series = [side.by_person[name].values[side.peers.has_peer] for side in sides]
    low = 0.0
    high = 1.0
    if name == "signed_gap":
        sizes = np.abs(np.concatenate(series))
        usual_limit = np.quantile(sizes, SHOWN_GAPS, method="higher")
        high = float(usual_limit or sizes.max() or 1)
        low = -high
    counts = []
    for values in series:
        heights, _ = np.histogram(values.clip(low, high), BINS, (low, high))
        counts.append(heights.tolist())
    return {
        "figure": name,
        "range": [low, high],
        "counts": counts[0],
        "counts_before": counts[1] if len(counts) > 1 else None,
        "quantiles": np.quantile(series[0], [0.05, 0.5, 0.95]).tolist(),
    }


def _interval(estimate: Estimate) -> list[float] | None:
    return None if estimate.interval is None else list(estimate.interval)


def _figures(figures: Mapping[str, Estimate], keys: Iterable[str]) -> Summary:
    """A value or None for each of the `keys`, and under "intervals" those that have one."""
    values: Summary = {}
    intervals = {}
    for key in keys:
        figure = figures.get(key)
        values[key] = figure.value if figure else None
        if figure and figure.interval:
            intervals[key] = list(figure.interval)
    return values | {"intervals": intervals}
