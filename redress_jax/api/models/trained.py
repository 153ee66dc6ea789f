"""A trained network: its weights, and running it on any people and graph."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from redress_jax.api.models.inputs import Preprocessing
from redress_jax.api.models.serving import check_weights, served_outputs
from redress_jax.api.models.stored_people import StoredPeople
from redress_jax.common import notices
from redress_jax.core.builders import cosine_oracle
from redress_jax.core.graphs import undirected
from redress_jax.core.oracles import prepare_within
from redress_jax.core.search.lists import Eligibility, ties_by_row
from redress_jax.errors import InputError
from redress_jax.files.edges import graphs
from redress_jax.files.edges.edges import EdgeList
from redress_jax.files.people.ids import Ids
from redress_jax.training import scope
from redress_jax.training.networks.network import Network, OwnNetwork, choose_network
from redress_jax.training.networks.peer import OracleFeatures
from redress_jax.training.networks.sampled import HostGraph
from redress_jax.training.task import Calibration

PEOPLE = "stored people"  # their key among the weights
MAX_LINKED_PEOPLE = 200_000  # for `_neighbour_graph`, whose search is quadratic


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    network: Network
    params: Any
    inputs: Preprocessing
    calibration: Calibration = field(default_factory=Calibration)
    people: StoredPeople | None = None

    def oracle_features(
        self, ids: Ids, features: Any, adjacency: sp.csr_array, activity: np.ndarray | None = None
    ) -> OracleFeatures:
        compared = self.inputs.oracle_features(features)
        people = self.people
        if people is None:
            return OracleFeatures(adjacency, compared, activity=activity, ids=ids.values)
        averaging = partial(people.averaging, ids, compared, adjacency)
        return OracleFeatures(
            adjacency, compared, averaging, people.logits, activity, ids.values, people.count
        )

    def outputs(self, ids: Ids, features: Any, seen: OracleFeatures) -> np.ndarray:
        """Each person's calibrated logits, amount or embedding, on the graph of `seen`."""
        network = self.network
        adjacency = seen.adjacency
        features = self.inputs.model_features(ids, features, adjacency)
        is_large = len(ids) > scope.MAX_FULL_BATCH and not sp.issparse(features)
        if is_large and network.needs.allows_batches:
            check_weights(network, self.params, network.graph(features[:1], adjacency[:1, :1]))
            raw = HostGraph(features, adjacency).outputs(network, self.params)
        else:
            raw = served_outputs(network, self.params, features, seen)
        outputs = self.calibration.apply(raw)
        if not np.isfinite(outputs).all():
            raise InputError("The outputs overflow: some features are far from those in training.")
        return outputs

    def predict(
        self, ids: Ids, features: Any, edges: EdgeList | None
    ) -> tuple[np.ndarray, sp.csr_array]:
        """The outputs for people and their edges as they were read, and the graph that was used."""
        inputs = self.inputs
        activity = None
        if edges is not None:
            edges = graphs.recent_edges(edges, inputs.time_span, inputs.time_tick)
            adjacency = graphs.given_graph(edges, in_batches=self.network.needs.allows_batches)
            activity = graphs.activity_of(edges)
        elif inputs.neighbours:
            adjacency = _neighbour_graph(features, inputs.neighbours)
        else:
            adjacency = graphs.no_graph(len(ids))
        seen = self.oracle_features(ids, features, adjacency, activity)
        outputs = self.outputs(ids, features, seen)
        lonely = np.count_nonzero(np.diff(seen.averaging.indptr) == 0) if self.people else 0
        if lonely:
            notices.note(
                f"{lonely:,} of these people have no peer among those stored with the model."
            )
        return outputs, adjacency

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its part of model.json, and its weights."""
        content = {"backbone": self.network.to_json(), "calibration": self.calibration._asdict()}
        weights = dict(self.params)
        if self.people:
            weights[PEOPLE] = self.people.to_arrays()
        return content, weights

    @staticmethod
    def from_stored(
        manifest: dict[str, Any], weights: dict[str, Any], inputs: Preprocessing, backbone: Any
    ) -> "TrainedNetwork":
        """`backbone` is the user's own module, if training had one. Folders hold no code."""
        people = StoredPeople.from_arrays(weights.pop(PEOPLE)) if PEOPLE in weights else None
        kind = manifest["kind"]
        width = 1 if kind == "score" else len(manifest["classes"])
        network = _network(manifest["backbone"], backbone, kind, width)
        return TrainedNetwork(
            network, weights, inputs, Calibration(**manifest["calibration"]), people
        )


def _network(stored: dict[str, Any], given: Any, kind: str, width: int) -> Network:
    name = stored["name"]
    stated = stored["fields"]
    if name != "own":
        if given is not None and given != name:
            raise InputError(f"The model has the built-in backbone {name!r}: leave out `backbone`.")
        return Network(name, choose_network(name, kind, width).module.clone(**stated))
    trained = f"The model was trained with your own module, {stated['class']} with {stated['with']}"
    if given is None:
        raise InputError(f"{trained}. A model folder holds no code, so pass it as `backbone`.")
    network = choose_network(given, kind, width)
    if not isinstance(network, OwnNetwork) or network.to_json() != stored:
        raise InputError(f"{trained}, but `backbone` is {network.to_json()['fields']}.")
    return network


def _neighbour_graph(features: Any, count: int) -> sp.csr_array:
    """Without edges, a model of format 1 links everybody with the most similar others."""
    size = features.shape[0]
    if size > MAX_LINKED_PEOPLE:
        raise InputError(
            f"There are {size:,} people, and without `edges` this model of version 0.1.0 takes "
            f"{MAX_LINKED_PEOPLE:,}. Use fewer rows, or train again."
        )
    count = min(count, size - 1)
    nearest = np.zeros((size, 0), int)
    if count:
        oracle = prepare_within(cosine_oracle(features), count, Eligibility(), ties_by_row(size))
        nearest = np.asarray(oracle.peers(count)[0])
    notices.note(
        f"Warning: this model of version 0.1.0 links each person with the {count} most similar in "
        "the table, so results depend on who else is in it. Train again to end that."
    )
    people = np.repeat(np.arange(size), count)
    pairs = np.column_stack([people, nearest.ravel()])
    return undirected(pairs, size)
