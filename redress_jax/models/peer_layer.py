"""The fair layer of model format 2, which pulls a score towards those of stored people.

Nothing fits one any more. It is here so that stored ones predict as they always did.

With t the given score, q_j the stored scores of a person's peers and g a rising link, the result q
solves `g(q) - g(t) + strength * mean(sign(q - q_j)) = 0`.
"""

import json
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy.sparse as sp
from jax import Array

from redress_jax.core.distance import MixedDistance
from redress_jax.core.sources import ROUNDING
from redress_jax.files.people.schema import Encoder
from redress_jax.metrics.features import MAX_UNITS
from redress_jax.metrics.scores import outputs_of, scores_of

BLOCK = 32  # people; always as many, so that the rest of a batch cannot change how sums round


@dataclass(frozen=True, eq=False)
class PeerLayer:
    """`settings` and `arrays` are as format 2 stored them."""

    settings: dict[str, Any]
    arrays: dict[str, Any]

    def read(self, source: Any, encoder: Encoder | None) -> tuple[np.ndarray, list[str]]:
        """Each person's stored peers, with -1 for none, and notices."""
        rows, notices = self._compared(source)
        blocks = np.split(rows, range(BLOCK, len(rows), BLOCK))
        peers = np.vstack([self._nearest(block) for block in blocks])
        if lonely := np.count_nonzero(peers[:, 0] < 0):
            notices.append(f"{lonely:,} of these people have no peer among those stored.")
        return peers, notices

    def apply(self, outputs: np.ndarray, peers: np.ndarray) -> np.ndarray:
        moved = np.empty_like(given := scores_of(outputs))
        for place, stored in enumerate(self.arrays["scores"].T):
            theirs = np.where(peers < 0, np.inf, stored[peers])
            moved[:, place] = self._pull(given[:, place], theirs, *self.arrays["links"][str(place)])
        if moved.shape[1] > 1:
            moved /= moved.sum(axis=1, keepdims=True)
        return outputs_of(moved, outputs.shape[1])

    def check(self, outputs: np.ndarray, peers: np.ndarray) -> list[str]:
        links = self.arrays["links"]
        low, high = np.transpose([links[str(place)][0, [0, -1]] for place in range(len(links))])
        far = np.count_nonzero(np.abs(scores_of(outputs) - (low + high) / 2) > high - low)
        return [f"{far:,} output(s) lie far outside the range that the layer knows."] if far else []

    def explain(self, outputs: np.ndarray, peers: np.ndarray) -> pd.DataFrame:
        """For each person, the ids of the peers who lie the way that the score went."""
        ids = np.array(json.loads(self.arrays["ids"].tobytes()), dtype=object)
        old, new = scores_of(outputs), scores_of(self.apply(outputs, peers))
        pulls = np.einsum("nkc,nc->nk", self.arrays["scores"][peers] - old[:, None], new - old)
        pairs = zip(peers, (pulls > 0) & (peers >= 0), strict=True)
        return pd.DataFrame({"peers": ["; ".join(ids[own[did]]) for own, did in pairs]})

    def _pull(
        self, scores: np.ndarray, peers: np.ndarray, knots: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        k, inside = peers.shape[1], np.clip(scores, knots[0], knots[-1])
        # Column j is the solution if j peers lie below it. These fall with j, and the sorted peers
        # rise, so the true one is where they cross.
        slopes = (2 * np.arange(k + 1) - np.isfinite(peers).sum(axis=1, keepdims=True)) / k
        wanted = np.interp(inside, knots, levels)[:, None] - self.settings["strength"] * slopes
        solutions = np.interp(wanted, levels, knots) + (scores - inside)[:, None]
        return np.minimum(solutions[:, 0], np.maximum(solutions[:, 1:], np.sort(peers)).min(axis=1))

    def _compared(self, source: Any) -> tuple[np.ndarray, list[str]]:
        """People's rows as those of the stored people were made, and notices."""
        oracle, notices = self.settings["likeness"], list[str]()
        encoder = oracle["encoder"] and Encoder.from_json(oracle["encoder"])
        if encoder and oracle["oracle"] == "cosine":
            features, notices = encoder.transform(source)
            rows = encoder.oracle_features(features, oracle["weights"]).astype(np.float64)
        else:
            rows = _plain(source, encoder, notices)
            middles, units, _ = np.transpose(oracle["scales"])
            if oracle["oracle"] == "distance":
                return np.float32(np.clip((rows - middles) / units, -MAX_UNITS, MAX_UNITS)), notices  # type: ignore[return-value]
            rows = np.where(np.isnan(rows), middles, rows)
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        return (rows / np.where(lengths, lengths, 1)).astype(np.float32), notices

    def _nearest(self, block: np.ndarray) -> np.ndarray:
        oracle, stored = self.settings["likeness"], self.arrays["rows"]
        count = min(self.settings["count"], len(stored))
        if oracle["oracle"] == "cosine":
            cosines, places = jax.lax.top_k(np.float32(np.float64(block) @ stored.T), count)
            similarities = (cosines + 1) / 2
        else:
            weights = np.ones(stored.shape[1], np.float32)
            if oracle["encoder"]:
                weights[:] = [oracle["weights"][c["name"]] for c in oracle["encoder"]["columns"]]
            unknown = np.float32(np.transpose(oracle["scales"])[2])
            padded = np.resize(block, (BLOCK, block.shape[1]))
            similarities, places = _closest(padded, stored, weights / weights.sum(), unknown, count)
        is_peer = (similarities > 0) & (similarities >= oracle["floor"] - ROUNDING)
        return np.where(is_peer, places, -1)[: len(block)]


def _plain(source: Any, encoder: Encoder | None, notices: list[str]) -> np.ndarray:
    if not encoder:
        return np.array(source.toarray() if sp.issparse(source) else source, np.float64)
    columns = []
    for column in encoder.columns:
        if column.kind == "category":
            found, unseen = column.read_categories(source)
            # Hashes that float32 holds exactly give a category one code in every table.
            hashes = pd.util.hash_array(np.array(found.names, dtype=object)) % 2**24
            columns.append(np.append(hashes, np.nan)[found.codes])
            notices += unseen
        else:
            columns.append(encoder.plain_values(source, column))
        if missing := np.isnan(columns[-1]).sum():
            notices.append(f"Column {column.name!r}: {missing:,} missing value(s) match nobody.")
    return np.column_stack(columns)


@jax.jit(static_argnums=4)
def _closest(
    block: Array, stored: Array, weights: Array, unknown: Array, count: int
) -> tuple[Array, Array]:
    distance = MixedDistance(jnp.vstack([stored, block]), weights, unknown)
    others, own = jnp.split(jnp.arange(distance.size), [len(stored)])
    return jax.lax.top_k(distance.block(own, others), count)
