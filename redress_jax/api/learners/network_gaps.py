"""The gaps between groups in a network's decisions: held during training, and then stated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
from jax import Array

from redress_jax.api.models.model import to_predictions
from redress_jax.errors import InputError
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.group_gaps import (
    MAX_WIDENING,
    MIN_GROUP_SIZE,
    GroupGaps,
    decision_codes,
    deserved_decisions,
)
from redress_jax.metrics.predictions import DecisionRule, Predictions, true_decisions
from redress_jax.metrics.utility import UtilityFigures
from redress_jax.report.training import gap_statement
from redress_jax.training.budget import Bound
from redress_jax.training.fairness.decisions import SoftDecisions
from redress_jax.training.fairness.widening import WideningTerm, widening_term
from redress_jax.training.task import Task
from redress_jax.training.tasks.links import LinkPrediction
from redress_jax.training.tasks.nodes import NodeTask
from redress_jax.training.terms import Sum


def as_predictions(task: Task, outputs: np.ndarray) -> Predictions:
    """As a report reads them. No label can measure embeddings, so they bring their own utility."""
    if isinstance(task, LinkPrediction):
        return Predictions(
            outputs, task.kind, utility=_link_utility(task, outputs), known=task.adjacency
        )
    values = to_predictions(task.kind, task.calibration(outputs).apply(outputs))
    return Predictions(values, task.kind, task.classes or None, is_regression=task.kind == "score")


def _link_utility(task: LinkPrediction, embeddings: np.ndarray) -> UtilityFigures:
    return UtilityFigures(
        f"On {len(task.edges['test']):,} held-out edges and as many unlinked pairs.",
        {task.measure: task.utility(embeddings, "test").value},
        {} if task.measure == "hits" else {task.measure: 0.5},
    )


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OnDecisions:
    """`widening` on some people's soft decisions, in the `columns` whose rates are compared."""

    widening: WideningTerm
    soften: SoftDecisions
    rows: Array
    columns: Array

    def __call__(self, outputs: Array, key: Array) -> Array:
        return self.widening(self.soften(outputs[self.rows])[:, self.columns])


@dataclass(frozen=True, eq=False)
class NetworkGaps:
    task: Task
    groups: Sequence[Categories]
    rule: DecisionRule
    max_widening: float | None  # None for the default, which applies wherever it can

    @property
    def _applies(self) -> bool:
        has_decisions = bool(self.task.classes) or self.rule.moves_cut
        return bool(self.groups) and has_decisions

    def bounds(self, vanilla: np.ndarray) -> list[Bound]:
        if not self._applies:
            return []
        points = MAX_WIDENING if self.max_widening is None else self.max_widening
        read = self._read(vanilla)
        validation = self.task.parts["validation"]
        gaps = self._gaps(read, ("train", "validation"))
        checked = gaps.among(validation)
        if self.max_widening is not None and len(validation) and not checked.gaps(checked.before):
            raise InputError(
                f"`max_group_widening` needs two groups with {MIN_GROUP_SIZE} validation people."
            )
        # If the score is for the first of two classes, its decision goes with low outputs.
        is_reversed = read.score is not None and read.score_column == 0
        columns = 1 - decision_codes(read) if is_reversed else decision_codes(read)
        soften = SoftDecisions.of(vanilla, gaps.before[:, 0] != is_reversed)
        soft = soften.on_host(vanilla)[:, columns]
        expected = soft if read.is_regression else read.values[:, columns]
        # The validation people are checked, and everybody else must not pay for them.
        terms = []
        for rows in (np.arange(len(vanilla)), validation):
            widening = widening_term(gaps.among(rows), soft[rows], expected[rows], points)
            if widening is not None:
                places = jax.device_put(np.int32(rows))
                terms.append(
                    OnDecisions(widening, soften, places, jax.device_put(np.int32(columns)))
                )

        def holds(outputs: np.ndarray) -> bool:
            return checked.widen_at_most(points, _decided(self._read(outputs))[validation])

        return [Bound.passing(holds, Sum(tuple(terms)) if terms else None)]

    def among(self, rows: np.ndarray, task: Task) -> "NetworkGaps":
        """For a batch of these people, which has a `task` of its own."""
        return replace(self, task=task, groups=[each.among(rows) for each in self.groups])

    def statements(self, fair: np.ndarray, vanilla: np.ndarray) -> list[str]:
        if not self._applies:
            return []
        parts = {part: self.task.parts[part] for part in ("validation", "test")}
        gaps = self._gaps(self._read(vanilla), parts)
        after = _decided(self._read(fair))
        return [
            gap_statement(gaps.among(rows).gaps(after[rows]), part) for part, rows in parts.items()
        ]

    def predictions(self, outputs: np.ndarray, part: str) -> Predictions:
        read = self.rule.apply(as_predictions(self.task, outputs))
        return replace(read, values=read.values[self.task.parts[part]])

    def _read(self, outputs: np.ndarray) -> Predictions:
        """Everybody's, at the threshold that will be stored: a top share's is the validation's."""
        read = self.rule.apply(as_predictions(self.task, outputs))
        validation = self.task.parts["validation"]
        if self.rule.top_share is None or not len(validation):
            return read
        return replace(read, threshold=replace(read, values=read.values[validation]).cut)

    def _gaps(self, read: Predictions, labelled: Iterable[str]) -> GroupGaps:
        """Of everybody, with the labels of the `labelled` parts alone."""
        assert isinstance(self.task, NodeTask)
        labels = np.full(len(read.values), -1)
        for part in labelled:
            labels[self.task.parts[part]] = self.task.labels[self.task.parts[part]]
        truth = true_decisions(read, labels, self.task.classes)
        truth = np.full(len(labels), -1) if truth is None else truth
        deserved = deserved_decisions(truth, decision_codes(read))
        return GroupGaps(self.groups, _decided(read), deserved)


def _decided(read: Predictions) -> np.ndarray:
    assert read.decisions is not None
    return read.decisions[:, None] == decision_codes(read)
