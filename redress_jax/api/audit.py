"""Auditing any model's outputs for individual fairness.

`audit` puts its keywords into groups. `audit_inputs` then reads the files, and `audit_people`
measures and writes the report.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from redress_jax.api.audit_inputs import OutputOptions, is_regression, read_inputs
from redress_jax.api.audit_people import audit_people
from redress_jax.api.audit_result import AuditResult
from redress_jax.api.given_model import GivenModel, is_model
from redress_jax.common import forks, notices
from redress_jax.common.atomic import ensure_folder
from redress_jax.core.oracles import Oracle
from redress_jax.files.people.ids import find_people
from redress_jax.files.people.oracles import OracleOptions, build_similarity
from redress_jax.files.people.roles import Columns, Names
from redress_jax.files.storage.claims import check_writes
from redress_jax.files.tables.reading import TableLike
from redress_jax.files.tables.table import ReadOptions
from redress_jax.metrics.predictions import DecisionRule
from redress_jax.peers.search import Sampling
from redress_jax.report.audit_page import PageOptions
from redress_jax.report.provenance import Call


@notices.collecting()
def audit(
    outputs: Any,
    nodes: TableLike = None,
    *,
    before: Any = None,
    id: str | None = None,
    label: Any = None,
    task: str | None = None,
    unlabelled: Any = None,
    group: Any = None,
    bands: Any = None,
    split: Any = None,
    drop: Names = None,
    categorical: Names = None,
    fill: str | None = None,
    edges: TableLike = None,
    edge_ends: Names = None,
    bipartite: bool | None = None,
    oracle: str | Oracle | None = None,
    oracle_columns: str | Sequence[str] | Mapping[str, float] | None = None,
    judgements: TableLike = None,
    min_similarity: float | None = None,
    output_columns: Names = None,
    output_id: str | int | None = None,
    decision: str | None = None,
    threshold: float | None = None,
    top_share: float | None = None,
    positive: Any = None,
    favourable: str | None = None,
    k: int = 10,
    sample: int | None = None,
    person: Any = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    missing: Any = None,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    no_header: bool = False,
) -> AuditResult:
    """Find out whether a model treats similar people alike, and whom it does not.

    The keywords are the flags of `redress-jax audit`.

    Args:
      outputs: a score, probabilities or an embedding per person: an array, data frame or path,
        or a dict by id. Or a fitted estimator, or a function of `nodes`, that gives them. The
        audit then also tries each person in the other groups.
      nodes: the people. A data frame or a path is encoded as the command does it. An array or a
        SciPy matrix is taken as ready features. An oracle on features needs it, and so does a
        comparison of groups.
      before: earlier outputs to compare with, or the model that gives them.
      id: the column of ids, by which a table of outputs is joined. Otherwise rows go by order.
      label: the true sides, as a column's name or an array.
      task: "regression" if the outputs predict a `label` of amounts. Utility is then R².
      unlabelled: the value that means no label.
      group: the groups to report on: the names of up to four columns, or an array.
      bands: for a `group` of amounts, where each next group begins. `{"age": [40, 62]}` gives
        under 40, 40 to 61, and 62 and over.
      split: "train", "validation" or "test" for each person, as a column's name or an array.
        Utility and error rates are then those of the test people.
      drop: columns to leave out of the features.
      categorical: columns of numbers that are really categories.
      fill: "mean", "median" or "zero", for missing feature values.
      edges: [m, 2] pairs, a [2, m] edge index or a SciPy adjacency matrix, for Jaccard.
      edge_ends: the two columns of people in a list of edges, if more than two could be.
      bipartite: whether the edges' targets are items, with ids of their own. By default the edges
        must show it.
      oracle: "distance", "cosine", "jaccard", or an `Oracle`. The default is distance on a table,
        and cosine for ready features and where the features or the outputs are an embedding.
      oracle_columns: the columns that the oracle uses, or a mapping from them to weights.
      judgements: an oracle of (id, id, similarity) rows, or a symmetric [n, n] matrix. With
        `oracle="distance"`, they teach the columns' weights instead.
      min_similarity: less similar people are no peers, even if that leaves somebody with none.
      output_columns: the columns of a table that hold the outputs.
      output_id: its column of ids, by name or position from 1, if that is not named as `id` is.
      decision: its column of the model's own decisions, if that is not named as `prediction` or
        `decision` is. They are audited as they are.
      threshold: or else the score at which the decision turns; 0.5 for probabilities.
      top_share: or else the share of people, by highest score, who get the positive decision.
      positive: the class that the score stands for, or whose probability is to be the score.
      favourable: whether a "high" or a "low" score is good for a person. Without it, only the
        classes' own words can tell. "words" refuses the call if they do not.
      k: the number of peers.
      sample: audit this many random people; by default 5,000 if there are more than 50,000.
      person: an id, or a list of them, to show beside their peers.
      seed: fixes the sample and the shuffled level.
      out: a folder to save the result in.
      missing: the values that mean "not known" in `nodes`: a list such as `[-9, "Exempt"]` for all
        columns, or a dict by column.
      decimal: "point" or "comma", for a file that leaves its decimal mark open.
      dates: "day-first" or "month-first", for one that leaves that open.
      encoding: that of a file that is not in UTF-8.
      sheet: the sheet to read, of a workbook with several.
      no_header: the first line of the node table is a person, and its columns go by position.
    """
    call = Call(locals())
    forks.refuse_if_forked()
    sampling = Sampling(k, sample, seed)
    rule = DecisionRule(threshold, top_share, favourable, positive)
    check_writes(call.input_files, audit=out)
    roles = Columns(
        id=id,
        label=label,
        group=group,
        split=split,
        unlabelled=unlabelled,
        drop=drop,
        categorical=categorical,
        fill=fill,
        bands=bands,
    )
    reading = ReadOptions(
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        no_header=no_header,
        dates=dates,
        missing=missing,
        edge_ends=edge_ends,
        output_id=output_id,
        bipartite=bipartite,
    )

    # A model is asked for its outputs, which are then read as any others are.
    sources = []
    models = []
    for given in [outputs] if before is None else [outputs, before]:
        if is_model(given):
            models.append(GivenModel.of(given, nodes, roles))
            given = models[-1].outputs()
        sources.append(given)
    model = models[0] if is_model(outputs) else None
    if task is None and model and model.is_regressor and label is not None:
        task = "regression"

    people, choice, tables, sides = read_inputs(
        outputs=sources,
        nodes=nodes,
        edges=edges,
        columns=replace(roles, task=task, is_continuous=is_regression(task)),
        choice=OracleOptions(oracle, oracle_columns, judgements, min_similarity),
        reading=reading,
        stated=OutputOptions(rule, output_columns, decision),
        model_inputs=[name for each in models for name in each.fitted_columns],
    )
    similarity = build_similarity(people, choice)
    shown = find_people(people.ids, person)
    if out is not None:
        ensure_folder(Path(out))
    probe = None
    if model:
        probe = partial(model.group_uses, people.group_columns, tables[0], sides[0])
    result = audit_people(
        people,
        similarity,
        *sides,
        call=call,
        sampling=sampling,
        page=PageOptions(subtitle=_subtitle(outputs, before, nodes)),
        rule=rule,
        shown=shown,
        probe=probe,
    )
    if out is not None:
        result.save(out)
    return result


def _subtitle(outputs: Any, before: Any, nodes: Any) -> str:
    """The names of those inputs that are files."""
    by_lead_in = {"": outputs, "compared with ": before, "for the people in ": nodes}
    parts = []
    for lead_in, given in by_lead_in.items():
        if isinstance(given, str | os.PathLike):
            parts.append(lead_in + Path(given).name)
    return ", ".join(parts)
