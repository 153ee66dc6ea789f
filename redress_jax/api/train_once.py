"""Training on one graph: from its inputs to a fitted, stored model."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.analysis.meaning import Meaning
from redress_jax.api.predict import predictions_frame
from redress_jax.api.train_backbone import network_for
from redress_jax.api.train_decisions import Decider
from redress_jax.api.train_inputs import Posed, make_train_inputs
from redress_jax.api.train_report import (
    announce_training,
    audit_training,
    finish_training,
    training_page,
)
from redress_jax.api.train_result import TrainResult
from redress_jax.fit.checkpoints import Saved
from redress_jax.fit.loop import first_fit, fit
from redress_jax.fit.methods import rate_for
from redress_jax.fit.options import TrainOptions
from redress_jax.fit.resuming import resumable, run_key
from redress_jax.fit.step import Problem
from redress_jax.inputs import graphs
from redress_jax.keywords import gather
from redress_jax.models.peer import PeerClassifier
from redress_jax.models.stored import StoredModel
from redress_jax.models.stored_people import StoredPeople


def train_once(
    posed: Posed, options: TrainOptions, keywords: Mapping[str, Any], folder: Path | None
) -> TrainResult:
    people, task, adjacency, similarity, scope = inputs = make_train_inputs(posed, options)
    meaning = gather(Meaning, keywords)
    decider = Decider(people, task, meaning, options.max_group_widening)
    network = network_for(options.backbone, task, people, similarity)
    task, visible = task.suiting(network.name), task.visible(adjacency)
    preprocessing = graphs.describe_preprocessing(people, similarity, keywords["edge_weight"])
    model = StoredModel(task.name, task.classes, network, None, preprocessing)
    if isinstance(network.module, PeerClassifier):
        compared = preprocessing.oracle_features(people.features)
        model = replace(model, people=StoredPeople.of(people.ids, compared, visible, options.k))
    view = model.view(people.ids, people.features, visible)
    features = preprocessing.model_features(people.ids, people.features, visible)
    problem = Problem(network, network.graph(features, visible, view=view))
    method = options.method_for(task, scope, rate=rate_for(people.features), guard=decider.guard)
    settings = options.to_json(network.name)
    announce_training(people, keywords, settings)

    def make_key() -> str:
        labels = people.labels and (people.labels.codes, np.array(people.labels.names))
        ids, oracle = pd.util.hash_array(people.ids.values), posed.similarity.oracle
        read = ids, people.features, posed.graph, labels, task.split(), replace(oracle, ideal=None)
        groups = [column.codes for column in people.group_columns]
        return run_key(f"{options.identity(network)} {meaning}", (read, groups))

    like = first_fit(problem, method, options.seed).state
    with resumable(folder, make_key, like) as (saved, keep):
        resume = saved.fit if saved else None
        fitted = fit(
            problem, method, seed=options.seed, resume=resume, on_check=lambda at: keep(Saved(at))
        )
        fair = problem.outputs(fitted.params)
        calibration, decision = task.calibration(fair), decider.decision(fair)
        model = replace(model, params=fitted.params, calibration=calibration, decision=decision)
        if model.people is not None:
            logits = network.stored_logits(fitted.params, problem.inputs)
            model = replace(model, people=replace(model.people, logits=logits))
        whole = model.view(people.ids, people.features, adjacency)
        if visible is adjacency:  # Everybody's peers are known already.
            whole = replace(whole, find_averaging=lambda: view.averaging)
        outputs = model.outputs(people.features, whole)
        page = training_page(settings, f" and tested on {task.tested_on}")
        statements, report = audit_training(inputs, problem, view, fitted, options, page, decider)
        return finish_training(
            model,
            fitted,
            settings | {"utility": task.measure},
            predictions_frame(model, people.ids, outputs),
            report,
            statements,
            folder,
        )
