"""A finished training run: the model, its predictions and its report."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from redress_jax.api.audit_result import AuditResult, write_audit_files
from redress_jax.files import model_folder
from redress_jax.models.stored import StoredModel
from redress_jax.tables.writing import write_table


@dataclass(frozen=True, eq=False)
class TrainResult:
    """What `train` returns. Printing it gives `text`, and a notebook shows the report.

    Attributes:
      params: the Flax parameters of the model that was kept.
      vanilla_params: those of the vanilla model that the budget was held against.
      trace: a row per checkpoint, vanilla's first: `epoch`, `gamma`, the validation `utility` and
        `fairness`, the standard `error` of the change in utility, whether a guard `refused` it,
        and whether it was `chosen`.
      training: the settings and what was chosen, as model.json stores them.
      predictions: what `predict` gives for the training data.
      report: the audit of the model against vanilla.
      text: what was chosen, and how it did on the test data.
      model: for `predict`; its fields are internal.
    """

    params: Any
    vanilla_params: Any
    trace: pd.DataFrame
    training: dict[str, Any]
    predictions: pd.DataFrame
    report: AuditResult
    text: str
    model: StoredModel

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model folder. An earlier model there stays whole until this one is."""

        def write_reports(staged: Path) -> None:
            write_audit_files(self.report, staged)
            write_table(staged / "predictions.csv", self.predictions)

        content = {**self.model.to_json(), "training": self.training}
        model_folder.write(Path(folder), content, self.model.weights(), write_reports)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.report._repr_html_()
