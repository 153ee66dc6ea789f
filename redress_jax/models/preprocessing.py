"""All that it takes to turn new files into a stored model's inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import scipy.sparse as sp

from redress_jax.data.features import Encoder
from redress_jax.data.ids import Ids
from redress_jax.models.structure import id_codes, with_structure


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """How the training files became features and a graph."""

    features: int  # how many were given; 0 for none
    encoder: Encoder | None  # None for a ready feature matrix
    id_column: str | None
    edge_weight: str | None
    # None if edges were given, and else 0. Format 1 had a graph of so many nearest neighbours.
    neighbours: int | None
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

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"encoder": self.encoder and self.encoder.to_json()}

    @staticmethod
    def from_json(content: Mapping[str, Any]) -> "Preprocessing":
        encoder = content["encoder"] and Encoder.from_json(content["encoder"])
        return Preprocessing(**{**content, "encoder": encoder})
