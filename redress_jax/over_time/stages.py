"""A graph over time as a series of link tasks, none of which depends on later edges.

A stage sees the edges of the last few snapshots, and the people who have one of them. Its newest
edges are held out for validation, and the next snapshot is its test.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.core.graphs import pair_keys, undirected
from redress_jax.models.coordinates import recent_activity
from redress_jax.tasks.links import Links, sample_non_edges

VALIDATION_SHARE = 0.2
LEAST_VALIDATION_PAIRS = 10
HEADROOM = 2


class Events(NamedTuple):
    """Edges in order of time, with no self-loop and no weight of 0."""

    pairs: np.ndarray
    times: np.ndarray
    weights: np.ndarray


class Capacity(NamedTuple):
    """The shapes that a stage is padded to. Stages with the same capacity share a compilation."""

    nodes: int = 0
    edges: int = 0  # directed

    def holding(self, adjacency: sp.csr_array) -> "Capacity":
        # From the past alone: shapes decide random draws, so sizing them for the largest snapshot
        # would let the future change earlier results.
        needed = adjacency.shape[0], adjacency.nnz
        if needed[0] <= self.nodes and needed[1] <= self.edges:
            return self
        return Capacity(*(max(old, HEADROOM * new) for old, new in zip(self, needed, strict=True)))


@dataclass(frozen=True, eq=False)
class Stage:
    """People are numbered in order of appearance, so the training edges' people come first."""

    snapshot: int  # the last that it sees, from 1
    first_time: float
    last_time: float
    people: np.ndarray  # their numbers among everybody
    adjacency: sp.csr_array  # of all that it sees
    task: Links  # without "test" if the next snapshot has no pair to score
    unseen_pairs: int  # of the next snapshot: those with somebody whom the stage does not see
    capacity: Capacity
    activity: np.ndarray  # by `recent_activity`, in all that it sees
    training_activity: np.ndarray  # and in the training edges alone


def make_stages(
    events: Events, starts: np.ndarray, ends: np.ndarray, seed: int, measure: str
) -> Iterator[Stage]:
    """A stage per snapshot, which sees the edges from its start to its end.

    There is none where that leaves too few edges to validate on.
    """
    capacity = Capacity()
    for snapshot, (start, end) in enumerate(zip(starts, ends, strict=True), 1):
        rng = np.random.default_rng([seed, snapshot])
        seen = slice(start, end)
        named, first_places = np.unique(events.pairs[seen], return_index=True)
        numbers = np.argsort(np.argsort(first_places))
        pairs, weights = numbers[np.searchsorted(named, events.pairs[seen])], events.weights[seen]

        kept = len(pairs) - int(VALIDATION_SHARE * len(pairs))
        training = undirected(pairs[:kept], int(pairs[:kept].max()) + 1, weights[:kept])
        validation = _pairs_to_score(pairs[kept:], training.shape[0], rng)
        if len(validation[0]) < LEAST_VALIDATION_PAIRS:
            continue
        later = events.pairs[end : ends[min(snapshot, len(ends) - 1)]]
        is_seen = np.isin(later, named).all(axis=1)
        test = _pairs_to_score(numbers[np.searchsorted(named, later[is_seen])], len(named), rng)
        parts = {"validation": validation, **({"test": test} if len(test[0]) else {})}
        edges, non_edges = ({name: part[side] for name, part in parts.items()} for side in (0, 1))
        adjacency = undirected(pairs, len(named), weights)
        capacity = capacity.holding(adjacency)
        yield Stage(
            snapshot,
            float(events.times[start]),
            float(events.times[end - 1]),
            named[np.argsort(first_places)],
            adjacency,
            Links(training, edges, non_edges, measure, counts_repeats=True),
            len(np.unique(np.sort(later[~is_seen], axis=1), axis=0)),
            capacity,
            recent_activity(pairs, events.times[seen], len(named)),
            recent_activity(pairs[:kept], events.times[seen][:kept], training.shape[0]),
        )


def _pairs_to_score(
    pairs: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct `pairs` among the first `size` people, and as many other pairs of them."""
    keys = np.unique(pair_keys(pairs[(pairs < size).all(axis=1)], size))
    linked = np.column_stack(np.divmod(keys, size))
    count = min(len(linked), size * (size - 1) // 2 - len(linked))
    if not count:
        return linked[:0], linked[:0]
    return rng.permutation(linked)[:count], sample_non_edges(linked, size, count, rng)
