"""A moment as a problem and a scope in padded shapes, which many moments share."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax.core.builders import adjacency_oracle
from redress_jax.core.oracles import Oracle
from redress_jax.core.sources import DenseCosine
from redress_jax.data.structure import ADDED_WIDTH, TIME_SCALE, id_codes, with_structure
from redress_jax.learning.backbones import make_backbone
from redress_jax.learning.graph import make_graph
from redress_jax.learning.link_loss import LinkLoss
from redress_jax.learning.terms import Scope
from redress_jax.learning.train import Problem
from redress_jax.workflows.people import People
from redress_jax.workflows.time_inputs import Moment

# Categories come and go, so the given features are padded to a multiple of this.
WIDTH_STEP = 32


def padded_problem(moment: Moment, adjacency: sp.csr_array, backbone: str) -> Problem:
    """`adjacency` is the stage's, or its task's, which covers only the first people."""
    people, room, size = moment.people, moment.stage.room, adjacency.shape[0]
    own: Any = np.zeros((size, 0)) if people.features is None else people.features[:size]
    own = _filled(own.toarray() if sp.issparse(own) else own, size)
    features = with_structure(own, id_codes(people.ids, TIME_SCALE)[:size], adjacency)
    features = np.pad(features, ((0, room.nodes - size), (0, 0)))
    padded, present = _resized(adjacency, room.nodes), np.arange(room.nodes) < size
    graph = make_graph(features, padded, room=room.edges)
    return Problem(
        make_backbone("link", backbone),
        graph._replace(n_node=jax.device_put(np.array([size], np.int32))),
        LinkLoss.from_adjacency(padded, present=present, room=room.edges),
    )


def padded_scope(moment: Moment, adjacency: sp.csr_array, k: int) -> Scope:
    room, size, oracle = moment.stage.room, adjacency.shape[0], moment.similarity.oracle
    if moment.similarity.kind == "jaccard":
        oracle = adjacency_oracle(_resized(adjacency, room.nodes), room=room.edges)
    elif oracle.nodes is None and isinstance(oracle.source, DenseCosine):
        unit = _filled(np.asarray(oracle.source.unit)[:size], room.nodes)
        oracle = Oracle(DenseCosine(jax.device_put(unit)))
    else:
        nodes = np.arange(size) if oracle.nodes is None else np.asarray(oracle.nodes)[:size]
        oracle = replace(oracle, nodes=jax.device_put(np.int32(np.resize(nodes, room.nodes))))
    return Scope.padded(oracle, size, k)


def carried_over(params: Any, old: People, new: People, *, is_padded: bool = True) -> Any:
    """Weights for the padded features of `old`, rearranged for those of `new`.

    A feature that only `new` has starts with no weight.
    """
    before, after = _layout(old, True), _layout(new, is_padded)
    places = {name: place for place, name in enumerate(before) if name is not None}
    rows = np.array([places.get(name, len(before)) for name in after])

    def rearranged(weights: np.ndarray) -> np.ndarray:
        # No hidden layer is as wide as the features from the graph.
        return np.pad(weights, ((0, 1), (0, 0)))[rows] if len(weights) == len(before) else weights

    return jax.tree.map(rearranged, jax.device_get(params))


def _layout(people: People, is_padded: bool) -> list[Any]:
    """A name for each input of the model; None for padding."""
    names: list[Any] = [] if people.features is None else list(range(people.features.shape[1]))
    if people.encoder is not None:
        columns = people.encoder.columns
        names = [(each.name, value) for each in columns for value in each.categories or [None]]
    padding = [None] * (-len(names) % WIDTH_STEP * is_padded)
    return [*names, *padding, *(f"graph {place}" for place in range(ADDED_WIDTH))]


def _filled(values: np.ndarray, rows: int) -> np.ndarray:
    return np.pad(values, ((0, rows - len(values)), (0, -values.shape[1] % WIDTH_STEP)))


def _resized(adjacency: sp.csr_array, size: int) -> sp.csr_array:
    padded = adjacency.copy()
    padded.resize(size, size)
    return padded
