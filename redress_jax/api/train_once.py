"""Training on one graph: from people to a task, a fit, and its report against vanilla."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax.analysis.peers import NoPeersError, Sampling, find_peers
from redress_jax.api.audit import audit_people
from redress_jax.api.audit_result import AuditResult
from redress_jax.api.predict import predictions_frame
from redress_jax.api.train_backbone import network_for
from redress_jax.api.train_inputs import task_type
from redress_jax.api.train_report import announce_training, finish_training, training_page
from redress_jax.api.train_result import TrainResult
from redress_jax.core.oracles import Oracle, node_count
from redress_jax.errors import InputError
from redress_jax.files.cache import fingerprint
from redress_jax.fit import terms
from redress_jax.fit.checkpoints import Saved
from redress_jax.fit.comparing import beside_alternatives
from redress_jax.fit.loop import Fit, first_fit, fit
from redress_jax.fit.methods import rate_for
from redress_jax.fit.options import TrainOptions
from redress_jax.fit.resuming import resumable
from redress_jax.fit.step import Problem
from redress_jax.fit.task import Task
from redress_jax.inputs import graphs
from redress_jax.inputs.people import People
from redress_jax.inputs.similarity import OracleChoice, Similarity, build_similarity
from redress_jax.keywords import spell
from redress_jax.models.oracle_view import OracleView
from redress_jax.models.peer import PeerClassifier
from redress_jax.models.stored import StoredModel
from redress_jax.models.stored_people import StoredPeople
from redress_jax.report.alternatives import alternative_warnings, alternatives_section
from redress_jax.report.audit_page import PageOptions, Section
from redress_jax.report.plots import png
from redress_jax.report.training import TradeOff, resolution_warnings

# With fewer people who have a peer, a batch of anchors may hold none.
LEAST_SHARE_WITH_PEERS = 0.02
PEER_SAMPLE = 2048


class TrainInputs(NamedTuple):
    people: People  # with features and all notices
    task: Task
    adjacency: sp.csr_array  # the whole graph, held-out edges included
    similarity: Similarity  # for the report
    scope: terms.Scope  # for training; it knows no held-out edge


def train_once(
    people: People,
    choice: OracleChoice,
    options: TrainOptions,
    keywords: Mapping[str, Any],
    folder: Path | None,
) -> TrainResult:
    people, task, adjacency, similarity, scope = inputs = make_train_inputs(people, choice, options)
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
    method = options.method_for(task, scope, rate=rate_for(people.features))
    settings = options.to_json(network.name)
    announce_training(people, keywords, settings)

    def make_key() -> str:
        labels = people.labels and people.labels.codes
        arrays = jax.tree.leaves((problem, scope, task.split(), labels))
        return fingerprint(options.identity(network), *map(np.asarray, arrays))

    like = first_fit(problem, method, options.seed).state
    with resumable(folder, make_key, like) as (saved, keep):
        resume = saved.fit if saved else None
        fitted = fit(
            problem, method, seed=options.seed, resume=resume, on_check=lambda at: keep(Saved(at))
        )
        calibration = task.calibration(problem.outputs(fitted.params))
        model = replace(model, params=fitted.params, calibration=calibration)
        if model.people is not None:
            logits = network.stored_logits(fitted.params, problem.inputs)
            model = replace(model, people=replace(model.people, logits=logits))
        whole = model.view(people.ids, people.features, adjacency)
        if visible is adjacency:  # Everybody's peers are known already.
            whole = replace(whole, find_averaging=lambda: view.averaging)
        outputs = model.outputs(people.features, whole)
        page = training_page(settings, f" and tested on {task.tested_on}")
        statement, report = _report(
            inputs, problem, view, fitted, options, page, keywords["favourable"]
        )
        return finish_training(
            model,
            fitted,
            settings | {"utility": task.measure},
            predictions_frame(model, people.ids, outputs),
            report,
            [statement],
            folder,
        )


def make_train_inputs(people: People, choice: OracleChoice, options: TrainOptions) -> TrainInputs:
    kind, rng = task_type(people.labels), np.random.default_rng(options.seed)
    given = None if people.edges is None else graphs.given_graph(people.edges)
    task, notices = kind.of_people(people.labels, people.split, given, rng, options.utility)
    people = people.noting(notices)
    people = people.with_any_features() if people.labels is None else people.with_features()
    if people.features is not None:
        graphs.check_features(people.features)
    choice = choice.suiting(people)
    similarity = build_similarity(people, choice, given)

    if given is None:
        adjacency, notice = graphs.neighbour_graph(people.features, graphs.NEIGHBOURS)
    else:
        adjacency, alone = given, np.count_nonzero(np.diff(given.indptr) == 0)
        notice = f"The graph has {adjacency.nnz // 2:,} undirected edges"
        notice += f"; {alone:,} people have none." if alone else "."
    if choice.reads == "edges" and (visible := task.visible(adjacency)) is not adjacency:
        scope, notices = _scope(build_similarity(people, choice, visible).oracle, options.k)
        similarity = replace(similarity, oracle=_scope(similarity.oracle, options.k)[0].oracle)
    else:
        scope, notices = _scope(similarity.oracle, options.k)
        similarity = replace(similarity, oracle=scope.oracle)
    if scope.length < options.k:
        notices.append(f"There are only {scope.length} others to rank, so k is {scope.length}.")
    people = people.noting([notice, *similarity.notices, *notices])
    return TrainInputs(people, task, adjacency, similarity, scope)


def _scope(oracle: Oracle, k: int) -> tuple[terms.Scope, list[str]]:
    """Fairness among everybody, and notices. An oracle that gives too few peers is refused."""
    if node_count(oracle) <= terms.MAX_FULL_BATCH:
        # The report asks for one peer more, to find ties.
        oracle = oracle.prepare(k + 1)
        find_peers(oracle, Sampling(k))
        return terms.Scope(oracle, k=k), []
    share = find_peers(oracle, Sampling(k, PEER_SAMPLE)).has_peer.mean()
    if share < LEAST_SHARE_WITH_PEERS:
        raise InputError(
            f"Only {share:.1%} of people have a peer under this oracle. Above "
            f"{terms.MAX_FULL_BATCH:,} people, training needs {LEAST_SHARE_WITH_PEERS:.0%}."
        )
    notice = (
        f"There are more than {terms.MAX_FULL_BATCH:,} people, so each step measures fairness on "
        "random anchors: a batch of people, each compared with everybody."
    )
    return terms.Scope(oracle, k=k), [notice]


def _report(
    inputs: TrainInputs,
    problem: Problem,
    view: OracleView,
    fitted: Fit,
    options: TrainOptions,
    page: PageOptions,
    favourable: str | None,
) -> tuple[str, AuditResult]:
    """What training chose, and the audit of the test people."""
    assert fitted.vanilla is not None
    task, budget = inputs.task, options.max_utility_drop
    fair, vanilla = (
        task.calibration(outputs).factor * outputs
        for outputs in map(problem.outputs, (fitted.params, fitted.vanilla.params))
    )
    models, warnings, rows = [fair], resolution_warnings(fitted.error, budget), None
    statement = f"Trained for utility alone, and kept epoch {fitted.vanilla.epoch}."
    if options.method_name != "vanilla":
        fairness = task.fairness_name.format(metric=f"NDCG@{inputs.scope.length}")
        trade_off = TradeOff(fitted, options.max_utility_drop, task.measure, fairness)
        statement, models = spell(trade_off.statement()), [fair, vanilla]
        section = Section("What training chose", [statement], png(trade_off.plot()))
        page = replace(page, sections=[section])
    tested = replace(inputs.scope, oracle=inputs.similarity.oracle)
    # Without labels of two classes among the test people there is nothing to compare.
    with suppress(InputError):
        if inputs.scope.size <= terms.MAX_FULL_BATCH:  # They need everybody's peers.
            rows = beside_alternatives(task, tested, view, fair, vanilla, budget)
    if rows is not None:
        warnings += alternative_warnings(rows, task.measure, budget / 100)
        page = replace(page, sections=[*page.sections, alternatives_section(rows, task.measure)])
    audit = partial(
        audit_people,
        inputs.people.warning(warnings),
        inputs.similarity,
        *(task.outcomes(outputs, favourable) for outputs in models),
        sampling=Sampling(options.k, seed=options.seed),
        extras={"alternatives": rows},
    )
    try:
        return statement, audit(among=task.nodes("test"), page=page)
    except NoPeersError:
        note = "No test person has a peer, so this covers everybody, training people included."
        return statement, audit(page=replace(page, subtitle=note))
