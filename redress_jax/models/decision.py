"""How a stored model turns outputs into decisions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from redress_jax.auditing.predictions import Predictions
from redress_jax.data.outputs import PREDICTION


class Decision(NamedTuple):
    heading: str
    names: Sequence[str]  # below the threshold and from it up; without one, of each column
    threshold: float | None = None
    column: int = -1  # of the score

    @staticmethod
    def of(outcomes: Predictions, classes: Sequence[str]) -> "Decision | None":
        """The one that these people got. A top share becomes their threshold, for everybody."""
        if outcomes.score is None:
            names = outcomes.classes or classes
            return Decision(PREDICTION, names) if len(names) == outcomes.values.shape[1] else None
        if outcomes.cut is None:
            return None
        if len(classes) != 2:
            return Decision("decision", ("0", "1"), outcomes.cut, outcomes.score_column)
        names = classes[::-1] if outcomes.score_class == classes[0] else classes
        return Decision(PREDICTION, names, outcomes.cut, outcomes.score_column)

    def columns(self, values: np.ndarray) -> dict[str, np.ndarray]:
        if self.threshold is None:
            codes = values.argmax(axis=1)
        else:
            codes = (values[:, self.column] >= self.threshold).astype(int)
        return {self.heading: np.array(self.names, dtype=object)[codes]}


def at_stored_cut(outcomes: Predictions, decision: Decision | None) -> Predictions:
    """So that a report on a top share describes the decisions that the model really makes."""
    if decision is None or decision.threshold is None:
        return outcomes
    return replace(outcomes, threshold=decision.threshold)
