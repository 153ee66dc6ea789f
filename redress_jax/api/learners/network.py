"""Learning a network on one graph, or on each person alone: whole, or in batches.

`learn` has four steps: it builds the task, the oracle and the network; sets training up; trains,
resuming from any checkpoint; and describes the fair model beside vanilla and simple alternatives.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax.api.learners.batches import Batches
from redress_jax.api.learners.checkpoints import Saved, resumable, run_key
from redress_jax.api.learners.network_gaps import NetworkGaps, as_predictions
from redress_jax.api.learners.plan import Learned, Plan
from redress_jax.api.models.boosting import Examples, suits_table_models, table_alternatives
from redress_jax.api.models.inputs import Preprocessing
from redress_jax.api.models.model import Decision, Model, to_predictions
from redress_jax.api.models.stored_people import StoredPeople
from redress_jax.api.models.trained import TrainedNetwork
from redress_jax.common import notices
from redress_jax.core.oracles import Oracle, node_count
from redress_jax.core.sharding import on_host
from redress_jax.errors import InputError
from redress_jax.files.edges import graphs
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.oracles import SimilarityMeasure, build_similarity
from redress_jax.peers.index import prepare_exactly
from redress_jax.peers.search import Sampling, find_peers
from redress_jax.report.training import (
    STORES_PEOPLE,
    TradeOff,
    decision_statements,
    describe_network,
    large_graph_notice,
)
from redress_jax.training import scope as scopes
from redress_jax.training import tuning
from redress_jax.training.alternatives import alternatives, compare_outputs
from redress_jax.training.loop import Fit, OnCheck
from redress_jax.training.methods import (
    METHODS,
    Method,
    check_own_term,
    choose_method,
    fit_fairness,
    fit_method,
    limits_for,
    new_fit,
)
from redress_jax.training.networks.backbones import with_feature_factor
from redress_jax.training.networks.network import Network, OwnNetwork, choose_network
from redress_jax.training.networks.peer import MAX_ORACLE_COLUMNS, OracleFeatures
from redress_jax.training.networks.sampled import HostGraph
from redress_jax.training.options import TrainOptions
from redress_jax.training.scope import Scope
from redress_jax.training.settings import Setup, rate_for
from redress_jax.training.step import Problem
from redress_jax.training.task import Task, output_width
from redress_jax.training.tasks.links import for_backbone, visible_graph
from redress_jax.training.tasks.nodes import NodeTask

DEFAULT_BACKBONE = "sage"
# `peer` finds everybody's peers exactly, or holds hundreds of coordinates.
MAX_PEER_PEOPLE = 200_000
# With fewer people who have a peer, a batch of anchors may hold none.
MIN_SHARE_WITH_PEERS = 0.02
PEER_SAMPLE = 2048  # people, who measure that share


def learn(people: Dataset, plan: Plan) -> Learned:
    options = plan.options
    in_batches = trains_in_batches(people, plan, people.edges is not None)
    task = plan.make_task(people)
    adjacency = _graph(people, in_batches)
    visible = visible_graph(task, adjacency)
    with on_host(in_batches):
        similarity, scope = _oracles(people, plan, adjacency, visible, in_batches)
    network = choose_backbone(people, plan, similarity, output_width(task))
    task = for_backbone(task, network.needs)
    trained = TrainedNetwork(network, None, Preprocessing.of(people, similarity, plan.edge_weight))
    if network.needs.stored_people:
        compared = trained.inputs.oracle_features(people.features)
        trained = replace(trained, people=StoredPeople.of(people.ids, compared, visible, options.k))
    seen = trained.oracle_features(people.ids, people.features, visible)
    plan.announce(network.name)

    gaps = NetworkGaps(task, people.group_columns, plan.rule, options.max_group_widening)
    factor = _feature_factor(people, network)
    given = people.features if factor == 1 else factor * people.features
    budget = options.max_utility_drop
    train: Callable[[Method, Fit, OnCheck], Fit]
    outputs_of: Callable[[Any], np.ndarray]
    if in_batches:
        assert isinstance(task, NodeTask)
        graph = HostGraph(given, adjacency)
        tables = graph.node_tables()
        batches = Batches(
            graph=graph,
            node_tables=tables,
            task=task,
            scope=scope,
            seed=options.seed,
            gaps=gaps,
            max_utility_drop=budget,
            rate=rate_for(given),
        )
        setup = batches.setup
        train = batches.fit
        outputs_of = partial(graph.outputs, network)
        del batches, tables
    else:
        features = trained.inputs.model_features(people.ids, given, visible)
        problem = Problem(network, network.graph(features, visible, oracle=seen))
        setup = Setup(
            problem,
            task,
            scope,
            budget,
            rate=rate_for(given),
            max_narrowing=options.max_narrowing,
            further_bounds=gaps.bounds,
        )
        train = partial(_fit_tuned if _can_memorise(people, task) else fit_method, setup)
        outputs_of = problem.outputs

    def make_key() -> str:
        labels = people.labels and (people.labels.codes, np.array(people.labels.names))
        ids = pd.util.hash_array(people.ids.values)
        oracle = replace(similarity.oracle, ideal=None)
        groups = [column.codes for column in people.group_columns]
        read = ids, people.features, adjacency, visible, labels, task.parts, oracle, groups
        return run_key(options.identity(network.identity(), plan.rule), read)

    start = new_fit(setup, options.seed)
    with resumable(plan.folder, make_key, start.state) as (saved, keep):
        method = choose_method(options.method)
        if saved:
            start = saved.fit
        fitted = train(method, start, lambda fit: keep(Saved(fit)))
    assert fitted.vanilla is not None
    if trained.people is not None:
        logits = network.stored_logits(fitted.params, setup.problem.inputs)
        trained = replace(trained, people=replace(trained.people, logits=logits))
    del setup, train  # On a large graph, what follows needs the batches' memory.

    fair = outputs_of(fitted.params)
    vanilla = outputs_of(fitted.vanilla.params)
    params = with_feature_factor(fitted.params, factor)
    trained = replace(trained, params=params, calibration=task.calibration(fair))
    decision = None
    if plan.rule.moves_cut:
        decision = Decision.of(gaps.predictions(fair, "validation"), task.classes)
    whole = trained.oracle_features(people.ids, people.features, adjacency)
    if visible is adjacency:  # Everybody's peers are known already.
        whole = replace(whole, find_averaging=lambda: seen.averaging)
    outputs = trained.outputs(people.ids, people.features, whole)
    predictions = to_predictions(task.kind, outputs)

    name = fitted.figure
    lead = name.replace(" ", "_") if name in ("disagreement ratio", "overlap gain") else None
    trade_off = TradeOff(fitted.trace, options.max_utility_drop, task.measure, name)
    with on_host(in_batches):
        rows = _compared(people, task, scope, similarity.oracle, seen, fair, vanilla, options)
    description = describe_network(
        trade_off,
        tested_on="the test people" if task.parts else "held-out links",
        vanilla_epochs=fitted.vanilla.epoch if plan.is_vanilla else None,
        whole=[task.utility(each, "validation").value for each in (vanilla, fair) if in_batches],
        decisions=[
            *gaps.statements(fair, vanilla),
            *decision_statements(decision and decision.threshold, plan.rule.top_share),
            *([STORES_PEOPLE] if trained.people else []),
        ],
        compared=rows,
    )
    return Learned(
        model=Model(plan.task, task.kind, task.classes, trained.inputs, trained, decision=decision),
        predictions=predictions,
        backbone=network.name,
        measure=task.measure,
        vanilla_params=with_feature_factor(fitted.vanilla.params, factor),
        vanilla_epochs=fitted.vanilla.epoch,
        trace=fitted.trace,
        people=people,
        similarity=similarity,
        test=task.parts.get("test"),
        fair=replace(as_predictions(task, fair), lead=lead),
        vanilla=replace(as_predictions(task, vanilla), lead=lead),
        description=description,
    )


def _feature_factor(people: Dataset, network: Network) -> float:
    """Training sees the features times this. The stored weights take it over.

    A table's columns are standardised already, and a user's own module gets what they passed.
    """
    is_matrix = people.features is not None and people.encoder is None
    reads_features = not network.needs.ranking_loss
    if is_matrix and reads_features and not isinstance(network, OwnNetwork):
        return tuning.rescaling_factor(people.features)
    return 1.0


def _can_memorise(people: Dataset, task: Task) -> bool:
    """With more features than training labels, weight decay decides how useful a model is."""
    if people.features is None or not isinstance(task, NodeTask):
        return False
    return people.features.shape[1] > len(task.parts["train"])


def _fit_tuned(setup: Setup, method: Method, fit: Fit, on_check: OnCheck) -> Fit:
    """As `fit_method`, with vanilla's weight decay chosen. That search is never checkpointed."""
    check_own_term(setup, method)
    limits = limits_for(setup.task)
    if fit.attempt == 0:
        fit = tuning.tune_vanilla(setup, fit, limits).fit
    return fit_fairness(setup, method, fit, limits, on_check)


def trains_in_batches(people: Dataset, plan: Plan, has_edges: bool) -> bool:
    """A user's own fairness loss may count on getting everybody, so it never gets batches."""
    options = plan.options
    return (
        len(people) > scopes.MAX_FULL_BATCH
        and has_edges
        and plan.task != "links"
        and not sp.issparse(people.features)
        and options.method_name in METHODS
        and choose_network(options.backbone or DEFAULT_BACKBONE, plan.kind).needs.allows_batches
    )


def choose_backbone(
    people: Dataset, plan: Plan, similarity: SimilarityMeasure, width: int
) -> Network:
    """The user's, or else `peer` for links where it can serve, and otherwise the default."""
    backbone = plan.options.backbone
    kind = similarity.kind
    is_known = kind in ("cosine", "jaccard")
    if backbone is None:
        is_wide = kind == "cosine" and people.features.shape[1] > MAX_ORACLE_COLUMNS
        is_unweighted = people.edges is not None and people.edges.weights is None
        suits = is_known and is_unweighted and not is_wide and len(people) <= scopes.MAX_FULL_BATCH
        backbone = "peer" if suits and plan.kind == "embedding" else DEFAULT_BACKBONE
    network = choose_network(backbone, plan.kind, width)
    named = f"`backbone={network.name!r}`"
    if network.needs.oracle and not is_known:
        raise InputError(f"{named} applies the oracle to newcomers, so it needs cosine or jaccard.")
    if network.needs.stored_people and kind == "jaccard" and people.ids.column is None:
        raise InputError(
            f"Under Jaccard, {named} finds a newcomer's neighbours among stored people by id, and "
            "row numbers would match strangers. Pass a table of people with `id`."
        )
    if network.needs.oracle and len(people) > MAX_PEER_PEOPLE:
        raise InputError(
            f"There are {len(people):,} people, and {named} takes {MAX_PEER_PEOPLE:,}."
        )
    return network


def _graph(people: Dataset, in_batches: bool) -> sp.csr_array:
    if people.edges is None:
        notices.note("Without `edges`, the network sees each person alone.")
        return graphs.no_graph(len(people))
    adjacency = graphs.given_graph(people.edges, in_batches=in_batches)
    alone = np.count_nonzero(np.diff(adjacency.indptr) == 0)
    ending = f"; {alone:,} people have none." if alone else "."
    notices.note(f"The graph has {adjacency.nnz // 2:,} undirected edges{ending}")
    return adjacency


def _oracles(
    people: Dataset, plan: Plan, adjacency: sp.csr_array, visible: sp.csr_array, in_batches: bool
) -> tuple[SimilarityMeasure, Scope]:
    """The oracle for the report, and the scope of training, which knows no held-out edge."""
    k = plan.options.k
    edges = None if people.edges is None else adjacency
    backbone = plan.options.backbone
    asks_peer = backbone and choose_network(backbone, plan.kind).needs.oracle
    choice = plan.oracle.suiting(people, prefers_cosine=edges is not None or bool(asks_peer))
    similarity = build_similarity(people, choice, edges)
    scope = _scope(similarity, k)
    similarity = replace(similarity, oracle=scope.oracle)
    if choice.reads == "edges" and visible is not adjacency:
        scope = _scope(build_similarity(people, choice, visible), k)
    notices.note(*similarity.notices)
    if scope.size > scopes.MAX_FULL_BATCH:
        notices.note(large_graph_notice(scopes.MAX_FULL_BATCH, in_batches))
    if scope.length < k:
        notices.note(f"There are only {scope.length} others to rank, so k is {scope.length}.")
    return similarity, scope


def _scope(similarity: SimilarityMeasure, k: int) -> Scope:
    """Fairness among everybody. An oracle that gives too few peers is refused."""
    oracle = similarity.oracle
    if node_count(oracle) <= scopes.MAX_FULL_BATCH:
        return Scope(prepare_exactly(oracle, k), k=k)
    is_plain_cosine = similarity.kind == "cosine" and not similarity.floor  # Everybody has peers.
    share = 1 if is_plain_cosine else find_peers(oracle, Sampling(k, PEER_SAMPLE)).has_peer.mean()
    if share < MIN_SHARE_WITH_PEERS:
        raise InputError(
            f"Only {share:.1%} of people have a peer under this oracle. Above "
            f"{scopes.MAX_FULL_BATCH:,} people, training needs {MIN_SHARE_WITH_PEERS:.0%}."
        )
    return Scope(oracle, k=k)


def _compared(
    people: Dataset,
    task: Task,
    scope: Scope,
    whole_oracle: Oracle,
    seen: OracleFeatures,
    fair: np.ndarray,
    vanilla: np.ndarray,
    options: TrainOptions,
) -> dict[str, dict[str, float]] | None:
    """The test figures beside the simple alternatives, which need everybody's peers.

    The alternatives are made within training's `scope`, whose oracle knows no held-out edge.
    """
    if scope.size > scopes.MAX_FULL_BATCH:
        return None
    outputs = {"fair": fair, "vanilla": vanilla}
    try:
        outputs |= alternatives(task, vanilla, scope, seen, options.max_utility_drop)
        if isinstance(task, NodeTask) and suits_table_models(people.features, len(task.classes)):
            parts = task.parts["train"], task.parts["validation"]
            examples = Examples(people.features, task.targets, len(task.classes), *parts)
            outputs |= table_alternatives(examples, options.seed)
        return compare_outputs(task, replace(scope, oracle=whole_oracle), outputs)
    except InputError:  # The test people do not have labels of two classes.
        return None
