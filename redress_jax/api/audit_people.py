"""An audit of people who are already read: the last step of `audit`, `repair` and `train`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from redress_jax.api.audit_result import AuditResult, Lookup
from redress_jax.auditing.features import peer_differences, weight_range
from redress_jax.auditing.findings import Findings, GroupUse, OtherOracle, check_robustness, examine
from redress_jax.auditing.groups import MAX_TERMS
from redress_jax.auditing.summary import Summary, summarise
from redress_jax.common import notices
from redress_jax.common.keywords import printable, spell
from redress_jax.common.words import listed
from redress_jax.core.oracles import restrict
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.oracles import (
    OracleOptions,
    SimilarityMeasure,
    build_similarity,
    fitted_scales,
    scaled_features,
)
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.features import ScaledFeatures
from redress_jax.metrics.predictions import DecisionRule, Predictions
from redress_jax.peers.search import Sampling, feature_rows, find_peers
from redress_jax.peers.ties import row_hashes
from redress_jax.report.audit_page import PageOptions, render_page
from redress_jax.report.audit_text import in_words, with_sentences
from redress_jax.report.audit_warnings import audit_warnings
from redress_jax.report.people_page import cards_of, render_people
from redress_jax.report.provenance import Call
from redress_jax.report.records import Records
from redress_jax.report.sections import Description
from redress_jax.version import __version__

FORMAT_VERSION = 2  # of summary.json


def audit_people(
    people: Dataset,
    similarity: SimilarityMeasure,
    after: Predictions,
    before: Predictions | None = None,
    *,
    call: Call | None = None,
    sampling: Sampling | None = None,
    among: np.ndarray | None = None,
    page: PageOptions | None = None,
    description: Description | None = None,
    rule: DecisionRule | None = None,
    shown: Sequence[int] = (),
    probe: Callable[[np.ndarray], Sequence[GroupUse]] | None = None,
) -> AuditResult:
    """Audit the people `among` (indices; all by default). Their peers may be anybody.

    A fit's `description` adds warnings and keys. The people `shown` (indices) get a card each.
    `probe` asks the model whether it uses the groups, on people that it gets in random order.
    """
    call = call or Call({})
    page = page or PageOptions()
    rule = rule or DecisionRule()
    sides = [rule.apply(side, people.labels) for side in (after, before) if side is not None]
    _tell_of_direction(sides[0], rule)
    labels = _test_labels(people) if among is None else people.labels

    # Copies are audited once, so that they are neither each other's peers nor further evidence.
    originals = np.arange(len(people)) if people.originals is None else people.originals
    kept, places = np.unique(originals, return_inverse=True)
    audited = people
    if len(kept) < len(people):
        notices.warn(f"{len(people) - len(kept):,} rows are copies of others, and count only once.")
        kept_labels = people.labels and people.labels.among(kept)
        audited = replace(people.subset(kept), labels=kept_labels)
        similarity = _among(similarity, kept)
        sides = [side.among(kept) for side in sides]
        labels = labels and labels.among(kept)
        among = None if among is None else places[among]

    findings = _findings(audited, similarity, sides, labels, sampling or Sampling(), among)
    if probe and people.group_columns:
        tried = findings.peers.first(findings.peers.among, len(audited))
        findings = replace(findings, group_uses=probe(kept[tried]))
    records = Records(findings, audited)
    summary = _summary(records, similarity, people, page, description)
    cards = cards_of(records, summary, places[list(shown)].tolist())
    text = in_words(summary, page.before_name, _reading_statement(people))
    paragraphs = [text, *(card.text for card in cards)]
    return AuditResult(
        summary=summary,
        nodes=records.nodes_frame(),
        cases=records.cases_frame(),
        html=render_page(summary, page, call.described()),
        people_html=render_people(records, summary, cards),
        text=printable("\n\n".join(paragraphs)),
        lookup=Lookup(records, similarity, people.ids, places),
        _inputs=call.input_files,
    )


def _findings(
    people: Dataset,
    similarity: SimilarityMeasure,
    sides: list[Predictions],
    labels: Categories | None,
    sampling: Sampling,
    among: np.ndarray | None,
) -> Findings:
    keys = _sort_keys(people, similarity, sides, labels)
    peers = find_peers(similarity.oracle, sampling, among, keys)
    if peers.k < sampling.k:
        notices.note(f"There are only {peers.k} others to rank, so k is {peers.k}.")
    features = _compared_features(people, similarity)
    scales = fitted_scales(people, similarity)
    before = sides[1] if len(sides) > 1 else None
    findings = examine(peers, sides[0], before, labels, people.group_columns, features, scales)
    other = None
    if isinstance(features, ScaledFeatures) and people.features is not None:
        findings = replace(findings, peer_differences=peer_differences(peers, features))
        other = _other_oracle(people, similarity, features)
    findings = replace(findings, robustness=check_robustness(findings, other))
    if similarity.scaled is not None and similarity.agreement is None:
        weights = similarity.scaled.weights(similarity.weights)
        moved = weight_range(findings.after.consistency, similarity.scaled, weights)
        findings = replace(findings, weight_range=moved)
    return findings


def _summary(
    records: Records,
    similarity: SimilarityMeasure,
    people: Dataset,
    page: PageOptions,
    description: Description | None,
) -> Summary:
    """What the audit found, with how its inputs were read and with its findings in words."""
    summary = summarise(records.findings)
    summary["cases_unexplained"] = records.cases.unexplained
    summary["oracle"] = {
        "kind": similarity.kind,
        "description": similarity.description,
        "columns": similarity.weights,
        "min_similarity": similarity.floor,
        "agreement": similarity.agreement and similarity.agreement._asdict(),
    }
    for check in summary["robustness"]:
        check["oracle"] = check["oracle"] or similarity.kind
    summary = with_sentences(summary, page.before_name)

    told = notices.collected()
    of_fit = description.warnings if description else []
    warnings = [*told.warnings, *of_fit, *similarity.warnings, *audit_warnings(summary)]
    notes = dict.fromkeys([*told.notes, *similarity.notices])
    return {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        **summary,
        "warnings": [spell(text) for text in warnings],
        "notices": [spell(text) for text in notes],
        "columns": people.column_notes(),
        **(description.extras if description else {}),
    }


def _tell_of_direction(outputs: Predictions, rule: DecisionRule) -> None:
    if outputs.favourable == "low" and rule.stated_end is None:
        notices.note(
            f"The score is for {outputs.score_class!r}, so a low one counts as favourable. If "
            "not, pass `favourable='high'`."
        )


def _reading_statement(people: Dataset) -> str:
    kinds: dict[str, list[str]] = {}
    for column in people.encoder.columns if people.encoder else ():
        kinds.setdefault(column.kind, []).append(column.name)
    return " ".join(f"Read as a {kind}: {listed(names, 8)}." for kind, names in kinds.items())


def _among(similarity: SimilarityMeasure, rows: np.ndarray) -> SimilarityMeasure:
    scaled = similarity.scaled
    if scaled is not None:
        scaled = replace(scaled, values=scaled.values[rows])
    return replace(similarity, oracle=restrict(similarity.oracle, rows), scaled=scaled)


def _test_labels(people: Dataset) -> Categories | None:
    """The labels of the test people alone, if there is a split."""
    if people.labels is None or people.split is None:
        return people.labels
    notices.note("Usefulness and error rates are those of the test people (`split`).")
    codes = np.full(len(people), -1)
    codes[people.split.test] = people.labels.codes[people.split.test]
    return replace(people.labels, codes=codes)


def _sort_keys(
    people: Dataset,
    similarity: SimilarityMeasure,
    sides: list[Predictions],
    labels: Categories | None,
) -> list[np.ndarray]:
    """What tells apart people whom the oracle does not, so that the rows' order plays no part.

    The outputs come late among these keys, so that two models get the same sample.
    """
    ids = []
    if people.ids.column is not None:
        ids.append(pd.util.hash_array(people.ids.values, categorize=False))
    outputs = [row_hashes(side.values) for side in sides]
    roles = [role.codes for role in (*people.group_columns, labels) if role]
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
    weights = similarity.weights
    width = len(features.columns)
    if similarity.kind == "cosine":
        return OtherOracle("distance", features.oracle(weights), features.scales(weights), width)
    if similarity.kind == "distance" and (people.encoder or not np.isnan(features.values).any()):
        cosine = build_similarity(people, OracleOptions("cosine", weights or None))
        return OtherOracle("cosine", cosine.oracle, fitted_scales(people, cosine), width)
    return None
