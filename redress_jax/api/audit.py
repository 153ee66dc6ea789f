"""Auditing any model's outputs for individual fairness."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from redress_jax.analysis.comparison import check_comparable
from redress_jax.analysis.findings import examine
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.peers import Sampling, find_peers
from redress_jax.api.audit_inputs import as_outcomes, read_inputs
from redress_jax.api.audit_result import AuditResult
from redress_jax.core.oracles import Oracle
from redress_jax.files.atomic import ensure_folder
from redress_jax.files.audit_folder import check_audit_folder
from redress_jax.inputs.people import Names, People
from redress_jax.inputs.similarity import Similarity
from redress_jax.keywords import gather
from redress_jax.report.audit_page import PageOptions, render_page
from redress_jax.report.audit_summary import nodes_frame, summarise
from redress_jax.report.roster import Roster
from redress_jax.report.verdict import in_words
from redress_jax.tables.reading import TableLike


def audit(
    outputs: TableLike,
    nodes: TableLike = None,
    *,
    before: TableLike = None,
    id: str | None = None,
    label: Any = None,
    unlabelled: Any = None,
    group: Any = None,
    drop: Names = None,
    categorical: Names = None,
    fill: str | None = None,
    edges: TableLike = None,
    oracle: str | Oracle | None = None,
    oracle_columns: str | Sequence[str] | Mapping[str, float] | None = None,
    judgements: TableLike = None,
    output_columns: Names = None,
    threshold: float | None = None,
    favourable: str | None = None,
    k: int = 10,
    sample: int | None = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    no_header: bool = False,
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
      out: a folder to save the result in.
      decimal: "point" or "comma", for a file that leaves its decimal mark open.
      encoding: that of a file that is not in UTF-8.
      sheet: the sheet to read, of a workbook with several.
      no_header: the first line of the node table is a person, and its columns go by position.

    """
    keywords = dict(locals())
    sampling = gather(Sampling, keywords)
    if out is not None:
        check_audit_folder(Path(out), [nodes, outputs, before, edges, judgements])
    people, similarity, found = read_inputs(
        [outputs] if before is None else [outputs, before], keywords
    )
    outcomes = [as_outcomes(one, threshold, favourable) for one in found]
    if out is not None:
        ensure_folder(Path(out))
    files = (("", outputs), ("compared with ", before), ("for the people in ", nodes))
    named = [role + Path(file).name for role, file in files if isinstance(file, str | os.PathLike)]
    page = PageOptions(subtitle=", ".join(named))
    result = audit_people(people, similarity, *outcomes, sampling=sampling, page=page)
    if out is not None:
        result.save(out)
    return result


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
) -> AuditResult:
    """Audit the people `among` (indices; all by default). Their peers may be anybody.

    `extras` are further keys of the summary.
    """
    sampling = sampling or Sampling()
    if before is not None:
        check_comparable(before, after)
    peers = find_peers(similarity.oracle, sampling, among)
    people = people.noting(similarity.notices)
    if peers.k < sampling.k:
        people = people.noting([f"There are only {peers.k} others to rank, so k is {peers.k}."])
    roster = Roster(people, similarity)
    findings = examine(peers, after, before, people.labels, people.groups)
    page = page or PageOptions()
    return AuditResult(
        {**summarise(findings, roster, page.before_name), **(extras or {})},
        nodes_frame(findings, roster),
        render_page(findings, roster, page),
        in_words(findings, roster, page.before_name),
    )
