"""From a file of timed edges to the stages that training walks through."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from redress_jax.analysis import peers
from redress_jax.core.oracles import restrict
from redress_jax.data.edges import Edges
from redress_jax.data.snapshots import Snapshots, Timing, name_time
from redress_jax.data.structure import TIME_SCALE, check_width
from redress_jax.data.table import counted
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


class Moment(NamedTuple):
    """A stage, with its people encoded and compared as they could have been at the time."""

    stage: Stage
    people: People
    similarity: Similarity


@dataclass(frozen=True, eq=False)
class History:
    """Makes each moment when it is needed: together they can be many times the file's size."""

    people: People  # everybody, not yet encoded
    has_features: bool
    choice: OracleChoice
    given: Similarity | None  # judgements or the caller's oracle, among everybody
    events: Events
    snapshots: Snapshots
    settings: Settings

    def moments(self) -> Iterator[Moment]:
        starts, ends, _ = self.snapshots
        measure = self.settings.utility or "auc"
        for stage in make_stages(self.events, starts, ends, self.settings.seed, measure):
            if moment := self._moment(stage):
                yield moment

    def _moment(self, stage: Stage) -> Moment | None:
        """None if the columns that the oracle needs say nothing about this stage's people."""
        people = self.people
        if self.has_features:
            people = people.with_any_features(rows=stage.people)
        people = people.subset(stage.people)
        if self.given is not None:
            similarity = replace(self.given, oracle=restrict(self.given.oracle, stage.people))
        elif self.choice.kind == "jaccard":
            similarity = jaccard_similarity(stage.adjacency)
        elif people.features is None:
            return None
        else:
            try:
                similarity = build_similarity(people, self.choice)
            except InputError:  # The whole table was accepted, so a chosen column was dropped.
                return None
        return Moment(stage, people, similarity)


@dataclass(frozen=True, eq=False)
class TimeInputs:
    people: People  # everybody, encoded as at the last moment, with all edges and notices
    settings: Settings
    history: History
    last: Moment
    recipe: Inputs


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
    snapshots = timing.cut(events.times, tick)
    # The whole table is encoded only to refuse bad input now, and to see if it has features.
    whole = people.with_any_features()
    check_width(len(whole), whole.features)
    if whole.features is not None:
        graphs.check_features(whole.features)
    choice = choice.suiting(whole)
    similarity = None if choice.kind == "jaccard" else build_similarity(whole, choice)
    has_features = whole.features is not None
    given = None if choice.kind == "cosine" else similarity
    history = History(
        people if has_features else whole, has_features, choice, given, events, snapshots, settings
    )

    trained, is_tested, count = 0, False, len(snapshots.ends)
    for last in history.moments():
        trained, is_tested = trained + 1, is_tested or "test" in last.stage.task.edges
    if not is_tested:
        raise InputError(
            f"None of the {count} snapshots can be trained on and then tested. That takes "
            f"{LEAST_VALIDATION_PAIRS} recent links between people who were seen before, and one "
            "in the next snapshot. Choose fewer --snapshots, or a longer --period or --window."
            + "".join(f" {notice}" for notice in people.edges.notices)
        )
    # The report's audit would refuse an oracle that gives no peers, but only after training.
    peers.find_peers(last.similarity.oracle, peers.Scope(settings.k))
    notices = [
        f"Cut {len(events.times):,} edges, from {name_time(events.times[0], tick)} to "
        f"{name_time(events.times[-1], tick)}, into {count} snapshots. At each, the model sees "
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
    recipe = replace(
        Inputs.of(people, edge_weight),
        code_scale=TIME_SCALE,
        edge_time=str(timing.column),
        time_span=snapshots.span or last.stage.last_time - last.stage.first_time,
        time_tick=tick,
    )
    people = people.noting(notices)
    last = last._replace(people=last.people.noting(people.notices))
    return TimeInputs(people, settings, history, last, recipe)


def _events(edges: Edges) -> Events:
    assert edges.times is not None
    graphs.check_edge_count(edges)
    rows = np.flatnonzero(graphs.is_link(edges))
    if not len(rows):
        raise InputError("The edge list links nobody: it has only self-loops and weights of 0.")
    # Edges of one time go by a hash of their ids. In the file's order, a sorted file would hold
    # out the same few people, and the order of the rows would change the result.
    first, second = pd.util.hash_array(edges.ids.values)[edges.pairs[rows].T]
    rows = rows[np.lexsort((first, pd.util.hash_array(first ^ second), edges.times[rows]))]
    weights = np.ones(len(rows)) if edges.weights is None else edges.weights[rows]
    return Events(edges.pairs[rows], edges.times[rows], weights)
