"""A finished repair: the new outputs, how far they moved, and their audit against the old."""

import os
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from redress_jax.analysis.moves import relative_change
from redress_jax.data.outputs import Outputs, write_outputs
from redress_jax.workflows.audit_result import AuditResult

OUTLIER_FACTOR = 5


class RepairResult:
    """What `repair` returns. Printing it says how far the outputs moved, and to what effect.

    Attributes:
      outputs: float64, in the order of the given rows: [n] for one score, and otherwise [n, d].
      change: the share that they moved by, which is at most `max_change`.
      largest_move: the largest absolute change of a single number.
      report: their audit, with the given outputs as `before`.
    """

    def __init__(
        self,
        given: Outputs,
        values: np.ndarray,
        predictions: np.ndarray | None,
        report: AuditResult,
        notes: Sequence[str],
    ) -> None:
        self._given, self._predictions, self._notes = given, predictions, notes
        self._values = values[:, 0] if values.shape[1] == 1 else values
        self.outputs = self._values[given.people]
        self.change = relative_change(given.values, values)
        self.largest_move = float(np.abs(values - given.values).max())
        self.report = report

    @cached_property
    def table(self) -> pd.DataFrame:
        """The given rows and columns, with the repaired outputs in place."""
        return self._given.to_frame(self._values, self._predictions)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `table` as CSV, TSV or Parquet, or the values in the people's order as .npy."""
        write_outputs(path, self._given, self._values, self._predictions)

    def __repr__(self) -> str:
        return "\n".join([*self._notes, str(self.report)])


def describe_move(given: Outputs, values: np.ndarray, max_change: float) -> list[str]:
    moves = values - given.values
    person, column = np.unravel_index(np.abs(moves).argmax(), moves.shape)
    old, new = given.values[person, column], values[person, column]
    # Enough digits to show the move, even beside a large offset.
    digits = 3 + int(np.log10(max(abs(old), abs(new)) / abs(new - old)).clip(0, 14))
    who = f"{given.ids.column or 'row'} {given.ids.texts[int(person)].as_py()}"
    return [
        f"Moved the outputs by {100 * relative_change(given.values, values):.3g}% of their spread, "
        f"of at most {100 * max_change:.3g}%. The largest single move is {new - old:+.3g}: "
        f"{given.columns[column]!r} of {who} went from {old:.{digits}g} to {new:.{digits}g}.",
        "Each result depends on who else is in the file. Repair again when people are added or "
        "removed, and expect the others' outputs to change too.",
    ]


def outlier_warnings(given: Outputs, values: np.ndarray, max_change: float) -> list[str]:
    """A few extreme outputs inflate the spread, and so what everybody else may move."""
    typical = np.median(np.abs(given.values - np.median(given.values, axis=0)).sum(axis=1))
    moved = np.median(np.abs(values - given.values).sum(axis=1))
    if given.kind == "probabilities" or not 0 < OUTLIER_FACTOR * max_change * typical < moved:
        return []
    return [
        "A few extreme outputs make up most of the spread, so the typical person moved "
        f"by {moved / typical:,.0%} of the typical distance from the median. If those are codes "
        "for a missing value, remove them; otherwise consider a smaller --max-change."
    ]
