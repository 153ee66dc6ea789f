"""From a file of timed edges to the stages that training walks through."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from redress_jax.core.oracles import Oracle, restrict
from redress_jax.data.edges import EdgeList
from redress_jax.data.parsing import format_time
from redress_jax.data.table import counted
from redress_jax.errors import InputError
from redress_jax.fit.options import TrainOptions
from redress_jax.inputs import graphs
from redress_jax.inputs.people import People
from redress_jax.inputs.similarity import OracleChoice, Similarity, build_similarity
from redress_jax.models.preprocessing import Preprocessing
from redress_jax.models.structure import TIME_SCALE, check_width
from redress_jax.over_time.snapshots import Snapshots, Timing
from redress_jax.over_time.stages import LEAST_VALIDATION_PAIRS, Events, Stage, make_stages
from redress_jax.peers.search import Sampling, find_peers


class StageInputs(NamedTuple):
    """A stage, with its people encoded and compared as they could have been at the time."""

    stage: Stage
    people: People
    similarity: Similarity


@dataclass(frozen=True, eq=False)
class TimedGraph:
    """Makes each stage when it is needed: together they can be many times the file's size."""

    people: People  # everybody, not yet encoded
    has_features: bool
    choice: OracleChoice
    given: Similarity | None  # judgements or the caller's oracle, among everybody
    events: Events
    snapshots: Snapshots
    options: TrainOptions

    def stages(self) -> Iterator[StageInputs]:
        starts, ends, _ = self.snapshots
        measure = self.options.utility or "auc"
        for stage in make_stages(self.events, starts, ends, self.options.seed, measure):
            if inputs := self._inputs(stage):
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


class TimeInputs(NamedTuple):
    people: People  # everybody, encoded as at the last stage, with all edges and notices
    graph: TimedGraph
    last: StageInputs
    preprocessing: Preprocessing


def make_time_inputs(
    people: People,
    choice: OracleChoice,
    options: TrainOptions,
    timing: Timing,
    edge_weight: str | int | None,
) -> TimeInputs:
    """`people` have their timed edges, but no features yet."""
    assert people.edges is not None
    events, tick = _events(people.edges), people.edges.tick
    snapshots = timing.cut(events.times, tick)
    # The whole table is encoded only to refuse bad input now, and to see if it has features.
    whole = people.with_any_features()
    check_width(len(whole), whole.features)
    if whole.features is not None:
        graphs.check_features(whole.features)
    choice = choice.suiting(whole, prefers_cosine=True)
    similarity = None if choice.reads == "edges" else build_similarity(whole, choice)
    has_features = whole.features is not None
    given = None if choice.reads else similarity
    graph = TimedGraph(
        people if has_features else whole, has_features, choice, given, events, snapshots, options
    )

    trained, is_tested, count = 0, False, len(snapshots.ends)
    for last in graph.stages():
        trained, is_tested = trained + 1, is_tested or "test" in last.stage.task.edges
    if not is_tested:
        raise InputError(
            f"None of the {count} snapshots can be trained on and then tested. That takes "
            f"{LEAST_VALIDATION_PAIRS} recent links between people who were seen before, and one "
            "in the next snapshot. Choose fewer `snapshots`, or a longer `period` or `window`."
            + "".join(f" {notice}" for notice in people.edges.notices)
        )
    # The report's audit would refuse an oracle that gives no peers, but only after training.
    find_peers(last.similarity.oracle, Sampling(options.k))
    notices = [
        f"Cut {len(events.times):,} edges, from {format_time(events.times[0], tick)} to "
        f"{format_time(events.times[-1], tick)}, into {count} snapshots. At each, the model sees "
        f"up to the last {timing.width}, and predicts the links of the next.",
        *last.similarity.notices,
    ]
    if has_features and people.table is not None:
        notices.append(
            "Columns are encoded afresh for each snapshot's people. What is said of them here is "
            f"about the {len(last.people):,} people of the last."
        )
    if trained < count:
        notices.append(
            f"Skipped {counted(count - trained, 'snapshot')} with too few recent links, or whose "
            "people the oracle cannot tell apart. The model kept is that of snapshot "
            f"{last.stage.snapshot}."
        )
    people = people.with_any_features(rows=last.stage.people) if has_features else whole
    preprocessing = replace(
        graphs.describe_preprocessing(people, last.similarity, edge_weight),
        code_scale=TIME_SCALE,
        edge_time=str(timing.edge_time),
        time_span=snapshots.span or last.stage.last_time - last.stage.first_time,
        time_tick=tick,
    )
    people = people.noting(notices)
    last = last._replace(people=last.people.noting(people.notices))
    return TimeInputs(people, graph, last, preprocessing)


def _events(edges: EdgeList) -> Events:
    assert edges.times is not None
    graphs.check_size(edges=len(edges.pairs))
    rows = np.flatnonzero(graphs.is_link(edges))
    if not len(rows):
        raise InputError("The edge list links nobody: it has only self-loops and weights of 0.")
    # Edges of one time go by a hash of their ids. In the file's order, a sorted file would hold
    # out the same few people, and the order of the rows would change the result.
    first, second = pd.util.hash_array(edges.ids.values)[edges.pairs[rows].T]
    rows = rows[np.lexsort((first, pd.util.hash_array(first ^ second), edges.times[rows]))]
    weights = np.ones(len(rows)) if edges.weights is None else edges.weights[rows]
    return Events(edges.pairs[rows], edges.times[rows], weights)
