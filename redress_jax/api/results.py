"""What `train` and `repair` return: results that can be read, printed and saved."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.api.audit_result import AuditResult
from redress_jax.api.models.model import Model
from redress_jax.files.outputs.table import OutputTable
from redress_jax.files.outputs.writing import write_outputs
from redress_jax.files.storage.claims import check_writes
from redress_jax.files.storage.records_folder import PREDICTIONS, replacing_records
from redress_jax.files.tables.writing import write_table


@dataclass(frozen=True, eq=False)
class TrainResult:
    """What `train` returns. Printing it gives `text`, and a notebook shows the report.

    Attributes:
      params: the Flax parameters of the model that was kept; on a table, a dict of arrays; for a
        ranker, its settings.
      vanilla_params: those of the vanilla model that the budget was held against.
      trace: a row per checkpoint, vanilla's first: `epoch`, `gamma`, the validation `utility` and
        `fairness`, the standard `error` of the change in utility, whether a bound `refused` it,
        and whether it was `chosen`.
      training: the settings and what was chosen, as model.json stores them.
      report: the audit of the model against vanilla.
      text: what was chosen, and how it did on the test data.
      model: for `predict`; its fields are internal.
    """

    params: Any
    vanilla_params: Any
    trace: pd.DataFrame
    training: dict[str, Any]
    _make_predictions: Callable[[], pd.DataFrame]
    report: AuditResult
    text: str
    model: Model

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """What `predict` gives for the training data. A ranker makes its lists on first use."""
        return self._make_predictions()

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model folder, which lists nobody. An earlier one stays whole until this is."""
        check_writes(self.report._inputs, model=folder)
        self.model.save(Path(folder), self.training, self.report.write_report)

    def save_records(self, folder: str | os.PathLike[str]) -> None:
        """Write predictions.csv, nodes.csv, cases.csv and people.html, for their owner alone."""
        _save_records(Path(folder), self.report, self.predictions)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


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
    model: Model | None = None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `table` as CSV, TSV or Parquet, or the values in the people's order as .npy."""
        check_writes(self.report._inputs, file=path)
        write_outputs(path, self.given, self.table, self.outputs[np.argsort(self.given.people)])

    def save_records(self, folder: str | os.PathLike[str]) -> None:
        """Write `table` as predictions.csv, and the report's files on people, as `train` does."""
        _save_records(Path(folder), self.report, self.table)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def _save_records(folder: Path, report: AuditResult, predictions: pd.DataFrame) -> None:
    check_writes(report._inputs, records=folder)
    with replacing_records(folder) as staged:
        report.write_records(staged)
        write_table(staged / PREDICTIONS, predictions, is_private=True)
