"""The result of training on one graph, and its report against vanilla."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.analysis.outcomes import Outcomes, Utility
from redress_jax.analysis.peers import NoPeersError, Scope
from redress_jax.learning.budget import Search, explain, resolution_warnings
from redress_jax.learning.link_task import LinkTask
from redress_jax.learning.train import Problem, predict
from redress_jax.report.audit_page import PageOptions, Section
from redress_jax.report.plots import png, trade_off
from redress_jax.workflows.audit import audit_people
from redress_jax.workflows.audit_result import AuditResult
from redress_jax.workflows.model import Model, probabilities
from redress_jax.workflows.train_inputs import TrainInputs
from redress_jax.workflows.train_result import TrainResult


class StaticResult(TrainResult):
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
            f"The {settings.backbone} backbone, trained by {settings.method} and tested "
            + ("on held-out links" if isinstance(task, LinkTask) else "on the test people"),
            "Vanilla",
            "Fair model",
            sections,
        )
        audit = partial(
            audit_people,
            inputs.people.warning(
                resolution_warnings(search.error, settings.max_utility_drop / 100)
            ),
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
        return [explain(self._search, self._settings.max_utility_drop / 100)]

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
