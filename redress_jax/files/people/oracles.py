"""The oracle that an analyst's options ask for, built from a `Dataset`, with its description.

`OracleOptions.suiting` fills in the default for the people at hand. `build_similarity` then looks
the oracle's kind up in `ORACLES`, at the end of this module, which is where a new one is added.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.common.checks import check_number
from redress_jax.core.builders import adjacency_oracle, cosine_oracle, matrix_oracle, with_floor
from redress_jax.core.oracles import Oracle, node_count, restrict
from redress_jax.errors import InputError
from redress_jax.files.edges.edges import read_judged_pairs, read_judgements
from redress_jax.files.edges.graphs import joint_graph
from redress_jax.files.people.column_keywords import column_weights, feature_name, feature_position
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.learned_weights import Agreement, learn_weights
from redress_jax.files.tables.reading import TableLike
from redress_jax.metrics.features import ScaledFeatures
from redress_jax.metrics.scales import Scales, cosine_scales

FEW_COLUMNS = 3  # On so few, a cosine makes peers of very unlike people.
# A message with more columns than these would be too long to read.
MISSING_TOLD = 5
NAMES_TOLD = 20
MAX_TABLE_COLUMNS = 128  # More are taken for an embedding.
MAX_DENSE_NUMBERS = 10**8  # that a sparse matrix may be expanded to


@dataclass(frozen=True)
class OracleOptions:
    """The keywords that say who is similar, checked against each other."""

    oracle: str | Oracle | None = None
    oracle_columns: str | Mapping[str, float] | Iterable[str] | None = None
    judgements: TableLike = None
    min_similarity: float | None = None
    agreement: Agreement | None = None  # once `suiting` has learned the weights from judgements

    def __post_init__(self) -> None:
        is_named = isinstance(self.oracle, str) and self.oracle in ORACLES
        if not (is_named or self.oracle is None or isinstance(self.oracle, Oracle)):
            raise InputError(
                f"`oracle` is one of {', '.join(map(repr, ORACLES))}, not "
                f"{str(self.oracle)[:60]!r}. Pass your own similarities to `judgements`."
            )
        if self.judgements is not None and self.oracle not in (None, "distance"):
            raise InputError(
                "`judgements` is an oracle of its own, or teaches the weights of "
                "`oracle='distance'`. It goes with no other `oracle`."
            )
        if self.oracle_columns is not None and self.reads != "features":
            raise InputError(
                "`oracle_columns` applies only to an oracle on features: cosine or distance."
            )
        if self.min_similarity is not None:
            check_number("min_similarity", self.min_similarity, 1)

    @property
    def kind(self) -> str:
        """One of `ORACLES`, "judgements" or "custom". See `suiting` for the default."""
        if self.judgements is not None and self.oracle is None:
            return "judgements"
        if isinstance(self.oracle, Oracle):
            return "custom"
        return self.oracle or "distance"

    @property
    def reads(self) -> str | None:
        """What the oracle is built from; None if it is given."""
        return ORACLES[self.kind].reads if self.kind in ORACLES else None

    @property
    def takes_missing(self) -> bool:
        return self.kind in ORACLES and ORACLES[self.kind].takes_missing

    def suiting(self, people: Dataset, *, prefers_cosine: bool = False) -> "OracleOptions":
        """With the default filled in: distance for a table, and cosine for an embedding.

        For people without features it is Jaccard. Judgements beside a distance become its weights.
        """
        if self.reads != "features":
            return self
        if people.features is None:
            if self.oracle is not None or self.oracle_columns is not None:
                raise InputError(f"The {self.kind} oracle needs features: pass them with `nodes`.")
            return replace(self, oracle="jaccard")
        if self.judgements is not None:
            return self._taught(people)
        default = "cosine" if prefers_cosine or _is_embedding(people) else "distance"
        return replace(self, oracle=self.oracle or default)

    def _taught(self, people: Dataset) -> "OracleOptions":
        """With the weights that the judgements teach in their place."""
        chosen, _ = _chosen_columns(people, self)
        scaled = scaled_features(people, chosen)
        pairs, similarities = read_judged_pairs(self.judgements, people.ids, people.reading)
        distances = scaled.distances(*pairs.T)
        weights, agreement = learn_weights(distances, similarities)
        named = {}
        for column, weight in zip(scaled.columns, weights, strict=True):
            named[column.name] = float(f"{weight:.4g}")
        return replace(self, oracle_columns=named, judgements=None, agreement=agreement)


def _is_embedding(people: Dataset) -> bool:
    if sp.issparse(people.features):
        return True
    names = people.feature_names
    if len(names) > MAX_TABLE_COLUMNS:
        return True
    # A column of lists is read as one column for each place, and those share its title.
    table = people.table
    return table is not None and any(table.about(name).title for name in names)


@dataclass(frozen=True, eq=False)
class SimilarityMeasure:
    """An oracle, with what a report says about it."""

    oracle: Oracle
    kind: str
    description: str  # completes "Peers are the people most similar by ..."
    weights: dict[str, float] = field(default_factory=dict)  # of the columns that it uses
    # A call may build several oracles. Only the one that it reports on has these two told.
    notices: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    scaled: ScaledFeatures | None = None  # those columns, if it was built from them
    floor: float | None = None  # below which a similarity counts as 0
    judged: np.ndarray | None = None  # under judgements, the people who have any
    agreement: Agreement | None = None  # if judgements taught the weights


def build_similarity(
    people: Dataset, choice: OracleOptions, adjacency: Any = None
) -> SimilarityMeasure:
    """An oracle on edges sees `adjacency`, with any items last, or else all the people's edges."""
    found = _build(people, choice, adjacency)
    floor = choice.min_similarity
    if not floor:
        return found
    description = f"{found.description}, from a similarity of {floor:g} up"
    oracle = with_floor(found.oracle, floor)
    return replace(found, oracle=oracle, description=description, floor=float(floor))


def _build(people: Dataset, choice: OracleOptions, adjacency: Any) -> SimilarityMeasure:
    if isinstance(choice.oracle, Oracle):
        size = node_count(choice.oracle)
        if size != len(people):
            raise InputError(
                f"The oracle has {size:,} nodes, but there are {len(people):,} people."
            )
        return SimilarityMeasure(choice.oracle, "custom", "the oracle that was passed in")
    if choice.kind == "judgements":
        matrix = read_judgements(choice.judgements, people.ids, people.reading)
        description = f"the given judgements of {matrix.nnz // 2:,} pairs"
        oracle = matrix_oracle(matrix)
        judged = np.unique(matrix.nonzero()[0])
        return SimilarityMeasure(oracle, "judgements", description, judged=judged)
    if choice.reads == "features":
        return ORACLES[choice.kind].build(people, choice)
    if adjacency is None:
        if people.edges is None:
            raise InputError(
                f"`oracle={choice.kind!r}` compares neighbours in a graph: pass `edges`."
            )
        adjacency = joint_graph(people.edges)
    found = ORACLES[choice.kind].build(adjacency, choice)
    if adjacency.shape[0] <= len(people):
        return found
    among_people = restrict(found.oracle, np.arange(len(people)))
    return replace(found, oracle=among_people, description="their share of common items (Jaccard)")


def _jaccard(adjacency: sp.sparray, choice: OracleOptions) -> SimilarityMeasure:
    description = "their share of common neighbours in the graph (Jaccard)"
    return SimilarityMeasure(adjacency_oracle(adjacency), "jaccard", description)


def cosine_features(people: Dataset, choice: OracleOptions) -> Any:
    """The rows whose cosine is the oracle."""
    if choice.oracle_columns is None:
        return people.features
    weights, _ = _chosen_columns(people, choice)
    if people.encoder is not None:
        return people.encoder.oracle_features(people.features, weights)
    places = [feature_position(name) for name in weights]
    return people.features[:, places] * np.sqrt([*weights.values()])


def _cosine(people: Dataset, choice: OracleOptions) -> SimilarityMeasure:
    weights, columns = _chosen_columns(people, choice)
    features = cosine_features(people, choice)
    warnings: tuple[str, ...] = ()
    has_amounts = people.encoder is None or any(
        column.kind != "category" for column in people.encoder.columns if column.name in weights
    )
    if has_amounts and (len(weights) or features.shape[1]) <= FEW_COLUMNS:
        warnings = (
            "A cosine sees only the direction in which somebody differs from the average, and not "
            "how far. On so few columns, very unlike people become peers. Use `oracle='distance'`.",
        )
    oracle = cosine_oracle(features)
    return SimilarityMeasure(
        oracle, "cosine", f"the cosine of {columns}", weights, warnings=warnings
    )


def _distance(people: Dataset, choice: OracleOptions) -> SimilarityMeasure:
    weights, columns = _chosen_columns(people, choice)
    scaled = scaled_features(people, weights)
    description = f"their distance in {columns}"
    if choice.agreement:
        description += f", with weights learned from {choice.agreement.pairs:,} judged pairs"
    return SimilarityMeasure(
        oracle=scaled.oracle(weights),
        kind="distance",
        description=description,
        weights=weights,
        notices=_missing_notices(scaled),
        scaled=scaled,
        agreement=choice.agreement,
    )


def _missing_notices(scaled: ScaledFeatures) -> tuple[str, ...]:
    counts = np.isnan(scaled.values).sum(axis=0)
    texts = [
        f"Column {feature.name!r}: {count:,} missing value(s) count as being as far from any other "
        "as two random people are."
        for feature, count in zip(scaled.columns, counts, strict=True)
        if count
    ]
    more = len(texts) - MISSING_TOLD
    if more > 0:
        texts[MISSING_TOLD:] = [f"{more:,} more column(s) have missing values."]
    return tuple(texts)


def _chosen_columns(people: Dataset, choice: OracleOptions) -> tuple[dict[str, float], str]:
    """The weights of a table's columns, and what to call them all."""
    encoder = people.encoder
    names = people.feature_names
    if choice.oracle_columns is None and encoder is None:
        return {}, f"all {len(names):,} features, as given"
    if choice.oracle_columns is None:
        return dict.fromkeys(names, 1.0), f"all {len(names):,} feature columns, weighted equally"
    chosen = column_weights(choice.oracle_columns, names, encoder.descriptions if encoder else {})
    weights = {name: weight for name, weight in chosen.items() if weight}
    if len(weights) > NAMES_TOLD:
        return weights, f"{len(weights):,} chosen columns"
    named = []
    for name, weight in weights.items():
        named.append(name if weight == 1 else f"{name} (weight {weight:g})")
    return weights, ", ".join(named)


def scaled_features(people: Dataset, names: Collection[str] = ()) -> ScaledFeatures:
    """The feature columns `names`; all of them by default."""
    table = people.table
    encoder = people.encoder
    features = people.features
    if table is None or encoder is None:
        places = list(map(feature_position, names)) or range(features.shape[1])
        matrix = checked_matrix(features[:, places] if names else features)
        columns = zip(map(feature_name, places), repeat("number"), matrix.T)
        return ScaledFeatures.of(columns, (len(people), len(places)))
    chosen = [column for column in encoder.columns if not names or column.name in names]
    plain = ((each.name, each.kind, encoder.plain_values(table, each)) for each in chosen)
    return ScaledFeatures.of(plain, (len(people), len(chosen)))


def checked_matrix(features: np.ndarray | sp.sparray) -> np.ndarray:
    """A ready matrix, in which NaN is a missing value."""
    if sp.issparse(features):
        if np.prod(features.shape, dtype=float) > MAX_DENSE_NUMBERS:
            raise InputError(
                f"A distance needs dense features, and {features.shape[0]:,} x "
                f"{features.shape[1]:,} are too many. Use the cosine oracle."
            )
        features = sp.csr_array(features).toarray()
    if not features.size:
        raise InputError(f"A distance needs features, but they have shape {features.shape}.")
    if np.isinf(features).any():
        raise InputError(
            f"Row {np.isinf(features).any(axis=1).argmax()} of the features holds infinity."
        )
    return features


def fitted_scales(people: Dataset, similarity: SimilarityMeasure) -> Scales | None:
    """None if it took none: a ready matrix goes into a cosine as it is."""
    encoder = people.encoder
    weights = similarity.weights
    scaled = similarity.scaled
    if scaled is not None:
        return scaled.scales(weights)
    if similarity.kind != "cosine" or encoder is None or people.features is None:
        return None
    used = [column for column in encoder.columns if column.name in weights]
    is_amount = np.repeat([each.kind != "category" for each in used], [each.width for each in used])
    features = encoder.oracle_features(people.features, weights)
    return cosine_scales(features, np.flatnonzero(is_amount))


class NamedOracle(NamedTuple):
    reads: str  # "features": `build` gets the people. "edges": it gets their adjacency matrix.
    build: Callable[[Any, OracleOptions], SimilarityMeasure]
    takes_missing: bool = False


ORACLES = {
    "cosine": NamedOracle("features", _cosine),
    "distance": NamedOracle("features", _distance, takes_missing=True),
    "jaccard": NamedOracle("edges", _jaccard),
}
