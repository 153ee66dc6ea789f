"""How large an input may be. Each limit is checked before the memory is spent."""

from redress_jax.errors import InputError

MAX_BYTES = 3_000_000_000
MAX_WORKBOOK_BYTES = 200_000_000
MAX_GRAPH_BYTES = 200_000_000  # NetworkX takes many times that in memory.
MAX_CELLS = 350_000_000
MAX_COLUMNS = 20_000


def check_bytes(
    name: str, size: int, limit: int | None = None, fix: str = "Use fewer rows or columns."
) -> None:
    limit = limit or MAX_BYTES
    if size > limit:
        raise InputError(f"{name} holds more than the limit of {limit:,} unpacked bytes. {fix}")


def check_shape(name: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} has {rows:,} rows and {columns:,} columns, over the limit of "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Use fewer rows or columns."
        )
