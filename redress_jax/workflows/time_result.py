"""A finished walk through time: the last model, and the report on all snapshots."""

import statistics
from functools import cached_property
from typing import Any

import pandas as pd

from redress_jax.analysis.outcomes import Outcomes, Utility
from redress_jax.analysis.peers import Scope
from redress_jax.learning.backbones import make_backbone
from redress_jax.learning.budget import Search, resolution_warnings
from redress_jax.report.audit_page import PageOptions
from redress_jax.report.timeline import Timeline, means
from redress_jax.workflows import graphs
from redress_jax.workflows.audit import audit_people
from redress_jax.workflows.audit_result import AuditResult
from redress_jax.workflows.model import Model
from redress_jax.workflows.time_inputs import TimeInputs
from redress_jax.workflows.time_walk import Walk
from redress_jax.workflows.train_result import TrainResult


class TimeResult(TrainResult):
    def __init__(self, inputs: TimeInputs, walk: Walk, search: Search) -> None:
        settings, self._last = inputs.settings, inputs.stages[-1]
        network = make_backbone("link", settings.backbone)
        model = Model(settings.backbone, network, search.fairest, (), inputs.recipe)
        self._similarity = inputs.similarity_at(self._last)
        super().__init__(model, settings, search, self._last.task.measure, self._similarity)
        self._inputs, self._walk = inputs, walk
        self._timeline = Timeline(
            search.history, self._measure, settings.k, inputs.tick, self._is_vanilla
        )

    @cached_property
    def predictions(self) -> pd.DataFrame:
        people = self._inputs.people
        assert people.edges is not None
        adjacency = graphs.given_graph(people.edges, self._inputs.recipe.time_span)
        return self._model.apply(people.ids, people.features, adjacency)

    @cached_property
    def report(self) -> AuditResult:
        settings, search = self._settings, self._search
        page = PageOptions(
            "Training report",
            f"{settings.method} with the {settings.backbone} backbone, over time. Fairness outside "
            f"the section on time is that of the last model, as of {search.history[-1]['until']}.",
            "Vanilla",
            "Fair model",
            [self._timeline.section()],
        )
        return audit_people(
            self._inputs.people.subset(self._last.people),
            self._similarity,
            self._outcomes("fair", search.fairest),
            None if self._is_vanilla else self._outcomes("vanilla", search.vanilla),
            scope=Scope(settings.k, seed=settings.seed),
            page=page,
            extras={"time": {"mean": means(search.history), "snapshots": list(search.history)}},
        )

    def _choice(self) -> list[str]:
        error = statistics.median(row["validation_error"] for row in self._search.history)
        warnings = resolution_warnings(error, self._settings.max_utility_drop / 100)
        return [
            *self._timeline.statements(),
            *warnings,
            "",
            "The last model, which is the one that is kept:",
        ]

    def _outcomes(self, side: str, params: Any) -> Outcomes:
        mean = means(self._search.history)[side]["utility"]
        assert mean is not None
        note = "The mean over the snapshots, each on the next one's links and as many random pairs."
        utility = Utility(note, {self._measure: mean}, {self._measure: 0.5})
        return Outcomes(self._walk.outputs(self._last, params), "embedding", utility=utility)
