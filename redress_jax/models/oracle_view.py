"""What the `peer` backbones, and the untrained embedding, see of the oracle."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from redress_jax.data.ids import Ids
from redress_jax.models.coordinates import make_coordinates
from redress_jax.models.peer import Coordinates


@dataclass(frozen=True, eq=False)
class OracleView:
    """Each part is worked out when it is first asked for."""

    adjacency: sp.csr_array
    features: Any = None  # those of a cosine oracle; None under any other
    # Each person's weights on the most similar people, themselves included.
    find_averaging: Callable[[], sp.csr_array] | None = None
    stored_logits: np.ndarray | None = None  # of those people, unless they are the graph's own
    activity: np.ndarray | None = None  # over time: the degree, with recent edges counting most
    ids: Ids | None = None  # With them, the order of the people changes nothing.

    @cached_property
    def averaging(self) -> sp.csr_array:
        assert self.find_averaging is not None
        return self.find_averaging()

    @cached_property
    def coordinates(self) -> Coordinates:
        size = self.adjacency.shape[0]
        order = np.arange(size) if self.ids is None else np.argsort(self.ids.values[:size])
        return make_coordinates(self.adjacency, self.features, self.activity, order)


def averaging_matrix(lists: np.ndarray, counts: np.ndarray, size: int) -> sp.csr_array:
    """[len(lists), size], with equal weights that sum to 1 on the entries that `counts` marks."""
    weights = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    places = np.nonzero(counts)[0], lists[counts]
    return sp.csr_array((weights[counts].astype(np.float32), places), (len(lists), size))
