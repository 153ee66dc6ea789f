"""A trained model: its weights, and all that it takes to turn new files into its inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.sparse as sp
from flax.traverse_util import flatten_dict, unflatten_dict

from redress_jax.errors import InputError
from redress_jax.files import model_folder
from redress_jax.models.network import BACKBONES, Network, OwnNetwork, choose_network
from redress_jax.models.oracle_view import OracleView
from redress_jax.models.stored_people import StoredPeople
from redress_jax.models.structure import id_codes, with_structure
from redress_jax.tables.features import Encoder
from redress_jax.tables.ids import Ids

PEOPLE = "stored people"  # among the weights


@dataclass(frozen=True, eq=False)
class Preprocessing:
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
    oracle: str | None = None  # its kind, which only `peer` needs
    oracle_weights: dict[str, float] | None = None  # of the columns that a cosine uses

    def oracle_features(self, features: Any) -> Any:
        """None unless the oracle is a cosine."""
        if self.oracle != "cosine":
            return None
        if self.encoder is None:
            return features
        return self.encoder.oracle_features(features, self.oracle_weights)

    def model_features(self, ids: Ids, features: Any, adjacency: sp.csr_array) -> Any:
        if not self.code_scale:
            return features
        return with_structure(features, id_codes(ids, self.code_scale), adjacency)


class Calibration(NamedTuple):
    factor: float = 1.0  # on the network's outputs
    offset: float = 0.0  # then added to a pair's logit


@dataclass(frozen=True, eq=False)
class StoredModel:
    task: str
    classes: tuple[str, ...]  # empty for link prediction
    network: Network
    params: Any
    preprocessing: Preprocessing
    calibration: Calibration = field(default_factory=Calibration)
    people: StoredPeople | None = None

    def view(
        self, ids: Ids, features: Any, adjacency: sp.csr_array, activity: np.ndarray | None = None
    ) -> OracleView:
        compared, people = self.preprocessing.oracle_features(features), self.people
        averaging = partial(people.averaging, ids, compared, adjacency) if people else None
        logits = people.logits if people else None
        return OracleView(adjacency, compared, averaging, logits, activity, ids)

    def outputs(self, features: Any, view: OracleView) -> np.ndarray:
        """Each person's calibrated logits, or embedding."""
        assert view.ids is not None
        features = self.preprocessing.model_features(view.ids, features, view.adjacency)
        graph = self.network.graph(features, view.adjacency, view=view)
        wanted = jax.eval_shape(self.network.init, jax.random.key(0), graph)
        if _shapes(wanted) != _shapes(self.params):
            raise InputError(f"The model's weights do not fit the backbone {self.network.name!r}.")
        outputs = self.calibration.factor * np.asarray(_apply(self.network, self.params, graph))
        if not np.isfinite(outputs).all():
            raise InputError("The outputs overflow: some features are far from those in training.")
        return outputs

    def weights(self) -> dict[str, np.ndarray]:
        people = {PEOPLE: self.people.to_arrays()} if self.people else {}
        named = flatten_dict({**self.params, **people}, sep="/")
        return {name: np.array(values, order="C") for name, values in named.items()}

    def to_json(self) -> dict[str, Any]:
        encoder = self.preprocessing.encoder
        return {
            "task": self.task,
            "classes": self.classes,
            "backbone": self.network.to_json(),
            "calibration": self.calibration._asdict(),
            "inputs": {**vars(self.preprocessing), "encoder": encoder and encoder.to_json()},
        }


def load_model(folder: Path, levels: Mapping[str, str], backbone: Any = None) -> StoredModel:
    """`backbone` is the user's own module, if training had one. The folder never supplies code.

    `levels` says, by task, which backbones serve it.
    """
    manifest, weights = model_folder.read(folder)
    try:
        task, classes, inputs = manifest["task"], tuple(manifest["classes"]), manifest["inputs"]
        encoder = inputs["encoder"] and Encoder.from_json(inputs["encoder"])
        preprocessing = Preprocessing(**{**inputs, "encoder": encoder})
        network = _network(manifest["backbone"], backbone, levels[task], len(classes))
        params = unflatten_dict(weights, sep="/")
        people = StoredPeople.from_arrays(params.pop(PEOPLE)) if PEOPLE in params else None
        calibration = Calibration(**manifest.get("calibration", {}))  # Format 1 has none.
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot build the model in {folder}, which redress-jax {manifest.get('version')} "
            f"wrote: {error}"
        ) from error
    return StoredModel(task, classes, network, params, preprocessing, calibration, people)


def _network(stored: dict[str, Any], given: Any, level: str, width: int) -> Network:
    name, stated = stored["name"], stored["fields"]
    if name != "own":
        if given is not None and given != name:
            raise InputError(f"The model has the built-in backbone {name!r}: leave out `backbone`.")
        return Network(name, BACKBONES[level][name](width).clone(**stated))
    trained = f"The model was trained with your own module, {stated['class']} with {stated['with']}"
    if given is None:
        raise InputError(f"{trained}. A model folder holds no code, so pass it as `backbone`.")
    network = choose_network(given, level, width)
    if not isinstance(network, OwnNetwork) or network.to_json() != stored:
        raise InputError(f"{trained}, but `backbone` is {network.to_json()['fields']}.")
    return network


def _shapes(params: Any) -> dict[str, tuple[int, ...]]:
    return {name: values.shape for name, values in flatten_dict(params, sep="/").items()}


@jax.jit(static_argnums=0)
def _apply(network: Network, params: Any, graph: Any) -> jax.Array:
    return network.apply(params, graph)[0]
