"""A model's scores, probabilities or embeddings: read for each person, and written back."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.errors import InputError
from redress_jax.files.people.ids import Ids, column_holding, id_texts, join_rows, with_index_as_ids
from redress_jax.files.storage.atomic import check_file_path, replacing
from redress_jax.files.tables.layout import HeaderGuess, Row, guess_header
from redress_jax.files.tables.parsing import (
    holds_dates,
    is_word,
    looks_numeric,
    parse_numbers,
    read_numbers,
)
from redress_jax.files.tables.reading import TableLike, read_table
from redress_jax.files.tables.table import ReadOptions, Table, is_text, is_unnamed, matching
from redress_jax.files.tables.writing import check_table_path, write_table
from redress_jax.words import fold, listed

PREDICTION = "prediction"
PROBABILITY = "probability_"
_DECISIONS = (PREDICTION, "decision")
_MAX_CLASSES = 20  # More numeric columns than this are an embedding, and hold no decisions.


@dataclass(frozen=True, eq=False)
class OutputTable:
    """Float64 `values` `[people, columns]` in the node table's order, and their source `table`."""

    values: np.ndarray
    columns: tuple[str, ...]
    ids: Ids
    table: Table
    people: np.ndarray  # the person in each row of `table`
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
        """The source table, in its own order, with new `values` and any `predictions` in place."""
        values = np.asarray(values).reshape(self.values.shape)[self.people]
        new = dict(zip(self.columns, values.T, strict=True))
        if self.id_column is not None:
            new[self.id_column] = self.ids.values[self.people]
        if predictions is not None:
            column = self.table.column(PREDICTION)
            new[column] = _typed_like(self.table, column, predictions[self.people])
        columns = {
            name: new[name] if name in new else cells.to_pandas(integer_object_nulls=True)
            for name, cells in self.table.cells.items()
        }
        return pd.DataFrame(columns)


def read_outputs(
    source: TableLike,
    ids: Ids,
    options: ReadOptions | None = None,
    *,
    columns: Sequence[str] | None = None,
    exclude: Iterable[str | None] = (),
) -> OutputTable:
    """Join outputs to people by id, by index, or else by row order.

    Without `columns` they are the `probability_<class>` columns, or else all numeric columns but
    the id and `exclude` (such as the label and the group, which may be absent).
    """
    table = read_raw_outputs(source, ids, options or ReadOptions(), columns or ())
    named = [part for name in columns or () for part in table.covered(name, "`output_columns`")]
    join = join_rows(table, ids, named)
    notices = [*table.notices, *join.notices]
    chosen, guessed = list(dict.fromkeys(named)), []
    # Without a header, column "3" here has nothing to do with column "3" of the node table.
    roles = [name for name in exclude if name and not (name.isdecimal() and table.find("1"))]
    taken = {join.id_column, *map(table.find, roles)}
    free = [name for name in table.columns if name not in taken and not is_unnamed(name)]
    free = [name for name in free if not table.about(name).is_index]
    if not named:
        chosen = [name for name in free if _names_probability(name)]
        if not chosen:
            chosen = guessed = _guess_outputs(table, free)
            if table.has_header and len(free) > 1:
                notices.append(
                    f"{table.name}: took {listed(chosen)} as the outputs. "
                    "Choose others with `output_columns`."
                )
    values = np.empty((len(ids), len(chosen)))
    for index, name in enumerate(chosen):
        read = _read_booleans if _starts_with_boolean(table, name) else read_numbers
        values[join.people, index] = read(table, table.column(name))
    if join.id_column is None and (join.people == np.arange(len(ids))).all():
        spare = [name for name in free if name not in chosen and fold(name) not in _DECISIONS]
        _refuse_unused_key(table, ids, spare, guessed)
    return OutputTable(
        values, tuple(chosen), ids, table, join.people, join.id_column, (*notices,), join.warnings
    )


def read_raw_outputs(
    source: TableLike, ids: Ids, options: ReadOptions, columns: Sequence[str]
) -> Table:
    """The table before any join. The people's `ids` and the wanted `columns` reveal its header."""

    def is_header(row: Row, below: list[Row]) -> HeaderGuess:
        is_person = ids.column is not None and pc.index(ids.texts, row[0]).as_py() >= 0
        if is_person and len(row) > 1 and all(map(looks_numeric, row[1:])) and is_word(row[0]):
            return HeaderGuess(False)
        # A wrong guess needs no notice here, since the rows would then not match the people.
        return HeaderGuess(guess_header(row, below, [ids.heading, "id", *columns]).is_header)

    source = with_index_as_ids(source, ids)
    read = partial(read_table, source, replace(options, no_header=False), name="the outputs")
    table = read(is_header=is_header)
    # A first line "0", "0,1" or "name,1" may be data or a header: the number of people settles it.
    header_was_data = len(table) == len(ids) - 1 and table.columns[:2] == ["0", "1"]
    first = str(table.cells[table.columns[0]][0].as_py())
    may_be_name = is_word(first) or (first == "0" and table.columns == ["1"])
    data_was_header = len(table) == len(ids) + 1 and not table.has_header and may_be_name
    if (header_was_data or data_was_header) and table.line_word == "line":
        return read(is_header=lambda _row, _below: HeaderGuess(data_was_header))
    return table


def _refuse_unused_key(table: Table, ids: Ids, spare: list[str], guessed: list[str]) -> None:
    """Rows go by order only if no `spare` column, nor a `guessed` output, could be their key."""
    if not table.has_header or len(table.columns) < 2:
        return
    for name in [*spare, *guessed]:
        numbers = parse_numbers(table, name)
        if (numbers.values % 1 > 0).any() or holds_dates(table, name):
            continue
        keys, nodes = id_texts(table, name), ids.table
        if len(keys.unique()) < len(keys) or (len(keys) < 3 and name in guessed):
            continue
        twin = nodes and nodes.find(name)
        if nodes and twin and name in guessed and set(keys) != set(id_texts(nodes, twin)):
            twin = None
        elif nodes and twin and name in spare and id_texts(nodes, twin).equals(keys):
            continue
        column = nodes and (column_holding(keys, nodes) or twin)
        if nodes and column and column != ids.column:
            raise InputError(
                f"The column {name!r} of {table.name} looks like ids, as in the column {column!r} "
                f"of {nodes.name}. Pass `id={column!r}` to match rows by it."
            )
        is_alike = not numbers.is_numeric or looks_numeric(ids.texts[0].as_py())
        may_be_key = column or (name in spare and is_alike and keys.combine_chunks() != ids.texts)
        if ids.column and may_be_key:
            raise InputError(
                f"{table.name} has no column {ids.column!r}, but its column {name!r} may say who "
                f"each row is ({listed(keys[:3].to_pylist())}). Name it {ids.column!r} to match "
                "rows by it, or remove it if they are in the people's order."
            )


def _guess_outputs(table: Table, free: list[str]) -> list[str]:
    """The `free` columns of numbers, but not decisions beside them. Or else one of booleans."""
    numeric = [name for name in free if parse_numbers(table, name).is_numeric]
    if not numeric:
        booleans = [name for name in free if _starts_with_boolean(table, name)]
        if len(booleans) > 1:
            raise InputError(f"{table.name} has {listed(booleans)}. Choose with `output_columns`.")
        if not booleans:
            faults = (fault for name in free if (fault := table.about(name).fault))
            lack = f"{table.name} has no column of numbers to take as outputs."
            raise InputError(next(faults, lack))
        return booleans
    prediction = table.find(PREDICTION)
    if prediction and prediction in numeric and len(numeric) > 1 and _is_whole(table, prediction):
        numeric.remove(prediction)
    if len(numeric) > _MAX_CLASSES or any(map(str.isdecimal, numeric)):
        return numeric
    # Zeros and ones beside a score or probabilities are decisions. In an embedding they stay.
    rest = [name for name in numeric if table.about(name).title or not _is_binary(table, name)]
    if len(rest) in (0, len(numeric)):
        return numeric
    values = np.column_stack([parse_numbers(table, name).values for name in rest])
    return rest if len(rest) == 1 or _are_probabilities(values) else numeric


def _names_probability(column: str) -> bool:
    return column.lower().startswith(PROBABILITY)


def _is_whole(table: Table, column: str) -> bool:
    return not (parse_numbers(table, column).values % 1 > 0).any()


def _is_binary(table: Table, column: str) -> bool:
    return set(np.unique(parse_numbers(table, column).values).tolist()) in ({0, 1}, {-1, 1})


def _are_probabilities(values: np.ndarray) -> bool:
    tolerance = min(0.0051 * values.shape[1], 0.05)  # Each may be rounded to two decimals.
    return bool(np.abs(values.sum(axis=1) - 1).max() <= tolerance and values.min() >= 0)


def _starts_with_boolean(table: Table, column: str) -> bool:
    return str(table.cells[column][0]).lower() in ("true", "false")


def _read_booleans(table: Table, column: str) -> np.ndarray:
    texts = table.text(column)
    table.refuse(column, ~matching(texts, "(?i)^(true|false)$"), "is neither true nor false.")
    return matching(texts, "(?i)^true$")


def _typed_like(table: Table, column: str, texts: np.ndarray) -> np.ndarray:
    """`texts` as the numbers or booleans of a column, if that holds every one of them."""
    cells = table.cells[column]
    rows = pc.index_in(pa.array(texts, pa.string()), table.text(column))
    return texts if is_text(cells) or rows.null_count else cells.take(rows).to_numpy()


def probability_columns(classes: Sequence[str], probabilities: np.ndarray) -> dict[str, np.ndarray]:
    """The likeliest class and each class's probability, as `read_outputs` expects them."""
    likeliest = np.array(classes, dtype=object)[probabilities.argmax(axis=1)]
    per_class = {PROBABILITY + name: probabilities[:, i] for i, name in enumerate(classes)}
    return {PREDICTION: likeliest, **per_class}


def check_outputs_path(path: Path) -> None:
    """Refuse now what `write_outputs` would refuse later."""
    if path.suffix.lower() == ".npy":
        check_file_path(path)
    else:
        check_table_path(path)


def write_outputs(
    path: str | os.PathLike[str], given: OutputTable, frame: pd.DataFrame, values: np.ndarray
) -> None:
    """Write `frame`, from `given.to_frame`; or as .npy, `values` in the node table's order."""
    if Path(path).suffix.lower() == ".npy":
        with replacing(Path(path)) as scratch, scratch.open("wb") as file:
            np.save(file, values, allow_pickle=False)
    else:
        write_table(path, frame, header=given.table.has_header)
