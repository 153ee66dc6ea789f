"""Auditing any model's outputs for individual fairness."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from redress_jax.analysis.comparison import check_comparable
from redress_jax.analysis.findings import examine
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.peers import Scope, find_peers
from redress_jax.core.oracles import Oracle
from redress_jax.data.reading import Source
from redress_jax.data.table import ReadOptions
from redress_jax.report.audit_page import PageOptions
from redress_jax.report.roster import Roster
from redress_jax.workflows.audit_inputs import as_outcomes, read_inputs
from redress_jax.workflows.audit_result import AuditResult
from redress_jax.workflows.people import Columns, Names, People
from redress_jax.workflows.similarity import OracleChoice, Similarity


def audit(
    outputs: Source,
    nodes: Source = None,
    *,
    before: Source = None,
    id: str | None = None,
    label: Any = None,
    unlabelled: Any = None,
    group: Any = None,
    drop: Names = None,
    categorical: Names = None,
    fill: str | None = None,
    edges: Source = None,
    oracle: str | Oracle | None = None,
    oracle_columns: str | Sequence[str] | Mapping[str, float] | None = None,
    judgements: Source = None,
    output_columns: Names = None,
    threshold: float | None = None,
    favourable: str | None = None,
    k: int = 10,
    sample: int | None = None,
    seed: int = 0,
) -> AuditResult:
    """Find out whether a model treats similar people alike, and whom it does not.

    The keywords are the flags of `redress-jax audit`.

    Args:
      outputs: a score, probabilities or an embedding per person: an array, data frame or path,
        or a dict by id.
      nodes: the people. A data frame or a path is encoded as the command does it. An array or a
        SciPy matrix is taken as ready features. Only the cosine oracle needs it.
      before: earlier outputs to compare with.
      id: the column of ids, by which a table of outputs is joined. Otherwise rows go by order.
      label: the true outcomes, as a column's name or an array.
      unlabelled: the value that means no label.
      group: the groups to report on, as a column's name or an array.
      drop: columns to leave out of the features.
      categorical: columns of numbers that are really categories.
      fill: "mean", "median" or "zero", for missing feature values.
      edges: [m, 2] pairs, a [2, m] edge index or a SciPy adjacency matrix, for Jaccard.
      oracle: "cosine" (the default), "jaccard", or an `Oracle`.
      oracle_columns: the columns that the cosine uses, or a mapping from them to weights.
      judgements: an oracle of (id, id, similarity) rows, or a symmetric [n, n] matrix.
      output_columns: the columns of a table that hold the outputs.
      threshold: the score at which the decision turns; 0.5 for probabilities.
      favourable: whether a "high" (the default) or a "low" score is good for a person.
      k: the number of peers.
      sample: audit this many random people; by default 5,000 if there are more than 50,000.
      seed: fixes the sample and the shuffled level.

    Returns:
      A result with `summary` (a dict), `nodes` (a data frame) and `save(folder)`.
    """
    scope = Scope(k, sample, seed)
    people, similarity, found = read_inputs(
        [outputs] if before is None else [outputs, before],
        nodes,
        edges,
        Columns(id, label, group, None, unlabelled, drop, categorical, fill),
        OracleChoice(oracle, oracle_columns, judgements),
        ReadOptions(),
        output_columns,
    )
    outcomes = [as_outcomes(one, threshold, favourable) for one in found]
    return audit_people(people, similarity, *outcomes, scope=scope)


def audit_people(
    people: People,
    similarity: Similarity,
    after: Outcomes,
    before: Outcomes | None = None,
    *,
    scope: Scope | None = None,
    among: np.ndarray | None = None,
    page: PageOptions | None = None,
    extras: Mapping[str, Any] | None = None,
) -> AuditResult:
    """Audit the people `among` (indices; all by default). Their peers may be anybody.

    `extras` are further keys of the summary.
    """
    scope = scope or Scope()
    if before is not None:
        check_comparable(before, after)
    peers = find_peers(similarity.oracle, scope, among)
    people = people.noting(similarity.notices)
    if peers.k < scope.k:
        people = people.noting([f"There are only {peers.k} others to rank, so k is {peers.k}."])
    roster = Roster(
        people.ids,
        similarity.kind,
        similarity.description,
        similarity.weights,
        people.labels,
        people.groups,
        people.table,
        people.encoder,
        people.features,
        people.notices,
        people.column_notes(),
        people.warnings,
    )
    findings = examine(peers, after, before, people.labels, people.groups)
    return AuditResult(findings, roster, page or PageOptions(), extras or {})
