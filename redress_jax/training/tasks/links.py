"""Link prediction: a split that leaks nothing, its loss and its utility."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax.common.checks import check_choice
from redress_jax.core.graphs import pair_keys, undirected
from redress_jax.core.oracles import top_peers
from redress_jax.errors import InputError
from redress_jax.metrics import recommendations
from redress_jax.metrics.predictions import Kind
from redress_jax.metrics.recommendations import Offers, PeerLists
from redress_jax.metrics.utility import Utility
from redress_jax.training.networks.backbones import Needs
from redress_jax.training.scope import Scope, judged_places
from redress_jax.training.step import Loss
from redress_jax.training.task import Calibration, Task
from redress_jax.training.tasks.link_losses import (
    EdgeRankingLoss,
    LinkLoss,
)
from redress_jax.training.tasks.splits import split_indices

AnyTask = TypeVar("AnyTask", bound=Task)

SHARES = (0.925, 0.025, 0.05)  # of the edges: the paper's for training, validation and test


@dataclass(frozen=True, eq=False)
class LinkPrediction(Task):
    kind: ClassVar[Kind] = "embedding"

    adjacency: sp.csr_array  # the training edges alone
    edges: dict[str, np.ndarray]  # held-out pairs [m, 2], for "validation" and "test"
    non_edges: dict[str, np.ndarray]
    measure: str = "auc"
    loss_scale: float = 1.0
    ranks_edges: bool = False  # whether the loss is `EdgeRankingLoss`
    present: np.ndarray | None = None  # in a padded graph, the nodes that are real
    capacity: int = 0  # and the number of directed edges that it is padded to
    classes: tuple[str, ...] = ()
    parts: dict[str, np.ndarray] = field(default_factory=dict)  # Edges are split, and not nodes.

    def loss(self) -> Loss:
        return self._loss

    @cached_property
    def _loss(self) -> LinkLoss | EdgeRankingLoss:
        if self.ranks_edges:
            return EdgeRankingLoss.from_adjacency(self.adjacency, self.size, self.capacity)
        return LinkLoss.from_adjacency(
            self.adjacency, scale=self.loss_scale, present=self.present, capacity=self.capacity
        )

    @property
    def size(self) -> int:
        """The number of real nodes."""
        return self.adjacency.shape[0] if self.present is None else int(self.present.sum())

    def offers(self, outputs: Any, part: str, peers: PeerLists | None = None) -> Offers:
        real = outputs if self.present is None else outputs[: self.size]
        return recommendations.measure_offers(real, self.edges[part], self.adjacency, peers)

    def utility(self, outputs: Any, part: str) -> Utility:
        if self.measure == "hits":
            return self.offers(outputs, part).hits
        pairs = np.vstack([self.edges[part], self.non_edges[part]])
        scores = recommendations.link_scores(outputs, pairs)
        return recommendations.pair_utility(scores, len(self.edges[part]), self.measure)

    def calibration(self, outputs: np.ndarray) -> Calibration:
        if not self.ranks_edges:
            return Calibration()
        # The loss fixed only the order of the scores. As they are, all would round to 1.
        pairs = np.vstack([self.edges["validation"], self.non_edges["validation"]])
        scores = recommendations.link_scores(outputs, pairs)
        scale = 2 / (scores.std() or 1)
        return Calibration(float(scale**0.5), float(-scale * np.median(scores)))


def sampled_peers(scope: Scope) -> PeerLists:
    """The peers of as many people as `measure_offers` can afford to rank everybody for."""
    size = len(scope.members())
    count = recommendations.affordable(size, scope.length + 1)
    # All places keep a padded scope's shape the same, however many are present.
    places = judged_places(scope, None, count if count < size else scope.size)
    found = jax.device_get(top_peers(scope.oracle, places, scope.length, scope.eligible))
    people, rows = np.unique(places, return_index=True)
    return PeerLists(people, found.indices[rows], found.scores[rows] > 0)


def visible_graph(task: Task, adjacency: sp.csr_array) -> sp.csr_array:
    """The edges of the whole graph that training may see."""
    return task.adjacency if isinstance(task, LinkPrediction) else adjacency


def for_backbone(task: AnyTask, needs: Needs) -> AnyTask:
    """The task with the loss that a backbone needs."""
    if needs.ranking_loss and isinstance(task, LinkPrediction):
        return replace(task, ranks_edges=True)  # type: ignore[return-value]
    return task


def link_measure(wanted: str | None) -> str:
    return check_choice("utility", wanted or "auc", ("auc", "accuracy", "hits"))


def split_links(
    adjacency: sp.csr_array,
    rng: np.random.Generator,
    measure: str | None = None,
    shares: tuple[float, float, float] = SHARES,
) -> LinkPrediction:
    """Hold out edges of a symmetric `adjacency`, each with one non-edge."""
    size = adjacency.shape[0]
    upper = sp.triu(adjacency, k=1, format="coo")
    pairs = np.column_stack([upper.row, upper.col])
    _count_non_edges(size, len(pairs), 1)
    parts = split_indices(len(pairs), shares, rng, "edges")
    train, validation, test = parts.values()
    non_edges = sample_non_edges(pairs, size, len(validation) + len(test), rng)
    return LinkPrediction(
        undirected(pairs[train], size, upper.data[train]),
        {"validation": pairs[validation], "test": pairs[test]},
        {"validation": non_edges[: len(validation)], "test": non_edges[len(validation) :]},
        link_measure(measure),
    )


def sample_non_edges(
    edges: np.ndarray, size: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` distinct unordered pairs, drawn uniformly from those that are not in `edges`.

    Pairs are numbered and the free numbers drawn directly, so a dense graph takes no longer.
    """
    low, high = np.divmod(np.unique(pair_keys(edges[edges[:, 0] != edges[:, 1]], size)), size)
    row_starts = np.concatenate([[0], np.cumsum(np.arange(size - 1, 0, -1))])
    taken = row_starts[low] + high - low - 1
    drawn = rng.choice(_count_non_edges(size, len(taken), count), count, replace=False)
    numbers = drawn + np.searchsorted(taken - np.arange(len(taken)), drawn, side="right")
    rows = np.searchsorted(row_starts, numbers, side="right") - 1
    return np.column_stack([rows, numbers - row_starts[rows] + rows + 1])


def _count_non_edges(size: int, edges: int, needed: int) -> int:
    free = size * (size - 1) // 2 - edges
    if free < needed:
        raise InputError(
            f"Link prediction needs {needed} unlinked pair(s) to sample, but {size} nodes with "
            f"{edges} edges leave {free or 'no'} non-edges."
        )
    return free
