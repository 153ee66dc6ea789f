"""From an edge list to the graph that a model sees, alike in training and in predicting."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from redress_jax import notices
from redress_jax.core.graphs import undirected
from redress_jax.errors import InputError
from redress_jax.files.edges.edges import EdgeList
from redress_jax.files.tables.limits import check_size
from redress_jax.files.tables.parsing import format_time

HALF_LIFE = 0.125  # of an edge's weight in `recent_activity`, as a share of all the edges


def is_link(edges: EdgeList) -> np.ndarray:
    """Which rows are neither self-loops nor of weight 0."""
    is_pair = edges.pairs[:, 0] != edges.pairs[:, 1]
    return is_pair if edges.weights is None else is_pair & (np.float32(edges.weights) > 0)


def given_graph(edges: EdgeList, *, in_batches: bool = False) -> sp.csr_array:
    check_size(len(edges.ids), len(edges.pairs), in_batches=in_batches)
    return undirected(edges.pairs, len(edges.ids), edges.weights)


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
    pairs, times = edges.pairs[rows], edges.times[rows]
    notices.note(
        f"The model's window, from {format_time(times.min(), edges.tick)} to "
        f"{format_time(newest, edges.tick)}, holds {len(rows):,} of the {len(edges.pairs):,} edges "
        f"and {len(np.unique(pairs)):,} of the {len(edges.ids):,} people."
    )
    weights = None if edges.weights is None else edges.weights[rows]
    return replace(edges, pairs=pairs, weights=weights, times=times)


def activity_of(edges: EdgeList) -> np.ndarray | None:
    if edges.times is None:
        return None
    rows = is_link(edges)
    return recent_activity(edges.pairs[rows], edges.times[rows], len(edges.ids))


def recent_activity(pairs: np.ndarray, times: np.ndarray, size: int) -> np.ndarray:
    """Each person's number of edges, in which an edge counts less the more came after it."""
    newer = len(times) - np.searchsorted(np.sort(times), times, side="right")
    weights = 0.5 ** (newer / (HALF_LIFE * max(len(times), 1)))
    return np.bincount(pairs.ravel(), np.repeat(weights, 2), size)
