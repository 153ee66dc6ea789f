"""An oracle on features in a form that can be stored, and that compares newcomers with others."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy.sparse as sp
from jax import Array, lax

from redress_jax.analysis.traits import LARGEST
from redress_jax.core.custom import RowFunction
from redress_jax.core.distance import MixedDistance, distance_unit, mean_distance
from redress_jax.core.floor import ROUNDING
from redress_jax.errors import InputError
from redress_jax.tables import limits
from redress_jax.tables.features import Encoder

# Rounding must not let the rest of a batch decide between near ties. So a cosine is computed in
# float64, and the other oracles always on this many rows.
COSINE_ROWS, FIXED_ROWS = 128, 32


@dataclass(frozen=True, eq=False)
class Likeness:
    oracle: str | Callable[..., Any]  # "cosine", "distance", or a function of two rows
    encoder: Encoder | None  # of the oracle's columns alone; None for a ready matrix
    weights: dict[str, float]  # of those columns
    floor: float = 0.0
    # Of each column: its median, its `distance_unit`, and the distance to a missing value.
    scales: tuple[tuple[float, float, float], ...] = ()

    @staticmethod
    def of(
        source: Any, encoder: Encoder | None, oracle: Any, weights: dict[str, float], floor: float
    ) -> "Likeness":
        """With the scales of the people in `source`, a table or a matrix."""
        if encoder is not None:
            used = tuple(column for column in encoder.columns if column.name in weights)
            encoder = replace(encoder, columns=used, descriptions={}, notices=())
        likeness, scales = Likeness(oracle, encoder, weights, floor), []
        if encoder is not None and oracle == "cosine":
            return likeness
        for place, values in enumerate(likeness._plain(source, []).T):
            is_category = encoder is not None and encoder.columns[place].kind == "category"
            middle, unit = (0.0, 1.0) if is_category else distance_unit(values)
            scales.append((middle, unit, mean_distance((values - middle) / unit)))
        return replace(likeness, scales=tuple(scales))

    def rows(self, source: Any) -> tuple[np.ndarray, list[str]]:
        """What is compared of each person, and notices."""
        notices: list[str] = []
        if self.encoder is not None and self.oracle == "cosine":
            features, notices = self.encoder.transform(source)
            rows = self.encoder.oracle_features(features, self.weights).astype(np.float64)
        else:
            rows, (middles, units, _) = self._plain(source, notices), np.transpose(self.scales)
            if self.oracle == "distance":
                rows = np.clip((rows - middles) / units, -LARGEST, LARGEST)
            else:
                rows = np.where(np.isnan(rows), middles, rows)
        if self.oracle == "cosine":
            lengths = np.linalg.norm(rows, axis=1, keepdims=True)
            rows /= np.where(lengths, lengths, 1)
        return self.widened(rows.astype(np.float32)), notices

    def widened(self, rows: np.ndarray) -> np.ndarray:
        """Stored rows in the precision that they are compared in."""
        return rows.astype(np.float64) if self.oracle == "cosine" else rows

    def nearest(self, rows: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
        """For each of `rows`, the closest of `among`, the first of a tie first; -1 for no peer."""
        count, lists = min(count, len(among)), []
        step = COSINE_ROWS if self.oracle == "cosine" else FIXED_ROWS
        search = self._searcher(among, count)
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            similarities, places = (part[: len(block)] for part in jax.device_get(search(block)))
            if np.isnan(similarities).any():
                raise InputError("Some of the oracle's similarities are NaN or outside [0, 1].")
            is_peer = (similarities > 0) & (similarities >= self.floor - ROUNDING)
            lists.append(np.where(is_peer, places, -1))
        return np.vstack(lists)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"encoder": self.encoder and self.encoder.to_json()}

    @staticmethod
    def from_json(content: Mapping[str, Any]) -> "Likeness":
        encoder = content["encoder"] and Encoder.from_json(content["encoder"])
        return Likeness(**{**content, "encoder": encoder})

    def _searcher(self, among: np.ndarray, count: int) -> Callable[[np.ndarray], Any]:
        if self.oracle == "cosine":
            return lambda block: _best_cosines((block @ among.T).astype(np.float32), count)
        weights = np.ones(among.shape[1], np.float32)
        if self.encoder is not None:
            weights[:] = [self.weights[column.name] for column in self.encoder.columns]
        unknown = np.transpose(self.scales)[2].astype(np.float32)
        fixed = jax.device_put((among, weights / weights.sum(), unknown))
        function = self.oracle if callable(self.oracle) else None
        shape = FIXED_ROWS, among.shape[1]
        return lambda block: _best_of(np.resize(block, shape), *fixed, function, count)

    def _plain(self, source: Any, notices: list[str]) -> np.ndarray:
        if self.encoder is None:
            limits.check_shape("The features", *source.shape)
            return np.array(source.toarray() if sp.issparse(source) else source, np.float64)
        columns = []
        for column in self.encoder.columns:
            if column.kind == "category":
                found, unseen = column.read_categories(source)
                # Hashes that float32 holds exactly give a category one code in every table.
                hashes = pd.util.hash_array(np.array(found.names, dtype=object)) % 2**24
                columns.append(np.append(hashes, np.nan)[found.codes])
                notices += unseen
            else:
                columns.append(self.encoder.plain_values(source, column))
            if missing := np.isnan(columns[-1]).sum():
                notices.append(
                    f"Column {column.name!r}: {missing:,} missing value(s) match nobody."
                )
        return np.column_stack(columns)


@jax.jit(static_argnums=1)
def _best_cosines(cosines: Array, count: int) -> tuple[Array, Array]:
    best, places = lax.top_k(cosines, count)
    return (best + 1) / 2, places


@jax.jit(static_argnums=(4, 5))
def _best_of(
    block: Array, among: Array, weights: Array, unknown: Array, function: Any, count: int
) -> tuple[Array, Array]:
    rows = jnp.vstack([among, block])
    source = RowFunction(rows, function) if function else MixedDistance(rows, weights, unknown)
    others, own = jnp.split(jnp.arange(len(rows)), [len(among)])
    return lax.top_k(source.block(own, others), count)
