"""Writing tables, so that a spreadsheet which opens them never runs a user's text as a formula."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from redress_jax.common.atomic import check_file_path, replacing
from redress_jax.errors import InputError

_FORMULA_SIGN = "[=+\\-@\uff1d\uff0b\uff0d\uff20]"  # = + - @ and their full-width forms
_SIGNED_NUMBER = r"[+-][\d.,]+(?:[eE][+-]?\d+)?\Z"


def escape_formulas(texts: Sequence[str], *, again: bool) -> list[str]:
    """Put an apostrophe before each formula. With `again`, also before one that has some already.

    A formula may also begin within a text: a spreadsheet that expects semicolons or tabs splits
    there, even between the quotes of a comma-separated file.
    """
    apostrophes = "'*" if again else ""
    at_start = rf"\A(?={apostrophes}(?:[\t\r\n]|\s*{_FORMULA_SIGN}))"
    within = rf'(?<=[;\t\r\n])(?={apostrophes}[ "]*{_FORMULA_SIGN})'
    starts = re.compile(rf"(?:{at_start}|{within})(?!{_SIGNED_NUMBER})")
    return [starts.sub("'", text) for text in texts]


def check_table_path(path: Path) -> None:
    """Refuse a path that cannot take a table, so that long jobs fail before they start."""
    if path.suffix.lower() in (".xlsx", ".xls", ".npy"):
        raise InputError(f"Cannot write a table as {path}. Use .csv, .tsv or .parquet.")
    check_file_path(path)


def write_table(
    path: str | os.PathLike[str],
    frame: pd.DataFrame,
    *,
    header: bool = True,
    is_private: bool = False,
) -> None:
    """Write `frame` without its index: Parquet or TSV if the name says so, otherwise CSV."""
    path = Path(path)
    suffix = path.suffix.lower()
    suffixes = [each.lower() for each in path.suffixes[-2:]]  # as in .tsv.gz
    check_table_path(path)
    with replacing(path, is_private=is_private) as scratch, scratch.open("wb") as file:
        if suffix == ".parquet":
            _one_type_each(frame).to_parquet(file, index=False)
            return
        delimiter = "\t" if ".tsv" in suffixes else ","
        options = pyarrow.csv.WriteOptions(include_header=header, delimiter=delimiter)
        compression = "gzip" if suffix == ".gz" else None
        table = _csv_table(frame)
        with pa.output_stream(file, compression) as stream:
            pyarrow.csv.write_csv(table, stream, options)  # It quotes every text and no number.


def _csv_table(frame: pd.DataFrame) -> pa.Table:
    titles = [str(title) for title in frame.columns]
    escaped_titles = _escaped(pa.array(titles, pa.string()))
    columns = [_csv_column(column) for _, column in frame.items()]
    return pa.table(columns, escaped_titles.to_pylist())


def _one_type_each(frame: pd.DataFrame) -> pd.DataFrame:
    """Parquet has no column of both numbers and words, so such a one becomes text."""

    def as_text(cell: Any) -> Any:
        is_list = np.ndim(cell) > 0
        return cell if is_list else str(cell)

    frame = frame.copy(deep=False)
    for name, column in frame.items():
        kind = pd.api.types.infer_dtype(column, skipna=True)
        if kind in ("mixed", "mixed-integer"):
            frame[name] = column.map(as_text, na_action="ignore")
    return frame


def _csv_column(column: pd.Series) -> pa.Array:
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind in ("floating", "integer", "mixed-integer-float", "decimal"):
        return pa.array(column, from_pandas=True)
    if kind != "string":
        column = column.astype(object).map(str, na_action="ignore")
    texts = pa.array(column.astype(object), pa.string(), from_pandas=True)
    return _escaped(texts)


def _escaped(texts: pa.Array) -> pa.Array:
    """Only the few distinct texts that could hold a formula go through Python."""
    is_suspect = pc.match_substring_regex(texts, rf"{_FORMULA_SIGN}|[\t\r\n]")
    suspects = texts.filter(is_suspect).unique()
    if not len(suspects):
        return texts
    written = suspects.to_pylist()
    escaped = escape_formulas(written, again=False)
    if len(set(escaped)) < len(escaped):  # The ids =1 and '=1 must stay two ids.
        escaped = escape_formulas(written, again=True)
    places = pc.index_in(texts, suspects)
    replacements = pa.array(escaped).take(places)
    return pc.coalesce(replacements, texts)
