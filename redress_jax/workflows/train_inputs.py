"""From an analyst's files or arrays to the task, graph and oracle that training needs."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from redress_jax.analysis.groups import check_group_count
from redress_jax.core.builders import adjacency_oracle
from redress_jax.data import limits
from redress_jax.data.labels import Categories
from redress_jax.data.reading import Source
from redress_jax.data.snapshots import Timing
from redress_jax.data.splits import split_people
from redress_jax.data.table import ReadOptions
from redress_jax.errors import InputError
from redress_jax.learning.backbones import make_backbone
from redress_jax.learning.link_task import LinkTask, split_links
from redress_jax.learning.node_task import NodeTask
from redress_jax.learning.terms import Scope
from redress_jax.workflows import graphs
from redress_jax.workflows.fitting import Settings, Task, make_scope
from redress_jax.workflows.model import Inputs
from redress_jax.workflows.people import Columns, People, people_of_edges, read_people
from redress_jax.workflows.similarity import OracleChoice, Similarity, build_similarity
from redress_jax.workflows.time_inputs import TimeInputs, make_time_inputs

MAX_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class TrainInputs:
    people: People  # with all notices
    settings: Settings
    task: Task
    adjacency: sp.csr_array  # the whole graph, held-out edges included
    similarity: Similarity  # for the report
    scope: Scope  # for training; it knows no held-out edge
    recipe: Inputs
    favourable: str | None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.people.labels.names if self.people.labels else ()

    @property
    def training_adjacency(self) -> sp.csr_array:
        return self.task.adjacency if isinstance(self.task, LinkTask) else self.adjacency


def read_train_inputs(
    nodes: Source,
    edges: Source,
    columns: Columns,
    choice: OracleChoice,
    settings: Settings,
    reading: ReadOptions,
    *,
    edge_weight: str | int | None = None,
    timing: Timing | None = None,
    favourable: str | None = None,
) -> TrainInputs | TimeInputs:
    """With a label the task is node classification, and otherwise link prediction.

    Whatever can be refused is refused before the first search.
    """
    timing = timing or Timing()
    _check_options(edges, columns, settings, edge_weight, timing)
    if nodes is None:
        _check_without_nodes(columns, choice)
        people = people_of_edges(edges, reading, weight=edge_weight, time=timing.column)
    else:
        people = read_people(nodes, columns, reading)
    graphs.check_size(len(people), has_edges=edges is not None)
    _check_roles(people, favourable)
    if nodes is not None and edges is not None:
        people = people.with_edges(edges, weight=edge_weight, time=timing.column)
    if timing.column is not None:
        return make_time_inputs(people, choice, settings, timing, edge_weight)
    return _static_inputs(people, choice, settings, edge_weight, favourable)


def _static_inputs(
    people: People,
    choice: OracleChoice,
    settings: Settings,
    edge_weight: str | int | None,
    favourable: str | None,
) -> TrainInputs:
    rng = np.random.default_rng(settings.seed)
    task: Task | None = None
    if (labels := people.labels) is not None:
        parts, notices = split_people(labels, people.split, rng)
        utility = settings.utility or ("auc" if len(labels.names) == 2 else "accuracy")
        task, people = NodeTask(labels.codes, parts, utility), people.noting(notices)
    people = people.with_any_features() if task is None else people.with_features()
    if people.features is not None:
        graphs.check_features(people.features)
    similarity = build_similarity(people, choice.suiting(people))

    if people.edges is None:
        adjacency, notice = graphs.neighbour_graph(people.features, graphs.NEIGHBOURS)
    else:
        adjacency = graphs.given_graph(people.edges)
        alone = np.count_nonzero(np.diff(adjacency.indptr) == 0)
        notice = f"The graph has {adjacency.nnz // 2:,} undirected edges"
        notice += f"; {alone:,} people have none." if alone else "."
    people = people.noting([notice, *similarity.notices])
    if task is None:
        task = split_links(adjacency, rng, settings.utility or "auc")
        held_out = " and ".join(f"{len(pairs):,} {part}" for part, pairs in task.edges.items())
        people = people.noting([f"With no --label, the task is links. Held out {held_out} edges."])

    if isinstance(task, LinkTask) and similarity.kind == "jaccard":
        scope, notices = make_scope(adjacency_oracle(task.adjacency), settings.k)
    else:
        scope, notices = make_scope(similarity.oracle, settings.k)
        similarity = replace(similarity, oracle=scope.oracle)
    if scope.length < settings.k:
        notices.append(f"There are only {scope.length} others to rank, so k is {scope.length}.")
    people, recipe = people.noting(notices), Inputs.of(people, edge_weight)
    return TrainInputs(people, settings, task, adjacency, similarity, scope, recipe, favourable)


def _check_options(
    edges: Source,
    columns: Columns,
    settings: Settings,
    edge_weight: str | int | None,
    timing: Timing,
) -> None:
    for flag, column in (("--edge-weight", edge_weight), ("--edge-time", timing.column)):
        if edges is None and column is not None:
            raise InputError(f"{flag} needs --edges.")
    if columns.label is None and edges is None:
        raise InputError("Pass --label to classify people, or --edges alone to predict links.")
    if columns.label is None and columns.split is not None:
        raise InputError("--split needs --label: link prediction holds out edges, not people.")
    if columns.label is not None and timing.column is not None:
        raise InputError("--edge-time is for predicting links over time: leave out --label.")
    make_backbone("link" if columns.label is None else "node", settings.backbone)


def _check_without_nodes(columns: Columns, choice: OracleChoice) -> None:
    if given := [f"--{name}" for name, value in vars(columns).items() if value is not None]:
        raise InputError(f"Pass --nodes, the table of people, with {' and '.join(given)}.")
    if choice.kind == "custom":
        raise InputError("An `oracle` object needs `nodes`, to say who each of its rows is.")


def _check_roles(people: People, favourable: str | None) -> None:
    if people.groups is not None:
        check_group_count(len(people.groups.names))
    if people.labels is not None:
        _check_classes(people.labels)
    if favourable not in (None, "high", "low"):
        raise InputError(f"--favourable is 'high' or 'low', not {favourable!r}.")
    if favourable and (people.labels is None or len(people.labels.names) != 2):
        raise InputError("--favourable needs a --label with two classes.")


def _check_classes(labels: Categories) -> None:
    classes, labelled = len(labels.names), len(labels.codes) - labels.missing
    if classes < 2:
        raise InputError(f"The label {labels.column!r} has the one class {labels.names[0]!r}.")
    if classes > min(MAX_CLASSES, max(labelled // 2, 10)):
        raise InputError(
            f"The label {labels.column!r} has {classes:,} values among {labelled:,} people. "
            f"It may hold up to {MAX_CLASSES:,} classes of several people. Cut amounts into bands."
        )
    limits.check_shape("The table of predictions", len(labels.codes), classes)
