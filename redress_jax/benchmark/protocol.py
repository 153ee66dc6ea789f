"""From a dataset to features, splits and oracles.

The splits and oracles are the paper's under either recipe, so that both have one yardstick.
Everything costly is computed on first use and then shared between methods and backbones.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax.benchmark.graph_files import BenchmarkGraph
from redress_jax.common.cache import cached_array, fingerprint
from redress_jax.common.checks import check_choice
from redress_jax.core.builders import adjacency_oracle, cosine_oracle, factored_cosine_oracle
from redress_jax.core.graphs import dense_features, rows_summing_to_one
from redress_jax.core.oracles import MAX_STORED_NODES, Oracle, node_count, restrict
from redress_jax.core.search.lists import Neighbors
from redress_jax.errors import InputError
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import Kind
from redress_jax.training import tuning
from redress_jax.training.networks.peer import OracleFeatures
from redress_jax.training.scope import Scope, averaging_matrix, peer_lists, shuffled_ndcg
from redress_jax.training.tasks.classification import Classification, check_classes, class_measure
from redress_jax.training.tasks.links import LinkPrediction, split_links, visible_graph
from redress_jax.training.tasks.splits import PARTS, split_indices

COMPONENTS = 200  # of the paper's PCA
# Train, validation and test. The paper's shares would leave a small graph too few labels.
PAPER_SHARES = {"acm": (0.05, 0.1, 0.85), "cs": (0.05, 0.1, 0.85), "phy": (0.05, 0.1, 0.45)}
DEFAULT_SHARES = (0.2, 0.2, 0.6)
ORACLES = ("cosine", "raw-cosine", "jaccard")


class PreparedDataset:
    """A dataset set up for one task: what all seeds share."""

    def __init__(self, dataset: BenchmarkGraph, task: str) -> None:
        self.dataset = dataset
        self.task = task
        self.size = dataset.adjacency.shape[0]
        self.kind: Kind = "embedding" if task == "link" else "probabilities"
        self._oracles: dict[str, Oracle] = {}

    @cached_property
    def features(self) -> Any:
        """As the paper prepares them. The cosine oracles read these."""
        features = self.dataset.features
        if self._is_reduced:
            return self._principal_components(features)
        if self._may_be_reduced or not sp.issparse(features):
            return dense_features(features)
        return rows_summing_to_one(features)

    @cached_property
    def tuned_features(self) -> Any:
        if self._is_reduced:
            return tuning.at_row_length(tuning.unit_length_rows(self.features))
        return tuning.scaled_features(self.dataset.features)

    def describe_features(self, recipe: str) -> str:
        length = f"length {tuning.ROW_LENGTH:g}"
        if self._is_reduced:
            reduced = f"PCA to {COMPONENTS}"
            return f"{reduced}, then rows of {length}" if recipe == "tuned" else reduced
        if recipe == "tuned":
            return f"amounts standardised, and counts of one length per row; rows of {length}"
        return "rows that sum to 1" if sp.issparse(self.features) else "as given"

    @property
    def _may_be_reduced(self) -> bool:
        return self.task == "link" or self.dataset.name == "acm"

    @property
    def _is_reduced(self) -> bool:
        return self._may_be_reduced and self.dataset.features.shape[1] > COMPONENTS

    @cached_property
    def components(self) -> np.ndarray:
        """The features after PCA, which PFR starts from."""
        if self.features.shape[1] > COMPONENTS:
            return self._principal_components(self.features)
        dense = dense_features(self.features)
        return dense - dense.mean(axis=0)

    def add_oracle(self, given: str | Oracle) -> str:
        """Check an oracle or its name, and give the name that it goes by."""
        if not isinstance(given, Oracle):
            return check_choice("oracle", given, ORACLES)
        if node_count(given) != self.size:
            raise InputError(
                f"The oracle has {node_count(given):,} nodes, but the graph has {self.size:,}."
            )
        self._oracles["custom"] = given
        return "custom"

    def oracle(self, kind: str) -> Oracle:
        """The oracle on the whole graph."""
        if kind not in self._oracles:
            self._oracles[kind] = self._built(kind)
        return self._oracles[kind]

    def prepared_oracle(self, kind: str, k: int) -> Oracle:
        self._oracles[kind] = self.oracle(kind).prepare(k)
        return self._oracles[kind]

    def _built(self, kind: str) -> Oracle:
        if kind == "jaccard":
            return adjacency_oracle(self.dataset.adjacency)
        if kind == "raw-cosine" or self.task == "link":
            return cosine_oracle(self.features)
        hop = rows_summing_to_one(self.dataset.adjacency + sp.eye_array(self.size))
        if sp.issparse(self.features):
            return factored_cosine_oracle([hop, hop, self.features])
        return cosine_oracle(hop @ (hop @ self.features))

    def _principal_components(self, features: Any) -> np.ndarray:
        def compute() -> np.ndarray:
            from sklearn.decomposition import PCA

            count = min(COMPONENTS, min(features.shape) - 1)
            return PCA(count, svd_solver="arpack", random_state=0).fit_transform(features)

        name = f"pca-{self.dataset.name}-{self.task}"
        return cached_array(name, fingerprint(*_arrays(features), COMPONENTS), compute)


class Trial:
    """One seed's split of a dataset."""

    def __init__(self, data: PreparedDataset, seed: int, utility: str | None = None) -> None:
        self.data = data
        self.seed = seed
        self.task: Classification | LinkPrediction
        if data.task == "link":
            self.task = split_links(data.dataset.adjacency, np.random.default_rng(seed), utility)
        else:
            self.task = _classification(data.dataset, seed, utility)
        self.adjacency = visible_graph(self.task, data.dataset.adjacency)
        self.alternatives: dict[Any, Any] = {}  # their results, which methods share
        self._scopes: dict[tuple[str, str, int], Scope] = {}
        self._shuffled: dict[str, float] = {}
        self._views: dict[str, OracleFeatures] = {}

    def nodes(self, part: str) -> np.ndarray | None:
        """Of "train", "validation", "test", "not-test" or "all"; None for everybody."""
        if part == "all" or self.data.task == "link":
            return None
        if part == "not-test":
            return np.setdiff1d(np.arange(self.data.size), self.task.parts["test"])
        return self.task.parts[part]

    def count(self, part: str) -> int:
        nodes = self.nodes(part)
        return self.data.size if nodes is None else len(nodes)

    def scope(self, kind: str, part: str, k: int = 10) -> Scope:
        """The nodes of a part and their oracle. Only that of "test" has seen held-out edges."""
        nodes = self.nodes(part)
        hides_edges = self.data.task == "link" and kind == "jaccard" and part != "test"
        if nodes is None and not hides_edges:
            return Scope(self.data.prepared_oracle(kind, k), k=k)
        key = (kind, "all" if nodes is None else part, k)
        if key not in self._scopes:
            if hides_edges:
                oracle = adjacency_oracle(self.adjacency).prepare(k)
            elif part == "test" and kind in ORACLES and self.count(part) > MAX_STORED_NODES:
                oracle = self._with_kept_test_peers(kind, k)
            else:
                oracle = self.data.oracle(kind).prepare(k, nodes)
            self._scopes[key] = Scope(oracle, jax.device_put(nodes), k=k)
        return self._scopes[key]

    def _with_kept_test_peers(self, kind: str, k: int) -> Oracle:
        """Every run on this split asks for the same long search, so the cache keeps its lists."""
        dataset = self.data.dataset
        nodes = self.nodes("test")
        oracle = restrict(self.data.oracle(kind), nodes)

        def search() -> np.ndarray:
            return np.stack(oracle.peers(k), dtype=np.float64)

        name = f"peers-{dataset.name}-{kind}-{self.seed}"
        key = fingerprint(*_arrays(dataset.features), *_arrays(dataset.adjacency), nodes, k)
        indices, scores = cached_array(name, key, search)
        lists = indices.astype(np.int32), scores.astype(np.float32), np.ones(indices.shape, bool)
        return replace(oracle, ideal=Neighbors(*jax.device_put(lists)))

    def view(self, kind: str) -> OracleFeatures:
        """What `peer` and the untrained embedding see of an oracle: nothing that is held out."""

        def averaging() -> sp.csr_array:
            lists, is_peer = peer_lists(self.scope(kind, "all"))
            own = np.arange(len(lists))[:, None]
            counts = np.hstack([np.ones_like(own, bool), is_peer])
            return averaging_matrix(np.hstack([own, lists]), counts, len(own))

        features = self.data.features if kind.endswith("cosine") else None
        return self._views.setdefault(kind, OracleFeatures(self.adjacency, features, averaging))

    def shuffled_ndcg(self, kind: str) -> float:
        if kind not in self._shuffled:
            self._shuffled[kind] = shuffled_ndcg(self.scope(kind, "test"))
        return self._shuffled[kind]


def _arrays(matrix: Any) -> list[np.ndarray]:
    return [matrix.data, matrix.indices, matrix.indptr] if sp.issparse(matrix) else [matrix]


def node_shares(dataset: BenchmarkGraph) -> tuple[float, float, float]:
    return PAPER_SHARES.get(dataset.name, DEFAULT_SHARES)


def _classification(dataset: BenchmarkGraph, seed: int, measure: str | None) -> Classification:
    labels = dataset.labels
    if labels is None:
        raise InputError("The dataset has no labels, so it serves only `task='link'`.")
    if measure == "log-loss":
        raise InputError("A comparison shows log loss anyway: choose another `utility`.")
    names = tuple(str(code) for code in range(labels.max() + 1))
    check_classes(Categories("labels", labels, names))
    if dataset.splits is None:
        rng = np.random.default_rng(seed)
        parts = split_indices(len(labels), node_shares(dataset), rng, "nodes")
    else:
        masks = dataset.splits[seed % len(dataset.splits)]
        parts = {part: np.flatnonzero(mask) for part, mask in zip(PARTS, masks, strict=True)}
    return Classification(labels, labels, parts, class_measure(measure, names), names)
