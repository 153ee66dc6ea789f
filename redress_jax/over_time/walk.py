"""Walking forward through the stages: train from the last one's models, then test on the next."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax.core.gains import NDCG
from redress_jax.core.metrics import ranking_metrics
from redress_jax.core.oracles import top_peers
from redress_jax.core.ranking import RankingInputs
from redress_jax.data.parsing import format_time
from redress_jax.fit.checkpoints import Saved
from redress_jax.fit.loop import Fit, Method, fit
from redress_jax.fit.methods import METHODS, rate_for
from redress_jax.fit.step import Problem
from redress_jax.fit.terms import Scope
from redress_jax.models.network import Network, OwnNetwork
from redress_jax.over_time.inputs import StageInputs, TimedGraph
from redress_jax.over_time.padding import carried_over, padded_problem, padded_scope, padded_task
from redress_jax.over_time.stages import Capacity, Stage
from redress_jax.peers.search import DEFAULT_SAMPLE
from redress_jax.tasks.link_alternatives import degree_product


@dataclass(frozen=True, eq=False)
class Walk:
    graph: TimedGraph
    network: Network
    tick: float | None

    def run(self, saved: Saved | None, keep: Callable[[Saved], None]) -> Saved:
        """Carry on to the last stage's fit. The `records` have every stage's figures."""
        previous: StageInputs | None = None
        for place, inputs in enumerate(self.graph.stages()):
            records = saved.records if saved else ()
            if place >= len(records):
                start = None
                if saved and previous:
                    start = _carried_over(saved.fit, previous, inputs)
                problem, method = self.set_up(inputs, is_warm=start is not None)
                fitted = fit(problem, method, seed=self.graph.options.seed, start=start)
                saved = Saved(fitted, (*records, self._test(inputs, fitted)))
                keep(saved)
            previous = inputs
        assert saved is not None
        return saved

    def set_up(self, inputs: StageInputs, *, is_warm: bool = False) -> tuple[Problem, Method]:
        task, options = inputs.stage.task.suiting(self.network.name), self.graph.options
        capacity = self._capacity(inputs, task.adjacency)
        oracle = self.graph.training_oracle(inputs)
        scope = padded_scope(oracle, task.adjacency, options.k, capacity)
        problem = padded_problem(inputs, self.network, capacity, is_training=True)
        task, rate = padded_task(task, capacity), rate_for(inputs.people.features)
        return problem, options.method_for(task, scope, is_warm=is_warm, rate=rate)

    def _capacity(self, inputs: StageInputs, adjacency: sp.csr_array) -> Capacity:
        """A user's own parts know nothing of padding, so they get none, and compile more often."""
        if isinstance(self.network, OwnNetwork) or self.graph.options.method_name not in METHODS:
            return Capacity(adjacency.shape[0], adjacency.nnz)
        return inputs.stage.capacity

    def _test(self, inputs: StageInputs, fitted: Fit) -> dict[str, Any]:
        stage, capacity = inputs.stage, self._capacity(inputs, inputs.stage.adjacency)
        problem = padded_problem(inputs, self.network, capacity, is_training=False)
        k = self.graph.options.k
        scope = padded_scope(inputs.similarity.oracle, stage.adjacency, k, capacity)
        return _figures(stage, fitted, problem, scope, self.tick)


def _carried_over(fitted: Fit, old: StageInputs, new: StageInputs) -> Fit:
    assert fitted.vanilla is not None and fitted.steering is not None
    vanilla, fair = carried_over((fitted.vanilla.params, fitted.params), old.people, new.people)
    return fitted._replace(
        vanilla=fitted.vanilla._replace(params=vanilla),
        steering=fitted.steering._replace(best_params=fair),
    )


def _figures(
    stage: Stage, fitted: Fit, problem: Problem, scope: Scope, tick: float | None
) -> dict[str, Any]:
    assert fitted.vanilla is not None
    task = stage.task
    figures = {
        "snapshot": stage.snapshot,
        "last_time": stage.last_time,
        "until": format_time(stage.last_time, tick),
        "nodes": len(stage.people),
        "edges": stage.adjacency.nnz // 2,
        "pairs_scored": len(task.edges.get("test", ())),
        "pairs_unseen": stage.unseen_pairs,
        "chosen_epoch": fitted.chosen.epoch,
        "standard_error": fitted.trace.error,
    }

    def tested(embeddings: np.ndarray) -> dict[str, float | None]:
        real, tests = embeddings[: len(stage.people)], {"utility": task.utility, "hits": task.hits}
        return {
            k: test(real, "test").value if "test" in task.edges else None
            for k, test in tests.items()
        }

    for name, params in (("vanilla", fitted.vanilla.params), ("fair", fitted.params)):
        outputs = problem.outputs(params)
        ndcg = _mean_ndcg(outputs, scope, len(stage.people))
        figures[name] = {**tested(outputs), "ndcg": ndcg}
    # A yardstick that needs no model, and is hard to beat.
    figures["degrees"] = tested(degree_product(stage.adjacency))
    return figures


def _mean_ndcg(outputs: np.ndarray, scope: Scope, size: int) -> float | None:
    """Over those with a peer among `size` people, or among a sample of them."""
    sample = np.random.default_rng(0).permutation(size)[:DEFAULT_SAMPLE]
    # Repeats fill the shape that the capacity compiles for, and are not counted.
    anchors = jax.device_put(np.int32(np.resize(sample, min(scope.size, DEFAULT_SAMPLE))))
    request = scope.request(outputs, anchors)
    values = np.asarray(ranking_metrics(request, scope.length, (NDCG,))[0])[: len(sample)]
    has_peer = np.asarray(_closest(request, scope.length))[: len(sample)] > 0
    return float(values[has_peer].mean()) if has_peer.any() else None


@jax.jit(static_argnames="k")
def _closest(request: RankingInputs, k: int) -> jax.Array:
    return top_peers(request.oracle, request.rows, k, request.pool).scores[:, 0]
