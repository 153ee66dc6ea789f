"""A model's scores, probabilities or embeddings, lined up with the node table."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from redress_jax.errors import InputError
from redress_jax.files.atomic import check_file_path, replacing
from redress_jax.tables.headers import FirstRow, Row, names_columns
from redress_jax.tables.ids import Ids
from redress_jax.tables.joining import join_rows
from redress_jax.tables.numerals import is_word, looks_numeric, parse_numbers, read_numbers
from redress_jax.tables.reading import TableLike, read_table
from redress_jax.tables.table import ReadOptions, Table, is_text, is_unnamed, listed, to_mask
from redress_jax.tables.writing import check_table_path, write_table

PREDICTION = "prediction"
PROBABILITY = "probability_"
_MOST_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Outputs:
    """Float64 `values` `[people, columns]` in the node table's order."""

    values: np.ndarray
    columns: tuple[str, ...]
    ids: Ids
    table: Table
    people: np.ndarray  # The person in each row of `table`.
    id_column: str | None
    notices: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def kind(self) -> Literal["score", "probabilities", "embedding"]:
        if len(self.columns) == 1:
            return "score"
        return "probabilities" if _are_probabilities(self.values) else "embedding"

    @property
    def classes(self) -> tuple[str, ...] | None:
        """The class of each column, if all are named `probability_<class>`."""
        if not all(map(_names_probability, self.columns)):
            return None
        return tuple(name[len(PROBABILITY) :] for name in self.columns)

    def to_frame(self, values: np.ndarray, predictions: np.ndarray | None = None) -> pd.DataFrame:
        """The original table, in its own order, with `values` and any `predictions` in place."""
        values = np.asarray(values).reshape(self.values.shape)[self.people]
        columns = dict.fromkeys(self.table.columns) | dict(zip(self.columns, values.T, strict=True))
        if self.id_column is not None:
            columns[self.id_column] = self.ids.values[self.people]
        if predictions is not None:
            stated = self.table.column(PREDICTION)
            columns[stated] = _typed_as(self.table, stated, predictions[self.people])
        for name, cells in self.table.cells.items():
            if columns[name] is None:
                columns[name] = cells.to_pandas(integer_object_nulls=True)
        return pd.DataFrame(columns)


def read_outputs(
    source: TableLike,
    ids: Ids,
    options: ReadOptions | None = None,
    *,
    columns: Sequence[str] | None = None,
    exclude: Iterable[str | None] = (),
) -> Outputs:
    """Join outputs to people by id, or by row order if there is no id column.

    Without `columns` they are the `probability_<class>` columns, or else all numeric columns but
    the id and `exclude` (such as the label and the group, which may be absent).
    """
    table = read_output_table(source, ids, options or ReadOptions(), columns or ())
    chosen = [part for name in columns or () for part in table.covered(name, "`output_columns`")]
    joined = join_rows(table, ids, chosen)
    notices = [*table.notices, *joined.notices]
    if not chosen:
        # Where columns go by position, the same number in two tables means nothing.
        roles = [name for name in exclude if name and not (name.isdecimal() and table.find("1"))]
        taken = {joined.id_column, *map(table.find, roles)}
        free = [name for name in table.columns if name not in taken and not is_unnamed(name)]
        free = [name for name in free if not table.about(name).is_index]
        chosen = [name for name in free if _names_probability(name)]
        if not chosen:
            chosen = _likely_outputs(table, free)
            if table.has_header and len(free) > 1:
                notices.append(
                    f"{table.name}: took {listed(chosen)} as the outputs. "
                    "Choose others with `output_columns`."
                )
    chosen = list(dict.fromkeys(chosen))
    values = np.empty((len(ids), len(chosen)))
    for index, name in enumerate(chosen):
        values[joined.people, index] = _output_values(table, table.column(name))
    return Outputs(
        values,
        tuple(chosen),
        ids,
        table,
        joined.people,
        joined.id_column,
        tuple(notices),
        joined.warnings,
    )


def check_outputs_path(path: Path) -> None:
    """Refuse now what `write_outputs` would refuse later."""
    (check_file_path if path.suffix.lower() == ".npy" else check_table_path)(path)


def write_outputs(
    path: str | os.PathLike[str], given: Outputs, frame: pd.DataFrame, values: np.ndarray
) -> None:
    """Write `frame`, from `given.to_frame`; or as .npy, `values` in the node table's order."""
    if Path(path).suffix.lower() != ".npy":
        write_table(path, frame, header=given.table.has_header)
        return
    with replacing(Path(path)) as scratch, scratch.open("wb") as file:
        np.save(file, values, allow_pickle=False)


def probability_columns(classes: Sequence[str], chances: np.ndarray) -> dict[str, np.ndarray]:
    """The likeliest class and each class's probability, as `read_outputs` expects them."""
    likeliest = np.array(classes, dtype=object)[chances.argmax(axis=1)]
    per_class = {PROBABILITY + name: chances[:, i] for i, name in enumerate(classes)}
    return {PREDICTION: likeliest, **per_class}


def _names_probability(column: str) -> bool:
    return column.lower().startswith(PROBABILITY)


def read_output_table(
    source: TableLike, ids: Ids, options: ReadOptions, columns: Sequence[str]
) -> Table:
    def is_header(row: Row, below: list[Row]) -> FirstRow:
        is_person = ids.column is not None and pc.index(ids.texts, row[0]).as_py() >= 0
        if is_person and len(row) > 1 and all(map(looks_numeric, row[1:])) and is_word(row[0]):
            return FirstRow(False)
        return FirstRow(names_columns(row, below, [ids.heading, "id", *columns]).is_header)

    # The people are known by now, and so is whether a row is one of them.
    read = partial(read_table, source, replace(options, no_header=False), name="the outputs")
    table = read(is_header=is_header)
    # A first line "0", "0,1" or "name,1" may be data or a header: the number of people settles it.
    header_was_data = len(table) == len(ids) - 1 and table.columns[:2] == ["0", "1"]
    first = str(table.cells[table.columns[0]][0].as_py())
    may_be_name = is_word(first) or (first == "0" and table.columns == ["1"])
    data_was_header = len(table) == len(ids) + 1 and not table.has_header and may_be_name
    if (header_was_data or data_was_header) and table.line_word == "line":
        return read(is_header=lambda _row, _below: FirstRow(data_was_header))
    return table


def _likely_outputs(table: Table, free: list[str]) -> list[str]:
    """The columns of numbers, but not decisions beside them. Or else one of true and false."""
    numeric = [name for name in free if parse_numbers(table, name).is_numeric]
    if not numeric:
        truths = [name for name in free if _truths(table, name) is not None]
        if len(truths) > 1:
            raise InputError(f"{table.name} has {listed(truths)}. Choose with `output_columns`.")
        faults = [fault for name in free if (fault := table.about(name).fault)]
        if not truths:
            lack = f"{table.name} has no column of numbers to take as outputs."
            raise InputError(faults[0] if faults else lack)
        return truths
    stated = table.find(PREDICTION)
    if stated is not None and stated in numeric and len(numeric) > 1 and _is_whole(table, stated):
        numeric.remove(stated)
    if len(numeric) > _MOST_CLASSES or any(map(str.isdecimal, numeric)):
        return numeric
    # A column of zeros and ones may belong to an embedding, but not to a score or probabilities.
    rest = [name for name in numeric if table.about(name).title or not _is_binary(table, name)]
    if len(rest) in (0, len(numeric)):
        return numeric
    values = np.column_stack([parse_numbers(table, name).values for name in rest])
    return rest if len(rest) == 1 or _are_probabilities(values) else numeric


def _is_whole(table: Table, column: str) -> bool:
    return not (parse_numbers(table, column).values % 1 > 0).any()


def _is_binary(table: Table, column: str) -> bool:
    return set(np.unique(parse_numbers(table, column).values).tolist()) in ({0, 1}, {-1, 1})


def _are_probabilities(values: np.ndarray) -> bool:
    # Wide enough for probabilities rounded to two decimals.
    tolerance = min(0.0051 * values.shape[1], 0.05)
    return bool(np.abs(values.sum(axis=1) - 1).max() <= tolerance and values.min() >= 0)


def _truths(table: Table, column: str) -> np.ndarray | None:
    """1 for true and 0 for false, if the column begins with one of them."""
    if str(table.cells[column][0].as_py()).lower() not in ("true", "false"):
        return None
    texts = pc.ascii_lower(table.text(column))
    is_true, is_false = (to_mask(pc.equal(texts, word)) for word in ("true", "false"))
    table.refuse(column, ~(is_true | is_false), "is neither true nor false.")
    return is_true.astype(float)


def _output_values(table: Table, column: str) -> np.ndarray:
    truths = _truths(table, column)
    return read_numbers(table, column) if truths is None else truths


def _typed_as(table: Table, column: str, texts: np.ndarray) -> np.ndarray:
    """`texts` as the column's own values, if it has types and holds them all."""
    cells = table.cells[column]
    rows = pd.Index(distinct := pc.unique(table.text(column)).to_pylist()).get_indexer(texts)
    if is_text(cells) or (rows < 0).any() or len(pc.unique(cells)) != len(distinct):
        return texts
    return pc.unique(cells).take(rows).to_numpy(zero_copy_only=False)
