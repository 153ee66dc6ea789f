"""The decisions of a network in training: their guard for groups, and the rule that is stored."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from redress_jax.auditing.groups import MIN_GROUP_SIZE
from redress_jax.auditing.predictions import DecisionRule, Predictions, interpret, true_decisions
from redress_jax.errors import InputError
from redress_jax.fit.group_gaps import GroupGaps
from redress_jax.fit.task import Task
from redress_jax.inputs.people import People
from redress_jax.models.decision import Decision
from redress_jax.report.training import decision_statements, gap_statement


@dataclass(frozen=True, eq=False)
class Decider:
    people: People
    task: Task
    meaning: DecisionRule
    max_group_widening: float | None

    def among(self, rows: np.ndarray, task: Task) -> "Decider":
        """For the task of a batch, of which only `guard` is asked."""
        labels, *groups = (
            replace(column, codes=column.codes[rows])
            for column in (self.people.labels, *self.people.group_columns)
            if column is not None
        )
        people = replace(self.people, labels=labels, group_columns=tuple(groups))
        return replace(self, people=people, task=task)

    def guard(self, vanilla: np.ndarray) -> Callable[[np.ndarray], bool]:
        if (points := self.max_group_widening) is None:
            return lambda outputs: True
        gaps = self._gaps(vanilla, "validation")
        if not gaps.gaps(gaps.before):
            raise InputError(
                f"`max_group_widening` needs two groups with {MIN_GROUP_SIZE} validation people."
            )
        return lambda new: gaps.widen_at_most(points, _decisions(self._outcomes(new, "validation")))

    def decision(self, outputs: np.ndarray) -> Decision | None:
        if not self.meaning.moves_cut:
            return None
        return Decision.of(self._outcomes(outputs, "validation"), self.task.classes)

    def statements(self, fair: np.ndarray, vanilla: np.ndarray) -> list[str]:
        parts = () if self.max_group_widening is None else ("validation", "test")
        found = [
            gap_statement(self._gaps(vanilla, p).gaps(_decisions(self._outcomes(fair, p))), p)
            for p in parts
        ]
        return found + decision_statements(self.decision(fair), self.meaning.top_share)

    def _outcomes(self, outputs: np.ndarray, part: str) -> Predictions:
        read = interpret(self.task.outcomes(outputs), None, self.meaning, self.people.labels).after
        return replace(read, values=read.values[self.task.nodes(part)])

    def _gaps(self, vanilla: np.ndarray, part: str) -> GroupGaps:
        labels, rows = self.people.labels, self.task.nodes(part)
        assert labels is not None and rows is not None
        outcomes = self._outcomes(vanilla, part)
        before, deserved = _decisions(outcomes), np.full((len(rows), 1), np.nan)
        if (truth := true_decisions(outcomes, labels.codes[rows], labels.names)) is not None:
            wanted = np.arange(before.shape[1]) if outcomes.score is None else 1
            deserved = np.where(truth[:, None] < 0, np.nan, truth[:, None] == wanted)
        return GroupGaps(self.people.subset(rows).group_columns, before, deserved)


def _decisions(outcomes: Predictions) -> np.ndarray:
    assert outcomes.decisions is not None
    wanted = np.arange(outcomes.values.shape[1]) if outcomes.score is None else 1
    return outcomes.decisions[:, None] == wanted
