"""An audit for programs: the content of summary.json and nodes.csv."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.analysis.findings import Findings
from redress_jax.analysis.flips import Flips
from redress_jax.analysis.group_rates import RATES
from redress_jax.analysis.groups import GroupFigures
from redress_jax.analysis.intervals import LEVEL, Estimate
from redress_jax.report import headline, verdict
from redress_jax.report.audit_cases import WORST_LISTED, Case, personal_figures
from redress_jax.report.cautions import audit_warnings
from redress_jax.report.roster import Roster
from redress_jax.version import __version__

FORMAT_VERSION = 1
# Always present, and null where they do not apply.
FAIRNESS_KEYS = ("ndcg", "err", "peer_gap_ratio", "disagreement")
GROUP_KEYS = (
    *FAIRNESS_KEYS,
    "signed_gap",
    "adjusted_gap",
    *RATES,
    "favourable_ratio",
    "mean_rank",
    "calibration_gap",
)


def summarise(
    findings: Findings, roster: Roster, before_name: str, cases: Sequence[Case] = ()
) -> dict[str, Any]:
    peers, change = findings.peers, findings.change
    summary = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "headline": headline.overall_headline(findings),
        "findings": headline.finding_names(findings),
        **_assessment(findings, roster),
        "k": peers.k,
        "oracle": {
            "kind": roster.similarity.kind,
            "description": roster.similarity.description,
            "columns": roster.similarity.weights,
            "min_similarity": roster.similarity.floor,
        },
        "nodes": len(peers.order),
        "nodes_audited": len(peers.rows),
        "nodes_without_peers": int((~peers.has_peer).sum()),
        "sampled": peers.is_sampled,
        "seed": int(peers.seed),
        "confidence": LEVEL,
        "before": None
        if findings.before is None
        else _assessment(Findings(findings.before), roster),
        "change": None,
        "closeness": [each._asdict() for each in findings.closeness],
        "robustness": [
            {
                "k": rerun.k,
                "oracle": rerun.oracle or roster.similarity.kind,
                "nodes_audited": rerun.people,
                "figure": rerun.figure.value,
                "interval": _interval(rerun.figure),
                "change": rerun.change and rerun.change.value,
                "verdict": rerun.band,
                "survives": rerun.survives,
            }
            for rerun in findings.reruns
        ],
        "people": [case.record for case in cases],
        "warnings": audit_warnings(findings, roster),
        "notices": list(roster.notices),
    }
    if change is not None:
        summary["change"] = {
            "verdict": findings.change_level,
            "verdict_text": str(verdict.change_statement(findings, before_name)),
            **_figures(change.figures),
            "decisions": _decisions(findings.flips),
            "utility": _figures(findings.utility_changes, tuple(findings.utility_changes)),
            "widened_gaps": [
                {
                    "column": gap.column,
                    "name": gap.name,
                    "figure": gap.figure,
                    "before": gap.before,
                    "after": gap.after,
                    "interval": _interval(gap.change),
                }
                for gap in findings.widened
            ],
        }
    return summary


def _decisions(flips: Flips | None) -> dict[str, Any]:
    if flips is None:
        return {}
    found: dict[str, Any] = {"changed": flips.changed}
    if flips.has_direction:
        found |= {f"to_{side}": flips.to(side) for side in ("favourable", "unfavourable")}
    else:
        found["moves"] = [{"from": old, "to": new, "nodes": n} for (old, new), n in flips.moves]
    if flips.groups:
        found["groups"] = [
            {"column": column, "name": name, "nodes": group.people, **_decisions(group)}
            for (column, name), group in flips.groups.items()
        ]
    return found


def nodes_frame(findings: Findings, roster: Roster) -> pd.DataFrame:
    """One row per audited person, in the node table's order."""
    peers = findings.peers
    ids = roster.people.ids.values
    columns = {
        **roster.categories_of(peers.rows),
        **personal_figures(findings.after.treatment),
        "peers": peers.counts,
        "closest_peer": np.where(peers.has_peer, ids[peers.drawn.people[:, 0]], None),
        "closest_similarity": np.where(peers.has_peer, peers.similarities[:, 0], np.nan).astype(
            np.float32
        ),
    }
    if findings.before is not None:
        earlier = personal_figures(findings.before.treatment)
        columns |= {f"{name}_before": values for name, values in earlier.items()}
    heading = "id" if roster.people.ids.heading in columns else roster.people.ids.heading
    return pd.DataFrame({heading: ids[peers.rows], **columns})


def _assessment(findings: Findings, roster: Roster) -> dict[str, Any]:
    assessment = findings.after
    treatment, utility = assessment.treatment, assessment.utility
    outcomes, shuffled = treatment.outcomes, treatment.shuffled
    intervals = {name: _interval(estimate) for name, estimate in utility.estimates.items()}
    is_score = outcomes.score is not None
    return {
        "verdict": assessment.level,
        "verdict_text": headline.verdict_text(findings),
        **_figures(treatment.figures),
        "shuffled": {name: shuffled.get(name) for name in FAIRNESS_KEYS},
        "utility": {**utility.figures, "baseline": utility.baseline} if utility.figures else None,
        "utility_intervals": {name: ends for name, ends in intervals.items() if ends},
        "utility_note": utility.note,
        "outputs": {
            "kind": outcomes.kind,
            "columns": outcomes.values.shape[1],
            "similarity": "euclidean" if outcomes.kind == "score" else "cosine",
            "threshold": outcomes.cut,
            "favourable": (outcomes.favourable or "high") if is_score else None,
            "positive": outcomes.score_class,
            "top_share": outcomes.top_share,
        },
        "groups": [_group(group) for group in assessment.groups],
        "worst": [roster.id_of(row) for row in treatment.peers.rows[treatment.worst(WORST_LISTED)]],
    }


def _group(group: GroupFigures) -> dict[str, Any]:
    comparison = group.comparison
    return {
        "name": group.name,
        "column": group.column,
        "intersection": group.is_intersection,
        "nodes": group.people,
        "nodes_measured": group.measured,
        "disadvantaged": group.is_disadvantaged,
        "not_compared": group.obstacle,
        "overlap": comparison.overlap,
        "given_away_by": comparison.proxy and comparison.proxy.column,
        **_figures(group.figures, GROUP_KEYS),
    }


def _interval(estimate: Estimate) -> list[float] | None:
    return None if estimate.interval is None else list(estimate.interval)


def _figures(figures: dict[str, Estimate], keys: tuple[str, ...] = FAIRNESS_KEYS) -> dict[str, Any]:
    present = {key: figures[key] for key in keys if key in figures}
    return {
        **{key: present[key].value if key in present else None for key in keys},
        "intervals": {key: list(e.interval) for key, e in present.items() if e.interval},
    }
