"""A finished walk through time: the last model, and the report on all snapshots."""

import statistics
from dataclasses import replace
from functools import cached_property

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
from redress_jax.workflows.time_padding import carried_over
from redress_jax.workflows.train_result import TrainResult


class TimeResult(TrainResult):
    def __init__(self, inputs: TimeInputs, search: Search) -> None:
        settings, last, recipe = inputs.settings, inputs.last, inputs.recipe
        vanilla, fairest = carried_over(
            (search.vanilla, search.fairest), last.people, last.people, is_padded=False
        )
        network = make_backbone("link", settings.backbone)
        model = Model(settings.backbone, network, fairest, (), recipe)
        super().__init__(model, settings, search, last.stage.task.measure, last.similarity)
        self._inputs, self._vanilla = inputs, replace(model, params=vanilla)
        self._timeline = Timeline(
            search.history, self._measure, settings.k, recipe.time_tick, self._is_vanilla
        )

    @cached_property
    def predictions(self) -> pd.DataFrame:
        people = self._inputs.people
        assert people.edges is not None
        adjacency = graphs.given_graph(self._inputs.recipe.recent(people.edges))
        return self._model.apply(people.ids, people.features, adjacency)

    @cached_property
    def report(self) -> AuditResult:
        settings, search = self._settings, self._search
        error = statistics.median(row["standard_error"] for row in search.history)
        warnings = resolution_warnings(error, settings.max_utility_drop / 100)
        page = PageOptions(
            "Training report",
            f"The {settings.backbone} backbone, trained by {settings.method} over time. The "
            f"verdict is on the last model, with the edges until {search.history[-1]['until']}.",
            "Vanilla",
            "Fair model",
            [self._timeline.section()],
        )
        return audit_people(
            self._inputs.last.people.warning(warnings),
            self._inputs.last.similarity,
            self._outcomes(self._model),
            None if self._is_vanilla else self._outcomes(self._vanilla),
            scope=Scope(settings.k, seed=settings.seed),
            page=page,
            extras={"time": {"mean": means(search.history), "snapshots": list(search.history)}},
        )

    def _choice(self) -> list[str]:
        return [*self._timeline.statements(), "", "The last model, which is the one that is kept:"]

    def _outcomes(self, model: Model) -> Outcomes:
        stage, people, _ = self._inputs.last
        utility = Utility(f"Its own utility needs later links. {self._timeline.mean_of('utility')}")
        outputs = model.outputs(people.ids, people.features, stage.adjacency)
        return Outcomes(outputs, "embedding", utility=utility)
