"""The distance oracle on a user's own table or matrix."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from redress_jax.core.distance import mixed_oracle
from redress_jax.core.graphs import nodes_of
from redress_jax.core.oracles import Oracle
from redress_jax.errors import InputError
from redress_jax.files.edges.edges import read_judged_pairs
from redress_jax.files.people.ids import Ids
from redress_jax.files.people.learned_weights import learn_weights
from redress_jax.files.people.matrices import as_matrix, is_table, unpack_graph
from redress_jax.files.people.oracles import OracleOptions, build_similarity, checked_matrix
from redress_jax.files.people.reading import read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.tables.table import ReadOptions
from redress_jax.metrics.features import ScaledFeatures


def distance_oracle(
    features: Any,
    *,
    weights: Mapping[str, float] | Sequence[float] | None = None,
    categorical: Sequence[str] | Sequence[int] | None = None,
    judgements: Any = None,
    id: str | None = None,
    missing: Any = None,
) -> Oracle:
    """The oracle "1 - the weighted mean distance over the columns", in the manner of Gower's.

    Two categories are 0 or 1 apart. Two numbers are their difference apart, over twice the
    column's interquartile range, and at most 1. A missing value is as far from any other as two
    random people are. Build it outside `jit`.

    Args:
      features: a data frame or a path, whose text columns are categories; or a matrix [n, f],
        which may be the nodes of a GraphsTuple.
      weights: for a table, a mapping from the columns to use to their weights. For a matrix, one
        weight per column. By default all columns count equally.
      categorical: columns of numbers that are really categories, by name, or for a matrix by
        position from 0.
      judgements: in place of `weights`, a few hundred rows of (id, id, similarity) to learn them
        from. People go by row number, unless a table has ids.
      id: the table's column of ids, which is then no feature.
      missing: the table's values that mean "not known", as in `audit`.
    """
    features, _ = unpack_graph(nodes_of("features", features), None)
    if weights is not None and judgements is not None:
        raise InputError("Pass `weights`, or `judgements` to learn them from, not both.")
    if is_table(features):
        return _on_table(features, weights, categorical, judgements, id, missing)
    if missing is not None:
        raise InputError("`missing` needs a table. In a matrix, write NaN.")
    return _on_matrix(features, weights, categorical, judgements)


def _on_table(
    table: Any, weights: Any, categorical: Any, judgements: Any, id: str | None, missing: Any
) -> Oracle:
    if weights is not None and not isinstance(weights, Mapping):
        raise InputError("For a table, `weights` maps the names of columns to numbers.")
    if not isinstance(categorical, str):
        categorical = [str(name) for name in categorical or ()]
    columns = Columns(id=id, categorical=categorical)
    people = read_dataset(table, columns, ReadOptions(missing=missing))
    people = people.with_features(allow_missing=True, chosen=weights)
    choice = OracleOptions("distance", oracle_columns=weights, judgements=judgements)
    return build_similarity(people, choice.suiting(people)).oracle


def _on_matrix(features: Any, weights: Any, categorical: Any, judgements: Any) -> Oracle:
    matrix = checked_matrix(as_matrix(features))
    count, width = matrix.shape
    coded = [] if categorical is None else list(categorical)
    if not set(coded) <= set(range(width)):
        raise InputError(f"`categorical` takes positions from 0 to {width - 1}, not {categorical}.")
    scaled = ScaledFeatures.of_matrix(matrix, coded)
    if judgements is not None:
        pairs, similarities = read_judged_pairs(judgements, Ids.row_numbers(count))
        distances = scaled.distances(*pairs.T)
        learned, _ = learn_weights(distances, similarities)
        weights = learned.tolist()
    return mixed_oracle(scaled.values, _checked_weights(weights, width))


def _checked_weights(given: Any, width: int) -> np.ndarray:
    weights = np.ones(width) if given is None else np.asarray(given)
    are_numbers = weights.shape == (width,) and weights.dtype.kind in "biuf"
    if not (are_numbers and weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError(
            f"`weights` must be {width:,} finite numbers of at least 0, and not all 0, but is "
            f"{str(given)[:60]}."
        )
    return weights.astype(float)
