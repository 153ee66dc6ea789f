"""A finished training run: the model, its predictions and its report."""

import os
from abc import ABC, abstractmethod
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from redress_jax.data import model_folder
from redress_jax.data.writing import write_table
from redress_jax.learning.budget import Search
from redress_jax.workflows.audit_result import AuditResult
from redress_jax.workflows.fitting import Settings
from redress_jax.workflows.model import Model
from redress_jax.workflows.similarity import Similarity


class TrainResult(ABC):
    """What `train` returns. Printing it says what was chosen, and how it did on the test data."""

    def __init__(
        self, model: Model, settings: Settings, search: Search, measure: str, similarity: Similarity
    ) -> None:
        self._model, self._settings, self._search = model, settings, search
        self._measure, self._oracle = measure, similarity.description
        self._is_vanilla = settings.method == "vanilla"

    @cached_property
    @abstractmethod
    def predictions(self) -> pd.DataFrame:
        """The content of predictions.csv: what `predict` gives for the training data."""

    @cached_property
    @abstractmethod
    def report(self) -> AuditResult:
        """The audit of the model against vanilla."""

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model folder. An earlier model there stays whole until this one is."""

        def write_reports(staged: Path) -> None:
            self.report.save(staged)
            write_table(staged / "predictions.csv", self.predictions)

        content = {**self._model.to_json(), "training": self._record()}
        model_folder.write(Path(folder), content, self._model.weights(), write_reports)

    def __repr__(self) -> str:
        return "\n".join([*self._choice(), str(self.report)])

    @abstractmethod
    def _choice(self) -> list[str]:
        """What training chose, in words."""

    def _record(self) -> dict[str, Any]:
        chosen = self._search.checks[self._search.chosen]
        return {
            **asdict(self._settings),
            "utility": self._measure,
            "oracle": self._oracle,
            "vanilla_epochs": self._search.vanilla_epoch,
            "fair_epochs": chosen.epoch,
            "gamma": chosen.gamma,
        }
