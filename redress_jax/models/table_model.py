"""A stored model that needs no graph: a fair layer, on our own trees or on a user's outputs."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from redress_jax.models.decision import Decision
from redress_jax.models.preprocessing import Preprocessing
from redress_jax.models.trees import Trees
from redress_jax.postprocess.peer_layer import PeerLayer
from redress_jax.postprocess.scorecard import Scorecard

BOOSTING = "boosting"


@dataclass(frozen=True, eq=False)
class TableModel:
    task: str
    classes: tuple[str, ...]
    preprocessing: Preprocessing
    trees: Trees | None
    layer: Scorecard | PeerLayer | None  # None if nothing fairer fitted the budget
    decision: Decision | None
    # Without trees: the columns of the user's outputs, and whether they were probabilities.
    given: tuple[str, ...] = ()
    takes_probabilities: bool = False

    @property
    def params(self) -> dict[str, Any]:
        trees = {"trees": self.trees._asdict()} if self.trees else {}
        return trees | (
            {"layer": self.layer.to_stored()} if isinstance(self.layer, Scorecard) else {}
        )

    def boosted(self, features: np.ndarray) -> np.ndarray:
        """The probabilities or amounts before the layer."""
        assert self.trees is not None
        sums = self.trees.sums(features)
        return softmax(sums, axis=1) if self.classes else sums

    def arrays(self) -> dict[str, Any]:
        return {"trees": self.trees._asdict()} if self.trees else {}

    def to_json(self) -> dict[str, Any]:
        return {
            "task": self.task,
            "classes": self.classes,
            "backbone": self.trees and {"name": BOOSTING},
            "inputs": self.preprocessing.to_json(),
            "decision": self.decision and self.decision._asdict(),
            "layer": json.loads(json.dumps(self.params.get("layer"), default=np.ndarray.tolist)),
            "given": self.given,
            "takes_probabilities": self.takes_probabilities,
        }

    @staticmethod
    def from_stored(manifest: dict[str, Any], arrays: dict[str, Any]) -> "TableModel":
        return TableModel(
            manifest["task"],
            tuple(manifest["classes"]),
            Preprocessing.from_json(manifest["inputs"]),
            manifest["backbone"] and Trees(**arrays["trees"]),
            PeerLayer(manifest["layer"], arrays["layer"])
            if "layer" in arrays
            else manifest["layer"] and Scorecard.from_stored(manifest["layer"]),
            manifest["decision"] and Decision(**manifest["decision"]),
            tuple(manifest["given"]),
            manifest["takes_probabilities"],
        )
