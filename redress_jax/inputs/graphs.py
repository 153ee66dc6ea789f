"""The features and the graph that a model sees, checked alike for training and for predicting."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from redress_jax.core.builders import cosine_oracle
from redress_jax.core.graphs import undirected
from redress_jax.data.edges import EdgeList
from redress_jax.data.parsing import format_time
from redress_jax.errors import InputError
from redress_jax.inputs.people import People
from redress_jax.inputs.similarity import Similarity
from redress_jax.models.coordinates import recent_activity
from redress_jax.models.preprocessing import Preprocessing
from redress_jax.models.structure import STATIC_SCALE

MAX_PEOPLE, MAX_EDGES = 1_000_000, 20_000_000
# For `sage` with a label, which never has a large graph on a device.
MAX_BATCHED_PEOPLE, MAX_BATCHED_EDGES = 5_000_000, 50_000_000
# A model of format 1 links people by an exact search, which is quadratic.
MAX_LINKED_PEOPLE = 200_000


def check_size(people: int = 0, edges: int = 0, *, in_batches: bool = False) -> None:
    limits = (MAX_BATCHED_PEOPLE, MAX_BATCHED_EDGES) if in_batches else (MAX_PEOPLE, MAX_EDGES)
    for count, noun, most in zip((people, edges), ("people", "edges"), limits, strict=True):
        if count > most:
            more = (
                f" With a `label` and `edges`, the default `backbone` and `method` take "
                f"{MAX_BATCHED_PEOPLE:,} people and {MAX_BATCHED_EDGES:,} edges."
            )
            refusal = f"There are {count:,} {noun}, over the limit of {most:,}."
            raise InputError(refusal + more * (not in_batches))


def check_features(features: Any) -> None:
    values = features.data if sp.issparse(features) else features
    largest = np.finfo(np.float32).max
    if 0 in features.shape:
        raise InputError(f"`nodes` is empty: it has shape {features.shape}.")
    if values.size and not (-largest <= values.min() and values.max() <= largest):
        raise InputError("`nodes` holds NaN, infinity or numbers too large for float32.")


def is_link(edges: EdgeList) -> np.ndarray:
    """Which rows are neither self-loops nor of weight 0."""
    is_pair = edges.pairs[:, 0] != edges.pairs[:, 1]
    return is_pair if edges.weights is None else is_pair & (np.float32(edges.weights) > 0)


def given_graph(edges: EdgeList, *, in_batches: bool = False) -> sp.csr_array:
    check_size(len(edges.ids), len(edges.pairs), in_batches=in_batches)
    return undirected(edges.pairs, len(edges.ids), edges.weights)


def no_graph(size: int) -> sp.csr_array:
    return undirected(np.zeros((0, 2), int), size)


def describe_preprocessing(
    people: People, similarity: Similarity, edge_weight: str | int | None
) -> Preprocessing:
    return Preprocessing(
        0 if people.features is None else people.features.shape[1],
        people.encoder,
        None if people.table is None else people.ids.column,
        None if edge_weight is None else str(edge_weight),
        0 if people.edges is None else None,
        STATIC_SCALE if people.features is None else 0.0,
        oracle=similarity.kind,
        oracle_weights=similarity.weights or None,
    )


def recent_edges(edges: EdgeList, preprocessing: Preprocessing) -> EdgeList:
    """Those that a model looks at: for one over time, its window before the newest link."""
    span, tick = preprocessing.time_span, preprocessing.time_tick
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
    notice = (
        f"The model's window, from {format_time(times.min(), edges.tick)} to "
        f"{format_time(newest, edges.tick)}, holds {len(rows):,} of the {len(edges.pairs):,} edges "
        f"and {len(np.unique(pairs)):,} of the {len(edges.ids):,} people."
    )
    weights = None if edges.weights is None else edges.weights[rows]
    return EdgeList(pairs, edges.ids, weights, times, edges.tick, (*edges.notices, notice))


def activity_of(edges: EdgeList) -> np.ndarray | None:
    if edges.times is None:
        return None
    rows = is_link(edges)
    return recent_activity(edges.pairs[rows], edges.times[rows], len(edges.ids))


def neighbour_graph(features: Any, count: int) -> tuple[sp.csr_array, str]:
    """For a model of format 1: everybody linked with the most similar others, and a warning."""
    if (size := features.shape[0]) > MAX_LINKED_PEOPLE:
        raise InputError(
            f"There are {size:,} people, and without `edges` this model of version 0.1.0 takes "
            f"{MAX_LINKED_PEOPLE:,}. Use fewer rows, or train again."
        )
    nearest = np.zeros((size, 0), int)
    if size > 1 and (ideal := cosine_oracle(features).prepare(count).ideal):
        nearest = np.asarray(ideal.indices)
    pairs = np.column_stack([np.repeat(np.arange(size), nearest.shape[1]), nearest.ravel()])
    notice = (
        f"Warning: this model of version 0.1.0 links each person with the {nearest.shape[1]} most "
        "similar in the table, so results depend on who else is in it. Train again to end that."
    )
    return undirected(pairs, size), notice
