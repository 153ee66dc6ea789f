"""What the tasks on labelled people have in common."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from redress_jax.errors import InputError
from redress_jax.fit.terms import Scope
from redress_jax.metrics.utility import Utility
from redress_jax.models.oracle_view import OracleView
from redress_jax.models.stored import Calibration
from redress_jax.tasks.agreement import SMOOTHING_STRENGTHS, smoothed


@dataclass(frozen=True, eq=False)
class LabelledTask:
    level: ClassVar[str] = "node"
    tested_on: ClassVar[str] = "the test people"
    simple_alternatives: ClassVar[tuple[str, ...]] = ("smooth",)
    alternatives_need_vanilla: ClassVar[bool] = True
    is_quick: ClassVar[bool] = False
    weight_decay: ClassVar[float] = 5e-6
    initial_gamma: ClassVar[float] = 0.1

    labels: np.ndarray  # [n] codes, or -1 for none; read only for the nodes of a part
    parts: dict[str, np.ndarray] = field(repr=False)
    # A calibration that does not depend on the outputs, or on who is in a batch.
    fixed: Calibration | None = field(default=None, kw_only=True)

    @property
    def targets(self) -> np.ndarray:
        """What models learn to predict."""
        return self.labels

    def split(self) -> dict[str, np.ndarray]:
        return {f"{part}_nodes": nodes for part, nodes in self.parts.items()}

    def nodes(self, part: str) -> np.ndarray:
        return self.parts[part]

    def labelled(self, part: str) -> np.ndarray:
        if not len(nodes := self.parts[part][self.labels[self.parts[part]] >= 0]):
            raise InputError(f"Nobody in the {part} split has a label.")
        return nodes

    def among(self, rows: np.ndarray, parts: dict[str, np.ndarray]) -> Self:
        """The task of these people alone, with `parts` as places among them."""
        return replace(self, labels=self.labels[rows], parts=parts)

    def visible(self, adjacency: Any) -> Any:
        return adjacency

    def suiting(self, backbone: str) -> Self:
        return self

    def utility(self, outputs: np.ndarray, part: str) -> Utility:
        raise NotImplementedError

    def calibration(self, outputs: Any) -> Calibration:
        assert self.fixed is not None
        return self.fixed

    def alternatives(
        self, vanilla: Any, scope: Scope, view: OracleView, max_utility_drop: float
    ) -> dict[str, Any]:
        """Vanilla's outputs, smoothed over peers as strongly as the budget allows."""
        floor = self.utility(vanilla, "validation").value - max_utility_drop / 100
        for strength in SMOOTHING_STRENGTHS:
            outputs = smoothed(vanilla, scope, strength)
            if self.utility(outputs, "validation").value >= floor:
                return {"smooth": outputs}
        return {"smooth": vanilla}
