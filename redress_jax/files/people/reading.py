"""From a node table, an edge list or a table of outputs to a `Dataset` with its roles."""

from dataclasses import replace
from typing import Any

import pandas as pd

from redress_jax.common.words import listed
from redress_jax.errors import InputError
from redress_jax.files.edges.edges import read_edges
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.groups import check_group_count, read_bands, read_groups
from redress_jax.files.people.ids import Ids, read_ids
from redress_jax.files.people.labels import read_labels, read_split, read_targets
from redress_jax.files.people.matching import key_column, role_table
from redress_jax.files.people.matrices import as_matrix, is_table
from redress_jax.files.people.roles import MAX_GROUP_COLUMNS, Columns, split_names
from redress_jax.files.tables.codes import with_codes
from redress_jax.files.tables.header import Expected
from redress_jax.files.tables.reading import TableLike, read_table
from redress_jax.files.tables.table import ReadOptions, Table, find_name
from redress_jax.metrics.categories import intersect


def read_dataset(
    nodes: TableLike, columns: Columns | None = None, reading: ReadOptions | None = None
) -> Dataset:
    """Read a file or a data frame, leaving its features for `with_features`.

    An array or a SciPy matrix is taken as ready features, and a number as so many people.
    """
    columns = columns or Columns()
    reading = reading or ReadOptions()
    if is_table(nodes):
        return _with_roles(_read_node_table(nodes, columns, reading))
    _refuse_table_options(columns, reading)
    features = None if isinstance(nodes, int) else as_matrix(nodes)
    count = nodes if features is None else features.shape[0]
    ids = Ids.row_numbers(count)
    return _with_roles(Dataset(ids, columns, reading, features=features))


def _read_node_table(nodes: TableLike, columns: Columns, reading: ReadOptions) -> Dataset:
    expected = Expected(columns.names)
    table = read_table(nodes, reading, name="the node table", expected=expected)
    table = with_codes(table, reading.missing)
    ids = read_ids(table, columns.id)
    # A misspelled name is refused now, also where no features will be read.
    for keyword, names in (("`drop`", columns.drop), ("`categorical`", columns.categorical)):
        for name in split_names(names, table):
            table.covered(name, keyword)
    return Dataset(ids, columns, reading, table)


def dataset_of_edges(source: TableLike, reading: ReadOptions, **columns: Any) -> Dataset:
    """The people that an edge list names. `columns` are the `weight` and `time` of `read_edges`."""
    edges = read_edges(source, None, reading, **columns)
    return Dataset(edges.ids, Columns(), reading, edges=edges)


def dataset_of_outputs(table: Table, columns: Columns, reading: ReadOptions) -> Dataset:
    """The people that a table of outputs names, where there is no node table."""
    _refuse_table_options(replace(columns, id=None), reading)
    stated = None if reading.output_id is None else str(reading.output_id)
    key = columns.id
    if stated or not key:
        key = key_column(table, "id", stated)
    ids = replace(read_ids(table, key), table=None)
    numbers = Ids.row_numbers(len(ids))
    if ids.column and columns.id is None and set(ids.values) == set(numbers.values):
        # Row numbers in another order stay row numbers, as a matrix of edges or an oracle needs.
        ids = replace(numbers, index=pd.RangeIndex(len(ids)))
    elif ids.column:
        ids = replace(ids, origin=table.name)
    return _with_roles(Dataset(ids, replace(columns, id=None), reading))


def _refuse_table_options(columns: Columns, reading: ReadOptions) -> None:
    of_tables = (columns.id, columns.drop, columns.categorical, columns.fill)
    if any(of_tables) or reading.missing is not None:
        raise InputError(
            "`id`, `drop`, `categorical`, `fill` and `missing` need a table or data frame as "
            "`nodes`."
        )


def _with_roles(people: Dataset) -> Dataset:
    columns = people.columns
    if len(people) < 2:
        raise InputError(f"Comparing people needs at least 2 of them, but there is {len(people)}.")

    if columns.label is not None:
        read = read_targets if columns.is_continuous else read_labels
        table, name = _column(people, columns.label, "label")
        labels = read(table, name, columns.unlabelled)
        people = replace(people, labels=labels)
    elif columns.unlabelled is not None or columns.task:
        keyword = "task" if columns.task else "unlabelled"
        raise InputError(f"`{keyword}` needs `label`.")
    if columns.group is not None:
        people = _with_groups(people)
    elif columns.bands is not None:
        raise InputError("`bands` needs `group`.")
    if columns.split is not None:
        table, name = _column(people, columns.split, "split")
        people = replace(people, split=read_split(table, name))
    return people


def _with_groups(people: Dataset) -> Dataset:
    bands = read_bands(people.columns.bands)
    categorical = split_names(people.columns.categorical, people.table)
    groups = {}
    names = people.columns.group_names(people.table, len(people))
    for given in names or [people.columns.group]:
        table, name = _column(people, given, "group")
        is_categorical = find_name(name, categorical) is not None
        group = read_groups(table, name, bands, is_categorical=is_categorical)
        groups[group.column] = group
    if len(groups) > MAX_GROUP_COLUMNS:
        raise InputError(f"`group` takes up to {MAX_GROUP_COLUMNS} columns, not {len(groups)}.")
    for name in bands:
        if find_name(name, groups) is None:
            raise InputError(f"`bands` is for {name!r}, but the groups are by {listed(groups)}.")
    columns = tuple(groups.values())
    check_group_count(len(intersect(columns).names))
    return replace(people, group_columns=columns)


def _column(people: Dataset, given: Any, role: str) -> tuple[Table, str]:
    """The table and column that hold a role, which is given by name or as values."""
    if isinstance(given, str):
        if people.table is None:
            raise InputError(
                f"`{role}` names a column, so it needs a table as `nodes` (or else an array)."
            )
        return people.table, given
    return role_table(given, role, people.ids, _no_features(people)), role


def _no_features(people: Dataset) -> list[str]:
    """The table's columns that are dropped, or have a role."""
    table = people.table
    if table is None:
        return []
    named = [*split_names(people.columns.drop, table), people.columns.id, *people.role_columns]
    found = [table.find(name) for name in named if name]
    return [name for name in found if name]
