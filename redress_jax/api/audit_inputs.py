"""From an analyst's files or arrays to the people, oracle and outputs that an audit needs."""

import os
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.common import notices
from redress_jax.common.checks import check_choice
from redress_jax.common.words import listed
from redress_jax.core.oracles import Oracle
from redress_jax.errors import InputError
from redress_jax.files.outputs.meaning import read_meaning
from redress_jax.files.outputs.table import (
    OutputTable,
    read_output_table,
    read_outputs,
    with_index_named,
)
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.matrices import unpack_graph
from redress_jax.files.people.non_features import refuse_score_copies
from redress_jax.files.people.oracles import MAX_TABLE_COLUMNS, OracleOptions
from redress_jax.files.people.reading import dataset_of_outputs, read_dataset
from redress_jax.files.people.roles import Columns, Names, split_names
from redress_jax.files.tables.parsing import parse_numbers
from redress_jax.files.tables.reading import TableLike
from redress_jax.files.tables.table import ReadOptions
from redress_jax.metrics.predictions import DecisionRule, Predictions

CHECKED_PEOPLE = 20_000  # enough to tell a copy of the score


class OutputOptions(NamedTuple):
    """The keywords that say what a table of outputs holds."""

    rule: DecisionRule
    columns: Names = None
    decision: str | None = None


class AuditInputs(NamedTuple):
    people: Dataset
    choice: OracleOptions
    tables: list[OutputTable]
    sides: list[Predictions]  # the same outputs, with their meaning


def read_inputs(
    outputs: Sequence[TableLike],
    nodes: TableLike,
    edges: TableLike,
    columns: Columns,
    choice: OracleOptions,
    reading: ReadOptions,
    stated: OutputOptions,
    *,
    for_layer: bool = False,
    model_inputs: Collection[str] = (),
) -> AuditInputs:
    """Each of `outputs` is lined up with `nodes`. Without `nodes`, the first names the people.

    `model_inputs` are the columns that the model is known to take.
    """
    nodes, graph = unpack_graph(nodes, edges)
    edges = graph if edges is not None or choice.reads == "edges" else None
    if isinstance(nodes, Oracle):
        raise InputError("The second argument is the people. Pass an oracle as `oracle=`.")
    source = outputs[0] if nodes is None else nodes
    if nodes is None:
        people, outputs = _people_of_outputs(outputs, columns, choice, reading)
        if edges is not None and choice.oracle is None:
            choice = choice.suiting(people)
    else:
        people = read_dataset(nodes, columns, reading)
    if not for_layer and people.split and (people.labels is None or not len(people.split.test)):
        raise InputError("`split` chooses whose labels count, so it needs `label` and test people.")

    tables = [
        read_outputs(
            each,
            people.ids,
            reading,
            columns=split_names(stated.columns),
            decision=stated.decision,
            exclude=people.role_columns,
        )
        for each in outputs
    ]
    sides = read_meaning(tables, stated.rule, people.labels)
    people = _with_edges(people, edges, choice)
    people = _with_features(people, tables, choice)
    is_compared = choice.reads == "features" or bool(people.group_columns)
    if is_compared and choice.oracle_columns is None:
        _refuse_score_copies(people, sides, model_inputs)
    if choice.reads == "features":
        people = people.with_copies_found([side.values for side in sides])
    # A ready matrix may be an embedding, unless it is the input of a layer.
    is_ready = people.table is None and not for_layer
    choice = choice.suiting(people, prefers_cosine=is_ready or tables[0].kind == "embedding")
    people.announce(source)
    return AuditInputs(people, choice, tables, sides)


def is_regression(task: str | None) -> bool:
    name = check_choice("task", task or "classification", ("classification", "regression"))
    return name == "regression"


def _people_of_outputs(
    outputs: Sequence[TableLike], columns: Columns, choice: OracleOptions, reading: ReadOptions
) -> tuple[Dataset, list[TableLike]]:
    """The people whom the first outputs name, and all outputs with those read."""
    heading = columns.id or "id"
    # Edges and judgements name people, but the rows of an oracle object go by position.
    if choice.kind != "custom":
        outputs = [with_index_named(each, heading) for each in outputs]
    first = read_output_table(outputs[0], heading, reading)
    return dataset_of_outputs(first, columns, reading), [first, *outputs[1:]]


def _with_edges(people: Dataset, edges: TableLike, choice: OracleOptions) -> Dataset:
    if edges is None:
        return people
    if choice.reads == "edges":
        return people.with_edges(edges)
    if isinstance(edges, str | os.PathLike) and not os.access(edges, os.R_OK):
        raise InputError(f"Cannot read {edges}: it is missing or not readable.")
    notices.note("The edges were not used: only `oracle='jaccard'` needs them.")
    return people


def _with_features(people: Dataset, tables: list[OutputTable], choice: OracleOptions) -> Dataset:
    own = [name for table in tables for name in _output_columns(people, table)]
    if own:
        notices.note(f"Left {listed(own)} out of the features: they are outputs.")
    try:
        return people.with_features(
            exclude=own,
            allow_missing=choice.takes_missing,
            chosen=choice.oracle_columns,
            only_chosen=choice.oracle_columns is not None,
        )
    except InputError as error:
        if choice.reads == "features":
            raise
        # Under other oracles, features serve only to show how peers differ.
        if people.table is not None:
            notices.note(f"The report cannot show which columns differ. {error}")
        return people


def _output_columns(people: Dataset, outputs: OutputTable) -> list[str]:
    """The node table's columns that have the name and the values of an output or its decisions."""
    table = people.table
    found = []
    if table is None or not outputs.table.has_header:
        return []
    for name, values in zip(outputs.columns, outputs.values.T, strict=True):
        column = table.find(name)
        if column and np.array_equal(parse_numbers(table, column).values, values):
            found.append(column)
    if outputs.decision_column is not None:
        column = table.find(outputs.decision_column)
        decisions = outputs.table.text(outputs.decision_column)
        if column and table.text(column).take(outputs.people).equals(decisions):
            found.append(column)
    return found


def _refuse_score_copies(
    people: Dataset, sides: list[Predictions], model_inputs: Collection[str]
) -> None:
    scored = [side for side in sides if side.score is not None]
    if not scored or people.features is None or sp.issparse(people.features):
        return
    rows = np.arange(0, len(people), len(people) // CHECKED_PEOPLE + 1)
    columns = [each for each in _feature_values(people, rows) if each[0] not in model_inputs]
    for side in scored:
        assert side.score is not None
        decisions = None if side.decisions is None else side.decisions[rows]
        refuse_score_copies(columns, side.score[rows], decisions)


def _feature_values(people: Dataset, rows: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each feature column's name and kind, and its values in these rows."""
    if people.table is not None and people.encoder is not None:
        table = people.table.take(rows)
        for column in people.encoder.columns:
            yield column.name, column.kind, people.encoder.plain_values(table, column)
    elif people.features.shape[1] <= MAX_TABLE_COLUMNS:  # An embedding holds no score.
        for name, values in zip(people.feature_names, people.features[rows].T, strict=True):
            yield name, "number", np.asarray(values, float)
