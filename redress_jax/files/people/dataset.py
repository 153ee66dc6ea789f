"""A `Dataset`: the people's ids, labels, groups, split, edges and features.

`reading.read_dataset` makes one with its roles. Its methods then add edges and features.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from redress_jax.common import notices
from redress_jax.common.words import listed
from redress_jax.errors import InputError
from redress_jax.files.edges.edges import EdgeList, read_edges
from redress_jax.files.people.column_keywords import Weights, feature_name
from redress_jax.files.people.copies import find_originals
from redress_jax.files.people.features import NoFeaturesError, fit_encoder
from redress_jax.files.people.groups import read_bands
from redress_jax.files.people.ids import Ids
from redress_jax.files.people.labels import categorise
from redress_jax.files.people.non_features import ID_NAME, recoding_columns
from redress_jax.files.people.roles import Columns, split_names
from redress_jax.files.people.schema import Encoder
from redress_jax.files.tables.reading import TableLike
from redress_jax.files.tables.table import ReadOptions, Table
from redress_jax.metrics.categories import Categories, Split, intersect

# So that the list of what was read fits on a screen.
COLUMNS_TOLD = 40
VALUES_TOLD = 8
MAX_NAME_WIDTH = 32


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
        return [*named, *self.columns.group_names(self.table, len(self))]

    @property
    def feature_names(self) -> list[str]:
        """The feature columns of the table, or those of a ready matrix."""
        if self.encoder is not None:
            return [column.name for column in self.encoder.columns]
        return [feature_name(place) for place in range(self.features.shape[1])]

    @property
    def source(self) -> Any:
        """What the feature columns are read from: the table, or the ready matrix."""
        return self.features if self.table is None else self.table

    def column_notes(self) -> dict[str, str]:
        """What was made of each column of the node table."""
        notes = {} if self.ids.column is None else {self.ids.column: "the ids"}
        for group in self.group_columns:
            notes[group.column] = f"the group ({_summary(group)})"
        if self.labels is not None:
            notes[self.labels.column] = f"the label ({_summary(self.labels)})"
        if self.table is not None and isinstance(self.columns.split, str):
            notes[self.table.column(self.columns.split)] = "the split"
        return notes | (self.encoder.descriptions if self.encoder else {})

    def announce(self, source: TableLike) -> None:
        """Tell what was read, and what was made of each column."""
        origin = f" from {source}" if isinstance(source, str | os.PathLike) else ""
        notices.tell(f"Read {len(self):,} people{origin}.")
        notes = list(self.column_notes().items())
        told = notes[:COLUMNS_TOLD]
        longest = max((len(name) for name, _ in told), default=0)
        width = min(longest, MAX_NAME_WIDTH)
        for name, note in told:
            notices.tell(f"  {name:<{width}}  {note}")
        if len(notes) > len(told):
            notices.tell(f"  ... and {len(notes) - len(told):,} more, which the report lists.")

    def with_edges(self, source: TableLike, **columns: Any) -> "Dataset":
        """`columns` are the `weight` and `time` of `read_edges`."""
        edges = read_edges(source, self.ids, self.reading, **columns)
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
        table = self.table
        columns = self.columns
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
        # The user did not ask for a stand-in's median, and the oracle does not see it.
        with notices.without_notes() if is_stand_in else nullcontext():
            features = encoder.transform(table)
        for name in [column.name for column in encoder.columns]:
            if ID_NAME.fullmatch(name):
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
        """These people alone. They have no edges, labels or split."""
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


def _summary(role: Categories) -> str:
    """Of a label or a group: its values, and how many people have each."""
    if role.is_continuous:
        parts = [f"amounts from {float(role.names[0]):g} to {float(role.names[-1]):g}"]
    else:
        parts = [f"{name!r}: {count:,}" for name, count in role.counts.items()]
    if len(parts) > VALUES_TOLD:
        parts[VALUES_TOLD:] = ["..."]
    if role.missing:
        parts.append(f"none: {role.missing:,}")
    return ", ".join(parts)
