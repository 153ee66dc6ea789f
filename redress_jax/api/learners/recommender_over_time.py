"""Learning the recommender over time: it is fitted afresh at each snapshot, and tested on the next.

At a snapshot, the newest edges of the window validate a ranker that sees the others. The chosen
settings are then applied to the whole window, as `predict` would apply them. Nothing later counts.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from redress_jax.api.learners import recommender
from redress_jax.api.learners.plan import Learned, Plan
from redress_jax.api.learners.snapshots import (
    LEAST_VALIDATION_PAIRS,
    VALIDATION_SHARE,
    no_test_error,
    note_snapshots,
)
from redress_jax.api.models.inputs import Preprocessing
from redress_jax.api.models.link_data import LinkData
from redress_jax.api.models.model import RANKER
from redress_jax.common import notices
from redress_jax.errors import InputError
from redress_jax.files.edges.edges import EdgeList
from redress_jax.files.edges.graphs import in_order_of_time
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.oracles import OracleOptions
from redress_jax.files.tables.dates import format_time
from redress_jax.peers.search import NoPeersError
from redress_jax.recommend.figures import figures, usefulness
from redress_jax.recommend.fitting import fair_lists
from redress_jax.recommend.links import HeldOut, hold_out
from redress_jax.recommend.rankers import degree_product
from redress_jax.recommend.shortlists import Shortlists, make_shortlists
from redress_jax.report.offers import group_offers, with_group_offers
from redress_jax.report.timeline import Timeline
from redress_jax.training.tasks.links import link_measure


class Window(NamedTuple):
    """Places in the edges, which are in order of time."""

    snapshot: int  # the last that it holds, from 1
    start: int
    end: int
    next_end: int


class Stage(NamedTuple):
    window: Window
    everybody: Dataset  # with the features as this window's people encode them
    data: LinkData
    oracle: OracleOptions
    fitted: recommender.Fitted  # with the lists of the whole window
    record: dict[str, Any]
    groups: list[dict[str, Any]]  # what each group got


def learn(people: Dataset, plan: Plan) -> Learned:
    assert people.edges is not None
    edges = in_order_of_time(people.edges)
    assert edges.times is not None
    starts, ends, span = plan.timing.cut(edges.times, edges.tick)
    recommender.stored_oracle(people, plan)  # A bad choice of columns is refused now.
    plan.announce(RANKER)

    records = []
    last = None
    groups = []
    for place, (start, end) in enumerate(zip(starts, ends, strict=True)):
        following = min(place + 1, len(ends) - 1)
        window = Window(snapshot=place + 1, start=start, end=end, next_end=ends[following])
        stage = _stage(people, edges, window, plan)
        if stage is not None:
            records.append(stage.record)
            last = stage
            if stage.record["pairs_scored"]:  # The report has those of the last test.
                groups = stage.groups
    if last is None or not any(record["pairs_scored"] for record in records):
        raise no_test_error(edges, len(ends))
    note_snapshots(edges, plan.timing, len(ends), len(records), last.window.snapshot)

    measure = link_measure(plan.options.utility)
    timeline = Timeline(records, measure, plan.options.k, edges.tick, plan.is_vanilla)
    lists = last.fitted.lists
    description = with_group_offers(timeline.describe(plan.options.max_utility_drop), groups)
    similarity = recommender.similarity_of(last.data, last.oracle)
    first_time = edges.times[last.window.start]
    last_time = edges.times[last.window.end - 1]
    inputs = replace(
        Preprocessing.of(last.everybody, similarity, plan.edge_weight),
        edge_time=str(plan.timing.edge_time),
        time_span=span or float(last_time - first_time),
        time_tick=edges.tick,
    )
    audited = {side: each.candidates for side, each in lists.items()}
    utilities = dict.fromkeys(lists, timeline.last_utility())
    return recommender.as_learned(
        fitted=last.fitted,
        inputs=inputs,
        people=last.data.people,
        similarity=similarity,
        audited=audited,
        utilities=utilities,
        description=description,
        plan=plan,
    )


def _stage(people: Dataset, edges: EdgeList, window: Window, plan: Plan) -> Stage | None:
    """None if the window has too few recent links, or people whom the oracle cannot tell apart."""
    options = plan.options
    rng = np.random.default_rng([options.seed, window.snapshot])
    seen = edges.take(slice(window.start, window.end))
    older = edges.take(slice(window.start))
    kept = len(seen.pairs) - int(VALIDATION_SHARE * len(seen.pairs))
    everybody = _encoded_for(people, seen)
    if (everybody.features is None) != (people.features is None):
        return None
    try:
        oracle = recommender.stored_oracle(everybody, plan)
    except InputError:  # The whole table was accepted, so a chosen column is constant here.
        return None

    training = LinkData.of(everybody, seen.take(slice(kept)), older)
    recent = _distinct(training.placed(seen.pairs[kept:]), edges)
    if len(recent) < LEAST_VALIDATION_PAIRS:
        return None
    validation = hold_out(recent, training.links, None, rng)
    try:
        fitted = recommender.fit(training, oracle, validation, None, plan, rng)
    except NoPeersError:
        return None

    data = LinkData.of(everybody, seen, older)
    later = edges.pairs[window.end : window.next_end]
    tested = _distinct(data.placed(later), edges)
    test = hold_out(tested, data.links, None, rng) if len(tested) else None
    lists, found = _tested(fitted, data, test, link_measure(options.utility))
    unseen = _distinct(later[~data.takes_part(later)], edges)
    assert seen.times is not None
    record = {
        "snapshot": window.snapshot,
        "last_time": float(seen.times[-1]),
        "until": format_time(seen.times[-1], edges.tick),
        "nodes": len(data.people),
        "edges": data.links.pattern.nnz // (1 if edges.is_two_sided else 2),
        "pairs_scored": len(tested),
        "pairs_unseen": len(unseen),
        "ranker": fitted.model.choice.name,
        "chosen_epoch": fitted.trace.chosen.epoch,
        "standard_error": fitted.trace.error,
        **found,
    }
    groups = group_offers(data.people.group_columns, lists, test, edges.is_two_sided)
    return Stage(
        window=window,
        everybody=everybody,
        data=data,
        oracle=oracle,
        fitted=fitted._replace(lists=lists),
        record=record,
        groups=groups,
    )


def _tested(
    fitted: recommender.Fitted, data: LinkData, test: HeldOut | None, measure: str
) -> tuple[dict[str, Shortlists], dict[str, Any]]:
    """The vanilla and the fair lists on the whole window, and their figures beside a yardstick."""
    model = fitted.model
    pairs = np.zeros((0, 2), int) if test is None else test.pairs
    peers = data.peers(model.oracle, model.k)
    judging_peers = data.judging_peers(model.oracle, model.k)
    vanilla, scores = make_shortlists(model.choice.scorer(data.links), data.links, pairs)
    fair = fair_lists(vanilla, peers, model.steps, model.max_narrowing)
    popular = make_shortlists(degree_product(data.links), data.links, pairs)

    found = {}
    sides = {"vanilla": (vanilla, scores), "fair": (fair, scores), "degrees": popular}
    for side, (lists, pair_scores) in sides.items():
        useful = None if test is None else usefulness(lists, test, pair_scores, measure)
        found[side] = figures(lists, useful, judging_peers) | {"ndcg": None}
    return {"fair": fair, "vanilla": vanilla}, found


def _encoded_for(people: Dataset, seen: EdgeList) -> Dataset:
    """Everybody, with scales and categories that were learned from those who have a `seen` edge."""
    if people.features is None:
        return people
    present = seen.pairs[:, 0] if seen.is_two_sided else seen.pairs
    with notices.collecting():  # The whole table's columns have been described already.
        return people.with_any_features(rows=np.unique(present))


def _distinct(pairs: np.ndarray, edges: EdgeList) -> np.ndarray:
    if not edges.is_two_sided:
        pairs = np.sort(pairs, axis=1)  # Between people, a pair has no direction.
    return np.unique(pairs, axis=0)
