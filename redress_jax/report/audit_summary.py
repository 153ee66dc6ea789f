"""An audit for programs: the content of summary.json and nodes.csv."""

from typing import Any

import numpy as np
import pandas as pd

from redress_jax.analysis.findings import Assessment, Findings
from redress_jax.analysis.flips import Flips
from redress_jax.analysis.intervals import LEVEL, Estimate
from redress_jax.analysis.treatment import Treatment
from redress_jax.core.oracles import node_count
from redress_jax.report import verdict
from redress_jax.report.roster import Roster
from redress_jax.version import __version__

FORMAT_VERSION = 1
WORST_LISTED = 10
# Always present, and null where they do not apply.
FAIRNESS_KEYS = ("ndcg", "err", "peer_gap_ratio", "disagreement")


def summarise(findings: Findings, roster: Roster, before_name: str) -> dict[str, Any]:
    peers, change = findings.peers, findings.change
    summary = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        **_assessment(findings.after, roster),
        "k": peers.k,
        "oracle": {
            "kind": roster.similarity.kind,
            "description": roster.similarity.description,
            "columns": roster.similarity.weights,
        },
        "nodes": node_count(peers.oracle),
        "nodes_audited": len(peers.rows),
        "nodes_without_peers": int((~peers.has_peer).sum()),
        "sampled": peers.is_sampled,
        "seed": int(peers.seed),
        "confidence": LEVEL,
        "before": None if findings.before is None else _assessment(findings.before, roster),
        "change": None,
        "warnings": verdict.warnings(findings, roster),
        "notices": list(roster.notices),
    }
    if change is not None:
        summary["change"] = {
            "verdict": change.finding,
            "verdict_text": str(verdict.change_statement(findings, before_name)),
            **_figures(change.figures),
            "decisions": _decisions(findings.flips),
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
            {"name": name, "nodes": group.people, **_decisions(group)}
            for name, group in flips.groups.items()
        ]
    return found


def nodes_frame(findings: Findings, roster: Roster) -> pd.DataFrame:
    """One row per audited person, in the node table's order."""
    peers = findings.peers
    ids = roster.people.ids.values
    columns = {
        **roster.categories_of(peers.rows),
        **_per_person(findings.after.treatment),
        "peers": (peers.similarities > 0).sum(axis=1),
        "closest_peer": np.where(peers.has_peer, ids[peers.indices[:, 0]], None),
        "closest_similarity": np.where(peers.has_peer, peers.similarities[:, 0], np.nan),
    }
    if findings.before is not None:
        earlier = _per_person(findings.before.treatment)
        columns |= {f"{name}_before": values for name, values in earlier.items()}
    heading = "id" if roster.people.ids.heading in columns else roster.people.ids.heading
    return pd.DataFrame({heading: ids[peers.rows], **columns})


def _per_person(treatment: Treatment) -> dict[str, np.ndarray]:
    outcomes, rows = treatment.outcomes, treatment.peers.rows
    columns = {}
    if outcomes.score is not None:
        columns["score"] = outcomes.score[rows]
    if (decisions := outcomes.decision_names(rows)) is not None:
        columns["decision"] = decisions
    measures = dict(treatment.measures)
    for name in ("ndcg", "err"):  # They were computed in float32: further digits are noise.
        measures[name] = measures[name].astype(np.float32)
    return columns | measures


def _assessment(assessment: Assessment, roster: Roster) -> dict[str, Any]:
    treatment, utility = assessment.treatment, assessment.utility
    outcomes, shuffled = treatment.outcomes, treatment.shuffled()
    statement = verdict.verdict(assessment)
    is_score = outcomes.score is not None
    return {
        "verdict": statement.level,
        "verdict_text": str(statement),
        **_figures(treatment.figures()),
        "shuffled": {name: shuffled.get(name) for name in FAIRNESS_KEYS},
        "utility": {**utility.figures, "baseline": utility.baseline} if utility.figures else None,
        "utility_note": utility.note,
        "outputs": {
            "kind": outcomes.kind,
            "columns": outcomes.values.shape[1],
            "similarity": "euclidean" if outcomes.kind == "score" else "cosine",
            "threshold": outcomes.cut,
            "favourable": (outcomes.favourable or "high") if is_score else None,
        },
        "groups": [
            {
                "name": group.name,
                "nodes": group.people,
                "nodes_measured": group.measured,
                "disadvantaged": group.is_disadvantaged,
                **_figures(group.figures, (*FAIRNESS_KEYS, "signed_gap", "favourable_rate")),
            }
            for group in assessment.groups
        ],
        "worst": [roster.id_of(row) for row in treatment.peers.rows[treatment.worst(WORST_LISTED)]],
    }


def _figures(figures: dict[str, Estimate], keys: tuple[str, ...] = FAIRNESS_KEYS) -> dict[str, Any]:
    present = {key: figures[key] for key in keys if key in figures}
    return {
        **{key: present[key].value if key in present else None for key in keys},
        "intervals": {key: list(e.interval) for key, e in present.items() if e.interval},
    }
