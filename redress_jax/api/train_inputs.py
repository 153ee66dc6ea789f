"""The people, task, graph and oracle of training. Bad input is refused before the first search."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.analysis.spreading import searched_spread
from redress_jax.api.train_backbone import is_boosting, uses_batches
from redress_jax.auditing.groups import check_group_count
from redress_jax.auditing.predictions import DecisionRule
from redress_jax.checks import check_choice
from redress_jax.core.oracles import node_count
from redress_jax.core.sharding import on_host
from redress_jax.data.table import ReadOptions
from redress_jax.errors import InputError
from redress_jax.fit import terms
from redress_jax.fit.options import TrainOptions
from redress_jax.fit.task import Task
from redress_jax.inputs import graphs
from redress_jax.inputs.people import Columns, People, people_of_edges, read_people
from redress_jax.inputs.similarity import OracleChoice, Similarity, build_similarity
from redress_jax.keywords import gather
from redress_jax.models.network import choose_network
from redress_jax.peers.index import prepare_exactly
from redress_jax.peers.search import Sampling, find_peers
from redress_jax.tasks import TASKS

# With fewer people who have a peer, a batch of anchors may hold none.
LEAST_SHARE_WITH_PEERS = 0.02
PEER_SAMPLE = 2048
# A label with more different numbers than these may be, and surely is, an amount.
DOUBTFUL_CLASSES, MOST_NUMBERED_CLASSES = 20, 100
ON_ANCHORS = (
    "each step measures fairness on random anchors: a batch of people, each compared with "
    "everybody."
)
IN_BATCHES = (
    "training runs on batches, and chooses its model on a sample of the validation people. Peers "
    "are searched exactly, among everybody."
)


class TrainInputs(NamedTuple):
    people: People  # with features and all notices
    task: Task
    adjacency: sp.csr_array  # the whole graph, held-out edges included
    similarity: Similarity  # for the report
    scope: terms.Scope  # for training; it knows no held-out edge


class Posed(NamedTuple):
    """The problem, before anybody's peers are searched."""

    people: People
    task: Task
    graph: sp.csr_array | None
    choice: OracleChoice
    in_batches: bool


def task_type(columns: Columns) -> type[Task]:
    return TASKS[
        "link"
        if columns.label is None
        else "regression"
        if columns.task == "regression"
        else "node"
    ]


def read_training_people(
    keywords: Mapping[str, Any], choice: OracleChoice, options: TrainOptions
) -> People:
    """With their labels and edges, but no features yet."""
    nodes, edges = keywords["nodes"], keywords["edges"]
    edge_columns = {"weight": keywords["edge_weight"], "time": keywords["edge_time"]}
    columns, reading = gather(Columns, keywords), gather(ReadOptions, keywords)
    _check_options(keywords, columns)
    if nodes is None:
        _check_without_nodes(columns, choice)
        people = people_of_edges(edges, reading, **edge_columns)
    else:
        people = read_people(nodes, columns, reading)
    graphs.check_size(len(people), in_batches=uses_batches(options, people, edges is not None))
    _check_roles(people, gather(DecisionRule, keywords), keywords["max_group_widening"] is not None)
    people = people.noting(_doubt_about_classes(people))
    return people if nodes is None or edges is None else people.with_edges(edges, **edge_columns)


def pose(
    people: People, choice: OracleChoice, options: TrainOptions, meaning: DecisionRule
) -> Posed:
    rng = np.random.default_rng(options.seed)
    in_batches = uses_batches(options, people, people.edges is not None)
    graph = people.edges and graphs.given_graph(people.edges, in_batches=in_batches)
    task, notices = task_type(people.columns).of_people(
        people.labels, people.split, graph, rng, options.utility, meaning
    )
    people = people.noting(notices)
    if people.labels is None:
        people = people.with_any_features()
    else:
        people = people.with_features(anonymous=graph is None)
    if people.features is not None:
        graphs.check_features(people.features)
    is_graph_model = graph is not None or str(options.backbone).lower() == "peer"
    choice = choice.suiting(people, prefers_cosine=is_graph_model)
    return Posed(people, task, graph, choice, in_batches)


def make_train_inputs(posed: Posed, options: TrainOptions) -> TrainInputs:
    people, task, adjacency, choice, in_batches = posed
    with on_host(in_batches):
        similarity = build_similarity(people, choice, adjacency)
    if adjacency is None:
        adjacency = graphs.no_graph(len(people))
        notice = "Without `edges`, the network sees each person alone."
    else:
        alone = np.count_nonzero(np.diff(adjacency.indptr) == 0)
        notice = f"The graph has {adjacency.nnz // 2:,} undirected edges"
        notice += f"; {alone:,} people have none." if alone else "."
    if choice.reads == "edges" and (visible := task.visible(adjacency)) is not adjacency:
        scope = _scope(build_similarity(people, choice, visible), options.k)
        similarity = replace(similarity, oracle=_scope(similarity, options.k).oracle)
    else:
        with on_host(in_batches):
            scope = _scope(similarity, options.k)
        similarity = replace(similarity, oracle=scope.oracle)
    notices = []
    if scope.size > terms.MAX_FULL_BATCH:
        notices.append(
            f"There are more than {terms.MAX_FULL_BATCH:,} people, so "
            + (IN_BATCHES if in_batches else ON_ANCHORS)
        )
    if scope.length < options.k:
        notices.append(f"There are only {scope.length} others to rank, so k is {scope.length}.")
    people = people.noting([notice, *similarity.notices, *notices])
    return TrainInputs(people, task, adjacency, similarity, scope)


def _scope(similarity: Similarity, k: int) -> terms.Scope:
    """Fairness among everybody. An oracle that gives too few peers is refused."""
    if node_count(oracle := similarity.oracle) <= terms.MAX_FULL_BATCH:
        return terms.Scope(prepare_exactly(oracle, k), k=k)
    is_plain_cosine = similarity.kind == "cosine" and not similarity.floor  # Everybody has peers.
    share = 1 if is_plain_cosine else find_peers(oracle, Sampling(k, PEER_SAMPLE)).has_peer.mean()
    if share < LEAST_SHARE_WITH_PEERS:
        raise InputError(
            f"Only {share:.1%} of people have a peer under this oracle. Above "
            f"{terms.MAX_FULL_BATCH:,} people, training needs {LEAST_SHARE_WITH_PEERS:.0%}."
        )
    return terms.Scope(searched_spread(oracle), k=k)


def _check_options(keywords: Mapping[str, Any], columns: Columns) -> None:
    has_edges = keywords["edges"] is not None
    for keyword in ("edge_weight", "edge_time"):
        if not has_edges and keywords[keyword] is not None:
            raise InputError(f"`{keyword}` needs `edges`.")
    if columns.label is None and not has_edges:
        raise InputError("Pass `label` to classify people, or `edges` alone to predict links.")
    if columns.label is None and columns.split is not None:
        raise InputError("`split` needs `label`: link prediction holds out edges, not people.")
    if columns.label is not None and keywords["edge_time"] is not None:
        raise InputError("`edge_time` is for predicting links over time: leave out `label`.")
    task = task_type(columns)
    if not is_boosting(keywords["backbone"]):
        choose_network(keywords["backbone"] or "sage", task.level)
    elif has_edges:
        raise InputError("`backbone='boosting'` reads no graph: leave out `edges`.")
    if keywords["utility"] is not None:
        check_choice("utility", keywords["utility"], task.measures)


def _check_without_nodes(columns: Columns, choice: OracleChoice) -> None:
    if given := [f"`{name}`" for name, value in vars(columns).items() if value is not None]:
        raise InputError(f"Pass `nodes`, the table of people, with {' and '.join(given)}.")
    if choice.kind == "custom":
        raise InputError("An `oracle` object needs `nodes`, to say who each of its rows is.")


def _check_roles(people: People, meaning: DecisionRule, bounds_groups: bool) -> None:
    if people.groups is not None:
        check_group_count(len(people.groups.names))
    given = [name for name, value in vars(meaning).items() if value is not None]
    if people.labels and people.labels.is_continuous:
        if meaning.positive is not None:
            raise InputError("`positive` names a class, and `task='regression'` has none.")
        if bounds_groups and not meaning.moves_cut:
            raise InputError("For amounts, `max_group_widening` needs `threshold` or `top_share`.")
        return
    classes = people.labels.names if people.labels else ()
    if len(classes) != 2 and given:
        raise InputError(f"`{given[0]}` needs a `label` with two classes.")
    if bounds_groups and not classes:
        raise InputError("`max_group_widening` needs a `label`.")
    if meaning.threshold is not None and not 0 <= meaning.threshold <= 1:
        raise InputError(f"`threshold` is a probability, from 0 to 1, not {meaning.threshold}.")
    meaning.positive_among(classes)


def _doubt_about_classes(people: People) -> list[str]:
    """A notice, or a refusal, if the label looks like an amount and `task` does not say."""
    labels = people.labels
    if labels is None or people.columns.task or len(labels.names) <= DOUBTFUL_CLASSES:
        return []
    try:
        numbers = np.array([name.replace(",", "") for name in labels.names], dtype=float)
    except ValueError:
        return []
    doubt = (
        f"The label {labels.column!r} has {len(numbers):,} different numbers. If they are amounts, "
        "pass `task='regression'`"
    )
    are_codes = np.ptp(numbers) == len(numbers) - 1 and numbers.min() in (0, 1)
    if len(numbers) > MOST_NUMBERED_CLASSES and not are_codes:
        raise InputError(f"{doubt}, and if they are classes, `task='classification'`.")
    return [f"{doubt}."]
