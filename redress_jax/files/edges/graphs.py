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
    sources, targets = edges.pairs.T
    is_pair = (sources != targets) | edges.is_two_sided
    if edges.weights is None:
        return is_pair
    has_weight = np.float32(edges.weights) > 0  # A model sees them in float32.
    return is_pair & has_weight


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
    size = len(edges.ids)
    if edges.items is not None:
        pairs = pairs + np.array([0, size])
        size += len(edges.items)
    return undirected(pairs, size)


def in_order_of_time(edges: EdgeList) -> EdgeList:
    """The edges that link somebody, the oldest first."""
    assert edges.times is not None
    check_size(edges=len(edges.pairs))
    rows = np.flatnonzero(is_link(edges))
    if not len(rows):
        raise InputError("The edge list links nobody: it has only self-loops and weights of 0.")
    # Edges of one time go by a hash of their ids. In the file's order, a sorted file would hold
    # out the same few people, and the order of the rows would change the result.
    sources, targets = edges.pairs[rows].T
    source_hashes = pd.util.hash_array(edges.ids.values)[sources]
    target_hashes = pd.util.hash_array(edges.targets.values)[targets]
    pair_hashes = pd.util.hash_array(source_hashes ^ target_hashes)
    order = np.lexsort((source_hashes, pair_hashes, edges.times[rows]))
    return edges.take(rows[order])


def no_graph(size: int) -> sp.csr_array:
    return undirected(np.zeros((0, 2), int), size)


def recent_edges(edges: EdgeList, span: float | None, tick: float | None) -> EdgeList:
    """Those within `span` of the newest link, where `tick` is the seconds in its unit for dates."""
    if span is None:
        return edges
    times = edges.times
    assert times is not None
    trained_on = _kind_of_times(tick)
    given = _kind_of_times(edges.tick)
    if given != trained_on:
        raise InputError(f"The times in training were {trained_on}, but these are {given}.")
    if tick and edges.tick:
        span *= tick / edges.tick

    link_times = times[is_link(edges)]
    newest = link_times.max(initial=times.min())
    ages = newest - times
    is_recent = (ages >= 0) & (ages <= span)
    recent = edges.take(np.flatnonzero(is_recent))

    start = format_time(times[is_recent].min(), edges.tick)
    end = format_time(newest, edges.tick)
    ends = recent.pairs[:, 0] if edges.is_two_sided else recent.pairs
    people = np.unique(ends)
    notices.note(
        f"The model's window, from {start} to {end}, "
        f"holds {len(recent.pairs):,} of the {len(edges.pairs):,} edges "
        f"and {len(people):,} of the {len(edges.ids):,} people."
    )
    return recent


def _kind_of_times(tick: float | None) -> str:
    return "plain numbers" if tick is None else "dates"


def activity_of(edges: EdgeList) -> np.ndarray | None:
    if edges.times is None:
        return None
    rows = is_link(edges)
    return recent_activity(edges.pairs[rows], edges.times[rows], len(edges.ids))


def recent_activity(pairs: np.ndarray, times: np.ndarray, size: int) -> np.ndarray:
    """Each person's number of edges, in which an edge counts less the more came after it."""
    for_both_ends = np.repeat(freshness(times), 2)
    return np.bincount(pairs.ravel(), for_both_ends, minlength=size)


def freshness(times: np.ndarray) -> np.ndarray:
    """1 for the newest edge, and less for one that more came after."""
    count = len(times)
    not_newer = np.searchsorted(np.sort(times), times, side="right")
    newer = count - not_newer
    half_life = HALF_LIFE * max(count, 1)
    return 0.5 ** (newer / half_life)
