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

from redress_jax.common import notices
from redress_jax.core.distance import MixedDistance
from redress_jax.core.sources import ROUNDING
from redress_jax.files.people.schema import Encoder, note_unseen
from redress_jax.metrics.features import MAX_UNITS
from redress_jax.metrics.scores import outputs_of, scores_of

BLOCK = 32  # people; always as many, so that the rest of a batch cannot change how sums round
_HASH_RANGE = 2**24  # Float32 holds every whole number below this exactly.


@dataclass(frozen=True, eq=False)
class PeerLayer:
    """`settings` and `arrays` are as format 2 stored them."""

    settings: dict[str, Any]
    arrays: dict[str, Any]

    def read(self, source: Any, encoder: Encoder | None) -> np.ndarray:
        """Each person's stored peers, with -1 for none."""
        rows = self._compared(source)
        blocks = np.split(rows, range(BLOCK, len(rows), BLOCK))
        peers = np.vstack([self._nearest(block) for block in blocks])
        lonely = np.count_nonzero(peers[:, 0] < 0)
        if lonely:
            notices.note(f"{lonely:,} of these people have no peer among those stored.")
        return peers

    def apply(self, outputs: np.ndarray, peers: np.ndarray) -> np.ndarray:
        given = scores_of(outputs)
        is_absent = peers < 0
        moved = np.empty_like(given)
        for place, stored in enumerate(self.arrays["scores"].T):
            scores = given[:, place]
            of_peers = np.where(is_absent, np.inf, stored[peers])
            link = self._link(place)
            moved[:, place] = self._pull(scores, of_peers, link)
        has_several_classes = moved.shape[1] > 1
        if has_several_classes:
            moved /= moved.sum(axis=1, keepdims=True)
        return outputs_of(moved, outputs.shape[1])

    def check(self, outputs: np.ndarray, peers: np.ndarray) -> None:
        far = 0
        for place, scores in enumerate(scores_of(outputs).T):
            knots, _ = self._link(place)
            middle = (knots[0] + knots[-1]) / 2
            width = knots[-1] - knots[0]
            is_far = np.abs(scores - middle) > width
            far += int(is_far.sum())
        if far:
            notices.note(f"{far:,} output(s) lie far outside the range that the layer knows.")

    def explain(self, outputs: np.ndarray, peers: np.ndarray) -> pd.DataFrame:
        """For each person, the ids of the peers who lie the way that the score went."""
        stored_ids = json.loads(self.arrays["ids"].tobytes())
        ids = np.array(stored_ids, dtype=object)
        given = scores_of(outputs)
        moved = scores_of(self.apply(outputs, peers))
        of_peers = self.arrays["scores"][peers]
        towards_peers = of_peers - given[:, None]
        pulls = np.einsum("nkc,nc->nk", towards_peers, moved - given)
        did_pull = (pulls > 0) & (peers >= 0)
        named = []
        for person, own_peers in enumerate(peers):
            pulling = own_peers[did_pull[person]]
            named.append("; ".join(ids[pulling]))
        return pd.DataFrame({"peers": named})

    def _link(self, place: int) -> np.ndarray:
        """That of one output, as two rows: its knots, and its levels at them."""
        return self.arrays["links"][str(place)]

    def _pull(self, scores: np.ndarray, of_peers: np.ndarray, link: np.ndarray) -> np.ndarray:
        """`of_peers` [people, k] are the peers' scores, with infinity for no peer."""
        knots, levels = link
        strength = self.settings["strength"]
        k = of_peers.shape[1]
        inside = np.clip(scores, knots[0], knots[-1])
        excess = scores - inside
        own_levels = np.interp(inside, knots, levels)
        counts = np.isfinite(of_peers).sum(axis=1, keepdims=True)
        # Column j is the solution if j peers lie below it. These fall with j, and the sorted peers
        # rise, so the true one is where they cross.
        peers_below = np.arange(k + 1)
        mean_signs = (2 * peers_below - counts) / k
        pulled_levels = own_levels[:, None] - strength * mean_signs
        solutions = np.interp(pulled_levels, levels, knots) + excess[:, None]
        candidates = np.maximum(solutions[:, 1:], np.sort(of_peers))
        return np.minimum(solutions[:, 0], candidates.min(axis=1))

    def _compared(self, source: Any) -> np.ndarray:
        """People's rows, made as those of the stored people were."""
        oracle = self.settings["likeness"]
        encoder = oracle["encoder"] and Encoder.from_json(oracle["encoder"])
        if encoder and oracle["oracle"] == "cosine":
            features = encoder.transform(source)
            return _unit(encoder.oracle_features(features, oracle["weights"]))
        rows = _plain(source, encoder)
        middles, units, _ = np.transpose(oracle["scales"])
        if oracle["oracle"] == "distance":
            scaled = (rows - middles) / units
            return np.clip(scaled, -MAX_UNITS, MAX_UNITS).astype(np.float32)
        filled = np.where(np.isnan(rows), middles, rows)
        return _unit(filled)

    def _nearest(self, block: np.ndarray) -> np.ndarray:
        oracle = self.settings["likeness"]
        count = min(self.settings["count"], len(self.arrays["rows"]))
        search = self._by_cosine if oracle["oracle"] == "cosine" else self._by_distance
        similarities, places = search(block, count)
        reaches_floor = similarities >= oracle["floor"] - ROUNDING
        is_peer = (similarities > 0) & reaches_floor
        peers = np.where(is_peer, places, -1)
        return peers[: len(block)]

    def _by_cosine(self, block: np.ndarray, count: int) -> tuple[Array, Array]:
        all_cosines = block.astype(np.float64) @ self.arrays["rows"].T
        cosines, places = jax.lax.top_k(all_cosines.astype(np.float32), count)
        return (cosines + 1) / 2, places

    def _by_distance(self, block: np.ndarray, count: int) -> tuple[Array, Array]:
        oracle = self.settings["likeness"]
        stored = self.arrays["rows"]
        weights = np.ones(stored.shape[1], np.float32)
        if oracle["encoder"]:
            names = [column["name"] for column in oracle["encoder"]["columns"]]
            weights[:] = [oracle["weights"][name] for name in names]
        weights /= weights.sum()
        _, _, unknown = np.transpose(oracle["scales"]).astype(np.float32)
        padded = np.resize(block, (BLOCK, block.shape[1]))
        return _closest(padded, stored, weights, unknown, count)


def _unit(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float64)
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    lengths[lengths == 0] = 1
    return (rows / lengths).astype(np.float32)


def _plain(source: Any, encoder: Encoder | None) -> np.ndarray:
    """The columns in their own units, with a code for each category."""
    if not encoder:
        dense = source.toarray() if sp.issparse(source) else source
        return np.array(dense, np.float64)
    columns = []
    for column in encoder.columns:
        if column.kind == "category":
            found = column.read_categories(source)
            note_unseen(found.column, found.names, column.categories)
            # A hash gives a category one code in every table.
            names = np.array(found.names, dtype=object)
            hashes = pd.util.hash_array(names) % _HASH_RANGE
            values = np.append(hashes, np.nan)[found.codes]
        else:
            values = encoder.plain_values(source, column)
        missing = np.isnan(values).sum()
        if missing:
            notices.note(f"Column {column.name!r}: {missing:,} missing value(s) match nobody.")
        columns.append(values)
    return np.column_stack(columns)


@jax.jit(static_argnums=4)
def _closest(
    block: Array, stored: Array, weights: Array, unknown: Array, count: int
) -> tuple[Array, Array]:
    everybody = jnp.vstack([stored, block])
    distance = MixedDistance(everybody, weights, unknown)
    stored_rows = jnp.arange(len(stored))
    block_rows = jnp.arange(len(stored), distance.size)
    similarities = distance.block(block_rows, stored_rows)
    return jax.lax.top_k(similarities, count)
