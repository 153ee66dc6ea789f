"""The paper's protocol: from a dataset to features, splits and oracles.

Everything costly is computed on first use and then shared between methods and backbones.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax.benchmark.graph_files import BenchmarkGraph
from redress_jax.checks import check_choice
from redress_jax.core.builders import cosine_oracle, factored_cosine_oracle
from redress_jax.core.graphs import dense_features, rows_summing_to_one
from redress_jax.core.oracles import Oracle
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import read_dataset
from redress_jax.files.people.oracles import ORACLES, OracleOptions, build_similarity
from redress_jax.files.people.splits import PARTS, split_indices
from redress_jax.files.storage.cache import cached_array, fingerprint
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import Kind
from redress_jax.training.networks.peer import OracleFeatures
from redress_jax.training.scope import Scope, averaging_matrix, peer_lists, shuffled_ndcg
from redress_jax.training.tasks.classification import Classification, check_classes, class_measure
from redress_jax.training.tasks.links import LinkPrediction, split_links, visible_graph

COMPONENTS = 200
# Train, validation and test. The paper's shares would leave a small graph too few labels.
PAPER_SHARES = {"acm": (0.05, 0.1, 0.85), "cs": (0.05, 0.1, 0.85), "phy": (0.05, 0.1, 0.45)}
DEFAULT_SHARES = (0.2, 0.2, 0.6)


class PreparedDataset:
    """A dataset set up for one task: what all seeds share."""

    def __init__(self, dataset: BenchmarkGraph, task: str) -> None:
        self.dataset, self.task, self.size = dataset, task, dataset.adjacency.shape[0]
        self._is_for_links = task == "link"
        self.kind: Kind = "embedding" if self._is_for_links else "probabilities"
        self._oracles: dict[str, Oracle] = {}

    @cached_property
    def features(self) -> Any:
        features = self.dataset.features
        is_reduced = self._is_for_links or self.dataset.name == "acm"
        if is_reduced and features.shape[1] > COMPONENTS:
            return self._principal_components(features)
        if is_reduced or not sp.issparse(features):
            return dense_features(features)
        return rows_summing_to_one(features)

    @cached_property
    def components(self) -> np.ndarray:
        """The features after PCA, which PFR starts from."""
        if self.features.shape[1] > COMPONENTS:
            return self._principal_components(self.features)
        return (dense := dense_features(self.features)) - dense.mean(axis=0)

    def add_oracle(self, given: str | Oracle) -> str:
        """Check an oracle or its name, and give the name that it goes by."""
        if not isinstance(given, Oracle):
            return check_choice("oracle", given, ["raw-cosine", *ORACLES])
        self._oracles["custom"] = self._built(given, None)
        return "custom"

    def oracle(self, kind: str, adjacency: Any = None) -> Oracle:
        """The oracle on the whole graph, or else on the edges of `adjacency`."""
        if adjacency is not None:
            return self._built(kind, adjacency)
        if kind == "cosine" and not self._is_for_links and kind not in self._oracles:
            self._oracles[kind] = self._propagated_cosine()
        elif kind not in self._oracles:
            self._oracles[kind] = self._built(kind.removeprefix("raw-"), self.dataset.adjacency)
        return self._oracles[kind]

    def prepared_oracle(self, kind: str, k: int) -> Oracle:
        self._oracles[kind] = self.oracle(kind).prepare(k)
        return self._oracles[kind]

    def _built(self, oracle: str | Oracle, adjacency: Any) -> Oracle:
        return build_similarity(
            read_dataset(self.features), OracleOptions(oracle), adjacency
        ).oracle

    def _propagated_cosine(self) -> Oracle:
        hop = rows_summing_to_one(self.dataset.adjacency + sp.eye_array(self.size))
        if sp.issparse(self.features):
            return factored_cosine_oracle([hop, hop, self.features])
        return cosine_oracle(hop @ (hop @ self.features))

    def _principal_components(self, features: Any) -> np.ndarray:
        def compute() -> np.ndarray:
            from sklearn.decomposition import PCA

            count = min(COMPONENTS, min(features.shape) - 1)
            return PCA(count, svd_solver="arpack", random_state=0).fit_transform(features)

        parts = (
            (features.data, features.indices, features.indptr)
            if sp.issparse(features)
            else [features]
        )
        name = f"pca-{self.dataset.name}-{self.task}"
        return cached_array(name, fingerprint(*parts, COMPONENTS), compute)


class Trial:
    """One seed's split of a dataset."""

    def __init__(self, data: PreparedDataset, seed: int, utility: str | None = None) -> None:
        self.data, self.seed = data, seed
        dataset = data.dataset
        self.task: Classification | LinkPrediction
        if data.kind == "embedding":
            links = split_links(dataset.adjacency, np.random.default_rng(seed), utility)
            self.task = replace(links, ranks_embeddings=True)
        else:
            self.task = _classification(dataset, seed, utility)
        self.adjacency = visible_graph(self.task, dataset.adjacency)
        self._scopes: dict[tuple[str, str, int], Scope] = {}
        self._shuffled: dict[str, float] = {}
        self.alternatives: dict[Any, Any] = {}  # their results, which methods share
        self._views: dict[str, OracleFeatures] = {}

    def nodes(self, part: str) -> np.ndarray | None:
        """Of "train", "validation", "test", "not-test" or "all"; None for everybody."""
        if part == "all" or (test := self.task.parts.get("test")) is None:
            return None
        everybody = np.arange(self.data.size)
        return np.setdiff1d(everybody, test) if part == "not-test" else self.task.parts[part]

    def count(self, part: str) -> int:
        return self.data.size if (nodes := self.nodes(part)) is None else len(nodes)

    def scope(self, kind: str, part: str, k: int = 10) -> Scope:
        """The nodes of a part and their oracle. Only that of "test" has seen held-out edges."""
        nodes, hides_edges = self.nodes(part), self.adjacency is not self.data.dataset.adjacency
        is_blind = hides_edges and part != "test" and kind in ORACLES
        is_blind = is_blind and ORACLES[kind].reads == "edges"
        if nodes is None and not is_blind:
            return Scope(self.data.prepared_oracle(kind, k), k=k)
        if (key := (kind, "" if nodes is None else part, k)) not in self._scopes:
            oracle = self.data.oracle(kind, self.adjacency if is_blind else None)
            self._scopes[key] = Scope(oracle.prepare(k, nodes), jax.device_put(nodes), k=k)
        return self._scopes[key]

    def view(self, kind: str) -> OracleFeatures:
        """What `peer` and the untrained embedding see of an oracle: nothing that is held out."""

        def averaging() -> sp.csr_array:
            lists, is_peer = peer_lists(self.scope(kind, "all"))
            own = np.arange(len(lists))[:, None]
            return averaging_matrix(
                np.hstack([own, lists]), np.hstack([own >= 0, is_peer]), len(own)
            )

        features = self.data.features if kind.endswith("cosine") else None
        return self._views.setdefault(kind, OracleFeatures(self.adjacency, features, averaging))

    def shuffled_ndcg(self, kind: str) -> float:
        if kind not in self._shuffled:
            self._shuffled[kind] = shuffled_ndcg(self.scope(kind, "test"))
        return self._shuffled[kind]


def _classification(dataset: BenchmarkGraph, seed: int, measure: str | None) -> Classification:
    if (labels := dataset.labels) is None:
        raise InputError("The dataset has no labels, so it serves only `task='link'`.")
    if measure == "log-loss":
        raise InputError("A comparison shows log loss anyway: choose another `utility`.")
    names = tuple(map(str, range(labels.max() + 1)))
    check_classes(Categories("labels", labels, names))
    if dataset.splits is None:
        shares = PAPER_SHARES.get(dataset.name, DEFAULT_SHARES)
        parts = split_indices(len(labels), shares, np.random.default_rng(seed), "nodes")
    else:
        masks = dataset.splits[seed % len(dataset.splits)]
        parts = dict(zip(PARTS, map(np.flatnonzero, masks), strict=True))
    measure = class_measure(measure, names)
    return Classification(labels, labels, parts, measure, names, ranks_logits=True)
