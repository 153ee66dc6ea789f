"""Whether a list of edges links people with people, or people with items.

Read the wrong way, users are recommended to users, or user 1 and item 1 become one node. So the
user says it, or the file shows it. Where it only seems so, the file is refused.
"""

import re

import numpy as np
import pyarrow.compute as pc

from redress_jax.errors import InputError
from redress_jax.files.edges.edge_sources import ENDPOINT_NAMES, EdgeTable
from redress_jax.files.people.ids import Ids, id_texts
from redress_jax.words import fold

_ITEM_NAMES = re.compile(
    "item|product|movie|film|book|song|track|artist|album|video|game|article|paper|page|post(?!er)"
    "|course|job|business|venue|event|group|project|recipe|isbn|asin|sku"
)
# Among people, a row that meets somebody again has them at the other end about every second
# time. So after this many such meetings, it is no chance that nobody stands at both ends.
LEAST_MEETINGS = 100


def is_two_sided(found: EdgeTable, ends: list[str], ids: Ids | None, stated: bool | None) -> bool:
    """`ids` are the people, if a node table has named them. `stated` is the user's `bipartite`."""
    if stated is not None or found.by_position:
        return bool(stated)
    table = found.table
    sources = id_texts(table, ends[0]).unique()
    targets = id_texts(table, ends[1]).unique()
    shared = sources.filter(pc.is_in(sources, targets))
    names_items = [_ITEM_NAMES.search(fold(end)) is not None for end in ends]
    says_so = found.says_bipartite or names_items[0] != names_items[1]

    if len(shared):
        if says_so or _are_two_numberings(found, ends, len(sources), len(targets), len(shared)):
            raise InputError(
                f"Do the columns {ends[0]!r} and {ends[1]!r} of {table.name} hold people and "
                f"items? It seems so, but {len(shared):,} ids, such as {shared[0].as_py()!r}, "
                "stand in both. Pass `bipartite=True` if the items are numbered apart, or "
                "`bipartite=False` if an id means the same in both."
            )
        return False

    meetings = 2 * len(table) - len(sources) - len(targets)
    if meetings < LEAST_MEETINGS and not says_so:
        return False
    if ids is not None and (ids.find(table, ends[1]) >= 0).all():
        return False  # The node table lists both kinds.
    if names_items[0] and not names_items[1]:
        raise InputError(
            f"The first end of {table.name} must hold the people, but {ends[0]!r} seems to hold "
            f"items. Pass `edge_ends={ends[1] + ',' + ends[0]!r}`, or confirm the order with "
            "`bipartite=True`."
        )
    return True


def has_two_kinds(pairs: np.ndarray) -> bool:
    """Whether many pairs of one numbering have nobody at both ends."""
    sources = np.unique(pairs[:, 0])
    targets = np.unique(pairs[:, 1])
    meetings = pairs.size - len(sources) - len(targets)
    return meetings >= LEAST_MEETINGS and not np.isin(sources, targets).any()


def _are_two_numberings(
    found: EdgeTable, ends: list[str], sources: int, targets: int, shared: int
) -> bool:
    """Then the clearly shorter lies wholly within the longer, and self-loops come by chance."""
    table = found.table
    if tuple(map(fold, ends)) in ENDPOINT_NAMES:
        return False
    fewer = min(sources, targets)
    more = max(sources, targets)
    if not shared == fewer < 0.8 * more:
        return False
    self_loops = pc.sum(pc.equal(id_texts(table, ends[0]), id_texts(table, ends[1]))).as_py()
    return 0 < self_loops <= 3 * (1 + len(table) / more)
