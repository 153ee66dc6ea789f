"""The oracle that an analyst's options ask for, and how to describe it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.core.builders import adjacency_oracle, cosine_oracle, matrix_oracle
from redress_jax.core.oracles import Oracle, node_count
from redress_jax.errors import InputError
from redress_jax.inputs.people import People
from redress_jax.tables.edges import read_judgements
from redress_jax.tables.reading import TableLike


@dataclass(frozen=True)
class OracleChoice:
    """The keywords that say who is similar, checked against each other."""

    oracle: str | Oracle | None = None
    oracle_columns: str | Mapping[str, float] | Iterable[str] | None = None
    judgements: TableLike = None

    def __post_init__(self) -> None:
        is_named = isinstance(self.oracle, str) and self.oracle in ORACLES
        if not (is_named or self.oracle is None or isinstance(self.oracle, Oracle)):
            raise InputError(
                f"`oracle` is {' or '.join(map(repr, ORACLES))}, not {str(self.oracle)[:60]!r}. "
                "Pass your own similarities to `judgements`."
            )
        if self.judgements is not None and self.oracle is not None:
            raise InputError("`judgements` is an oracle of its own: leave out `oracle`.")
        if self.oracle_columns is not None and self.reads != "features":
            raise InputError(
                "`oracle_columns` applies only to an oracle on features, as cosine is."
            )

    @property
    def kind(self) -> str:
        """One of `ORACLES`, "judgements" or "custom"."""
        if self.judgements is not None:
            return "judgements"
        return "custom" if isinstance(self.oracle, Oracle) else self.oracle or "cosine"

    @property
    def reads(self) -> str | None:
        """What the oracle is built from; None if it is given."""
        return ORACLES[self.kind].reads if self.kind in ORACLES else None

    def suiting(self, people: People) -> "OracleChoice":
        """For people without features, the default is Jaccard."""
        if people.features is not None or self.reads != "features":
            return self
        if self.oracle is not None or self.oracle_columns is not None:
            raise InputError(f"The {self.kind} oracle needs features: pass them with `nodes`.")
        return replace(self, oracle="jaccard")


@dataclass(frozen=True, eq=False)
class Similarity:
    oracle: Oracle
    kind: str
    description: str  # completes "Peers are the people most similar by ..."
    weights: dict[str, float] = field(default_factory=dict)  # of the columns that it uses
    notices: tuple[str, ...] = ()


def build_similarity(people: People, choice: OracleChoice, adjacency: Any = None) -> Similarity:
    """An oracle on edges sees `adjacency`, or else all of the people's edges."""
    if isinstance(choice.oracle, Oracle):
        if (size := node_count(choice.oracle)) != len(people):
            raise InputError(
                f"The oracle has {size:,} nodes, but there are {len(people):,} people."
            )
        return Similarity(choice.oracle, "custom", "the oracle that was passed in")
    if choice.kind == "judgements":
        matrix, notices = read_judgements(choice.judgements, people.ids, people.reading)
        description = f"the given judgements of {matrix.nnz // 2:,} pairs"
        return Similarity(matrix_oracle(matrix), "judgements", description, {}, tuple(notices))
    if choice.reads == "features":
        return ORACLES[choice.kind].build(people, choice)
    if adjacency is None:
        if people.edges is None:
            raise InputError(
                f"`oracle={choice.kind!r}` compares neighbours in a graph: pass `edges`."
            )
        pairs, weights = people.edges.pairs, people.edges.weights
        pairs = pairs if weights is None else pairs[weights > 0]
        adjacency = sp.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (len(people),) * 2)
    return ORACLES[choice.kind].build(adjacency, choice)


def _jaccard(adjacency: sp.sparray, choice: OracleChoice) -> Similarity:
    description = "their share of common neighbours in the graph (Jaccard)"
    return Similarity(adjacency_oracle(adjacency), "jaccard", description)


def _cosine(people: People, choice: OracleChoice) -> Similarity:
    encoder, features, weights = people.encoder, people.features, {}
    if encoder is None:
        if choice.oracle_columns is not None:
            raise InputError("`oracle_columns` needs `nodes` to be a data frame.")
        description = f"the cosine of their {features.shape[1]:,} features, as given"
    elif choice.oracle_columns is None:
        weights = {column.name: 1.0 for column in encoder.columns}
        description = f"the cosine of all {len(weights):,} feature columns, weighted equally"
    else:
        chosen = encoder.column_weights(choice.oracle_columns)
        weights = {name: weight for name, weight in chosen.items() if weight}
        features = encoder.oracle_features(features, weights)
        named = [name if w == 1 else f"{name} (weight {w:g})" for name, w in weights.items()]
        description = f"the cosine of {', '.join(named)}"
    notices: tuple[str, ...] = ()
    if features.shape[1] == 1:
        notices = (
            "The oracle has a single feature, and a cosine sees only whether it is above or below "
            "average. Use more columns.",
        )
    return Similarity(cosine_oracle(features), "cosine", description, weights, notices)


class NamedOracle(NamedTuple):
    reads: str  # "features": `build` gets the people. "edges": it gets their adjacency matrix.
    build: Callable[[Any, OracleChoice], Similarity]


ORACLES = {"cosine": NamedOracle("features", _cosine), "jaccard": NamedOracle("edges", _jaccard)}
