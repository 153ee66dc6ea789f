"""Which two columns of a list of pairs hold the people, and signs that they do not."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.errors import InputError
from redress_jax.tables.dates import holds_dates
from redress_jax.tables.ids import Ids
from redress_jax.tables.numerals import looks_numeric
from redress_jax.tables.table import Table, fold, is_unnamed, listed

END_NAMES = (
    ("source", "target"),
    ("src", "dst"),
    ("from", "to"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("u", "v"),
    *((f"{stem}1", f"{stem}2") for stem in ("id", "id_", "node", "node_", "v", "user", "person")),
)
_VALUE_NAMES = {"weight", "time", "timestamp", "date", "rating", "similarity"}
_THINGS = re.compile(
    "item|product|movie|film|book|song|track|artist|album|video|game|article|paper|page|post(?!er)"
    "|course|job|business|venue|event|group|project|recipe|isbn|asin|sku"
)


def end_columns(table: Table, taken: set[str | None]) -> tuple[str, str]:
    free = [name for name in table.columns if name not in taken and not is_unnamed(name)]
    folded = {fold(name): name for name in free}
    for first, second in END_NAMES:
        if first in folded and second in folded:
            return table.column(folded[first]), table.column(folded[second])
    free = [name for name in free if fold(name) not in _VALUE_NAMES]
    if len(plain := [name for name in free if not table.about(name).is_index]) > 1:
        free = plain
    if len(free) < 2:
        raise InputError(
            f"{table.name} needs two columns of ids besides any weight or time, "
            f"but has the column(s) {listed(table.columns)}."
        )
    return table.column(free[0]), table.column(free[1])


def refuse_misplaced_ends(
    table: Table, ends: tuple[str, str], taken: set[str | None], ids: Ids | None
) -> None:
    """Refuse to take a first column of times, weights or line numbers for people."""
    first, second = ends
    later = [name for name in table.columns[table.columns.index(second) + 1 :] if name not in taken]
    if _are_named(ends) or not later or (ids is not None and (ids.find(table, first) >= 0).all()):
        return
    if not holds_dates(table, first):
        if not all(map(looks_numeric, table.text(first)[:100].to_pylist())):
            return
        one, two, three = (table.text(name) for name in (first, second, later[0]))
        # People stand at both ends, and are rarely linked with themselves.
        if pc.mean(pc.equal(two, three)).as_py() > 0.02:
            return
        one, two, three = (pc.unique(texts) for texts in (one, two, three))
        in_both = _shared(two, three)
        if in_both < 0.5 * max(len(two), len(three)) or _shared(one, two) > 0.25 * len(one):
            return
    raise InputError(
        f"{table.name}: column {first!r} looks like times or other values, and {second!r} and "
        f"{later[0]!r} like the people. Name it with `edge_time={first!r}` or `edge_weight`, or "
        "head the two columns of people 'source' and 'target'."
    )


def two_kinds_warnings(
    table: Table, ends: tuple[str, str], pairs: np.ndarray, ids: Ids, is_declared: bool
) -> list[str]:
    """Users and items are often numbered apart, so that user 1 is not item 1."""
    things = [_THINGS.findall(fold(end)) for end in ends]
    is_named = bool(things[0]) != bool(things[1])
    is_loop = pairs[:, 0] == pairs[:, 1]
    if not (is_declared or is_named or (is_loop.any() and not _are_named(ends))):
        return []
    left, right = (np.bincount(end, minlength=len(ids)) > 0 for end in pairs.T)
    shared, sizes = np.flatnonzero(left & right), sorted((left.sum(), right.sum()))
    # Two numberings from 1: the shorter lies within the longer, and meets itself only by chance.
    is_nested = len(shared) == sizes[0] < 0.8 * sizes[1] and is_loop.sum() <= 3 * (
        1 + len(pairs) / sizes[1]
    )
    if not len(shared) or not (is_declared or is_named or is_nested):
        return []
    return [
        f"{table.name} seems bipartite: its columns {ends[0]!r} and {ends[1]!r} hold two kinds of "
        f"node, but {len(shared):,} ids, such as {ids.texts[int(shared[0])].as_py()!r}, stand in "
        "both and were each read as one node. If they are not the same, give one column's ids a "
        "prefix, as in item-1."
    ]


def _are_named(ends: tuple[str, str]) -> bool:
    return tuple(map(fold, ends)) in END_NAMES


def _shared(first: pa.Array, second: pa.Array) -> int:
    return pc.sum(pc.is_in(first, second)).as_py()
