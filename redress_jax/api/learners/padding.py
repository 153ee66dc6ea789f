"""A stage as a problem, a task and a scope in padded shapes, which many stages share."""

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
    stage, people, similarity = inputs
    compared = None
    adjacency = stage.task.adjacency if is_training else stage.adjacency
    size = adjacency.shape[0]
    if similarity.kind == "cosine":
        compared = people.features[:size]
        if people.encoder is not None:
            compared = people.encoder.oracle_features(compared, similarity.weights)
    activity = stage.training_activity if is_training else stage.activity
    seen = OracleFeatures(adjacency, compared, activity=activity, ids=people.ids.values)
    own: Any = np.zeros((size, 0)) if people.features is None else people.features[:size]
    own = _filled(own.toarray() if sp.issparse(own) else own, size)
    features = with_structure(own, id_codes(people.ids, TIME_SCALE)[:size], adjacency)
    features = np.pad(features, ((0, capacity.nodes - size), (0, 0)))
    graph = network.graph(features, resized(adjacency, capacity.nodes), capacity.edges, seen)
    return Problem(network, graph._replace(n_node=jax.device_put(np.array([size], np.int32))))


def padded_task(task: LinkPrediction, capacity: Capacity) -> LinkPrediction:
    present = np.arange(capacity.nodes) < task.adjacency.shape[0]
    adjacency = resized(task.adjacency, capacity.nodes)
    return replace(task, adjacency=adjacency, present=present, capacity=capacity.edges)


def padded_scope(oracle: Oracle, adjacency: sp.csr_array, k: int, capacity: Capacity) -> Scope:
    size = adjacency.shape[0]
    if oracle.nodes is None and isinstance(oracle.source, Jaccard):
        oracle = adjacency_oracle(resized(adjacency, capacity.nodes), capacity=capacity.edges)
    elif oracle.nodes is None and isinstance(oracle.source, DenseCosine):
        unit = _filled(np.asarray(oracle.source.unit)[:size], capacity.nodes)
        oracle = Oracle(DenseCosine(jax.device_put(unit)))
    else:
        nodes = np.arange(size) if oracle.nodes is None else np.asarray(oracle.nodes)[:size]
        oracle = replace(oracle, nodes=jax.device_put(np.int32(np.resize(nodes, capacity.nodes))))
    return Scope.padded(oracle, size, k)


def carried_over(params: Any, old: Dataset, new: Dataset, *, is_padded: bool = True) -> Any:
    """Weights for the padded features of `old`, rearranged for those of `new`.

    A feature that only `new` has starts with no weight.
    """
    before = _layout(old, True)
    after = _layout(new, is_padded)
    places = {name: place for place, name in enumerate(before) if name is not None}
    rows = np.array([places.get(name, len(before)) for name in after])

    def rearranged(weights: np.ndarray) -> np.ndarray:
        # No hidden layer is as wide as the features from the graph.
        if weights.shape[:1] != (len(before),):
            return weights
        return np.concatenate([weights, np.zeros_like(weights[:1])])[rows]

    return jax.tree.map(rearranged, jax.device_get(params))


def _layout(people: Dataset, is_padded: bool) -> list[Any]:
    """A name for each input of the model; None for padding."""
    names: list[Any] = [] if people.features is None else list(range(people.features.shape[1]))
    if people.encoder is not None:
        columns = people.encoder.columns
        names = [(each.name, value) for each in columns for value in each.categories or [None]]
    padding = [None] * (-len(names) % WIDTH_STEP) if is_padded else []
    return [*names, *padding, *(f"graph {place}" for place in range(ADDED_WIDTH))]


def _filled(values: np.ndarray, rows: int) -> np.ndarray:
    return np.pad(values, ((0, rows - len(values)), (0, -values.shape[1] % WIDTH_STEP)))
