"""From a file of timed edges to the stages that training walks through."""

from dataclasses import dataclass, replace

import numpy as np

from redress_jax.analysis import peers
from redress_jax.core.oracles import restrict
from redress_jax.data.edges import Edges
from redress_jax.data.snapshots import DEFAULT_MEMORY, Timing, name_time
from redress_jax.data.structure import TIME_SCALE
from redress_jax.errors import InputError
from redress_jax.learning.stages import LEAST_VALIDATION_PAIRS, Events, Stage, make_stages
from redress_jax.workflows import graphs
from redress_jax.workflows.fitting import Settings
from redress_jax.workflows.model import Inputs
from redress_jax.workflows.people import People
from redress_jax.workflows.similarity import (
    OracleChoice,
    Similarity,
    build_similarity,
    jaccard_similarity,
)


@dataclass(frozen=True, eq=False)
class TimeInputs:
    people: People  # everybody, with all edges and notices
    settings: Settings
    stages: list[Stage]
    fixed: Similarity | None  # among everybody; None for Jaccard, which changes with the graph
    tick: float | None  # as in `Edges`
    recipe: Inputs

    def similarity_at(self, stage: Stage) -> Similarity:
        """Among the people whom `stage` sees."""
        if self.fixed is None:
            return jaccard_similarity(stage.adjacency)
        return replace(self.fixed, oracle=restrict(self.fixed.oracle, stage.people))


def make_time_inputs(
    people: People,
    choice: OracleChoice,
    settings: Settings,
    timing: Timing,
    edge_weight: str | int | None,
) -> TimeInputs:
    """`people` have their timed edges, but no features yet."""
    assert people.edges is not None
    events, tick = _events(people.edges), people.edges.tick
    bounds = timing.cut(events.times, tick)
    memory = timing.memory or DEFAULT_MEMORY
    stages = list(make_stages(events, bounds, memory, settings.seed, settings.utility or "auc"))
    if not any("test" in stage.task.edges for stage in stages):
        raise InputError(
            f"None of the {len(bounds) - 1} snapshots can be trained on and then tested. That "
            f"takes {LEAST_VALIDATION_PAIRS} recent links between people who were seen before, and "
            "one in the next snapshot. Choose fewer --snapshots, or a longer --period or --memory."
        )
    # Later people must not shape the features of earlier ones.
    people = people.with_any_features(rows=stages[0].people)
    choice = choice.suiting(people)
    fixed = None if choice.kind == "jaccard" else build_similarity(people, choice)
    notices = [
        f"Cut {len(events.times):,} edges, from {name_time(events.times[0], tick)} to "
        f"{name_time(events.times[-1], tick)}, into {len(bounds) - 1} snapshots. At each, the "
        f"model sees the last {memory}, and predicts the links of the next.",
        *(fixed.notices if fixed else ()),
    ]
    if skipped := len(bounds) - 1 - len(stages):
        notices.append(f"Did not train at {skipped} snapshot(s), which had too few recent links.")
    if people.features is not None:
        graphs.check_features(people.features)
    recipe = replace(
        Inputs.of(people, edge_weight),
        code_scale=TIME_SCALE,
        edge_time=str(timing.column),
        time_span=stages[-1].last_time - stages[-1].first_time,
    )
    inputs = TimeInputs(people.noting(notices), settings, stages, fixed, tick, recipe)
    # The report's audit would refuse an oracle that gives no peers, but only after training.
    peers.find_peers(inputs.similarity_at(stages[-1]).oracle, peers.Scope(settings.k))
    return inputs


def _events(edges: Edges) -> Events:
    assert edges.times is not None
    graphs.check_edge_count(edges)
    rows = np.flatnonzero(graphs.is_link(edges))
    if not len(rows):
        raise InputError("The edge list links nobody: it has only self-loops and weights of 0.")
    rows = rows[np.argsort(edges.times[rows], kind="stable")]
    weights = np.ones(len(rows)) if edges.weights is None else edges.weights[rows]
    return Events(edges.pairs[rows], edges.times[rows], weights)
