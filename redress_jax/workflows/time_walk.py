"""Walking forward through the stages: train from the last one's models, then test on the next."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax.analysis.peers import DEFAULT_SAMPLE
from redress_jax.core.gains import NDCG
from redress_jax.core.metrics import measure
from redress_jax.core.oracles import peers
from redress_jax.core.ranking import Request
from redress_jax.data.cache import fingerprint
from redress_jax.data.snapshots import name_time
from redress_jax.learning import budget
from redress_jax.learning.terms import Scope
from redress_jax.learning.train import Progress, predict
from redress_jax.workflows.fitting import Settings, fit, make_goal
from redress_jax.workflows.time_inputs import Moment, TimeInputs
from redress_jax.workflows.time_padding import carried_over, padded_problem, padded_scope


def start_walk(inputs: TimeInputs) -> budget.Search:
    """A search with no history. It gives a checkpoint its structure, and is not trained."""
    last, settings = inputs.last, inputs.settings
    return budget.start(
        padded_problem(last, last.stage.adjacency, settings.backbone), settings.seed
    )


def walk_key(inputs: TimeInputs) -> str:
    """A hash of all that the walk depends on."""
    history, people = inputs.history, inputs.people
    features = vars(people.features) if sp.issparse(people.features) else people.features
    parts = history.events, history.snapshots, features, inputs.last.similarity.oracle
    arrays = map(np.asarray, jax.tree.leaves(parts))
    ids = pd.util.hash_array(people.ids.values)
    return fingerprint(inputs.settings, inputs.settings.effort, ids, *arrays)


def walk(
    inputs: TimeInputs,
    search: budget.Search,
    progress: Progress | None,
    on_stage: Callable[[budget.Search], None],
) -> budget.Search:
    """Carry on to the last moment's search, whose `history` has every moment's figures."""
    previous: Moment | None = None
    for place, moment in enumerate(inputs.history.moments()):
        if place >= len(search.history):
            trained = _train(moment, previous, search, inputs.settings, progress)
            figures = _test(moment, trained, inputs.settings, inputs.recipe.time_tick)
            search = trained._replace(history=(*search.history, figures))
            on_stage(search)
        previous = moment
    return search


def _train(
    moment: Moment,
    previous: Moment | None,
    earlier: budget.Search,
    settings: Settings,
    progress: Progress | None,
) -> budget.Search:
    task = moment.stage.task
    problem = padded_problem(moment, task.adjacency, settings.backbone)
    goal = make_goal(task, padded_scope(moment, task.adjacency, settings.k), settings, classes=0)
    search, effort = budget.start(problem, settings.seed), settings.effort
    if previous is not None:
        vanilla, fairest = carried_over(
            (earlier.vanilla, earlier.fairest), previous.people, moment.people
        )
        earlier = earlier._replace(vanilla=vanilla, fairest=fairest)
        search, goal = budget.warm_start(problem, goal, search, earlier)
        effort = effort.when_warm()
    return fit(problem, goal, search, effort, progress)


def _test(
    moment: Moment, search: budget.Search, settings: Settings, tick: float | None
) -> dict[str, Any]:
    stage, task = moment.stage, moment.stage.task
    problem = padded_problem(moment, stage.adjacency, settings.backbone)
    scope = padded_scope(moment, stage.adjacency, settings.k)
    figures = {
        "snapshot": stage.snapshot,
        "last_time": stage.last_time,
        "until": name_time(stage.last_time, tick),
        "nodes": len(stage.people),
        "edges": stage.adjacency.nnz // 2,
        "pairs_scored": len(task.edges.get("test", ())),
        "pairs_unseen": stage.unseen_pairs,
        "chosen_epoch": search.checks[search.chosen].epoch,
        "standard_error": search.error,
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
