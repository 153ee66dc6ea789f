"""Training on one graph: from its inputs to a fitted, stored model."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from redress_jax.api.predict import predictions_frame
from redress_jax.api.train_backbone import network_for
from redress_jax.api.train_decisions import Decider
from redress_jax.api.train_inputs import Posed, TrainInputs, make_train_inputs
from redress_jax.api.train_report import (
    announce_training,
    audit_training,
    finish_training,
    training_page,
)
from redress_jax.api.train_result import TrainResult
from redress_jax.auditing.predictions import DecisionRule
from redress_jax.core.sharding import on_host
from redress_jax.fit.checkpoints import Saved
from redress_jax.fit.loop import Method, first_fit, fit
from redress_jax.fit.methods import rate_for
from redress_jax.fit.options import TrainOptions
from redress_jax.fit.resuming import resumable, run_key
from redress_jax.fit.step import Problem
from redress_jax.inputs import graphs
from redress_jax.keywords import gather
from redress_jax.models.network import Network
from redress_jax.models.peer import PeerClassifier
from redress_jax.models.sampled import HostGraph
from redress_jax.models.stored import StoredModel
from redress_jax.models.stored_people import StoredPeople
from redress_jax.tasks.amounts import Amounts
from redress_jax.tasks.batches import Batches
from redress_jax.tasks.classes import Classes


class Course(NamedTuple):
    """What to fit, and how to get everybody's outputs from parameters."""

    problem: Problem
    method: Method
    outputs: Callable[[Any], np.ndarray]


def train_once(
    posed: Posed, options: TrainOptions, keywords: Mapping[str, Any], folder: Path | None
) -> TrainResult:
    people, task, adjacency, similarity, scope = inputs = make_train_inputs(posed, options)
    meaning = gather(DecisionRule, keywords)
    decider = Decider(people, task, meaning, options.max_group_widening)
    network = network_for(options.backbone, task, people, similarity)
    task, visible = task.suiting(network.name), task.visible(adjacency)
    preprocessing = graphs.describe_preprocessing(people, similarity, keywords["edge_weight"])
    model = StoredModel(task.name, task.classes, network, None, preprocessing)
    if isinstance(network.module, PeerClassifier):
        compared = preprocessing.oracle_features(people.features)
        model = replace(model, people=StoredPeople.of(people.ids, compared, visible, options.k))
    view = model.view(people.ids, people.features, visible)
    settings = options.to_json(network.name)
    announce_training(people, keywords, settings)
    rate = rate_for(people.features)
    if posed.in_batches:
        course = _in_batches(network, inputs, options, rate, decider)
    else:
        features = preprocessing.model_features(people.ids, people.features, visible)
        problem = Problem(network, network.graph(features, visible, view=view))
        method = options.method_for(task, scope, rate=rate, guard=decider.guard)
        course = Course(problem, method, problem.outputs)

    def make_key() -> str:
        labels = people.labels and (people.labels.codes, np.array(people.labels.names))
        ids, oracle = pd.util.hash_array(people.ids.values), similarity.oracle
        read = ids, people.features, posed.graph, labels, task.split(), replace(oracle, ideal=None)
        groups = [column.codes for column in people.group_columns]
        return run_key(f"{options.identity(network)} {meaning}", (read, groups))

    like = first_fit(course.problem, course.method, options.seed).state
    with resumable(folder, make_key, like) as (saved, keep):
        resume = saved.fit if saved else None
        fitted = fit(
            *course[:2], seed=options.seed, resume=resume, on_check=lambda at: keep(Saved(at))
        )
        assert fitted.vanilla is not None
        outputs_of = course.outputs
        if model.people is not None:
            logits = network.stored_logits(fitted.params, course.problem.inputs)
            model = replace(model, people=replace(model.people, logits=logits))
        del course  # What follows needs its memory.
        fair, vanilla = map(outputs_of, (fitted.params, fitted.vanilla.params))
        calibration, decision = task.calibration(fair), decider.decision(fair)
        model = replace(model, params=fitted.params, calibration=calibration, decision=decision)
        whole = model.view(people.ids, people.features, adjacency)
        if visible is adjacency:  # Everybody's peers are known already.
            whole = replace(whole, find_averaging=lambda: view.averaging)
        outputs = model.outputs(people.features, whole)
        page = training_page(settings, f" and tested on {task.tested_on}")
        with on_host(posed.in_batches):
            statements, report = audit_training(
                inputs, fair, vanilla, view, fitted, options, page, decider, posed.in_batches
            )
        return finish_training(
            model,
            fitted.vanilla,
            fitted.trace,
            settings | {"utility": task.measure},
            predictions_frame(model, people.ids, outputs),
            report,
            statements,
            folder,
        )


def _in_batches(
    network: Network, inputs: TrainInputs, options: TrainOptions, rate: float, decider: Decider
) -> Course:
    assert isinstance(inputs.task, Classes | Amounts)
    graph = HostGraph(inputs.people.features, inputs.adjacency)
    batches = Batches(graph, graph.node_tables(), inputs.task, inputs.scope, options.seed)

    method = batches.method(
        partial(options.method_for, rate=rate), lambda rows, task: decider.among(rows, task).guard
    )
    return Course(batches.problem, method, partial(graph.outputs, network))
