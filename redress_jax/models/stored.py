"""A trained network: its weights, and all else that its predictions need."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.sparse as sp
from flax.traverse_util import flatten_dict

from redress_jax.data.ids import Ids
from redress_jax.errors import InputError
from redress_jax.models.backbones import SAGE
from redress_jax.models.decision import Decision
from redress_jax.models.network import BACKBONES, Network, OwnNetwork, choose_network
from redress_jax.models.oracle_view import OracleView
from redress_jax.models.preprocessing import Preprocessing
from redress_jax.models.sampled import HostGraph
from redress_jax.models.stored_people import StoredPeople

PEOPLE = "stored people"  # among the weights
ON_HOST_ABOVE = 40_000  # people


class Calibration(NamedTuple):
    factor: float = 1.0  # on the network's outputs
    offset: float = 0.0  # then added to an amount, or to a pair's logit

    def apply(self, outputs: np.ndarray) -> np.ndarray:
        """An amount is the only output that is a single column."""
        if outputs.shape[1] > 1:
            return self.factor * outputs
        return self.factor * outputs.astype(np.float64) + self.offset


@dataclass(frozen=True, eq=False)
class StoredModel:
    task: str
    classes: tuple[str, ...]  # empty for link prediction
    network: Network
    params: Any
    preprocessing: Preprocessing
    calibration: Calibration = field(default_factory=Calibration)
    people: StoredPeople | None = None
    decision: Decision | None = None  # None for the likeliest class

    @property
    def can_run_on_host(self) -> bool:
        return type(self.network.module) is SAGE and not self.network.module.symmetric

    def view(
        self, ids: Ids, features: Any, adjacency: sp.csr_array, activity: np.ndarray | None = None
    ) -> OracleView:
        compared, people = self.preprocessing.oracle_features(features), self.people
        averaging = partial(people.averaging, ids, compared, adjacency) if people else None
        logits = people.logits if people else None
        return OracleView(adjacency, compared, averaging, logits, activity, ids)

    def outputs(self, features: Any, view: OracleView) -> np.ndarray:
        """Each person's calibrated logits, amount or embedding."""
        assert view.ids is not None
        features = self.preprocessing.model_features(view.ids, features, view.adjacency)
        if self.can_run_on_host and len(view.ids) > ON_HOST_ABOVE and not sp.issparse(features):
            self._check_weights(self.network.graph(features[:1], view.adjacency[:1, :1]))
            raw = HostGraph(features, view.adjacency).outputs(self.network, self.params)
        else:
            self._check_weights(graph := self.network.graph(features, view.adjacency, view=view))
            raw = np.asarray(_apply(self.network, self.params, graph))
        if not np.isfinite(outputs := self.calibration.apply(raw)).all():
            raise InputError("The outputs overflow: some features are far from those in training.")
        return outputs

    def _check_weights(self, graph: Any) -> None:
        wanted = jax.eval_shape(self.network.init, jax.random.key(0), graph)
        if _shapes(wanted) != _shapes(self.params):
            raise InputError(f"The model's weights do not fit the backbone {self.network.name!r}.")

    def arrays(self) -> dict[str, Any]:
        return {**self.params, **({PEOPLE: self.people.to_arrays()} if self.people else {})}

    def to_json(self) -> dict[str, Any]:
        return {
            "task": self.task,
            "classes": self.classes,
            "backbone": self.network.to_json(),
            "calibration": self.calibration._asdict(),
            "inputs": self.preprocessing.to_json(),
            "decision": self.decision and self.decision._asdict(),
        }

    @staticmethod
    def from_stored(
        manifest: dict[str, Any], params: dict[str, Any], level: str, backbone: Any
    ) -> "StoredModel":
        """Format 1 has no calibration and no decision."""
        classes, decision = tuple(manifest["classes"]), manifest.get("decision")
        people = StoredPeople.from_arrays(params.pop(PEOPLE)) if PEOPLE in params else None
        width = len(classes) or int(level == "node")
        return StoredModel(
            manifest["task"],
            classes,
            _network(manifest["backbone"], backbone, level, width),
            params,
            Preprocessing.from_json(manifest["inputs"]),
            Calibration(**manifest.get("calibration", {})),
            people,
            decision and Decision(**decision),
        )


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
