"""How large an input may be. Each limit is checked before the memory is spent."""

from redress_jax.errors import InputError

# About the largest table that training takes: 5 million people with 70 columns.
MAX_BYTES = 3_000_000_000
MAX_CELLS = 350_000_000
# Every column is an Arrow array of its own, so a very wide table is slow however short it is.
MAX_COLUMNS = 20_000
# Workbooks and graph files become Python objects, which take many times the size of the file.
MAX_PYTHON_BYTES = 200_000_000
# A graph of this size fits on one device whole.
MAX_PEOPLE = 1_000_000
MAX_EDGES = 20_000_000
# For `sage` with a label, which never has a large graph on a device.
MAX_BATCHED_PEOPLE = 5_000_000
MAX_BATCHED_EDGES = 50_000_000


def check_size(people: int = 0, edges: int = 0, *, in_batches: bool = False) -> None:
    if in_batches:
        _check_count(people, "people", MAX_BATCHED_PEOPLE)
        _check_count(edges, "edges", MAX_BATCHED_EDGES)
        return
    hint = (
        " With a `label` and `edges`, the default `backbone` and `method` take "
        f"{MAX_BATCHED_PEOPLE:,} people and {MAX_BATCHED_EDGES:,} edges."
    )
    _check_count(people, "people", MAX_PEOPLE, hint)
    _check_count(edges, "edges", MAX_EDGES, hint)


def _check_count(count: int, noun: str, most: int, hint: str = "") -> None:
    if count > most:
        raise InputError(f"There are {count:,} {noun}, over the limit of {most:,}.{hint}")


def check_bytes(name: str, size: int, limit: int, fix: str = "Use fewer rows or columns.") -> None:
    if size > limit:
        raise InputError(f"{name} holds more than the limit of {limit:,} unpacked bytes. {fix}")


def check_shape(name: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} has {rows:,} rows and {columns:,} columns, over the limit of "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Use fewer rows or columns."
        )
