"""Training over snapshots: the last model, and the report on all of them."""

import statistics
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.api.audit_people import audit_people
from redress_jax.api.predict import predictions_frame
from redress_jax.api.train_backbone import network_for
from redress_jax.api.train_report import announce_training, finish_training, training_page
from redress_jax.api.train_result import TrainResult
from redress_jax.auditing.predictions import Predictions
from redress_jax.fit.loop import first_fit
from redress_jax.fit.options import TrainOptions
from redress_jax.fit.resuming import resumable, run_key
from redress_jax.inputs import graphs
from redress_jax.inputs.people import People
from redress_jax.inputs.similarity import OracleChoice
from redress_jax.metrics.utility import UtilityFigures
from redress_jax.models.stored import StoredModel
from redress_jax.over_time.inputs import TimeInputs, make_time_inputs
from redress_jax.over_time.padding import carried_over
from redress_jax.over_time.snapshots import Timing
from redress_jax.over_time.walk import Walk
from redress_jax.peers.search import Sampling
from redress_jax.report.timeline import Timeline, means
from redress_jax.report.training import resolution_warnings


def train_over_time(
    people: People,
    choice: OracleChoice,
    options: TrainOptions,
    timing: Timing,
    keywords: Mapping[str, Any],
    folder: Path | None,
) -> TrainResult:
    inputs = make_time_inputs(people, choice, options, timing, keywords["edge_weight"])
    people, graph, last, preprocessing = inputs
    task, tick = last.stage.task, preprocessing.time_tick
    network = network_for(options.backbone, task, people, last.similarity)
    walk, settings = Walk(graph, network, tick), options.to_json(network.name)

    problem, method = walk.set_up(last)

    def stored(params: Any) -> StoredModel:
        calibration = task.suiting(network.name).calibration(problem.outputs(params))
        params = carried_over(params, last.people, last.people, is_padded=False)
        return StoredModel(task.name, task.classes, network, params, preprocessing, calibration)

    def last_outputs(model: StoredModel) -> np.ndarray:
        stage, (ids, features) = last.stage, (last.people.ids, last.people.features)
        return model.outputs(features, model.view(ids, features, stage.adjacency, stage.activity))

    like = first_fit(problem, method, options.seed).state
    last_outputs(stored(like.params))  # Refuses now a module whose weights cannot be carried over.
    announce_training(people, keywords, settings)
    with resumable(folder, lambda: _key(inputs, options.identity(network)), like) as (saved, keep):
        fitted, records = walk.run(saved, keep)
        assert fitted.vanilla is not None and people.edges is not None
        model, vanilla = stored(fitted.params), stored(fitted.vanilla.params)
        is_vanilla, budget = options.method_name == "vanilla", options.max_utility_drop
        timeline = Timeline(records, task.measure, options.k, tick, is_vanilla)
        note = UtilityFigures(f"Its own utility needs later links. {timeline.mean_of('utility')}")
        error = statistics.median(row["standard_error"] for row in records)
        ending = " over time. The verdict is on the last model, with the edges until"
        page = training_page(settings, f"{ending} {records[-1]['until']}.")
        report = audit_people(
            last.people.warning([*resolution_warnings(error, budget), *timeline.warnings(budget)]),
            last.similarity,
            *(
                Predictions(last_outputs(each), "embedding", utility=note)
                for each in ([model] if is_vanilla else [model, vanilla])
            ),
            sampling=Sampling(options.k, seed=options.seed),
            page=replace(page, sections=[timeline.section()]),
            extras={"time": {"mean": means(records), "snapshots": list(records)}},
        )
        recent = graphs.recent_edges(people.edges, preprocessing)
        adjacency, activity = graphs.given_graph(recent), graphs.activity_of(recent)
        view = model.view(people.ids, people.features, adjacency, activity)
        outputs = model.outputs(people.features, view)
        return finish_training(
            model,
            fitted.vanilla._replace(params=vanilla.params),
            fitted.trace,
            settings | {"utility": task.measure},
            predictions_frame(model, people.ids, outputs),
            report,
            [*timeline.statements(), "", "The last model, which is the one that is kept:"],
            folder,
        )


def _key(inputs: TimeInputs, identity: str) -> str:
    """A hash of all that the walk depends on."""
    people, graph, last, _ = inputs
    ids, oracle = pd.util.hash_array(people.ids.values), last.similarity.oracle
    return run_key(identity, (ids, graph.events, graph.snapshots, people.features, oracle))
