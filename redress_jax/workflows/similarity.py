"""The oracle that an analyst's options ask for, and how to describe it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from redress_jax.core.builders import adjacency_oracle, cosine_oracle, matrix_oracle
from redress_jax.core.oracles import Oracle, node_count
from redress_jax.data.edges import read_judgements
from redress_jax.data.reading import Source
from redress_jax.errors import InputError
from redress_jax.workflows.people import People


@dataclass(frozen=True)
class OracleChoice:
    """The values of --oracle, --oracle-columns and --judgements, checked against each other."""

    oracle: str | Oracle | None = None
    columns: str | Mapping[str, float] | Iterable[str] | None = None
    judgements: Source = None

    def __post_init__(self) -> None:
        is_named = isinstance(self.oracle, str) and self.oracle in ("cosine", "jaccard")
        if not (is_named or self.oracle is None or isinstance(self.oracle, Oracle)):
            raise InputError(
                f"--oracle is 'cosine' or 'jaccard', not {str(self.oracle)[:60]!r}. "
                "Pass your own similarities to --judgements."
            )
        if self.judgements is not None and self.oracle is not None:
            raise InputError("--judgements is an oracle of its own: leave out --oracle.")
        if self.columns is not None and self.kind != "cosine":
            raise InputError("--oracle-columns applies only to the cosine oracle.")

    @property
    def kind(self) -> str:
        """cosine, jaccard, judgements or custom."""
        if self.judgements is not None:
            return "judgements"
        return "custom" if isinstance(self.oracle, Oracle) else self.oracle or "cosine"

    def suiting(self, people: People) -> "OracleChoice":
        """For people without features, the default is Jaccard."""
        if people.features is not None or self.kind != "cosine":
            return self
        if self.oracle is not None or self.columns is not None:
            raise InputError("The cosine oracle needs features: pass them with --nodes.")
        return OracleChoice("jaccard")


@dataclass(frozen=True, eq=False)
class Similarity:
    oracle: Oracle
    kind: str
    description: str  # completes "Peers are the people most similar by ..."
    weights: dict[str, float] = field(default_factory=dict)  # of the columns that a cosine uses
    notices: tuple[str, ...] = ()


def build_similarity(people: People, choice: OracleChoice) -> Similarity:
    """Cosine needs `people.with_features()`, and Jaccard `people.with_edges(...)`."""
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
    return _jaccard(people) if choice.kind == "jaccard" else _cosine(people, choice)


def _jaccard(people: People) -> Similarity:
    if people.edges is None:
        raise InputError("--oracle jaccard compares neighbours in a graph: pass --edges.")
    pairs, weights = people.edges.pairs, people.edges.weights
    pairs = pairs if weights is None else pairs[weights > 0]
    adjacency = sp.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (len(people),) * 2)
    return jaccard_similarity(adjacency)


def jaccard_similarity(adjacency: sp.sparray) -> Similarity:
    description = "their share of common neighbours in the graph (Jaccard)"
    return Similarity(adjacency_oracle(adjacency), "jaccard", description)


def _cosine(people: People, choice: OracleChoice) -> Similarity:
    encoder, features, weights = people.encoder, people.features, {}
    if encoder is None:
        if choice.columns is not None:
            raise InputError("`oracle_columns` needs `nodes` to be a data frame.")
        description = f"the cosine of their {features.shape[1]:,} features, as given"
    elif choice.columns is None:
        weights = {column.name: 1.0 for column in encoder.columns}
        description = f"the cosine of all {len(weights):,} feature columns, weighted equally"
    else:
        chosen = encoder.column_weights(choice.columns)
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
