"""The decisions of a network in training: their guard for groups, and the rule that is stored."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from redress_jax.analysis.meaning import Meaning, interpret
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.fit.task import Task
from redress_jax.inputs.people import People
from redress_jax.models.decision import Decision
from redress_jax.report.training import decision_statements
from redress_jax.tasks.group_gaps import GroupGaps


@dataclass(frozen=True, eq=False)
class Decider:
    people: People
    task: Task
    meaning: Meaning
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
        return lambda new: gaps.widen_at_most(points, self._outcomes(new, "validation").values)

    def decision(self, outputs: np.ndarray) -> Decision | None:
        if not self.meaning.moves_cut:
            return None
        return Decision.of(self._outcomes(outputs, "validation"), self.task.classes)

    def statements(self, fair: np.ndarray, vanilla: np.ndarray) -> list[str]:
        parts = () if self.max_group_widening is None else ("validation", "test")
        found = [self._gaps(vanilla, p).statement(self._outcomes(fair, p).values, p) for p in parts]
        return found + decision_statements(self.decision(fair), self.meaning.top_share)

    def _outcomes(self, outputs: np.ndarray, part: str) -> Outcomes:
        read = interpret(self.task.outcomes(outputs), None, self.meaning, self.people.labels).after
        return replace(read, values=read.values[self.task.nodes(part)])

    def _gaps(self, vanilla: np.ndarray, part: str) -> GroupGaps:
        labels, rows = self.people.labels, self.task.nodes(part)
        assert labels is not None and rows is not None
        return GroupGaps(self._outcomes(vanilla, part), labels, self.people.group_columns, rows)
