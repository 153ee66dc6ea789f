"""A node table as a `Dataset`: the people's ids, labels, groups, split, edges and features."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax import notices
from redress_jax.errors import InputError
from redress_jax.files.edges.edges import EdgeList, read_edges
from redress_jax.files.people.copies import find_originals
from redress_jax.files.people.features import NoFeaturesError, fit_encoder
from redress_jax.files.people.groups import check_group_count, read_bands, read_groups
from redress_jax.files.people.ids import Ids, read_ids
from redress_jax.files.people.labels import categorise, read_labels, read_split, read_targets
from redress_jax.files.people.matching import key_column, role_table
from redress_jax.files.people.non_features import ID_NAME, recoding_columns
from redress_jax.files.people.schema import Encoder, Weights, feature_name
from redress_jax.files.tables.frames import as_array, cell_text, from_records, from_tensor, is_frame
from redress_jax.files.tables.header import Expected
from redress_jax.files.tables.reading import TableLike, read_table
from redress_jax.files.tables.table import ColumnTraits, ReadOptions, Table, find_name
from redress_jax.metrics.categories import Categories, Split, intersect
from redress_jax.spelling import canonical
from redress_jax.words import listed

Names = str | Sequence[str] | None
"""Column names: a sequence, or one text with commas between them."""

COLUMNS_TOLD = 40
MAX_GROUP_COLUMNS = 4


@dataclass(frozen=True)
class Columns:
    """The roles of a node table's columns. `label`, `group` and `split` may also be arrays.

    `group` may name several columns.
    """

    id: str | None = None
    label: Any = None
    group: Any = None
    split: Any = None
    unlabelled: Any = None
    drop: Names = None
    categorical: Names = None
    fill: str | None = None
    task: str | None = None
    is_continuous: bool = False  # whether that task's label is an amount, and not a class
    bands: Any = None  # as `read_bands` takes them

    def __post_init__(self) -> None:
        for role in ("id", "label", "group", "split", "drop", "categorical"):
            if type(position := getattr(self, role)) is int:
                object.__setattr__(self, role, str(position))

    @property
    def names(self) -> list[str]:
        """The columns that are named one by one."""
        roles = (self.id, self.label, self.group, self.split, self.drop, self.categorical)
        return [name for role in roles if isinstance(role, str) for name in split_names(role)]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Everybody in a node table. Each step returns a copy."""

    ids: Ids
    columns: Columns
    reading: ReadOptions
    table: Table | None = None  # None for a ready feature matrix
    labels: Categories | None = None
    group_columns: tuple[Categories, ...] = ()
    split: Split | None = None
    edges: EdgeList | None = None
    encoder: Encoder | None = None
    features: Any = None  # [people, features], dense or SciPy sparse
    # If some rows are copies: for each row the first one that it repeats, or else itself.
    originals: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def groups(self) -> Categories | None:
        """Each person's group: the intersection of all the group columns."""
        return intersect(self.group_columns) if self.group_columns else None

    @property
    def role_columns(self) -> list[str]:
        """The names of the columns that hold the label, the groups and the split."""
        named = [role for role in (self.columns.label, self.columns.split) if isinstance(role, str)]
        return [*named, *_group_names(self)]

    @property
    def feature_names(self) -> list[str]:
        """The feature columns of the table, or those of a ready matrix."""
        if self.encoder is not None:
            return [column.name for column in self.encoder.columns]
        return list(map(feature_name, range(self.features.shape[1])))

    @property
    def source(self) -> Any:
        """What the feature columns are read from: the table, or the ready matrix."""
        return self.features if self.table is None else self.table

    def column_notes(self) -> dict[str, str]:
        """What was made of each column of the node table."""
        notes = {} if self.ids.column is None else {self.ids.column: "the ids"}
        groups = (("group", column) for column in self.group_columns)
        for role, found in (*groups, ("label", self.labels)):
            if found is not None:
                counts = [f"{name!r}: {count:,}" for name, count in found.counts.items()]
                if len(counts) > 8:
                    counts[8:] = ["..."]
                if found.is_continuous:
                    counts = [
                        f"amounts from {float(found.names[0]):g} to {float(found.names[-1]):g}"
                    ]
                if found.missing:
                    counts.append(f"none: {found.missing:,}")
                notes[found.column] = f"the {role} ({', '.join(counts)})"
        if self.table is not None and isinstance(self.columns.split, str):
            notes[self.table.column(self.columns.split)] = "the split"
        return notes | (self.encoder.descriptions if self.encoder else {})

    def announce(self, source: TableLike) -> None:
        """Tell what was read, and what was made of each column."""
        origin = f" from {source}" if isinstance(source, str | os.PathLike) else ""
        notices.tell(f"Read {len(self):,} people{origin}.")
        notes = list(self.column_notes().items())
        width = min(max((len(name) for name, _ in notes[:COLUMNS_TOLD]), default=0), 32)
        notices.tell(*(f"  {name:<{width}}  {note}" for name, note in notes[:COLUMNS_TOLD]))
        if more := len(notes[COLUMNS_TOLD:]):
            notices.tell(f"  ... and {more:,} more, which the report lists.")

    def with_edges(self, source: TableLike, **columns: Any) -> "Dataset":
        """`columns` are the `weight` and `time` of `read_edges`."""
        edges = read_edges(source, self.ids, self.reading, **columns)
        notices.note(*edges.notices)
        notices.warn(*edges.warnings)
        return replace(self, edges=edges)

    def with_features(
        self,
        *,
        rows: np.ndarray | None = None,
        exclude: Iterable[str] = (),
        allow_missing: bool = False,
        chosen: Weights | None = None,
        only_chosen: bool = False,
        for_model: bool = False,
    ) -> "Dataset":
        """Encode every column that has no other role, learning scales from `rows` if given.

        `allow_missing` is for an oracle that needs no `fill`. The features then get the median.
        `chosen` are the oracle's columns, and with `only_chosen` nothing reads the others.
        Features `for_model` are stored with one, and so hold no value that few people have.
        """
        table, columns = self.table, self.columns
        if table is None:
            return self._with_ready_features(for_model)
        is_stand_in = allow_missing and columns.fill is None
        encoder = fit_encoder(
            table,
            exclude=[columns.id, *self.role_columns, *exclude],
            drop=split_names(columns.drop, table),
            categorical=split_names(columns.categorical, table),
            fill="median" if is_stand_in else columns.fill,
            rows=rows,
            chosen=chosen,
            only_chosen=only_chosen,
            anonymous=for_model,
            groups=self._groups_and_amounts(table),
        )
        features, filled = encoder.transform(table)
        notices.note(*encoder.notices, *([] if is_stand_in else filled))
        for name in filter(ID_NAME.fullmatch, (column.name for column in encoder.columns)):
            notices.note(
                f"Column {name!r} is a feature. If it holds ids, pass it to `id` or `drop`."
            )
        return replace(self, encoder=encoder, features=features)

    def with_any_features(
        self, *, rows: np.ndarray | None = None, chosen: Weights | None = None
    ) -> "Dataset":
        """`with_features` for predicting links, which can do without."""
        if self.features is not None and self.table is None:
            return self._with_ready_features(for_model=True)
        if self.table is not None:
            # A later fit keeps the columns of the first, so it has nothing more to ask.
            chosen = chosen if self.encoder is None else self.feature_names
            try:
                return self.with_features(rows=rows, chosen=chosen, for_model=True)
            except NoFeaturesError as error:
                notices.note(str(error))
        notices.note("With no feature columns, the model's features come from the graph alone.")
        return replace(self, encoder=None, features=None)

    def with_copies_found(self, outputs: Sequence[np.ndarray] = ()) -> "Dataset":
        """With `originals`, if some rows repeat others in features, label, groups and `outputs`."""
        if self.features is None or self.edges is not None:
            return self
        roles = [role.codes for role in (self.labels, *self.group_columns) if role is not None]
        return replace(self, originals=find_originals(self.features, [*roles, *outputs]))

    def subset(self, rows: np.ndarray) -> "Dataset":
        """These people alone, for a report. They have no edges, labels or split."""
        table = None if self.table is None else self.table.take(rows)
        return Dataset(
            self.ids.take(rows, table),
            self.columns,
            self.reading,
            table,
            group_columns=tuple(one.among(rows) for one in self.group_columns),
            encoder=self.encoder,
            features=None if self.features is None else self.features[rows],
        )

    def _groups_and_amounts(self, table: Table) -> list[Categories]:
        """Also the values behind any bands, since a year of birth restates an age."""
        banded = [table.find(name) for name in read_bands(self.columns.bands)]
        return [*self.group_columns, *(categorise(table, name) for name in banded if name)]

    def _with_ready_features(self, for_model: bool) -> "Dataset":
        if self.features is None:
            raise InputError("Features are needed: pass the people's table as `nodes`.")
        places = recoding_columns(self.features, self.group_columns)
        if not len(places):
            return self
        which = listed(feature_name(place) for place in places)
        if for_model:  # Its newcomers will have the same columns, so none can be left out here.
            raise InputError(f"In `nodes`, {which} only restates a group. Remove such columns.")
        notices.note(f"Left {which} out of the features: it only restates a group.")
        is_kept = ~np.isin(np.arange(self.features.shape[1]), places)
        blanked = self.features * is_kept
        return replace(self, features=sp.csr_array(blanked) if sp.issparse(blanked) else blanked)


def dataset_of_edges(source: TableLike, reading: ReadOptions, **columns: Any) -> Dataset:
    """The people that an edge list names. `columns` are the `weight` and `time` of `read_edges`."""
    edges = read_edges(source, None, reading, **columns)
    notices.note(*edges.notices)
    notices.warn(*edges.warnings)
    return Dataset(edges.ids, Columns(), reading, edges=edges)


def dataset_of_outputs(table: Table, columns: Columns, reading: ReadOptions) -> Dataset:
    """The people that a table of outputs names, where there is no node table."""
    _refuse_table_options(replace(columns, id=None), reading)
    stated = None if reading.output_id is None else str(reading.output_id)
    key = key_column(table, "id", stated) if stated or not columns.id else columns.id
    ids = replace(read_ids(table, key), table=None)
    numbers = Ids.row_numbers(len(ids))
    if ids.column and columns.id is None and set(ids.values) == set(numbers.values):
        # Row numbers in another order stay row numbers, as a matrix of edges or an oracle needs.
        ids = replace(numbers, index=pd.RangeIndex(len(ids)))
    elif ids.column:
        ids = replace(ids, origin=table.name)
    return _with_roles(Dataset(ids, replace(columns, id=None), reading))


def read_dataset(
    nodes: TableLike, columns: Columns | None = None, reading: ReadOptions | None = None
) -> Dataset:
    """Read a file or a data frame, leaving its features for `with_features`.

    An array or a SciPy matrix is taken as ready features, and a number as so many people.
    """
    columns, reading = columns or Columns(), reading or ReadOptions()
    if is_table(nodes):
        table = read_table(nodes, reading, name="the node table", expected=Expected(columns.names))
        table = with_codes(table, reading.missing)
        people = Dataset(read_ids(table, columns.id), columns, reading, table)
        notices.note(*table.notices)
        for flag, names in (("`drop`", columns.drop), ("`categorical`", columns.categorical)):
            for name in split_names(names, table):
                table.covered(name, flag)
        return _with_roles(people)
    _refuse_table_options(columns, reading)
    features = None if isinstance(nodes, int) else as_matrix(nodes)
    ids = Ids.row_numbers(nodes if features is None else features.shape[0])
    return _with_roles(Dataset(ids, columns, reading, features=features))


def with_codes(table: Table, missing: Any) -> Table:
    """`missing` has values for all columns, texts such as "debt=-7,-8", or a dict by column."""
    if missing is None:
        return table
    wanted: list[tuple[Any, Any]] = list(missing.items()) if isinstance(missing, Mapping) else []
    for item in [] if isinstance(missing, Mapping) else _listed_values(missing):
        name, _, values = item.rpartition("=")
        wanted.append((name, values.split(",")))
    traits = dict(table.traits)
    for name, values in wanted:
        codes = [canonical(code.strip()) for code in _listed_values(values)]
        for column in table.columns if name == "" else table.covered(str(name), "`missing`"):
            about = traits.get(column, ColumnTraits())
            traits[column] = replace(about, missing=tuple(sorted({*about.missing, *codes})))
    return replace(table, traits=traits)


def _listed_values(values: Any) -> list[str]:
    is_several = isinstance(values, Iterable) and not isinstance(values, str)
    return [cell_text(value) for value in (values if is_several else [values])]


def _refuse_table_options(columns: Columns, reading: ReadOptions) -> None:
    if any(
        (columns.id, columns.drop, columns.categorical, columns.fill, reading.missing is not None)
    ):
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
        labels = read(*_column(people, columns.label, "label"), columns.unlabelled)
        people = replace(people, labels=labels)
        notices.note(*labels.notices)
    elif columns.unlabelled is not None or columns.task:
        raise InputError(f"`{'task' if columns.task else 'unlabelled'}` needs `label`.")
    if columns.group is not None:
        people = _with_groups(people)
    elif columns.bands is not None:
        raise InputError("`bands` needs `group`.")
    if columns.split is not None:
        people = replace(people, split=read_split(*_column(people, columns.split, "split")))
    return people


def unpack_graph(nodes: Any, edges: Any) -> tuple[Any, Any]:
    """Both as the readers take them. A GraphsTuple stands for its features and its edges."""

    def is_graph(value: Any) -> bool:
        # By its fields, because importing Jraph would import JAX.
        return isinstance(value, tuple) and hasattr(value, "senders")

    def adjacency(graph: Any) -> sp.coo_array:
        size, ends = int(np.sum(graph.n_node)), (graph.senders, graph.receivers)
        senders, receivers = (np.zeros(0, int) if end is None else np.asarray(end) for end in ends)
        has_weights = np.shape(graph.edges) in ((len(senders),), (len(senders), 1))
        weights = np.ravel(graph.edges) if has_weights else np.ones(len(senders))
        try:
            return sp.coo_array((weights, (senders, receivers)), (size, size))
        except ValueError as error:
            raise InputError(
                f"The graph's edges do not fit its {size:,} nodes: {error}."
            ) from error

    if is_graph(nodes):
        nodes, edges = nodes.nodes, nodes if edges is None else edges
    if is_graph(edges):
        edges = adjacency(edges)
    return from_records(from_tensor(nodes)), from_tensor(edges)


def is_table(nodes: TableLike) -> bool:
    """Whether `nodes` has named columns to encode, and so is not ready features."""
    return isinstance(nodes, str | os.PathLike | Table) or is_frame(nodes)


def split_names(names: Names, table: Table | None = None) -> list[str]:
    """Split at commas, but not a name that `table` has with its comma."""
    found = []
    for text in [names] if isinstance(names, str) else names if names is not None else ():
        is_whole = table is not None and table.find(str(text))
        found += [str(text)] if is_whole else [part.strip() for part in str(text).split(",")]
    return [name for name in found if name]


def _group_names(people: Dataset) -> list[str]:
    """The columns that `group` names; none if it holds a value for each person."""
    given, table = people.columns.group, people.table
    if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
        if len(given) == len(people) and not (table and all(map(table.find, given))):
            return []
        is_few = len(given) <= 2 * MAX_GROUP_COLUMNS  # More are values, of the wrong length.
        return split_names(given, table) if is_few else []
    return split_names(given, table) if isinstance(given, str) else []


def _with_groups(people: Dataset) -> Dataset:
    bands = read_bands(people.columns.bands)
    categorical = split_names(people.columns.categorical, people.table)
    groups = {}
    for given in _group_names(people) or [people.columns.group]:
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
    table, columns = people.table, people.columns
    named = [*split_names(columns.drop, table), columns.id, *people.role_columns]
    unused = [found for name in named if table and name and (found := table.find(name))]
    return role_table(given, role, people.ids, unused), role


def as_matrix(nodes: Any) -> Any:
    matrix = sp.csr_array(nodes) if sp.issparse(nodes) else as_array("`nodes`", nodes)
    if isinstance(nodes, list | tuple):
        with suppress(ValueError):  # Rows of different lengths are refused below.
            matrix = np.array(matrix.tolist())
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            "`nodes` must be a path, a data frame or a matrix of numbers [people, features], but "
            f"has shape {matrix.shape} and type {matrix.dtype}."
        )
    return matrix


def check_features(features: Any) -> None:
    values = features.data if sp.issparse(features) else features
    largest = np.finfo(np.float32).max
    if 0 in features.shape:
        raise InputError(f"`nodes` is empty: it has shape {features.shape}.")
    if values.size and not (-largest <= values.min() and values.max() <= largest):
        raise InputError("`nodes` holds NaN, infinity or numbers too large for float32.")
