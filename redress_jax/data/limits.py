"""How large an input may be. Each limit is checked before the memory is spent."""

from redress_jax.errors import InputError

# About the largest table that training takes: 5 million people with 70 columns.
MAX_BYTES = 3_000_000_000
MAX_CELLS = 350_000_000
# Every column is an Arrow array of its own, so a very wide table is slow however short it is.
MAX_COLUMNS = 20_000
# Workbooks and graph files become Python objects, which take many times the size of the file.
MAX_PYTHON_BYTES = 200_000_000


def check_bytes(name: str, size: int, limit: int, fix: str = "Use fewer rows or columns.") -> None:
    if size > limit:
        raise InputError(f"{name} holds more than the limit of {limit:,} unpacked bytes. {fix}")


def check_shape(name: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} has {rows:,} rows and {columns:,} columns, over the limit of "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Use fewer rows or columns."
        )
