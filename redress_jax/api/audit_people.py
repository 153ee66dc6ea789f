"""An audit of people who are already read: the last step of `audit`, `repair` and `train`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from redress_jax import notices
from redress_jax.api.results import AuditResult
from redress_jax.auditing.changes import check_comparable
from redress_jax.auditing.features import peer_differences, weight_range
from redress_jax.auditing.findings import GroupUse, OtherOracle, check_robustness, examine
from redress_jax.auditing.groups import MAX_TERMS
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.oracles import (
    OracleOptions,
    SimilarityMeasure,
    build_similarity,
    fitted_scales,
    scaled_features,
)
from redress_jax.keywords import printable, spell
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.features import ScaledFeatures
from redress_jax.metrics.predictions import DecisionRule, Predictions, interpret
from redress_jax.peers.search import Peers, Sampling, feature_rows, find_peers
from redress_jax.peers.ties import row_hashes
from redress_jax.report.audit_cases import Audit, cases_of
from redress_jax.report.audit_page import Description, PageOptions, render_page
from redress_jax.report.audit_summary import nodes_frame, summarise
from redress_jax.report.audit_text import in_words
from redress_jax.report.audit_warnings import audit_warnings
from redress_jax.report.case_file import cases_frame


def audit_people(
    people: Dataset,
    similarity: SimilarityMeasure,
    after: Predictions,
    before: Predictions | None = None,
    *,
    sampling: Sampling | None = None,
    among: np.ndarray | None = None,
    page: PageOptions | None = None,
    description: Description | None = None,
    rule: DecisionRule | None = None,
    shown: Sequence[int] = (),
    probe: Callable[[Predictions, Peers], Sequence[GroupUse]] | None = None,
) -> AuditResult:
    """Audit the people `among` (indices; all by default). Their peers may be anybody.

    A fit's `description` adds warnings and keys. The people `shown` (indices) get a case each.
    `probe` asks the model whether it uses the groups.
    """
    sampling, page, groups = sampling or Sampling(), page or PageOptions(), people.group_columns
    labels = _test_labels(people) if among is None else people.labels
    rule = rule or DecisionRule()
    after, before, notes, warnings = interpret(after, before, rule, labels, bool(groups))
    if before is not None:
        check_comparable(before, after)

    keys = _sort_keys(people, similarity, [side for side in (after, before) if side is not None])
    peers = find_peers(similarity.oracle, sampling, among, keys)
    features, scales = _compared_features(people, similarity), fitted_scales(people, similarity)
    findings, other = examine(peers, after, before, labels, groups, features, scales), None
    if isinstance(features, ScaledFeatures) and people.features is not None:
        findings = replace(findings, peer_differences=peer_differences(peers, features))
        other = _other_oracle(people, similarity, features)
    findings = replace(findings, robustness=check_robustness(findings, other))
    if (scaled := similarity.scaled) is not None and similarity.agreement is None:
        moved = weight_range(findings.after.consistency, scaled, scaled.weights(similarity.weights))
        findings = replace(findings, weight_range=moved)
    if probe and groups:
        findings = replace(findings, group_uses=probe(after, peers))

    if peers.k < sampling.k:
        notes.append(f"There are only {peers.k} others to rank, so k is {peers.k}.")
    if labels is not people.labels:
        notes.append("Usefulness and error rates are those of the test people (`split`).")
    earlier, added = notices.collected(), description or Description([], [], [], {})
    notes = list(dict.fromkeys([*earlier.notes, *similarity.notices, *notes]))
    warnings = [
        *earlier.warnings,
        *added.warnings,
        *warnings,
        *similarity.warnings,
        *audit_warnings(findings),
    ]
    audit = Audit(findings, people, similarity, [*map(spell, notes)], [*map(spell, warnings)])
    cases = cases_of(audit, shown)
    text = in_words(findings, similarity, audit.warnings, page.before_name, people.encoder)
    return AuditResult(
        {
            **summarise(audit, page.before_name, cases),
            "columns": people.column_notes(),
            **added.extras,
        },
        nodes_frame(audit),
        cases_frame(audit),
        render_page(audit, page, cases),
        printable("\n\n".join([text, *(case.text for case in cases)])),
        audit,
    )


def _test_labels(people: Dataset) -> Categories | None:
    """The labels of the test people alone, if there is a split."""
    if people.labels is None or people.split is None:
        return people.labels
    codes = np.full(len(people), -1)
    codes[people.split.test] = people.labels.codes[people.split.test]
    return replace(people.labels, codes=codes)


def _sort_keys(
    people: Dataset, similarity: SimilarityMeasure, sides: list[Predictions]
) -> list[np.ndarray]:
    """What tells apart people whom the oracle does not, so that the rows' order plays no part.

    The outputs come late among these keys, so that two models get the same sample.
    """
    ids = []
    if people.ids.column is not None:
        ids.append(pd.util.hash_array(people.ids.values, categorize=False))
    outputs = [row_hashes(side.values) for side in sides]
    roles = [role.codes for role in (*people.group_columns, _test_labels(people)) if role]
    if people.features is None:
        return [*ids, *roles, *outputs]
    if similarity.kind in ("cosine", "distance") and feature_rows(similarity.oracle):
        return [*roles, *outputs, *ids]
    return [row_hashes(people.features), *roles, *outputs, *ids]


def _compared_features(people: Dataset, similarity: SimilarityMeasure) -> ScaledFeatures | str:
    """The oracle's columns, or all the features if it has none; or else why there are none."""
    if similarity.scaled is not None:
        return similarity.scaled
    if people.features is None:
        rows = [part.reshape(len(part), -1) for part in feature_rows(similarity.oracle)]
        if not rows:
            return "no_features"
        people = replace(people, features=np.hstack(rows))
    width = len(people.encoder.columns) if people.encoder else people.features.shape[1]
    if (len(similarity.weights) or width) > MAX_TERMS:
        return "too_many_features"
    try:
        return scaled_features(people, similarity.weights)
    except InputError:  # The oracle did not need the features, so they were never checked.
        return "no_features"


def _other_oracle(
    people: Dataset, similarity: SimilarityMeasure, features: ScaledFeatures
) -> OtherOracle | None:
    """Distance for cosine, and cosine for distance, on the same columns."""
    weights, width = similarity.weights, len(features.columns)
    if similarity.kind == "cosine":
        return OtherOracle("distance", features.oracle(weights), features.scales(weights), width)
    if similarity.kind == "distance" and (people.encoder or not np.isnan(features.values).any()):
        cosine = build_similarity(people, OracleOptions("cosine", weights or None))
        return OtherOracle("cosine", cosine.oracle, fitted_scales(people, cosine), width)
    return None
