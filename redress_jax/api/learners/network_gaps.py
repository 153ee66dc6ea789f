"""The gaps between groups in a network's decisions: held during training, and then stated.

A bound has two parts. A check on the validation people rules a checkpoint out, and a term on soft
decisions steers training away from that.
"""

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
    calibrated = task.calibration(outputs).apply(outputs)
    values = to_predictions(task.kind, calibrated)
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

        def holds(outputs: np.ndarray) -> bool:
            decided = _decided(self._read(outputs))
            return checked.widen_at_most(points, decided[validation])

        return [Bound.passing(holds, self._term(vanilla, read, gaps, points))]

    def _term(
        self, vanilla: np.ndarray, read: Predictions, gaps: GroupGaps, points: float
    ) -> Sum | None:
        # If the score is for the first of two classes, its decision goes with low outputs.
        is_reversed = read.score is not None and read.score_column == 0
        columns = decision_codes(read)
        if is_reversed:
            columns = 1 - columns
        is_high = gaps.before[:, 0] != is_reversed
        soften = SoftDecisions.of(vanilla, is_high)
        soft = soften.on_host(vanilla)[:, columns]
        expected = soft if read.is_regression else read.values[:, columns]

        # The validation people are checked, and everybody else must not pay for them.
        everybody = np.arange(len(vanilla))
        terms = []
        for rows in (everybody, self.task.parts["validation"]):
            widening = widening_term(gaps.among(rows), soft[rows], expected[rows], points)
            if widening is None:
                continue
            term = OnDecisions(
                widening=widening,
                soften=soften,
                rows=jax.device_put(np.int32(rows)),
                columns=jax.device_put(np.int32(columns)),
            )
            terms.append(term)
        return Sum(tuple(terms)) if terms else None

    def among(self, rows: np.ndarray, task: Task) -> "NetworkGaps":
        """For a batch of these people, which has a `task` of its own."""
        return replace(self, task=task, groups=[each.among(rows) for each in self.groups])

    def statements(self, fair: np.ndarray, vanilla: np.ndarray) -> list[str]:
        if not self._applies:
            return []
        parts = ("validation", "test")
        before = self._gaps(self._read(vanilla), parts)
        after = _decided(self._read(fair))
        statements = []
        for part in parts:
            rows = self.task.parts[part]
            gaps = before.among(rows).gaps(after[rows])
            statements.append(gap_statement(gaps, part))
        return statements

    def predictions(self, outputs: np.ndarray, part: str) -> Predictions:
        read = self.rule.apply(as_predictions(self.task, outputs))
        return replace(read, values=read.values[self.task.parts[part]])

    def _read(self, outputs: np.ndarray) -> Predictions:
        """Everybody's, at the threshold that will be stored: a top share's is the validation's."""
        read = self.rule.apply(as_predictions(self.task, outputs))
        validation = self.task.parts["validation"]
        if self.rule.top_share is None or not len(validation):
            return read
        validated = replace(read, values=read.values[validation])
        return replace(read, threshold=validated.cut)

    def _gaps(self, read: Predictions, labelled: Iterable[str]) -> GroupGaps:
        """Of everybody, with the labels of the `labelled` parts alone."""
        assert isinstance(self.task, NodeTask)
        labels = np.full(len(read.values), -1)
        for part in labelled:
            rows = self.task.parts[part]
            labels[rows] = self.task.labels[rows]
        truth = true_decisions(read, labels, self.task.classes)
        truth = np.full(len(labels), -1) if truth is None else truth
        deserved = deserved_decisions(truth, decision_codes(read))
        return GroupGaps(self.groups, _decided(read), deserved)


def _decided(read: Predictions) -> np.ndarray:
    assert read.decisions is not None
    return read.decisions[:, None] == decision_codes(read)
