"""A trained model: its weights, and all that it takes to turn new files into its inputs."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, cast

import flax.linen as nn
import jax
import numpy as np
import pandas as pd
import scipy.sparse as sp
from flax.traverse_util import flatten_dict, unflatten_dict
from scipy.special import softmax

from redress_jax.data import model_folder
from redress_jax.data.edges import Edges
from redress_jax.data.features import Encoder
from redress_jax.data.ids import Ids
from redress_jax.data.outputs import predictions_frame
from redress_jax.data.structure import ADDED_WIDTH, STATIC_SCALE, id_codes, with_structure
from redress_jax.errors import InputError
from redress_jax.learning.backbones import make_backbone
from redress_jax.learning.graph import make_graph
from redress_jax.learning.train import Problem, predict
from redress_jax.workflows.graphs import NEIGHBOURS, recent_edges
from redress_jax.workflows.people import People


@dataclass(frozen=True, eq=False)
class Inputs:
    """How the training files became features and a graph."""

    features: int  # how many were given; 0 for none
    encoder: Encoder | None  # None for a ready feature matrix
    id_column: str | None
    edge_weight: str | None
    neighbours: int | None  # of the nearest-neighbour graph; None if edges were given
    code_scale: float = 0.0  # of the features that come from the graph; 0 for none
    edge_time: str | None = None
    time_span: float | None = None  # how far the model looks back from the newest edge
    time_tick: float | None = None  # the seconds in one unit of that, if the times were dates

    @staticmethod
    def of(people: People, edge_weight: str | int | None) -> "Inputs":
        return Inputs(
            0 if people.features is None else people.features.shape[1],
            people.encoder,
            None if people.table is None else people.ids.column,
            None if edge_weight is None else str(edge_weight),
            NEIGHBOURS if people.edges is None else None,
            STATIC_SCALE if people.features is None else 0.0,
        )

    def recent(self, edges: Edges) -> Edges:
        """The edges that the model looks at."""
        if self.time_span is None:
            return edges
        return recent_edges(edges, self.time_span, self.time_tick)

    def model_features(self, ids: Ids, features: Any, adjacency: sp.csr_array) -> Any:
        if not self.code_scale:
            return features
        return with_structure(features, id_codes(ids, self.code_scale), adjacency)


@dataclass(frozen=True, eq=False)
class Model:
    backbone: str
    network: nn.Module
    params: Any
    classes: tuple[str, ...]  # empty for link prediction
    inputs: Inputs

    @property
    def task(self) -> str:
        return "node" if self.classes else "link"

    def outputs(self, ids: Ids, features: Any, adjacency: sp.csr_array) -> np.ndarray:
        """Each person's logits, or embedding."""
        features = self.inputs.model_features(ids, features, adjacency)
        problem = Problem(self.network, make_graph(features, adjacency), cast(Any, None))
        outputs = np.asarray(predict(problem, self.params))
        if not np.isfinite(outputs).all():
            raise InputError("The outputs overflow: some features are far from those in training.")
        return outputs

    def apply(self, ids: Ids, features: Any, adjacency: sp.csr_array) -> pd.DataFrame:
        """A row of predictions per person, as `audit` reads it."""
        outputs = self.outputs(ids, features, adjacency)
        if self.classes:
            return predictions_frame(ids, self.classes, probabilities(outputs))
        columns = {f"embedding_{place}": column for place, column in enumerate(outputs.T)}
        return pd.DataFrame({ids.heading: ids.values, **columns})

    def weights(self) -> dict[str, np.ndarray]:
        named = flatten_dict(self.params, sep="/")
        return {name: np.array(values, order="C") for name, values in named.items()}

    def to_json(self) -> dict[str, Any]:
        # Every field is stored, so that a release with other defaults builds the same network.
        names = [
            field.name for field in fields(self.network) if field.name not in ("parent", "name")
        ]
        encoder = self.inputs.encoder
        return {
            "task": self.task,
            "classes": self.classes,
            "backbone": {
                "name": self.backbone,
                "fields": {name: getattr(self.network, name) for name in names},
            },
            "inputs": {**vars(self.inputs), "encoder": encoder and encoder.to_json()},
        }


def probabilities(logits: np.ndarray) -> np.ndarray:
    # In float32, confident people would tie at 1.
    return softmax(logits.astype(np.float64), axis=1)


def load_model(folder: Path) -> Model:
    manifest, weights = model_folder.read(folder)
    try:
        backbone, classes, inputs = manifest["backbone"], manifest["classes"], manifest["inputs"]
        network = make_backbone(manifest["task"], backbone["name"], len(classes))
        encoder = inputs["encoder"] and Encoder.from_json(inputs["encoder"])
        model = Model(
            backbone["name"],
            network.clone(**backbone["fields"]),
            unflatten_dict(weights, sep="/"),
            tuple(classes),
            Inputs(**{**inputs, "encoder": encoder}),
        )
        _check_shapes(model)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot build the model in {folder}, which redress-jax {manifest.get('version')} "
            f"wrote: {error}"
        ) from error
    return model


def _check_shapes(model: Model) -> None:
    width = model.inputs.features + ADDED_WIDTH * bool(model.inputs.code_scale)
    graph = make_graph(np.zeros((1, width)), sp.csr_array((1, 1), dtype=np.float32))
    wanted = jax.eval_shape(lambda: model.network.init(jax.random.key(0), graph))["params"]
    if jax.tree.map(np.shape, wanted) != jax.tree.map(np.shape, model.params):
        raise ValueError(f"its weights do not fit the backbone {model.backbone!r}.")
