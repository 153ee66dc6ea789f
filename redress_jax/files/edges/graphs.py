"""From an edge list to the graph that a model sees, alike in training and in predicting."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax.common import notices
from redress_jax.common.limits import check_size
from redress_jax.core.graphs import undirected
from redress_jax.errors import InputError
from redress_jax.files.edges.edges import EdgeList
from redress_jax.files.tables.dates import format_time

HALF_LIFE = 0.125  # of an edge's weight in `recent_activity`, as a share of all the edges


def is_link(edges: EdgeList) -> np.ndarray:
    """Which rows are neither self-loops nor of weight 0."""
    is_pair = (edges.pairs[:, 0] != edges.pairs[:, 1]) | edges.is_two_sided
    return is_pair if edges.weights is None else is_pair & (np.float32(edges.weights) > 0)


def given_graph(edges: EdgeList, *, in_batches: bool = False) -> sp.csr_array:
    if edges.is_two_sided:
        raise InputError(
            "The edges link people with items, which only the backbone ranker takes, to recommend "
            "items. If both ends are people, list them all in `nodes` and pass `bipartite=False`."
        )
    check_size(len(edges.ids), len(edges.pairs), in_batches=in_batches)
    return undirected(edges.pairs, len(edges.ids), edges.weights)


def joint_graph(edges: EdgeList) -> sp.csr_array:
    """Who is linked with whom, where any items are numbered after the people."""
    pairs = edges.pairs[is_link(edges)]
    if edges.items is None:
        return undirected(pairs, len(edges.ids))
    return undirected(pairs + np.array([0, len(edges.ids)]), len(edges.ids) + len(edges.items))


def in_order_of_time(edges: EdgeList) -> EdgeList:
    """The edges that link somebody, the oldest first."""
    assert edges.times is not None
    check_size(edges=len(edges.pairs))
    rows = np.flatnonzero(is_link(edges))
    if not len(rows):
        raise InputError("The edge list links nobody: it has only self-loops and weights of 0.")
    # Edges of one time go by a hash of their ids. In the file's order, a sorted file would hold
    # out the same few people, and the order of the rows would change the result.
    first = pd.util.hash_array(edges.ids.values)[edges.pairs[rows, 0]]
    second = pd.util.hash_array(edges.targets.values)[edges.pairs[rows, 1]]
    order = np.lexsort((first, pd.util.hash_array(first ^ second), edges.times[rows]))
    return edges.take(rows[order])


def no_graph(size: int) -> sp.csr_array:
    return undirected(np.zeros((0, 2), int), size)


def recent_edges(edges: EdgeList, span: float | None, tick: float | None) -> EdgeList:
    """Those within `span` of the newest link, where `tick` is the seconds in its unit for dates."""
    if span is None:
        return edges
    assert edges.times is not None
    if (tick is None) != (edges.tick is None):
        kinds = ["plain numbers" if one is None else "dates" for one in (tick, edges.tick)]
        raise InputError(f"The times in training were {kinds[0]}, but these are {kinds[1]}.")
    if tick and edges.tick:
        span *= tick / edges.tick
    newest = edges.times[is_link(edges)].max(initial=edges.times.min())
    rows = np.flatnonzero((newest - edges.times <= span) & (edges.times <= newest))
    times = edges.times[rows]
    people = edges.pairs[rows, 0] if edges.is_two_sided else edges.pairs[rows]
    notices.note(
        f"The model's window, from {format_time(times.min(), edges.tick)} to "
        f"{format_time(newest, edges.tick)}, holds {len(rows):,} of the {len(edges.pairs):,} edges "
        f"and {len(np.unique(people)):,} of the {len(edges.ids):,} people."
    )
    return edges.take(rows)


def activity_of(edges: EdgeList) -> np.ndarray | None:
    if edges.times is None:
        return None
    rows = is_link(edges)
    return recent_activity(edges.pairs[rows], edges.times[rows], len(edges.ids))


def recent_activity(pairs: np.ndarray, times: np.ndarray, size: int) -> np.ndarray:
    """Each person's number of edges, in which an edge counts less the more came after it."""
    return np.bincount(pairs.ravel(), np.repeat(freshness(times), 2), size)


def freshness(times: np.ndarray) -> np.ndarray:
    """1 for the newest edge, and less for one that more came after."""
    newer = len(times) - np.searchsorted(np.sort(times), times, side="right")
    return 0.5 ** (newer / (HALF_LIFE * max(len(times), 1)))
