"""Whether a list of edges links people with people, or people with items.

Read the wrong way, users are recommended to users, or user 1 and item 1 become one node. So the
user says it, or the file shows it. Where it only seems so, the file is refused.
"""

import re

import numpy as np
import pyarrow.compute as pc
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from redress_jax.common.words import fold
from redress_jax.errors import InputError
from redress_jax.files.edges.edge_sources import ENDPOINT_NAMES, EdgeTable
from redress_jax.files.people.ids import Ids, id_texts
from redress_jax.files.tables.table import ReadOptions, Table

_ITEM_NAMES = re.compile(
    "item|product|movie|film|(?<!face)book|song|track|artist|album|video|game|article|paper|page"
    "|post(?!er)|course|job|business|venue|event|group|project|recipe|isbn|asin|sku|restaurant"
    "|hotel|shop|store|listing"
)
# Among people, somebody who comes up again stands at the other end about every second time. So
# after this many repeats, it is no chance that nobody stands at both ends.
LEAST_REPEATS = 100
# Two numberings: the first share of the shorter's ids is in the longer, of whose length it has at
# most the second share. Names such as "from" and "to" speak for one kind, so they need more.
SHARES = (0.9, 0.9)
SHARES_IF_NAMED_ALIKE = (1.0, 0.8)
# And they meet in a row by chance. Graphs of people have no self-loops, or many more than that.
MOST_LOOPS_OVER_CHANCE = 3


def is_two_sided(found: EdgeTable, ends: list[str], ids: Ids | None, options: ReadOptions) -> bool:
    """`ids` are the people, if a node table has named them."""
    if options.bipartite is False:
        return False
    if found.by_position:
        return bool(options.bipartite)
    if found.nodes is not None:
        if options.bipartite:
            raise InputError(
                f"A graph does not say which end of an edge is the person. Give {found.table.name} "
                "as a table, with the people in its first column and the items in its second."
            )
        return False
    if not (options.bipartite or _shows_two_sides(found, ends, ids)):
        return False
    if options.edge_ends is None and _names_items(ends) == [True, False]:
        raise InputError(
            f"The first end of {found.table.name} must hold the people, but {ends[0]!r} seems to "
            f"hold items. Name the people's column first, as in `edge_ends='{ends[1]},{ends[0]}'`."
        )
    return True


def has_two_kinds(pairs: np.ndarray, size: int) -> bool:
    """Whether the nodes of a graph with many edges fall into two kinds that only link across."""
    repeats = pairs.size - len(np.unique(pairs))
    if repeats < LEAST_REPEATS:
        return False
    ones = np.ones(len(pairs), bool)
    graph = sp.csr_array((ones, pairs.T), (size, size))
    # Each edge crosses between two copies of the nodes. Only an odd cycle joins a node's copies.
    doubled = sp.block_array([[None, graph], [graph, None]])
    _, components = connected_components(doubled, directed=False)
    are_apart = components[:size] != components[size:]
    return bool(are_apart.all())


def _shows_two_sides(found: EdgeTable, ends: list[str], ids: Ids | None) -> bool:
    table = found.table
    sources = id_texts(table, ends[0]).unique()
    targets = id_texts(table, ends[1]).unique()
    shared = sources.filter(pc.is_in(sources, targets))
    says_so = found.says_bipartite or sum(_names_items(ends)) == 1

    if len(shared):
        if says_so or _are_two_numberings(table, ends, len(sources), len(targets), len(shared)):
            raise InputError(
                f"Do the columns {ends[0]!r} and {ends[1]!r} of {table.name} hold people and "
                f"items? It seems so, but {len(shared):,} ids, such as {shared[0].as_py()!r}, "
                "stand in both. Pass `bipartite=True` if the items are numbered apart, or "
                "`bipartite=False` if an id means the same in both."
            )
        return False

    repeats = 2 * len(table) - len(sources) - len(targets)
    lists_both_kinds = ids is not None and (ids.find(table, ends[1]) >= 0).all()
    return (says_so or repeats >= LEAST_REPEATS) and not lists_both_kinds


def _names_items(ends: list[str]) -> list[bool]:
    return [_ITEM_NAMES.search(fold(end)) is not None for end in ends]


def _are_two_numberings(
    table: Table, ends: list[str], sources: int, targets: int, shared: int
) -> bool:
    fewer = min(sources, targets)
    more = max(sources, targets)
    are_named_alike = tuple(map(fold, ends)) in ENDPOINT_NAMES
    contained, shorter = SHARES_IF_NAMED_ALIKE if are_named_alike else SHARES
    if shared < contained * fewer or fewer > shorter * more:
        return False
    first, second = ends
    is_loop = pc.equal(id_texts(table, first), id_texts(table, second))
    self_loops = pc.sum(is_loop).as_py()
    by_chance = 1 + len(table) / more
    return 0 < self_loops <= MOST_LOOPS_OVER_CHANCE * by_chance
