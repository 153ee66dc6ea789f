"""From an analyst's files or arrays to the people, oracle and outputs that an audit needs."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from redress_jax import notices
from redress_jax.auditing.groups import check_group_count
from redress_jax.checks import check_choice
from redress_jax.core.oracles import Oracle
from redress_jax.errors import InputError
from redress_jax.files.outputs.table import OutputTable, read_outputs
from redress_jax.files.people.dataset import (
    Columns,
    Dataset,
    Names,
    dataset_of_outputs,
    read_dataset,
    split_names,
    unpack_graph,
)
from redress_jax.files.people.ids import with_keys_as_ids
from redress_jax.files.people.oracles import OracleOptions
from redress_jax.files.tables.parsing import parse_numbers
from redress_jax.files.tables.reading import TableLike, read_table
from redress_jax.files.tables.table import ReadOptions
from redress_jax.metrics.predictions import BAD_NEWS, GOOD_NEWS, Predictions
from redress_jax.spelling import spelled_as
from redress_jax.words import fold, listed


class AuditInputs(NamedTuple):
    people: Dataset
    choice: OracleOptions
    outputs: list[OutputTable]


def read_inputs(
    outputs: Sequence[TableLike],
    nodes: TableLike,
    edges: TableLike,
    columns: Columns,
    choice: OracleOptions,
    reading: ReadOptions,
    output_columns: Names,
    *,
    for_layer: bool = False,
) -> AuditInputs:
    """Each of `outputs` is lined up with `nodes`. Without `nodes`, the first names the people."""
    nodes, graph = unpack_graph(nodes, edges)
    edges = graph if edges is not None or choice.reads == "edges" else None
    if isinstance(nodes, Oracle):
        raise InputError("The second argument is the people. Pass an oracle as `oracle=`.")
    source = outputs[0] if nodes is None else nodes
    if nodes is None:
        # Edges and judgements name people, but the rows of an oracle object go by position.
        is_named = choice.kind != "custom"
        outputs = [with_keys_as_ids(one, columns.id or "id", is_named) for one in outputs]
        outputs[0] = read_table(outputs[0], reading, name="the outputs")
        people = dataset_of_outputs(outputs[0], columns, reading)
        if edges is not None and choice.oracle is None:
            choice = choice.suiting(people)
    else:
        people = read_dataset(nodes, columns, reading)
    if people.groups is not None:
        check_group_count(len(people.groups.names))
    if not for_layer and people.split and (people.labels is None or not len(people.split.test)):
        raise InputError("`split` chooses whose labels count, so it needs `label` and test people.")
    roles = people.role_columns
    names = split_names(output_columns)
    found = [
        read_outputs(one, people.ids, reading, columns=names, exclude=roles) for one in outputs
    ]
    for one in found:
        notices.note(*one.notices)
        notices.warn(*one.warnings)
    if edges is not None and choice.reads == "edges":
        people = people.with_edges(edges)
    elif edges is not None:
        if isinstance(edges, str | os.PathLike) and not os.access(edges, os.R_OK):
            raise InputError(f"Cannot read {edges}: it is missing or not readable.")
        notices.note("The edges were not used: only `oracle='jaccard'` needs them.")

    if copies := _copied_columns(people, found):
        notices.note(f"Left {listed(copies)} out of the features: they are outputs.")
    try:
        people = people.with_features(
            exclude=copies, allow_missing=choice.takes_missing, needed=choice.oracle_columns
        )
    except InputError as error:
        if choice.reads == "features":
            raise
        # Under other oracles, features serve only to show how peers differ.
        if people.table is not None:
            notices.note(f"The report cannot show which columns differ. {error}")
    # A ready matrix may be an embedding, unless it is the input of a layer.
    is_ready = people.table is None and not for_layer
    choice = choice.suiting(people, prefers_cosine=is_ready or found[0].kind == "embedding")
    people.announce(source)
    return AuditInputs(people, choice, found)


def is_regression(task: str | None) -> bool:
    return (
        check_choice("task", task or "classification", ("classification", "regression"))
        == "regression"
    )


def as_predictions(outputs: OutputTable, people: Dataset) -> Predictions:
    """A column stands for a class if it is named probability_<class>, or just as the class is."""
    known = people.labels.names if people.labels and not people.labels.is_continuous else ()
    classes = outputs.classes and tuple(spelled_as(outputs.classes, known))
    if classes is None and outputs.table.has_header and outputs.kind != "embedding":
        names = tuple(spelled_as(outputs.columns, known))
        if people.labels is not None:
            is_named = set(names) <= set(people.labels.names)
        else:
            is_named = len(names) == 2 and set(map(fold, names)) <= GOOD_NEWS | BAD_NEWS
        # pandas numbers unnamed columns from 0, which says nothing about their classes.
        is_numbering = names == tuple(map(str, range(len(names))))
        classes = names if is_named and not is_numbering else None
    return Predictions(outputs.values, outputs.kind, classes)


def _copied_columns(people: Dataset, found: Sequence[OutputTable]) -> list[str]:
    """Node columns that hold the outputs. In the oracle they would make any model look fair."""
    if (table := people.table) is None:
        return []
    return [
        column
        for outputs in found
        for name, values in zip(outputs.columns, outputs.values.T, strict=True)
        if outputs.table.has_header
        and (column := table.find(name))
        and np.array_equal(parse_numbers(table, column).values, values)
    ]
