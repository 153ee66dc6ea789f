"""Link prediction: a split that leaks nothing, its utility, and its guard."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax.auditing.predictions import Predictions
from redress_jax.core.gains import Metric
from redress_jax.core.graphs import pair_keys, undirected
from redress_jax.core.losses import PlusWeights
from redress_jax.errors import InputError
from redress_jax.fit.scoring import peer_lists
from redress_jax.fit.step import Loss
from redress_jax.fit.task import Attempt, Reference
from redress_jax.fit.terms import Judge, PlusTerm, Scope, make_judge
from redress_jax.metrics.utility import Utility, UtilityFigures, auc
from redress_jax.models.coordinates import MAX_ORACLE_COLUMNS
from redress_jax.models.oracle_view import OracleView
from redress_jax.models.stored import Calibration
from redress_jax.tasks import link_alternatives, recommendations
from redress_jax.tasks.edge_ranking import EdgeRankingLoss, WithoutCommonPart
from redress_jax.tasks.link_loss import KeptScoresLoss, LinkLoss
from redress_jax.tasks.splits import split_indices

SHARES = (0.925, 0.025, 0.05)
HITS_SHARE_PER_POINT = 0.1  # of vanilla's Hits@50, which each point of the budget may cost
FOR_FEW_PARAMETERS = PlusWeights(recall_anchors=512)


@dataclass(frozen=True, eq=False)
class Links:
    name: ClassVar[str] = "link"
    level: ClassVar[str] = "link"
    tested_on: ClassVar[str] = "held-out links"
    measures: ClassVar[tuple[str, ...]] = ("auc", "accuracy", "hits")
    simple_alternatives: ClassVar[tuple[str, ...]] = ("degrees", "allocation", "untrained")
    alternatives_need_vanilla: ClassVar[bool] = False
    weight_decay: ClassVar[float] = 0.0
    classes: ClassVar[tuple[str, ...]] = ()
    width: ClassVar[int] = 0
    fairness_name: ClassVar[str] = "{metric}"

    adjacency: sp.csr_array  # the training edges alone
    edges: dict[str, np.ndarray]  # held-out pairs [m, 2], for "validation" and "test"
    non_edges: dict[str, np.ndarray]
    measure: str = "auc"
    counts_repeats: bool = False  # whether a pair that is linked already can be predicted again
    loss_scale: float = 1.0
    ranks_edges: bool = False  # whether the loss is `EdgeRankingLoss`
    is_quick: bool = False
    initial_gamma: float = 0.002  # The link loss is easily overpowered.
    present: np.ndarray | None = None  # in a padded graph, the nodes that are real
    capacity: int = 0  # and the number of directed edges that it is padded to

    @classmethod
    def of_people(
        cls, labels: Any, given: Any, adjacency: Any, rng: Any, measure: str | None, meaning: Any
    ) -> tuple["Links", list[str]]:
        task = split_links(adjacency, rng, measure or "auc")
        held_out = " and ".join(f"{len(pairs):,} {part}" for part, pairs in task.edges.items())
        return task, [f"With no `label`, the task is links. Held out {held_out} edges."]

    @classmethod
    def of_dataset(
        cls, labels: Any, shares: Any, adjacency: Any, rng: np.random.Generator, measure: str | None
    ) -> "Links":
        return split_links(adjacency, rng, measure or "auc")

    @staticmethod
    def prediction_columns(outputs: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
        return {f"embedding_{place}": column for place, column in enumerate(outputs.T)}

    def split(self) -> dict[str, np.ndarray]:
        return {
            "train_edges": np.column_stack(sp.triu(self.adjacency).nonzero()),
            **{f"{part}_edges": pairs for part, pairs in self.edges.items()},
            **{f"{part}_non_edges": pairs for part, pairs in self.non_edges.items()},
        }

    def nodes(self, part: str) -> None:
        return None

    def visible(self, adjacency: sp.csr_array) -> sp.csr_array:
        return self.adjacency

    def suiting(self, backbone: str) -> "Links":
        if backbone != "peer":
            return self
        return replace(self, ranks_edges=True, is_quick=True, initial_gamma=0.02)

    def loss(self) -> Loss:
        return self._loss

    @cached_property
    def _loss(self) -> LinkLoss | EdgeRankingLoss:
        if self.ranks_edges:
            return EdgeRankingLoss.from_adjacency(self.adjacency, self._size, self.capacity)
        return LinkLoss.from_adjacency(
            self.adjacency, scale=self.loss_scale, present=self.present, capacity=self.capacity
        )

    @property
    def _size(self) -> int:
        return self.adjacency.shape[0] if self.present is None else int(self.present.sum())

    @property
    def _known(self) -> sp.csr_array | None:
        return None if self.counts_repeats else self.adjacency

    def hits(self, outputs: Any, part: str) -> Utility:
        real = outputs if self.present is None else outputs[: self._size]
        return recommendations.hits(real, self.edges[part], self._known)

    def utility(self, outputs: Any, part: str) -> Utility:
        if self.measure == "hits":
            return self.hits(outputs, part)
        pairs = np.vstack([self.edges[part], self.non_edges[part]])
        scores = recommendations.link_scores(outputs, pairs)
        is_edge = np.arange(len(pairs)) < len(self.edges[part])
        if self.measure == "accuracy":
            # Half of the pairs are edges, and scores after a ReLU are never below 0.
            return Utility.mean_of((scores > np.median(scores)) == is_edge)
        return auc(scores, is_edge)

    def plus_term(self, scope: Scope, metric: Metric) -> Loss:
        if self.ranks_edges:
            return WithoutCommonPart(PlusTerm(scope, metric, FOR_FEW_PARAMETERS))
        return PlusTerm(scope, metric)

    def judge(self, scope: Scope, metric: Metric) -> Judge:
        return make_judge(scope, None, metric)

    def attempts(
        self, term: Loss, scope: Scope, judged: Scope, vanilla: Reference
    ) -> list[Attempt]:
        if self.ranks_edges:
            # Popularity alone holds AUC up while the recommendations get worse, so the budget
            # covers Hits@50 too.
            kept = 1 - HITS_SHARE_PER_POINT * vanilla.max_utility_drop
            floor = kept * self.hits(vanilla.outputs, "validation").value

            def keeps_hits(outputs: np.ndarray) -> bool:
                return self.hits(outputs, "validation").value >= floor

            return [Attempt(self.loss(), term, accepts=keeps_hits)]
        # Where utility peaks early, more training loses it even without a fairness term. The
        # second attempt holds on to vanilla's scores instead.
        present = np.arange(len(vanilla.outputs)) < self._size
        held = KeptScoresLoss(*jax.device_put((vanilla.outputs, present)))
        return [Attempt(self.loss(), term), Attempt(held, term)]

    def calibration(self, outputs: np.ndarray) -> Calibration:
        if not self.ranks_edges:
            return Calibration()
        # The loss fixed only the order of the scores. As they are, all would round to 1.
        pairs = np.vstack([self.edges["validation"], self.non_edges["validation"]])
        scores = recommendations.link_scores(outputs, pairs)
        scale = 2 / (scores.std() or 1)
        return Calibration(float(scale**0.5), float(-scale * np.median(scores)))

    def figures(self, outputs: Any, scope: Scope) -> dict[str, float]:
        overlaps = recommendations.partner_overlap(outputs, *peer_lists(scope), self._known)
        names = "partner_overlap", "random_partner_overlap"
        return {"hits": self.hits(outputs, "test").value, **dict(zip(names, overlaps, strict=True))}

    def alternatives(
        self, vanilla: Any, scope: Scope, view: OracleView, max_utility_drop: float
    ) -> dict[str, Any]:
        def utility(embeddings: np.ndarray) -> float:
            return self.utility(embeddings, "validation").value

        found = {
            "degrees": link_alternatives.degree_product(self.adjacency),
            "allocation": link_alternatives.allocation(self.adjacency),
        }
        if view.features is not None and view.features.shape[1] > MAX_ORACLE_COLUMNS:
            return found
        untrained = link_alternatives.untrained(view.coordinates, utility, max_utility_drop)
        return found | {"untrained": untrained}

    def outcomes(self, outputs: np.ndarray) -> Predictions:
        utility = UtilityFigures(
            f"On {len(self.edges['test']):,} held-out edges and as many unlinked pairs.",
            {self.measure: self.utility(outputs, "test").value},
            {} if self.measure == "hits" else {self.measure: 0.5},
        )
        return Predictions(outputs, "embedding", utility=utility)


def split_links(
    adjacency: sp.csr_array,
    rng: np.random.Generator,
    measure: str = "auc",
    shares: tuple[float, float, float] = SHARES,
) -> Links:
    """Hold out edges of a symmetric `adjacency`, each with one non-edge."""
    size = adjacency.shape[0]
    upper = sp.triu(adjacency, k=1, format="coo")
    pairs = np.column_stack([upper.row, upper.col])
    _count_non_edges(size, len(pairs), 1)
    parts = split_indices(len(pairs), shares, rng, "edges")
    train, validation, test = parts.values()
    non_edges = sample_non_edges(pairs, size, len(validation) + len(test), rng)
    return Links(
        undirected(pairs[train], size, upper.data[train]),
        {"validation": pairs[validation], "test": pairs[test]},
        {"validation": non_edges[: len(validation)], "test": non_edges[len(validation) :]},
        measure,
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
