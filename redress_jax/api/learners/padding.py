"""A stage as a problem, a task and a scope in padded shapes, which many stages share.

JAX compiles a program for each shape, and every snapshot has another number of people, edges and
features. Padding adds people without edges or features, who change nobody's outputs.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax.api.learners.snapshots import Capacity, Stage
from redress_jax.api.models.inputs import ADDED_WIDTH, TIME_SCALE, id_codes, with_structure
from redress_jax.core.builders import adjacency_oracle
from redress_jax.core.graphs import resized
from redress_jax.core.oracles import Oracle
from redress_jax.core.sources import DenseCosine, Jaccard
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.oracles import SimilarityMeasure
from redress_jax.training.networks.network import Network
from redress_jax.training.networks.peer import OracleFeatures
from redress_jax.training.scope import Scope
from redress_jax.training.step import Problem
from redress_jax.training.tasks.links import LinkPrediction

# Categories come and go, so the given features are padded to a multiple of this.
WIDTH_STEP = 32


class StageInputs(NamedTuple):
    """A stage, with its people encoded and compared as they could have been at the time."""

    stage: Stage
    people: Dataset
    similarity: SimilarityMeasure


def padded_problem(
    inputs: StageInputs, network: Network, capacity: Capacity, *, is_training: bool
) -> Problem:
    """In training, only the first people have edges."""
    stage = inputs.stage
    if is_training:
        adjacency = stage.task.adjacency
        activity = stage.training_activity
    else:
        adjacency = stage.adjacency
        activity = stage.activity
    size = adjacency.shape[0]
    compared = _compared_features(inputs, size)
    seen = OracleFeatures(adjacency, compared, activity=activity, ids=inputs.people.ids.values)

    features = _model_features(inputs.people, adjacency)
    added_rows = capacity.nodes - size
    features = np.pad(features, ((0, added_rows), (0, 0)))
    padded_adjacency = resized(adjacency, capacity.nodes)
    graph = network.graph(features, padded_adjacency, capacity.edges, seen)
    real_nodes = np.array([size], np.int32)
    graph = graph._replace(n_node=jax.device_put(real_nodes))
    return Problem(network, graph)


def _compared_features(inputs: StageInputs, size: int) -> Any:
    """What a cosine oracle compares, for the first `size` people. None under any other."""
    if inputs.similarity.kind != "cosine":
        return None
    people = inputs.people
    features = people.features[:size]
    if people.encoder is None:
        return features
    return people.encoder.oracle_features(features, inputs.similarity.weights)


def _model_features(people: Dataset, adjacency: sp.csr_array) -> np.ndarray:
    size = adjacency.shape[0]
    given: Any = np.zeros((size, 0))
    if people.features is not None:
        given = people.features[:size]
    if sp.issparse(given):
        given = given.toarray()
    codes = id_codes(people.ids, TIME_SCALE)[:size]
    return with_structure(_filled(given, size), codes, adjacency)


def padded_task(task: LinkPrediction, capacity: Capacity) -> LinkPrediction:
    size = task.adjacency.shape[0]
    return replace(
        task,
        adjacency=resized(task.adjacency, capacity.nodes),
        present=np.arange(capacity.nodes) < size,
        capacity=capacity.edges,
    )


def padded_scope(oracle: Oracle, adjacency: sp.csr_array, k: int, capacity: Capacity) -> Scope:
    """Jaccard and cosine are built anew in the padded shape. Any other oracle repeats people."""
    size = adjacency.shape[0]
    is_whole = oracle.nodes is None
    if is_whole and isinstance(oracle.source, Jaccard):
        padded_adjacency = resized(adjacency, capacity.nodes)
        oracle = adjacency_oracle(padded_adjacency, capacity=capacity.edges)
    elif is_whole and isinstance(oracle.source, DenseCosine):
        unit = np.asarray(oracle.source.unit)[:size]
        padded_unit = jax.device_put(_filled(unit, capacity.nodes))
        oracle = Oracle(DenseCosine(padded_unit))
    else:
        nodes = np.arange(size) if is_whole else np.asarray(oracle.nodes)[:size]
        repeated = np.resize(nodes, capacity.nodes).astype(np.int32)
        oracle = replace(oracle, nodes=jax.device_put(repeated))
    return Scope.padded(oracle, size, k)


def carried_over(params: Any, old: Dataset, new: Dataset, *, is_padded: bool = True) -> Any:
    """Weights for the padded features of `old`, rearranged for those of `new`.

    A feature that only `new` has starts with no weight.
    """
    before = _layout(old, is_padded=True)
    after = _layout(new, is_padded=is_padded)
    old_rows = {name: row for row, name in enumerate(before) if name is not None}
    row_of_zeros = len(before)
    rows = np.array([old_rows.get(name, row_of_zeros) for name in after])

    def rearranged(weights: np.ndarray) -> np.ndarray:
        # No hidden layer is as wide as the features from the graph.
        reads_features = weights.ndim > 0 and len(weights) == len(before)
        if not reads_features:
            return weights
        zeros = np.zeros_like(weights[:1])
        return np.concatenate([weights, zeros])[rows]

    return jax.tree.map(rearranged, jax.device_get(params))


def _layout(people: Dataset, *, is_padded: bool) -> list[Any]:
    """A name for each input of the model; None for padding."""
    names: list[Any] = []
    if people.encoder is not None:
        for column in people.encoder.columns:
            values = column.categories or (None,)
            names += [(column.name, value) for value in values]
    elif people.features is not None:
        names += range(people.features.shape[1])
    if is_padded:
        names += [None] * _added_columns(len(names))
    names += [f"graph {place}" for place in range(ADDED_WIDTH)]
    return names


def _filled(values: np.ndarray, rows: int) -> np.ndarray:
    """Padded with zeros to so many `rows`, and to a whole step of columns."""
    size, width = values.shape
    below = (0, rows - size)
    beside = (0, _added_columns(width))
    return np.pad(values, (below, beside))


def _added_columns(width: int) -> int:
    return -width % WIDTH_STEP
