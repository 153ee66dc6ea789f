"""Writing tables atomically, so that a spreadsheet never runs a user's text as a formula."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from redress_jax.errors import InputError
from redress_jax.files.atomic import check_file_path, replacing

_SIGN = "[=+\\-@\uff1d\uff0b\uff0d\uff20]"  # and their full-width forms
_NUMBER = r"[+-][\d.,]+(?:[eE][+-]?\d+)?\Z"


def _formula_starts(apostrophes: str) -> re.Pattern[str]:
    """Where a cell that runs may begin: at the start, and where a spreadsheet may split a text.

    One that expects semicolons splits there even within the quotes of a comma-separated file.
    """
    at_start = rf"\A(?={apostrophes}(?:[\t\r\n]|\s*{_SIGN}))"
    within = rf'(?<=[;\t\r\n])(?={apostrophes}[ "]*{_SIGN})'
    return re.compile(rf"(?:{at_start}|{within})(?!{_NUMBER})")


_UNMARKED, _MARKED_OR_NOT = _formula_starts(""), _formula_starts("'*")


def escapings(texts: Sequence[str]) -> list[list[str]]:
    """The two ways to put apostrophes before formulas.

    The first leaves alone what has them already. The second adds one there too, which keeps
    =1 and '=1 apart.
    """
    return [[starts.sub("'", text) for text in texts] for starts in (_UNMARKED, _MARKED_OR_NOT)]


def check_table_path(path: Path) -> None:
    """Refuse a path that cannot take a table, so that long jobs fail before they start."""
    if path.suffix.lower() in (".xlsx", ".xls", ".npy"):
        raise InputError(f"Cannot write a table as {path}. Use .csv, .tsv or .parquet.")
    check_file_path(path)


def write_table(path: str | os.PathLike[str], frame: pd.DataFrame, *, header: bool = True) -> None:
    """Write `frame` without its index: Parquet or TSV if the name says so, otherwise CSV."""
    path = Path(path)
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]]
    check_table_path(path)
    with replacing(path) as scratch, scratch.open("wb") as file:
        if ".parquet" in suffixes[-1:]:
            frame.to_parquet(file, index=False)
            return
        titles = _as_plain_text(pa.array(map(str, frame.columns), pa.string())).to_pylist()
        table = pa.table([_csv_column(column) for _, column in frame.items()], titles)
        # Arrow quotes every text and no number.
        form = pyarrow.csv.WriteOptions(
            include_header=header, delimiter="\t" if ".tsv" in suffixes else ","
        )
        with pa.output_stream(file, "gzip" if ".gz" in suffixes[-1:] else None) as stream:
            pyarrow.csv.write_csv(table, stream, form)


def _csv_column(column: pd.Series) -> pa.Array:
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind in ("floating", "integer", "mixed-integer-float", "decimal"):
        return pa.array(column, from_pandas=True)
    texts = column if kind == "string" else column.astype(object).map(str, na_action="ignore")
    return _as_plain_text(pa.array(texts.astype(object), pa.string(), from_pandas=True))


def _as_plain_text(texts: pa.Array) -> pa.Array:
    suspects = pc.unique(texts.filter(pc.match_substring_regex(texts, rf"{_SIGN}|[\t\r\n]")))
    if not len(suspects):
        return texts
    lightly, fully = escapings(suspects.to_pylist())
    escaped = pa.array(lightly if len(set(lightly)) == len(lightly) else fully, pa.string())
    return pc.coalesce(escaped.take(pc.index_in(texts, suspects)), texts)
