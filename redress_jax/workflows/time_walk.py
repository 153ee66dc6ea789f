"""Walking forward through the stages: train from the last one's models, then test on the next."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax.analysis.peers import DEFAULT_SAMPLE
from redress_jax.core.builders import adjacency_oracle
from redress_jax.core.gains import NDCG
from redress_jax.core.metrics import measure
from redress_jax.core.oracles import Oracle, peers
from redress_jax.core.ranking import Request
from redress_jax.data.cache import fingerprint
from redress_jax.data.snapshots import name_time
from redress_jax.data.structure import id_codes, with_structure
from redress_jax.learning import budget
from redress_jax.learning.backbones import make_backbone
from redress_jax.learning.graph import make_graph
from redress_jax.learning.link_loss import LinkLoss
from redress_jax.learning.stages import Stage
from redress_jax.learning.terms import Scope
from redress_jax.learning.train import Problem, Progress, predict
from redress_jax.workflows.fitting import fit, make_goal
from redress_jax.workflows.time_inputs import TimeInputs


class View(NamedTuple):
    """One graph of a stage, padded to its room."""

    problem: Problem
    scope: Scope


class Walk:
    def __init__(self, inputs: TimeInputs) -> None:
        self._inputs = inputs
        self._codes = id_codes(inputs.people.ids, inputs.recipe.code_scale)

    def start(self) -> budget.Search:
        first = self._inputs.stages[0]
        return budget.start(self._problem(first, first.task.adjacency), self._inputs.settings.seed)

    def key(self) -> str:
        """A hash of all that the walk depends on."""
        inputs = self._inputs
        graphs = [
            (stage.people, stage.task.edges, stage.task.non_edges, vars(matrix))
            for stage in inputs.stages
            for matrix in (stage.adjacency, stage.task.adjacency)
        ]
        features = inputs.people.features
        features = vars(features) if sp.issparse(features) else features
        parts = graphs, features, self._codes, inputs.fixed and inputs.fixed.oracle
        arrays = map(np.asarray, jax.tree.leaves(parts))
        times = [stage.last_time for stage in inputs.stages]
        return fingerprint(inputs.settings, inputs.settings.effort, times, *arrays)

    def finish(
        self,
        search: budget.Search,
        progress: Progress | None,
        on_stage: Callable[[budget.Search], None],
    ) -> budget.Search:
        """The last stage's search. Its `history` has every stage's figures."""
        for stage in self._inputs.stages[len(search.history) :]:
            trained = self._train(stage, search if search.history else None, progress)
            search = trained._replace(history=(*search.history, self._test(stage, trained)))
            on_stage(search)
        return search

    def outputs(self, stage: Stage, params: Any) -> np.ndarray:
        """The embeddings of the stage's people, from all the edges that it sees."""
        problem = self._problem(stage, stage.adjacency)
        return np.asarray(predict(problem, params))[: len(stage.people)]

    def _train(
        self, stage: Stage, earlier: budget.Search | None, progress: Progress | None
    ) -> budget.Search:
        settings = self._inputs.settings
        problem, scope = self._view(stage, stage.task.adjacency)
        goal = make_goal(stage.task, scope, settings, classes=0)
        search, effort = budget.start(problem, settings.seed), settings.effort
        if earlier is not None:
            search, goal = budget.warm_start(problem, goal, search, earlier)
            effort = effort.when_warm()
        return fit(problem, goal, search, effort, progress)

    def _test(self, stage: Stage, search: budget.Search) -> dict[str, Any]:
        problem, scope = self._view(stage, stage.adjacency)
        task, chosen = stage.task, search.checks[search.chosen]
        figures = {
            "snapshot": stage.snapshot,
            "time": stage.last_time,
            "until": name_time(stage.last_time, self._inputs.tick),
            "nodes": len(stage.people),
            "edges": stage.adjacency.nnz // 2,
            "pairs_scored": len(task.edges.get("test", ())),
            "pairs_unseen": stage.unseen_pairs,
            "fair_epochs": chosen.epoch,
            "validation_error": search.error,
        }

        def utility(embeddings: np.ndarray) -> float | None:
            return task.utility(embeddings, "test").value if "test" in task.edges else None

        for name, params in (("vanilla", search.vanilla), ("fair", search.fairest)):
            outputs = np.asarray(predict(problem, params))
            ndcg = _mean_ndcg(outputs, scope, len(stage.people))
            figures[name] = {"utility": utility(outputs), "ndcg": ndcg}
        # A yardstick that needs no model, and is hard to beat.
        figures["degrees"] = {"utility": utility(np.diff(stage.adjacency.indptr)[:, None])}
        return figures

    def _view(self, stage: Stage, adjacency: sp.csr_array) -> View:
        fixed, room, size = self._inputs.fixed, stage.room, adjacency.shape[0]
        if fixed is None:
            oracle = adjacency_oracle(_padded(adjacency, room.nodes), room=room.edges)
        else:
            people = np.resize(stage.people[:size], room.nodes)
            nodes = people if fixed.oracle.nodes is None else np.asarray(fixed.oracle.nodes)[people]
            oracle = Oracle(fixed.oracle.source, jax.device_put(np.int32(nodes)))
        return View(
            self._problem(stage, adjacency), Scope.padded(oracle, size, self._inputs.settings.k)
        )

    def _problem(self, stage: Stage, adjacency: sp.csr_array) -> Problem:
        room, size = stage.room, adjacency.shape[0]
        people, given = stage.people[:size], self._inputs.people.features
        own = None if given is None else given[people]
        features = with_structure(own, self._codes[people], adjacency)
        features = np.pad(features, ((0, room.nodes - size), (0, 0)))
        padded, present = _padded(adjacency, room.nodes), np.arange(room.nodes) < size
        return Problem(
            make_backbone("link", self._inputs.settings.backbone),
            make_graph(features, padded, room=room.edges),
            LinkLoss.from_adjacency(padded, present=present, room=room.edges),
        )


def _padded(adjacency: sp.csr_array, size: int) -> sp.csr_array:
    padded = adjacency.copy()
    padded.resize(size, size)
    return padded


def _mean_ndcg(outputs: np.ndarray, scope: Scope, size: int) -> float | None:
    """Over those with a peer among `size` people, or among a sample of them."""
    sample = np.random.default_rng(0).permutation(size)[:DEFAULT_SAMPLE]
    # Repeats fill the shape that the room compiles for, and are not counted.
    anchors = jax.device_put(np.int32(np.resize(sample, min(scope.size, DEFAULT_SAMPLE))))
    request = scope.request(outputs, anchors)
    values = np.asarray(measure(request, scope.length, (NDCG,))[0])[: len(sample)]
    has_peer = np.asarray(_closest(request, scope.length))[: len(sample)] > 0
    return float(values[has_peer].mean()) if has_peer.any() else None


@jax.jit(static_argnames="k")
def _closest(request: Request, k: int) -> jax.Array:
    return peers(request.oracle, request.rows, k, request.pool).scores[:, 0]
