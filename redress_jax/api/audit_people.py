"""An audit of people who are already read: the last step of `audit`, `repair` and `train`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.analysis.closeness import measure_closeness
from redress_jax.analysis.comparison import check_comparable
from redress_jax.analysis.findings import Findings, examine
from redress_jax.analysis.like_for_like import MAX_TERMS
from redress_jax.analysis.meaning import Meaning, interpret
from redress_jax.analysis.order import row_hashes
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.peer_search import described_rows
from redress_jax.analysis.peers import Sampling, find_peers
from redress_jax.analysis.robustness import OtherOracle, check_robustness
from redress_jax.analysis.traits import Traits
from redress_jax.api.audit_result import AuditResult
from redress_jax.errors import InputError
from redress_jax.inputs.people import People
from redress_jax.inputs.scales import fitted_scales
from redress_jax.inputs.similarity import OracleChoice, Similarity, build_similarity
from redress_jax.inputs.traits import people_traits
from redress_jax.report.audit_page import PageOptions, render_page
from redress_jax.report.audit_summary import nodes_frame, summarise
from redress_jax.report.audit_text import in_words
from redress_jax.report.person import PersonLookup
from redress_jax.report.roster import Roster
from redress_jax.tables.labels import Categories


def audit_people(
    people: People,
    similarity: Similarity,
    after: Outcomes,
    before: Outcomes | None = None,
    *,
    sampling: Sampling | None = None,
    among: np.ndarray | None = None,
    page: PageOptions | None = None,
    extras: Mapping[str, Any] | None = None,
    meaning: Meaning | None = None,
    shown: Sequence[int] = (),
) -> AuditResult:
    """Audit the people `among` (indices; all by default). Their peers may be anybody.

    `extras` are further keys of the summary. The people `shown` (indices) get a case each.
    """
    sampling, page = sampling or Sampling(), page or PageOptions()
    labels = _tested_labels(people) if among is None else people.labels
    after, before, notices, warnings = interpret(
        after, before, meaning or Meaning(), labels, bool(people.group_columns)
    )
    if before is not None:
        check_comparable(before, after)
    keys, scales = _keys(people, similarity, after, before), fitted_scales(people, similarity)
    peers = find_peers(similarity.oracle, sampling, among, keys, scales)
    if peers.k < sampling.k:
        notices.append(f"There are only {peers.k} others to rank, so k is {peers.k}.")
    if labels is not people.labels:
        notices.append("Usefulness and error rates are those of the test people (`split`).")
    people = people.noting([*similarity.notices, *notices])
    roster = Roster(people.warning([*warnings, *similarity.warnings]), similarity)
    traits = _traits(people, similarity)
    findings = examine(peers, after, before, labels, people.group_columns, traits)
    findings = _with_checks(findings, roster, traits)
    lookup = PersonLookup(findings, roster)
    cases = lookup.cases(shown)
    return AuditResult(
        {**summarise(findings, roster, page.before_name, cases), **(extras or {})},
        nodes_frame(findings, roster),
        render_page(findings, roster, page, cases),
        "\n".join([in_words(findings, roster, page.before_name), *(f"\n{c.text}" for c in cases)]),
        lookup,
    )


def _tested_labels(people: People) -> Categories | None:
    if people.labels is None or people.split is None:
        return people.labels
    codes = np.full(len(people), -1)
    codes[people.split.test] = people.labels.codes[people.split.test]
    return replace(people.labels, codes=codes)


def _keys(people: People, similarity: Similarity, *sides: Outcomes | None) -> list[np.ndarray]:
    """What tells people apart. Outputs come late, so that two models get the same sample."""
    ids = (
        []
        if people.ids.column is None
        else [pd.util.hash_array(people.ids.values, categorize=False)]
    )
    outputs = [row_hashes(side.values) for side in sides if side is not None]
    roles = [role.codes for role in (*people.group_columns, _tested_labels(people)) if role]
    if people.features is None:
        return [*ids, *roles, *outputs]
    is_described = similarity.kind in ("cosine", "distance") and described_rows(similarity.oracle)
    return [*([] if is_described else [row_hashes(people.features)]), *roles, *outputs, *ids]


def _traits(people: People, similarity: Similarity) -> Traits | str:
    """The oracle's columns, or under one that has none all the features; or why there are none."""
    if similarity.traits is not None:
        return similarity.traits
    if people.features is None:
        rows = [part.reshape(len(part), -1) for part in described_rows(similarity.oracle)]
        if not rows:
            return "no_features"
        people = replace(people, features=np.hstack(rows))
    width = len(people.encoder.columns) if people.encoder else people.features.shape[1]
    if (len(similarity.weights) or width) > MAX_TERMS:
        return "too_many_features"
    try:
        return people_traits(people, similarity.weights)
    except InputError:  # The oracle did not need them, so they were never checked.
        return "no_features"


def _with_checks(findings: Findings, roster: Roster, traits: Traits | str) -> Findings:
    """With how close peers are, and whether other peers would give another verdict."""
    other, width = None, 1
    if isinstance(traits, Traits) and roster.people.features is not None:
        findings = replace(findings, closeness=measure_closeness(findings.peers, traits))
        other, width = _other_oracle(roster, traits), len(traits.columns)
    if findings.after.treatment.is_constant:
        return findings
    sides, sign = [findings.after.treatment], 0
    if findings.before and findings.change and findings.change.figures:
        sides.append(findings.before.treatment)
        is_clear = findings.change.finding in ("fairer", "less_fair")
        sign = findings.change.figures[sides[0].lead].sign * is_clear
    reruns = check_robustness(sides, sign, bool(findings.after.disadvantaged), other, width)
    return replace(findings, reruns=reruns)


def _other_oracle(roster: Roster, traits: Traits) -> OtherOracle | None:
    """Distance for cosine, and cosine for distance, on the same columns."""
    people, kind, weights = roster.people, roster.similarity.kind, roster.similarity.weights
    if kind == "cosine":
        other = Similarity(traits.oracle(weights), "distance", "", weights, traits=traits)
    elif kind == "distance" and (people.encoder or not np.isnan(traits.values).any()):
        other = build_similarity(people, OracleChoice("cosine", weights or None))
    else:
        return None
    return OtherOracle(other.kind, other.oracle, fitted_scales(people, other))
