"""Learning links over time: each stage goes on from the last one's models, and is then tested."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax.api.learners.checkpoints import Saved, resumable, run_key
from redress_jax.api.learners.network import choose_backbone
from redress_jax.api.learners.padding import (
    StageInputs,
    carried_over,
    padded_problem,
    padded_scope,
    padded_task,
)
from redress_jax.api.learners.plan import Learned, Plan
from redress_jax.api.learners.snapshots import (
    Capacity,
    Events,
    Snapshots,
    Stage,
    Timing,
    make_stages,
    no_test_error,
    note_snapshots,
    sorted_events,
)
from redress_jax.api.models.inputs import TIME_SCALE, Preprocessing, check_width
from redress_jax.api.models.model import Model
from redress_jax.api.models.trained import TrainedNetwork
from redress_jax.common import notices
from redress_jax.core.gains import NDCG
from redress_jax.core.metrics import ranking_metrics
from redress_jax.core.oracles import Oracle, restrict, top_peers
from redress_jax.core.ranking import RankingInputs
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.oracles import OracleOptions, SimilarityMeasure, build_similarity
from redress_jax.files.tables.dates import format_time
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.recommendations import measure_offers
from redress_jax.peers.search import DEFAULT_SAMPLE, Sampling, find_peers
from redress_jax.report.timeline import Timeline
from redress_jax.training.alternatives import degree_product
from redress_jax.training.loop import Fit
from redress_jax.training.methods import METHODS, choose_method, fit_method, new_fit
from redress_jax.training.networks.network import Network
from redress_jax.training.options import TrainOptions
from redress_jax.training.scope import Scope
from redress_jax.training.settings import Setup, rate_for
from redress_jax.training.step import Problem
from redress_jax.training.tasks.links import for_backbone, link_measure, sampled_peers


def learn(people: Dataset, plan: Plan) -> Learned:
    assert people.edges is not None
    options = plan.options
    tick = people.edges.tick
    graph = _timed_graph(people, plan)
    last = _last_stage(graph, plan.timing)
    people = people.with_any_features(rows=last.stage.people) if graph.has_features else people
    inputs = replace(
        Preprocessing.of(people, last.similarity, plan.edge_weight),
        code_scale=TIME_SCALE,
        edge_time=str(plan.timing.edge_time),
        time_span=graph.snapshots.span or last.stage.last_time - last.stage.first_time,
        time_tick=tick,
    )
    network = choose_backbone(people, plan, last.similarity, 0)
    walk = Walk(graph, network, tick)
    task = for_backbone(last.stage.task, network.needs)
    setup = walk.set_up(last)

    def trained(params: Any) -> TrainedNetwork:
        calibration = task.calibration(setup.problem.outputs(params))
        params = carried_over(params, last.people, last.people, is_padded=False)
        return TrainedNetwork(network, params, inputs, calibration)

    def last_outputs(model: TrainedNetwork) -> np.ndarray:
        stage = last.stage
        ids = last.people.ids
        features = last.people.features
        seen = model.oracle_features(ids, features, stage.adjacency, stage.activity)
        return model.outputs(ids, features, seen)

    def make_key() -> str:
        ids = pd.util.hash_array(people.ids.values)
        oracle = last.similarity.oracle
        read = ids, graph.events, graph.snapshots, people.features, oracle
        return run_key(options.identity(network.identity()), read)

    like = new_fit(setup, options.seed).state
    last_outputs(trained(like.params))  # Refuses now a module whose weights cannot be carried over.
    plan.announce(network.name)
    with resumable(plan.folder, make_key, like) as (saved, keep):
        fitted, records = walk.run(saved, keep)
    assert fitted.vanilla is not None
    fair = trained(fitted.params)
    vanilla = trained(fitted.vanilla.params)
    timeline = Timeline(records, task.measure, options.k, tick, plan.is_vanilla)
    audited = partial(
        Predictions,
        kind=task.kind,
        utility=timeline.last_utility(),
        lead="overlap_gain",
        known=last.stage.adjacency,
    )
    with notices.collecting():  # Its note on the window is meant for `predict`.
        predictions, _ = fair.predict(people.ids, people.features, people.edges)
    return Learned(
        model=Model(plan.task, task.kind, (), inputs, fair),
        predictions=predictions,
        backbone=network.name,
        measure=task.measure,
        vanilla_params=vanilla.params,
        vanilla_epochs=fitted.vanilla.epoch,
        trace=fitted.trace,
        people=last.people,
        similarity=last.similarity,
        test=None,
        fair=audited(last_outputs(fair)),
        vanilla=audited(last_outputs(vanilla)),
        description=timeline.describe(options.max_utility_drop),
    )


def _timed_graph(people: Dataset, plan: Plan) -> "TimedGraph":
    assert people.edges is not None
    events = sorted_events(people.edges)
    snapshots = plan.timing.cut(events.times, people.edges.tick)
    check_width(len(people), people.features)
    choice = plan.oracle.suiting(people, prefers_cosine=True)
    # Each stage builds its own oracle on features, but a bad choice of columns is refused now.
    similarity = None if choice.reads == "edges" else build_similarity(people, choice)
    given = None if choice.reads else similarity
    return TimedGraph(
        people=people,
        has_features=people.features is not None,
        choice=choice,
        given=given,
        events=events,
        snapshots=snapshots,
        options=plan.options,
    )


def _last_stage(graph: "TimedGraph", timing: Timing) -> StageInputs:
    """Goes through all the stages once, to refuse or to describe them before any training."""
    assert graph.people.edges is not None
    trained = 0
    is_tested = False
    count = len(graph.snapshots.ends)
    for last in graph.stages():
        trained = trained + 1
        is_tested = is_tested or "test" in last.stage.task.edges
    if not is_tested:
        raise no_test_error(graph.people.edges, count)
    # The report's audit would refuse an oracle that gives no peers, but only after training.
    find_peers(last.similarity.oracle, Sampling(graph.options.k))
    note_snapshots(graph.people.edges, timing, count, trained, last.stage.snapshot)
    notices.note(*last.similarity.notices)
    if graph.has_features and graph.people.table is not None:
        notices.note(
            "Columns are encoded afresh for each snapshot's people. The report describes them for "
            f"the {len(last.people):,} people of the last."
        )
    return last


@dataclass(frozen=True, eq=False)
class TimedGraph:
    """Makes each stage when it is needed: together they can be many times the file's size."""

    people: Dataset  # everybody
    has_features: bool
    choice: OracleOptions
    given: SimilarityMeasure | None  # judgements or the caller's oracle, among everybody
    events: Events
    snapshots: Snapshots
    options: TrainOptions

    def stages(self) -> Iterator[StageInputs]:
        starts, ends, _ = self.snapshots
        measure = link_measure(self.options.utility)
        for stage in make_stages(self.events, starts, ends, self.options.seed, measure):
            inputs = self._inputs(stage)
            if inputs:
                yield inputs

    def training_oracle(self, inputs: StageInputs) -> Oracle:
        """The stage's oracle, but blind to its validation edges."""
        if self.choice.reads != "edges":
            return inputs.similarity.oracle
        return build_similarity(inputs.people, self.choice, inputs.stage.task.adjacency).oracle

    def _inputs(self, stage: Stage) -> StageInputs | None:
        """None if the columns that the oracle needs say nothing about this stage's people."""
        people = self.people
        if self.has_features:
            with notices.collecting():  # Only the last stage's encoding is described.
                people = people.with_any_features(rows=stage.people)
        people = people.subset(stage.people)
        if self.given is not None:
            oracle = restrict(self.given.oracle, stage.people)
            return StageInputs(stage, people, replace(self.given, oracle=oracle))
        if self.choice.reads == "features" and people.features is None:
            return None
        try:
            return StageInputs(
                stage, people, build_similarity(people, self.choice, stage.adjacency)
            )
        except InputError:  # The whole table was accepted, so a chosen column was dropped.
            return None


@dataclass(frozen=True, eq=False)
class Walk:
    graph: TimedGraph
    network: Network
    tick: float | None

    def run(self, saved: Saved | None, keep: Callable[[Saved], None]) -> Saved:
        """Carry on to the last stage's fit. The `records` have every stage's figures."""
        method = choose_method(self.graph.options.method)
        previous: StageInputs | None = None
        for place, inputs in enumerate(self.graph.stages()):
            records = saved.records if saved else ()
            if place >= len(records):
                earlier = None
                if saved and previous:
                    earlier = _carried_over(saved.fit, previous, inputs)
                setup = self.set_up(inputs)
                start = new_fit(setup, self.graph.options.seed, earlier)
                fitted = fit_method(setup, method, start, is_warm=earlier is not None)
                saved = Saved(fitted, (*records, self._test(inputs, fitted)))
                keep(saved)
            previous = inputs
        assert saved is not None
        return saved

    def set_up(self, inputs: StageInputs) -> Setup:
        options = self.graph.options
        task = for_backbone(inputs.stage.task, self.network.needs)
        capacity = self._capacity(inputs, task.adjacency)
        oracle = self.graph.training_oracle(inputs)
        scope = padded_scope(oracle, task.adjacency, options.k, capacity)
        problem = padded_problem(inputs, self.network, capacity, is_training=True)
        rate = rate_for(inputs.people.features)
        return Setup(
            problem,
            padded_task(task, capacity),
            scope,
            options.max_utility_drop,
            rate=rate,
            max_narrowing=options.max_narrowing,
        )

    def _capacity(self, inputs: StageInputs, adjacency: sp.csr_array) -> Capacity:
        """A user's own parts know nothing of padding, so they get none, and compile more often."""
        if not self.network.needs.allows_padding or self.graph.options.method_name not in METHODS:
            return Capacity(adjacency.shape[0], adjacency.nnz)
        return inputs.stage.capacity

    def _test(self, inputs: StageInputs, fitted: Fit) -> dict[str, Any]:
        stage = inputs.stage
        capacity = self._capacity(inputs, inputs.stage.adjacency)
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

    peers = sampled_peers(scope)
    is_tested = "test" in task.edges

    def tested(embeddings: np.ndarray) -> dict[str, float | None]:
        real = embeddings[: len(stage.people)]
        held_out = task.edges["test" if is_tested else "validation"]
        offers = measure_offers(real, held_out, stage.adjacency, peers)
        return {
            "utility": task.utility(real, "test").value if is_tested else None,
            "hits": offers.hits.value if is_tested else None,
            "overlap_gain": offers.overlap_gain,
            "reach": offers.breadth.reach,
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
    padded = np.resize(sample, min(scope.size, DEFAULT_SAMPLE))
    real = slice(len(sample))
    request = scope.request(outputs, jax.device_put(np.int32(padded)))
    ndcg = ranking_metrics(request, scope.length, (NDCG,))[0]
    closest = _closest(request, scope.length)
    values = np.asarray(ndcg)[real]
    has_peer = np.asarray(closest)[real] > 0
    return float(values[has_peer].mean()) if has_peer.any() else None


@jax.jit(static_argnames="k")
def _closest(request: RankingInputs, k: int) -> jax.Array:
    return top_peers(request.oracle, request.rows, k, request.eligible).scores[:, 0]
