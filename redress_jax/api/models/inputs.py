"""All that it takes to turn new files into a stored model's inputs."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from redress_jax.common import limits
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.ids import Ids
from redress_jax.files.people.schema import Encoder
from redress_jax.files.tables.table import ReadOptions

if TYPE_CHECKING:
    from redress_jax.files.people.oracles import SimilarityMeasure

CODE_LENGTH = 64  # of the features that come from the graph
ADDED_WIDTH = 2 * CODE_LENGTH + 1
# Codes let a model memorise links. That finds the missing links of one graph, but later links
# follow degrees more than they repeat, so over time the codes are faint.
STATIC_SCALE = 1.0
TIME_SCALE = 0.05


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
    # How the files of "nodes", "edges" and "outputs" were written, as fields of `ReadOptions`.
    written: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Whether a missing value needs `fill` in training. Up to format 3, it counted as the mean.
    is_strict: bool = False

    @staticmethod
    def of(
        people: Dataset, similarity: "SimilarityMeasure", edge_weight: Any = None
    ) -> "Preprocessing":
        table = people.table
        encoding = {"encoding": people.reading.encoding}
        is_bare = table is not None and table.index is None and not table.has_header
        written = {"nodes": encoding | {"no_header": is_bare}}
        if people.edges is not None:
            written["edges"] = encoding | people.edges.written
        return Preprocessing(
            features=0 if people.features is None else people.features.shape[1],
            encoder=people.encoder,
            id_column=None if people.table is None else people.ids.column,
            edge_weight=None if edge_weight is None else str(edge_weight),
            neighbours=0 if people.edges is None else None,
            code_scale=STATIC_SCALE if people.features is None else 0.0,
            oracle=similarity.kind,
            oracle_weights=similarity.weights or None,
            written=written,
            is_strict=True,
        )

    def reading(self, role: str, stated: ReadOptions, known: Any = None) -> ReadOptions:
        """How to read a file of newcomers: as the user says, and else as that of training."""
        given = {name: value for name, value in vars(stated).items() if value is not None}
        stored = {"known": known or {}, **self.written.get(role, {})}
        given["no_header"] = stated.no_header or stored.get("no_header", False)
        return ReadOptions(**stored | given)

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


def id_codes(ids: Ids, scale: float) -> np.ndarray:
    """A vector of length `scale` per person. It looks random, and depends on their id alone.

    Stored models rely on these codes and on the order of the columns below: change neither.
    """
    digests = []
    for text in ids.texts.to_pylist():
        digests.append(hashlib.shake_128(text.encode()).digest(CODE_LENGTH // 8))
    packed = np.frombuffer(b"".join(digests), np.uint8)
    bits = np.unpackbits(packed).reshape(-1, CODE_LENGTH)
    signs = 2 * bits.astype(np.float32) - 1
    return signs * np.float32(scale / CODE_LENGTH**0.5)


def check_width(people: int, features: Any) -> None:
    width = ADDED_WIDTH + (0 if features is None else features.shape[1])
    limits.check_shape("The table of features, with those from the graph,", people, width)


def with_structure(features: Any, codes: np.ndarray, adjacency: sp.csr_array) -> np.ndarray:
    """`features` (or None), then each person's code, their neighbours' codes and their degree.

    The sum of the neighbours' codes is a sketch of who they are: two people's sketches have about
    the cosine of their sets of neighbours.
    """
    check_width(len(codes), features)
    linked = (adjacency != 0).astype(np.float32)
    degrees = linked.sum(axis=1)[:, None]
    sketches = linked @ codes / np.sqrt(np.maximum(degrees, 1))
    log_degrees = np.log1p(degrees) / 2
    parts = [codes, sketches, log_degrees]
    if features is not None:
        parts.insert(0, features.toarray() if sp.issparse(features) else features)
    return np.hstack(parts, dtype=np.float32)
