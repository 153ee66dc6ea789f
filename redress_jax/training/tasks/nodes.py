"""What the tasks with a label for each node have in common."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from redress_jax.errors import InputError
from redress_jax.training.task import Calibration, Task


@dataclass(frozen=True, eq=False)
class NodeTask(Task):
    labels: np.ndarray  # [n] codes, or -1 for none; read only for the nodes of a part
    targets: np.ndarray  # [n]: what a model learns to predict
    parts: dict[str, np.ndarray] = field(repr=False)
    measure: str
    classes: tuple[str, ...] = ()
    # A calibration that does not depend on the outputs, or on who is in a batch.
    fixed: Calibration | None = None

    def labelled(self, part: str) -> np.ndarray:
        everybody = self.parts[part]
        nodes = everybody[self.labels[everybody] >= 0]
        if not len(nodes):
            raise InputError(f"Nobody in the {part} split has a label.")
        return nodes

    def among(self, rows: np.ndarray, parts: dict[str, np.ndarray]) -> Self:
        """The task of these people alone, with `parts` as places among them."""
        return replace(self, labels=self.labels[rows], targets=self.targets[rows], parts=parts)
