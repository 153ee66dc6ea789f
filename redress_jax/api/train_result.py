"""A finished training run: the model, its predictions and its report."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from redress_jax.api.audit_result import AuditResult, write_audit_files
from redress_jax.data.writing import write_table
from redress_jax.files.model_folder import SCORECARD
from redress_jax.models.storing import AnyModel, save_model
from redress_jax.postprocess.scorecard import Scorecard


@dataclass(frozen=True, eq=False)
class TrainResult:
    """What `train` returns. Printing it gives `text`, and a notebook shows the report.

    Attributes:
      params: the Flax parameters of the model that was kept; for boosting, a dict of arrays.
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
    model: AnyModel

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model folder. An earlier model there stays whole until this one is."""
        save_with_reports(self.model, self.training, self.report, self.predictions, Path(folder))

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def save_with_reports(
    model: AnyModel,
    training: dict[str, Any],
    report: AuditResult,
    table: pd.DataFrame,
    folder: Path,
) -> None:
    def write_reports(staged: Path) -> None:
        write_audit_files(report, staged)
        write_table(staged / "predictions.csv", table)
        if isinstance(layer := getattr(model, "layer", None), Scorecard):
            write_table(staged / SCORECARD, layer.to_frame(model.given or model.classes))

    save_model(model, training, folder, write_reports)
