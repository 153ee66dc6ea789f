"""The `peer` backbones, which see the oracle when they predict."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
import scipy.sparse as sp
from jax import Array

from redress_jax.core.builders import adjacency_oracle
from redress_jax.core.graphs import dense_features, packed_graph, resized, rows_summing_to_one
from redress_jax.core.layout import Operator, pack_operator
from redress_jax.core.oracles import Oracle, prepare_within
from redress_jax.core.search.lists import Eligibility, ties_by_row
from redress_jax.core.similarity import unit_rows
from redress_jax.core.sources import DenseCosine
from redress_jax.errors import InputError
from redress_jax.training.networks.backbones import SAGE, Backbone, Needs
from redress_jax.training.scope import averaging_matrix

JOINED_LENGTH = 1.35  # of features and graph coordinates together: about that of [1, 0.9]

RANK = 256  # of the graph's coordinates
MAX_ORACLE_COLUMNS = 512
PARTNERS_POWER = 0.3  # Activity counts for more if it is spread over many partners.
# What `search_dials` tries: powers of prominence, and whether the graph's coordinates grow with
# the smoothing, which brings in a cosine oracle as the features do. Each gets so many strengths.
FORMS = ((0.0, False), (0.6, False), (0.6, True), (1.0, True), (1.4, True))
MOST_SMOOTHING = 0.8
TRIES = 5
# Where the learned numbers begin. Parameters hold the distance from there.
STARTS = {"common": 2.0, "power": 0.25, "graph": 0.2}


class PeerInputs(NamedTuple):
    """What `PeerClassifier` finds in `graph.globals`."""

    averaging: Any  # [n, stored]: each person's weights on the most similar stored people
    stored: Array | None = None  # [stored, classes]; None while those are the graph's own nodes


class PeerClassifier(Backbone):
    """`sage`, whose logits are then mixed with those of each person's peers."""

    needs: ClassVar[Needs] = Needs(oracle=True, stored_people=True)

    width: int
    rounds: int = 3
    share: float = 0.3  # of the peers in each round; more would blur the probabilities

    @nn.nowrap
    def inputs(self, features: Any, adjacency: sp.csr_array, capacity: int, oracle: Any) -> Any:
        averaging = oracle.averaging
        stored = oracle.stored_logits
        padded_size = adjacency.shape[0]
        averaging = resized(averaging, padded_size, averaging.shape[1])
        most_entries = padded_size * oracle.count if capacity else 0
        operator = pack_operator(averaging, capacity=most_entries, is_transient=capacity > 0)
        graph = packed_graph(features, adjacency, capacity=capacity)
        return graph._replace(globals=jax.device_put(PeerInputs(operator, stored)))

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        own = SAGE(self.width, name="own")(graph, training)
        averaging, stored = graph.globals
        share = self.share
        # Somebody without a peer keeps their own logits.
        kept = (1 - share * (averaging @ jnp.ones((averaging.shape[1], 1)))) * own
        if stored is None:
            stored = own
            for _ in range(self.rounds - 1):
                stored = kept + share * (averaging @ stored)
            self.sow("intermediates", "stored", stored)
        return kept + share * (averaging @ stored)


class Coordinates(NamedTuple):
    """What `PeerEmbedding` finds in `graph.nodes`."""

    popularity: Any  # [n, 1]: the logarithm of 1 + the degree, less its mean
    # [n, 1]: the same for the sum of 1 / degree over a person's neighbours. It is high for the hub
    # of a community, even of a small one.
    prominence: Any
    oracle: Any  # [n, f]: unit rows, whose cosine is the oracle; f is 0 under Jaccard
    spectral: Any  # [n, r]: rows whose inner products count shared neighbours


class PeerEmbedding(Backbone):
    """Popularity goes into an embedding's length, and similarity into its direction.

    It learns only a few numbers, none of which depends on the signs of the spectral coordinates.
    So it applies to any graph, and stores nothing about anybody. Three of them get no gradient,
    and `search_dials` sets them. The chief one says how far directions are smoothed over peers.
    """

    needs: ClassVar[Needs] = Needs(oracle=True, ranking_loss=True)

    # The most length of a typical person's graph coordinates, beside features of length 1.
    most_graph: float = 1.4
    bands: int = 8
    peers: int = 10  # A model of format 2 has none, and so no dials.

    @nn.nowrap
    def inputs(self, features: Any, adjacency: sp.csr_array, capacity: int, oracle: Any) -> Any:
        padding = ((0, adjacency.shape[0] - oracle.adjacency.shape[0]), (0, 0))
        found = oracle.coordinates if self.peers else oracle.coordinates_of_format_2()
        nodes = jax.tree.map(lambda part: np.pad(part, padding), found)
        mixing = None
        if self.peers:
            matrix = oracle.mixing(nodes.oracle, adjacency, capacity, self.peers)
            most_entries = 2 * self.peers * matrix.shape[0]
            mixing = pack_operator(matrix, capacity=most_entries, is_transient=capacity > 0)
        return jraph.GraphsTuple(
            nodes=jax.device_put(nodes),
            globals=mixing,
            edges=None,
            senders=None,
            receivers=None,
            n_node=None,
            n_edge=None,
        )

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        def learned(name: str, first: Any = 0.0) -> Array:
            first = jnp.atleast_2d(STARTS.get(name, first))
            return first + self.param(name, nn.initializers.zeros, first.shape, jnp.float32)

        popularity, prominence, oracle, spectral = graph.nodes
        has_features = bool(oracle.shape[1])
        log_length = learned("scale", 0.7)
        most_graph: Any = self.most_graph
        if self.peers:
            smoothing, hubs, more_graph = map(learned, ("smoothing", "hubs", "more_graph"))
            if not training:  # They are 0 while the other numbers are learned.
                log_length += hubs * prominence
                most_graph *= 1 + more_graph
                spectral = _smoothed(spectral, graph.globals, smoothing)
                oracle = _smoothed(oracle, graph.globals, smoothing) if has_features else oracle
        # Coordinates come in order of importance, and each doubling of the rank has one weight.
        # Beside features such weights cost Hits@50, so there only models of format 2 have them.
        bands = 1 if has_features and self.peers else self.bands
        band = np.minimum(np.log2(np.arange(spectral.shape[1]) + 1).astype(int), bands - 1)
        tilt = (-3 if has_features else 0) * np.linspace(0, 1, bands) ** 3
        direction = unit_rows(spectral * jnp.exp(learned("bands", tilt))[:, band])
        if has_features:
            share = jnp.cos(learned("graph"))  # Bounded, and never stuck at its bound.
            # How much the graph tells about somebody depends on how many edges they have.
            share *= most_graph * jnp.exp(learned("lean") * popularity / 2)
            direction = JOINED_LENGTH * unit_rows(jnp.hstack([oracle, share * direction]))
        common = jnp.broadcast_to(learned("common"), popularity.shape)
        power = (learned("power") + learned("bend") * popularity / 4) / 4
        return jnp.exp(log_length + power * popularity) * jnp.hstack([common, direction])


def _smoothed(rows: Array, mixing: Operator, strength: Array) -> Array:
    """The rows' directions after rounds of `(1 - strength) own + strength (the peers' mean)`."""
    own = unit_rows(rows)
    mixed = jax.lax.fori_loop(0, 3, lambda _, mixed: own + strength * (mixing @ mixed - own), own)
    return unit_rows(mixed)


def search_dials(params: Any, fits_budget: Callable[[Any, float], bool]) -> None:
    """For each of the `FORMS`, a bisection for the strongest smoothing that fits the budget.

    Prominence takes the place of what was learned, since popularity would count twice.
    """
    has_features = "graph" in params
    for hubs, grows in dict.fromkeys((hubs, grows and has_features) for hubs, grows in FORMS):
        plain = {name: -STARTS.get(name, 0.0) for name in params if hubs and name != "scale"}
        low = 0.0
        high = MOST_SMOOTHING
        strength = MOST_SMOOTHING
        for _ in range(TRIES):
            dials = plain | {"smoothing": strength, "hubs": hubs, "more_graph": grows * strength}
            tried = params | {name: np.full_like(params[name], v) for name, v in dials.items()}
            low, high = (strength, high) if fits_budget(tried, strength) else (low, strength)
            if low == high:
                break
            strength = (low + high) / 2


@dataclass(frozen=True, eq=False)
class OracleFeatures:
    """What `peer` and the untrained embedding see of the oracle, worked out on first use."""

    adjacency: sp.csr_array
    features: Any = None  # those of a cosine oracle; None under any other
    # Each person's weights on the most similar people, themselves included.
    find_averaging: Callable[[], sp.csr_array] | None = None
    stored_logits: np.ndarray | None = None  # of those people, unless they are the graph's own
    activity: np.ndarray | None = None  # over time: the degree, with recent edges counting most
    ids: np.ndarray | None = None  # With them, the order of the people changes nothing.
    count: int = 0  # the most people in a row of `averaging`

    @cached_property
    def averaging(self) -> sp.csr_array:
        assert self.find_averaging is not None
        return self.find_averaging()

    @cached_property
    def coordinates(self) -> Coordinates:
        return self._coordinates(RANK, 0.5)

    def coordinates_of_format_2(self) -> Coordinates:
        """Those models had fewer beside features, and under Jaccard weighed neighbours alike."""
        return self._coordinates(*((RANK, 0.0) if self.features is None else (RANK // 2, 0.5)))

    def mixing(self, unit: np.ndarray, padded: sp.csr_array, capacity: int, k: int) -> sp.csr_array:
        """Each person's weights on their peers, and on those whose peer they are.

        `unit` has the oracle's rows. It and the graph are padded, so that few shapes are compiled.
        """
        from pandas.util import hash_array  # Stored models break their ties by this very hash.

        size = self.adjacency.shape[0]
        padded_size = len(unit)
        keys = np.arange(size) if self.ids is None else self.ids[:size]
        # Ties go by a hash of the ids, so that neither rows nor bystanders decide them.
        order = np.r_[np.argsort(hash_array(keys, categorize=False)), size:padded_size]
        is_present = np.arange(padded_size) < size
        if self.activity is not None:  # Over time, people leave when their last edge does.
            is_present &= np.diff(padded.indptr) > 0
        oracle = Oracle(DenseCosine(jax.device_put(unit[order])))
        if self.features is None:
            oracle = adjacency_oracle(padded[order][:, order], capacity=capacity)
        is_padded = bool(capacity) or self.activity is not None
        eligible = Eligibility(jax.device_put(is_present[order]) if is_padded else None)
        length = min(k, padded_size - 1)
        found = prepare_within(oracle, length, eligible, ties_by_row(padded_size)).ideal
        lists, similarities, _ = (part[np.argsort(order)] for part in jax.device_get(found))
        links = averaging_matrix(order[lists], similarities > 0, padded_size)
        links += links.T
        return rows_summing_to_one(links + sp.diags_array(np.float32(links.sum(axis=1) == 0)))

    def _coordinates(self, rank: int, discount: float) -> Coordinates:
        adjacency = self.adjacency
        degrees = np.diff(self.adjacency.indptr)
        features = np.zeros((len(degrees), 0)) if self.features is None else self.features
        if features.shape[1] > MAX_ORACLE_COLUMNS:
            raise InputError(
                f"For links, `backbone='peer'` takes an oracle on up to {MAX_ORACLE_COLUMNS} "
                f"features, not {features.shape[1]:,}. Reduce them first, for instance by PCA."
            )
        features = dense_features(features)
        lengths = np.linalg.norm(features.astype(np.float64), axis=1, keepdims=True)
        activity = degrees if self.activity is None else self.activity * degrees**PARTNERS_POWER
        allotted = np.sqrt((adjacency != 0) @ (1 / np.maximum(degrees, 1)))
        logs = np.column_stack([np.log1p(activity), np.log(allotted + 0.1)])
        logs -= logs[degrees > 0].mean(axis=0) if degrees.any() else 0
        # The approximate SVD depends on the order of its rows, so it takes them by id.
        order = (
            np.arange(len(degrees)) if self.ids is None else np.argsort(self.ids[: len(degrees)])
        )
        spectral = _spectral(adjacency[order][:, order], rank, discount)[np.argsort(order)]
        parts = *np.hsplit(logs, 2), features / np.where(lengths, lengths, 1), spectral
        return Coordinates(*(part.astype(np.float32) for part in parts))


def _spectral(adjacency: sp.csr_array, rank: int, discount: float) -> np.ndarray:
    """Rows whose cosines are near those of the rows of the 0/1 adjacency matrix.

    Each of its columns is first divided by its degree to the power `discount`.
    """
    from sklearn.utils.extmath import randomized_svd

    degrees = np.diff(adjacency.indptr)
    # People without an edge are left out, so that they change nothing for the others.
    linked = np.flatnonzero(degrees)
    found = np.zeros((len(degrees), rank), np.float32)
    if len(linked):
        pattern = adjacency[linked][:, linked] != 0
        counts = degrees[linked].astype(np.float32)
        scaled = sp.diags_array(counts**-0.5) @ pattern @ sp.diags_array(counts**-discount)
        left, values, _ = randomized_svd(scaled, min(rank, len(linked)), n_iter=4, random_state=0)
        found[linked, : len(values)] = left * values
    return found
