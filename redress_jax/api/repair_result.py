"""A finished repair: the new outputs, how far they moved, and their audit against the old."""

import os
from dataclasses import dataclass

import numpy as np
import pandas as pd

from redress_jax.api.audit_result import AuditResult
from redress_jax.data.outputs import OutputTable, write_outputs
from redress_jax.models.table_model import TableModel


@dataclass(frozen=True, eq=False)
class RepairResult:
    """What `repair` returns. Printing it gives `text`, and a notebook shows the report.

    Attributes:
      outputs: float64, in the order of the given rows: [n] for one score, and otherwise [n, d].
      table: the given rows and columns, with the repaired outputs in place.
      change: the share that they moved by, which without a budget is at most `max_change`.
      largest_move: the largest absolute change of a single number.
      report: their audit, with the given outputs as `before`.
      text: how far the outputs moved, and to what effect.
      given: the layout of the input, for `save`; its fields are internal.
      model: under a utility budget, the fair layer, for `predict`; its fields are internal.
    """

    outputs: np.ndarray
    table: pd.DataFrame
    change: float
    largest_move: float
    report: AuditResult
    text: str
    given: OutputTable
    model: TableModel | None = None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `table` as CSV, TSV or Parquet, or the values in the people's order as .npy."""
        write_outputs(path, self.given, self.table, self.outputs[np.argsort(self.given.people)])

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.report._repr_html_()
