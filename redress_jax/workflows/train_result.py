"""A finished training run: the model, its predictions, and the report against vanilla."""

import os
from abc import ABC, abstractmethod
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.analysis.outcomes import Outcomes, Utility
from redress_jax.analysis.peers import NoPeersError, Scope
from redress_jax.data import model_folder
from redress_jax.data.writing import write_table
from redress_jax.learning.budget import Search, explain
from redress_jax.learning.link_task import LinkTask
from redress_jax.learning.train import Problem, predict
from redress_jax.report.audit_page import PageOptions, Section
from redress_jax.report.plots import png, trade_off
from redress_jax.workflows.audit import audit_people
from redress_jax.workflows.audit_result import AuditResult
from redress_jax.workflows.fitting import Settings
from redress_jax.workflows.model import Model, probabilities
from redress_jax.workflows.similarity import Similarity
from redress_jax.workflows.train_inputs import TrainInputs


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


class StaticResult(TrainResult):
    """The result on one graph, tested on held-out people or edges."""

    def __init__(self, inputs: TrainInputs, problem: Problem, search: Search) -> None:
        settings = inputs.settings
        model = Model(
            settings.backbone, problem.model, search.fairest, inputs.classes, inputs.recipe
        )
        super().__init__(model, settings, search, inputs.task.measure, inputs.similarity)
        self._inputs, self._problem = inputs, problem

    @cached_property
    def predictions(self) -> pd.DataFrame:
        people = self._inputs.people
        return self._model.apply(people.ids, people.features, self._inputs.adjacency)

    @cached_property
    def report(self) -> AuditResult:
        inputs, search = self._inputs, self._search
        settings, task, is_vanilla = inputs.settings, inputs.task, self._is_vanilla
        sections = (
            [] if is_vanilla else [Section("What training chose", self._choice(), self._plot())]
        )
        page = PageOptions(
            "Training report",
            f"{settings.method} with the {settings.backbone} backbone, "
            + ("on held-out links" if isinstance(task, LinkTask) else "on the test people"),
            "Vanilla",
            "Fair model",
            sections,
        )
        audit = partial(
            audit_people,
            inputs.people,
            inputs.similarity,
            self._outcomes(search.fairest),
            None if is_vanilla else self._outcomes(search.vanilla),
            scope=Scope(settings.k, seed=settings.seed),
        )
        try:
            return audit(
                among=None if isinstance(task, LinkTask) else task.parts["test"], page=page
            )
        except NoPeersError:
            note = "No test person has a peer, so this covers everybody, training people included."
            return audit(page=replace(page, subtitle=note))

    def _choice(self) -> list[str]:
        if self._is_vanilla:
            return [f"Trained for utility alone, and kept epoch {self._search.vanilla_epoch}."]
        return explain(self._search, self._settings.max_utility_drop / 100)

    def _outcomes(self, params: Any) -> Outcomes:
        inputs, outputs = self._inputs, np.asarray(predict(self._problem, params))
        if not isinstance(task := inputs.task, LinkTask):
            return Outcomes(
                probabilities(outputs), "probabilities", inputs.classes, None, inputs.favourable
            )
        utility = Utility(
            f"On {len(task.edges['test']):,} held-out edges and as many unlinked pairs.",
            {task.measure: task.utility(outputs, "test").value},
            {task.measure: 0.5},
        )
        return Outcomes(outputs, "embedding", utility=utility)

    def _plot(self) -> bytes:
        inputs = self._inputs
        fairness = f"NDCG@{inputs.scope.length}" + " of the probabilities" * bool(inputs.classes)
        budget = inputs.settings.max_utility_drop / 100
        return png(trade_off(self._search, budget, inputs.task.measure, fairness))
