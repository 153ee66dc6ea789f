"""Small tables for the tests of this folder, and ways to save them."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from redress_jax.files.people.ids import read_ids
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import ReadOptions

HEADER = ["age", "trade", "hours", "repaid"]
ROWS = [[str(28 + 5 * i), ["smith", "baker"][i % 2], str(35 - i), "ny"[i // 3]] for i in range(6)]
NODES = pd.DataFrame({"person": list("abcdef"), "age": [30, 41, 25, 38, 52, 47]})


def saved(content, name="people.txt"):
    """The path of a file with this content, in the test's own working directory."""
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def read_saved(content, **options):
    return read_table(saved(content), ReadOptions(**options))


def lines(rows, separator):
    return "".join(separator.join(row) + "\n" for row in rows)


def cells(table, columns):
    return [list(row) for row in zip(*(table.text(c).to_pylist() for c in columns), strict=True)]


def named(ids, column="id"):
    return read_ids(read_table(pd.DataFrame({column: ids})), column)


def both_ways(frame, folder):
    """A pandas frame as it is, and as Parquet and Arrow store it."""
    frame.to_parquet(folder / "people.parquet")
    return frame, folder / "people.parquet", pa.Table.from_pandas(frame)
