"""Reading a model's outputs: which columns they are, and whose each row is.

`meaning.py` then says what they stand for, and `writing.py` puts new values in their place.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.common import notices
from redress_jax.common.words import fold, listed
from redress_jax.errors import InputError
from redress_jax.files.outputs.names import names_decisions, names_probability
from redress_jax.files.people.ids import Ids, could_be_key
from redress_jax.files.people.matching import Match, key_column, match_rows
from redress_jax.files.tables.frames import cell_text, is_default_index
from redress_jax.files.tables.header import Expected
from redress_jax.files.tables.parsing import parse_numbers, read_numbers
from redress_jax.files.tables.reading import TableLike, read_table
from redress_jax.files.tables.table import (
    ColumnTraits,
    ReadOptions,
    Table,
    is_text,
    is_unnamed,
    matching,
)
from redress_jax.metrics.predictions import BAD_NEWS, GOOD_NEWS, Kind, class_code

# Probabilities may each be rounded to two decimals, but their sum must still be near 1.
_ROUNDING = 0.0051
_MOST_ROUNDING = 0.05


class InOrder(NamedTuple):
    """Outputs whose rows are known to be in the people's order, as a model's own answers are."""

    source: TableLike


@dataclass(frozen=True, eq=False)
class OutputTable:
    """Float64 `values` `[people, columns]` in the node table's order, and their source `table`."""

    values: np.ndarray
    columns: tuple[str, ...]
    ids: Ids
    table: Table
    people: np.ndarray  # the person in each row of `table`
    id_column: str | None
    decision_column: str | None = None  # that of the model's own decisions
    unused: tuple[str, ...] = ()  # the columns that have no role here or in the node table

    @property
    def kind(self) -> Kind:
        if len(self.columns) == 1:
            return "score"
        return "probabilities" if _are_probabilities(self.values) else "embedding"


def read_outputs(
    source: TableLike,
    ids: Ids,
    options: ReadOptions | None = None,
    *,
    columns: Sequence[str] | None = None,
    decision: str | None = None,
    exclude: Iterable[str | None] = (),
) -> OutputTable:
    """Each person's outputs. `exclude` are columns, such as the label, that it may also have."""
    options = options or ReadOptions()
    is_in_order = isinstance(source, InOrder)
    if isinstance(source, InOrder):
        source = source.source
    stated_names = [*(columns or ()), decision or ""]
    table = read_output_table(source, ids.heading, options, stated_names, ids)
    stated_key = None if options.output_id is None else str(options.output_id)
    key = key_column(table, ids.heading, stated_key)
    free = _free_columns(table, key, exclude, ids)
    named = [part for name in columns or () for part in table.covered(name, "`output_columns`")]
    if decision is not None:
        decision = table.column(decision, "`decision`")
    else:
        decision = _named_decision(table, [name for name in free if name not in named])
    free = [name for name in free if name != decision]

    chosen = list(dict.fromkeys(named)) or _shown_outputs(table, free)
    # A column that merely seems to be an output could be a key too, unless it stands alone.
    is_alone = len(free) == 1 and decision is None
    no_keys = free if is_alone else [*named, decision or ""]
    if is_in_order:
        match = Match(np.arange(len(ids)))
    else:
        match = match_rows(table, ids, stated_key, no_keys)
    if not chosen and decision is not None and not _numeric_columns(table, free):
        notices.warn(f"{table.name} has no score, so its decisions count as scores of 0 and 1.")
        chosen = [decision]
        decision = None
    if not chosen:
        raise _which_columns(table, free, ids)
    unused = [name for name in free if name not in chosen]
    if unused and not named:
        notices.note(f"{table.name}: the outputs are {listed(chosen)}, and not {listed(unused)}.")

    values = np.empty((len(ids), len(chosen)))
    for place, name in enumerate(chosen):
        values[match.people, place] = _read_output(table, table.column(name))
    return OutputTable(
        values=values,
        columns=tuple(chosen),
        ids=ids,
        table=table,
        people=match.people,
        id_column=match.id_column,
        decision_column=decision,
        unused=tuple(unused),
    )


def read_output_table(
    source: TableLike,
    heading: str,
    options: ReadOptions,
    names: Sequence[str] = (),
    ids: Ids | None = None,
) -> Table:
    """The table before any match. `ids` are None where the outputs themselves name the people."""
    if isinstance(source, Mapping):
        source = _frame_of_dict(source, heading)
    own_ids = ids.texts if ids is not None and ids.column is not None else None
    expected = Expected([heading, str(options.output_id or heading), *names], own_ids)
    if ids is not None:
        options = replace(options, no_header=False)  # That option is about the node table.
    table = read_table(source, options, name="the outputs", expected=expected)
    return _with_vectors_split(table)


def _frame_of_dict(outputs: Mapping, heading: str) -> pd.DataFrame:
    """A dict by id, such as NetworkX's PageRank, with its keys as the index `heading`."""
    rows = [
        value if isinstance(value, Mapping | pd.Series) else np.atleast_1d(value).tolist()
        for value in outputs.values()
    ]
    frame = pd.DataFrame(rows, pd.Index(map(cell_text, outputs), name=heading))
    return frame.set_axis(["score"], axis=1) if frame.shape[1] == 1 else frame


def with_index_named(outputs: TableLike, heading: str) -> TableLike:
    """For outputs that name the people: an index of their own becomes the ids `heading`."""
    if not isinstance(outputs, pd.DataFrame | pd.Series):
        return outputs
    has_own_index = outputs.index.names == [None] and not is_default_index(outputs.index)
    if has_own_index and heading not in pd.DataFrame(outputs).columns:
        return outputs.rename_axis(heading)
    return outputs


def _with_vectors_split(table: Table) -> Table:
    """Spark writes its vector `probability` into a CSV file as one text, "[0.2,0.8]"."""
    column = table.find("probability")
    if column is None or not is_text(table.cells[column]):
        return table
    texts = table.cells[column]
    if not matching(texts, r"^\[.*\]$").all():
        return table
    parts = pc.split_pattern_regex(pc.utf8_trim(texts, "[] "), r"\s*,\s*")
    widths = pc.list_value_length(parts).to_numpy()
    table.refuse(column, widths != widths[0], "has another number of classes than the first row.")
    cells: dict[str, pa.ChunkedArray] = {}
    for name, own in table.cells.items():
        if name == column:
            cells |= {f"{name}_{i}": pc.list_element(parts, i) for i in range(widths[0])}
        else:
            cells[name] = own
    places = {name: ColumnTraits(title=column) for name in cells if name not in table.cells}
    return replace(table, cells=cells, traits={**table.traits, **places})


def _free_columns(
    table: Table, key: str | None, exclude: Iterable[str | None], ids: Ids
) -> list[str]:
    # Without a header, column "3" here has nothing to do with column "3" of the node table.
    is_numbered = table.find("1") is not None
    roles = [name for name in exclude if name and not (name.isdecimal() and is_numbered)]
    taken = {key, *(table.find(name) for name in roles if not _is_score_of(name, table, ids))}
    return [
        name
        for name in table.columns
        if name not in taken and not is_unnamed(name) and not table.about(name).is_index
    ]


def _is_score_of(role: str, table: Table, ids: Ids) -> bool:
    """Whether a column is named after the label, but has fractions where the label has none."""
    own = table.find(role)
    theirs = None if ids.table is None else ids.table.find(role)
    if own is None or theirs is None or ids.table is None:
        return False
    is_graded = parse_numbers(table, own).has_fractions
    return is_graded and not parse_numbers(ids.table, theirs).has_fractions


def _named_decision(table: Table, free: Collection[str]) -> str | None:
    """The column that is named as decisions are, and holds classes and not amounts."""
    most_classes = max(2, sum(map(names_probability, table.columns)))
    found = [
        name
        for name in filter(names_decisions, free)
        if not parse_numbers(table, name).is_numeric or _holds_codes(table, name, most_classes)
    ]
    if not found:
        return None
    # Spark gives each decision twice, as a number and as the class's name.
    codes = [table.distinct(name)[0] for name in found]
    if any(not np.array_equal(codes[0], other) for other in codes):
        raise InputError(f"{table.name} has the decisions {listed(found)}. Choose with `decision`.")
    return min(found, key=lambda name: parse_numbers(table, name).is_numeric)


def _shown_outputs(table: Table, free: list[str]) -> list[str]:
    """The columns of outputs, if the table shows which they are, and otherwise none."""
    numeric = _numeric_columns(table, free)
    if not numeric:
        truths = [name for name in free if _holds_truths(table, name)]
        return truths if len(truths) == 1 else []
    named = [name for name in numeric if names_probability(name)]
    ours = [name for name in named if fold(name).startswith("probability")]
    for candidates in (ours, named):
        if len(candidates) > 1 and _sum_to_one(table, candidates):
            return candidates
    if len(numeric) == 1 or _are_series(numeric):
        return numeric
    # A column of two values beside others is no output, but may be a label or a decision.
    graded = [name for name in numeric if not _holds_codes(table, name, 2)]
    if len(graded) == 1 or (graded and _sum_to_one(table, graded)):
        return graded
    return numeric if _sum_to_one(table, numeric) else []


def _which_columns(table: Table, free: list[str], ids: Ids) -> InputError:
    candidates = [name for name in free if _holds_truths(table, name)]
    candidates += _numeric_columns(table, free)
    if candidates:
        keys = []
        if ids.column is None:
            keys = [name for name in candidates if could_be_key(table, name)]
        hint = f" If {keys[0]!r} holds the people's ids, pass `id={keys[0]!r}`." if keys else ""
        return InputError(
            f"Which of the columns {listed(candidates)} of {table.name} are the model's outputs? "
            f"Name them with `output_columns`.{hint}"
        )
    faults = [table.about(name).fault for name in free if table.about(name).fault]
    return InputError(faults[0] if faults else f"{table.name} has no column of numbers.")


def _numeric_columns(table: Table, columns: Iterable[str]) -> list[str]:
    return [name for name in columns if parse_numbers(table, name).is_numeric]


def _are_series(columns: Sequence[str]) -> bool:
    """Whether names differ only in a last number, as the columns of an embedding do."""
    stems = {re.sub(r"\d+$", "#", name) for name in columns}
    return len(stems) == 1


def _holds_codes(table: Table, column: str, most: int) -> bool:
    numbers = parse_numbers(table, column)
    return not numbers.has_fractions and len(np.unique(numbers.values)) <= most


def _sum_to_one(table: Table, columns: Sequence[str]) -> bool:
    values = np.column_stack([parse_numbers(table, name).values for name in columns])
    is_whole = ~np.isnan(values).any(axis=1)  # Reading the outputs will name the other rows.
    return bool(is_whole.any()) and _are_probabilities(values[is_whole])


def _are_probabilities(values: np.ndarray) -> bool:
    tolerance = min(_ROUNDING * values.shape[1], _MOST_ROUNDING)
    errors = np.abs(values.sum(axis=1) - 1)
    return bool(errors.max() <= tolerance and values.min() >= 0)


def _truth(word: str) -> float | None:
    """1 for a word such as "yes" or "approved", 0 for its opposite, and None for any other."""
    if fold(word) in GOOD_NEWS | BAD_NEWS:
        return float(fold(word) in GOOD_NEWS)
    return class_code(word) if word.isalpha() else None


def _holds_truths(table: Table, column: str) -> bool:
    return _truth(str(table.cells[column][0]).strip()) is not None


def _read_output(table: Table, column: str) -> np.ndarray:
    if not _holds_truths(table, column):
        return read_numbers(table, column)
    rows, words = table.distinct(column)
    truths = np.array([_truth(word) for word in words], float)[rows]
    table.refuse(column, np.isnan(truths), "is neither true nor false.")
    return truths
