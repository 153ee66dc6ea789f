"""From a named dataset to features, splits, oracles and a problem to train.

Everything costly is computed on first use and then shared between methods and backbones.
"""

from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax.core.builders import adjacency_oracle, cosine_oracle, factored_cosine_oracle
from redress_jax.core.oracles import Oracle
from redress_jax.data import datasets
from redress_jax.data.cache import cached_array, fingerprint
from redress_jax.errors import InputError
from redress_jax.learning.backbones import make_backbone
from redress_jax.learning.graph import make_graph, rows_summing_to_one
from redress_jax.learning.link_task import LinkTask, split_links
from redress_jax.learning.node_task import WEIGHT_DECAY, NodeTask, split_indices
from redress_jax.learning.terms import Scope
from redress_jax.learning.train import Problem

ORACLES = ("cosine", "jaccard")
COMPONENTS = 200
# Train, validation and test. The paper's shares would leave a small graph too few labels.
PAPER_SHARES = {"acm": (0.05, 0.1, 0.85), "cs": (0.05, 0.1, 0.85), "phy": (0.05, 0.1, 0.45)}
DEFAULT_SHARES = (0.2, 0.2, 0.6)


class Source:
    """A dataset set up for one task: what all seeds share."""

    def __init__(self, name: str, task: str, data_dir: Path | None = None) -> None:
        self.name, self.task = name, task
        self.data = datasets.load(name, data_dir)
        self.size = self.data.adjacency.shape[0]
        if task == "node" and self.data.labels is None:
            raise InputError(f"The dataset {name} has no labels, so it serves only --task link.")
        self._oracles: dict[str, Oracle] = {}

    @cached_property
    def features(self) -> Any:
        features = self.data.features
        if not sp.issparse(features):
            return features
        if self.task == "link" or self.name == "acm":
            return self._principal_components(features)
        return rows_summing_to_one(features)

    @cached_property
    def components(self) -> np.ndarray:
        """The features after PCA, which PFR starts from."""
        if self.features.shape[1] > COMPONENTS:
            return self._principal_components(self.features)
        return self.features - self.features.mean(axis=0)

    def oracle(self, kind: str) -> Oracle:
        """The oracle on the whole graph."""
        if kind not in self._oracles:
            self._oracles[kind] = self._build_oracle(kind)
        return self._oracles[kind]

    def prepared_oracle(self, kind: str, k: int) -> Oracle:
        self._oracles[kind] = self.oracle(kind).prepare(k)
        return self._oracles[kind]

    def _build_oracle(self, kind: str) -> Oracle:
        if kind == "jaccard":
            return adjacency_oracle(self.data.adjacency)
        if self.task == "link":
            return cosine_oracle(self.features)
        hop = rows_summing_to_one(self.data.adjacency + sp.eye_array(self.size))
        if sp.issparse(self.features):
            return factored_cosine_oracle([hop, hop, self.features])
        return cosine_oracle(hop @ (hop @ self.features))

    def _principal_components(self, features: sp.csr_array) -> np.ndarray:
        def compute() -> np.ndarray:
            from sklearn.decomposition import PCA

            count = min(COMPONENTS, min(features.shape) - 1)
            return PCA(count, svd_solver="arpack", random_state=0).fit_transform(features)

        key = fingerprint(features.data, features.indices, features.indptr, COMPONENTS)
        return cached_array(f"pca-{self.name}-{self.task}", key, compute)


class Trial:
    """One seed's split of a source."""

    def __init__(self, source: Source, seed: int, utility: str | None = None) -> None:
        self.source, self.seed = source, seed
        rng, labels = np.random.default_rng(seed), source.data.labels
        self.task: NodeTask | LinkTask
        if source.task == "link" or labels is None:
            self.task = split_links(source.data.adjacency, rng, utility or "auc")
            self.adjacency, self.classes = self.task.adjacency, 0
        else:
            shares = PAPER_SHARES.get(source.name, DEFAULT_SHARES)
            self.adjacency, self.classes = source.data.adjacency, int(labels.max()) + 1
            utility = utility or ("auc" if self.classes == 2 else "accuracy")
            self.task = NodeTask(labels, split_indices(source.size, shares, rng, "nodes"), utility)
        self._scopes: dict[tuple[str, str, int], Scope] = {}

    def problem(self, backbone: str, features: Any = None) -> Problem:
        model = make_backbone(self.source.task, backbone, self.classes)
        graph = make_graph(self.source.features if features is None else features, self.adjacency)
        if isinstance(self.task, NodeTask):
            return Problem(model, graph, self.task.loss(), weight_decay=WEIGHT_DECAY)
        return Problem(model, graph, self.task.loss(scale=0.5 if backbone == "gae" else 1))

    def scope(self, kind: str, part: str, k: int = 10) -> Scope:
        """The nodes and oracle for a part: "train", "validation", "test", "not-test" or "all".

        For links every part holds all nodes, and only "test" has seen the held-out edges.
        """
        if isinstance(self.task, LinkTask):
            part = "train" if kind == "jaccard" and part != "test" else "all"
        if (kind, part, k) not in self._scopes:
            self._scopes[kind, part, k] = self._build_scope(kind, part, k)
        return self._scopes[kind, part, k]

    def _build_scope(self, kind: str, part: str, k: int) -> Scope:
        if part == "all":
            return Scope(self.source.prepared_oracle(kind, k), k=k)
        if isinstance(self.task, LinkTask):
            return Scope(adjacency_oracle(self.adjacency).prepare(k), k=k)
        parts = self.task.parts
        if part == "not-test":
            nodes = np.setdiff1d(np.arange(self.source.size), parts["test"])
        else:
            nodes = parts[part]
        return Scope(self.source.oracle(kind).prepare(k, nodes), jax.device_put(nodes), k=k)
