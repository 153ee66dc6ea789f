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
from redress_jax.data.features import Encoder
from redress_jax.data.ids import Ids
from redress_jax.data.outputs import predictions_frame
from redress_jax.errors import InputError
from redress_jax.learning.backbones import make_backbone
from redress_jax.learning.graph import make_graph
from redress_jax.learning.train import Problem, predict


@dataclass(frozen=True, eq=False)
class Inputs:
    """How the training files became features and a graph."""

    features: int
    encoder: Encoder | None  # None for a ready feature matrix
    id_column: str | None
    edge_weight: str | None
    neighbours: int | None  # of the nearest-neighbour graph; None if edges were given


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

    def outputs(self, features: Any, adjacency: sp.csr_array) -> np.ndarray:
        """Each person's logits, or embedding."""
        problem = Problem(self.network, make_graph(features, adjacency), cast(Any, None))
        outputs = np.asarray(predict(problem, self.params))
        if not np.isfinite(outputs).all():
            raise InputError("The outputs overflow: some features are far from those in training.")
        return outputs

    def to_frame(self, ids: Ids, outputs: np.ndarray) -> pd.DataFrame:
        """A row per person, as `audit` reads it."""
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
    graph = make_graph(np.zeros((1, model.inputs.features)), sp.csr_array((1, 1), dtype=np.float32))
    wanted = jax.eval_shape(lambda: model.network.init(jax.random.key(0), graph))["params"]
    if jax.tree.map(np.shape, wanted) != jax.tree.map(np.shape, model.params):
        raise ValueError(f"its weights do not fit the backbone {model.backbone!r}.")
