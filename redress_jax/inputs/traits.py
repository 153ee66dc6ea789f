"""People's feature columns as `Traits`, for the distance oracle and for an audit's comparisons."""

from collections.abc import Collection
from itertools import repeat

import numpy as np
import scipy.sparse as sp

from redress_jax.auditing.features import ScaledFeatures
from redress_jax.data.features import feature_name, feature_position
from redress_jax.errors import InputError
from redress_jax.inputs.people import People

MAX_DENSE_NUMBERS = 10**8  # that a sparse matrix may be expanded to


def people_traits(people: People, names: Collection[str] = ()) -> ScaledFeatures:
    """The feature columns `names`; all of them by default."""
    table, encoder, features = people.table, people.encoder, people.features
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
