"""A finished training run: the model, its predictions, and the report against vanilla."""

import io
import os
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
from redress_jax.report.plots import trade_off
from redress_jax.workflows.audit import audit_people
from redress_jax.workflows.audit_result import AuditResult
from redress_jax.workflows.model import Model, probabilities
from redress_jax.workflows.train_inputs import TrainInputs


class TrainResult:
    """What `train` returns. Printing it says what was chosen, and how it did on the test people."""

    def __init__(self, inputs: TrainInputs, problem: Problem, search: Search) -> None:
        self._inputs, self._problem, self._search = inputs, problem, search
        self._model = Model(
            inputs.settings.backbone, problem.model, search.fairest, inputs.classes, inputs.recipe
        )

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The content of predictions.csv: what `predict` gives for the training data."""
        people = self._inputs.people
        outputs = self._model.outputs(people.features, self._inputs.adjacency)
        return self._model.to_frame(people.ids, outputs)

    @cached_property
    def report(self) -> AuditResult:
        """The audit of the model against vanilla, on the test people."""
        inputs, search = self._inputs, self._search
        settings, task = inputs.settings, inputs.task
        is_vanilla = settings.method == "vanilla"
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

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model folder. An earlier model there stays whole until this one is."""

        def write_reports(staged: Path) -> None:
            self.report.save(staged)
            write_table(staged / "predictions.csv", self.predictions)

        content = {**self._model.to_json(), "training": self._record()}
        model_folder.write(Path(folder), content, self._model.weights(), write_reports)

    def __repr__(self) -> str:
        return "\n".join([*self._choice(), str(self.report)])

    def _choice(self) -> list[str]:
        settings = self._inputs.settings
        if settings.method == "vanilla":
            return [f"Trained for utility alone, and kept epoch {self._search.vanilla_epoch}."]
        return explain(self._search, settings.max_utility_drop / 100)

    def _record(self) -> dict[str, Any]:
        chosen = self._search.checks[self._search.chosen]
        return {
            **asdict(self._inputs.settings),
            "utility": self._inputs.task.measure,
            "oracle": self._inputs.similarity.description,
            "vanilla_epochs": self._search.vanilla_epoch,
            "fair_epochs": chosen.epoch,
            "gamma": chosen.gamma,
        }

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
        inputs, image = self._inputs, io.BytesIO()
        fairness = f"NDCG@{inputs.scope.length}" + " of the probabilities" * bool(inputs.classes)
        budget = inputs.settings.max_utility_drop / 100
        figure = trade_off(self._search, budget, inputs.task.measure, fairness)
        figure.savefig(image, format="png", dpi=110, metadata={"Software": None})
        return image.getvalue()
