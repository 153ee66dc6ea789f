"""Writing tables atomically, so that a spreadsheet never runs a user's text as a formula."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from redress_jax.errors import InputError
from redress_jax.files.atomic import check_file_path, replacing

# Text that already starts with apostrophes gains one too, so that no two texts become the same.
_FORMULA = re.compile(r"(?![+-][\d.,]+(?:[eE][+-]?\d+)?\Z)'*[=+\-@\t\r]")


def as_plain_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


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
    with replacing(path) as scratch:
        if ".parquet" in suffixes[-1:]:
            frame.to_parquet(scratch, index=False)
            return
        safe = frame.copy(deep=False)
        for index, (_, column) in enumerate(frame.items()):
            if not pd.api.types.is_numeric_dtype(column):
                safe.isetitem(index, pd.Series(map(as_plain_text, column), frame.index, object))
        safe.to_csv(
            scratch,
            sep="\t" if ".tsv" in suffixes else ",",
            header=header and [as_plain_text(str(title)) for title in frame.columns],
            index=False,
            lineterminator="\n",
            compression="gzip" if ".gz" in suffixes[-1:] else None,
        )
