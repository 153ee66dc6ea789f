"""A graph over time, cut into snapshots, as a series of link tasks.

A stage sees the edges of the last few snapshots, and the people who have one of them. Its newest
edges are held out for validation, and the next snapshot is its test. None depends on later edges.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax.common import notices
from redress_jax.common.checks import check_whole
from redress_jax.common.words import counted
from redress_jax.core.graphs import pair_keys, undirected
from redress_jax.errors import InputError
from redress_jax.files.edges.edges import EdgeList
from redress_jax.files.edges.graphs import in_order_of_time, is_link, recent_activity
from redress_jax.files.tables.dates import format_time
from redress_jax.training.tasks.links import LinkPrediction, sample_non_edges

DEFAULT_SNAPSHOTS = 10
MAX_SNAPSHOTS = 500  # Each is a fit of its own.
DEFAULT_WINDOW = 3
DAY = 86_400
# Keeps a time such as 0.3 out of the period that ends at 3 x 0.1.
ROUNDING = 1e-9
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY}
# "m" could be minutes or months.
_SHORT = {"s": "second", "min": "minute", "h": "hour", "d": "day", "w": "week"}

VALIDATION_SHARE = 0.2  # of the edges that a stage sees, the newest
LEAST_VALIDATION_PAIRS = 10  # Fewer cannot tell two checkpoints apart.
HEADROOM = 2  # times the size that a stage needs, so that later ones fit the same shapes


class Snapshots(NamedTuple):
    """For each snapshot, the places in the sorted edges between which a model sees them."""

    starts: np.ndarray
    ends: np.ndarray
    span: float | None  # with a period: how much older than the newest edge a seen one can be


@dataclass(frozen=True)
class Timing:
    """The values of `edge_time`, `snapshots`, `period` and `window`."""

    edge_time: str | int | None = None
    snapshots: int | None = None
    period: str | float | timedelta | None = None
    window: int | None = None

    def __post_init__(self) -> None:
        if self.edge_time is None and any(value is not None for value in vars(self).values()):
            raise InputError("`snapshots`, `period` and `window` need `edge_time`.")
        if self.snapshots is not None and self.period is not None:
            raise InputError("Pass `snapshots` or `period`, not both.")
        if self.snapshots is not None:
            check_whole("snapshots", self.snapshots, 2, MAX_SNAPSHOTS)
        if self.window is not None:
            check_whole("window", self.window, 1, MAX_SNAPSHOTS)
        if self.period is not None:
            _parse_period(self.period)

    @property
    def width(self) -> int:
        return self.window or DEFAULT_WINDOW

    def cut(self, times: np.ndarray, tick: float | None) -> Snapshots:
        """Edges of one time stay together, and no snapshot is empty. `tick` is as in `EdgeList`."""
        if self.period is None:
            return self._cut_by_count(times, tick)
        length = _length(self.period, times[0], tick)
        return self._cut_by_period(times, tick, length)

    def _cut_by_count(self, times: np.ndarray, tick: float | None) -> Snapshots:
        count = self.snapshots or DEFAULT_SNAPSHOTS
        even_cuts = len(times) * np.arange(1, count) // count
        last_times = times[np.maximum(even_cuts - 1, 0)]
        cuts = np.searchsorted(times, last_times, side="right")
        bounds = self._bounds(cuts, times, tick)
        snapshots = np.arange(1, len(bounds))
        oldest_seen = np.maximum(snapshots - self.width, 0)
        return Snapshots(starts=bounds[oldest_seen], ends=bounds[1:], span=None)

    def _cut_by_period(self, times: np.ndarray, tick: float | None, length: float) -> Snapshots:
        origin = times[0]
        if tick is not None and length * tick >= DAY * (1 - ROUNDING):
            origin -= origin % round(DAY / tick)  # Periods of days begin at midnight.
        periods = np.floor((times - origin) / length + ROUNDING)
        cuts = np.flatnonzero(np.diff(periods)) + 1
        ends = self._bounds(cuts, times, tick)[1:]
        # Back from the newest edge, so that a last period that has only begun sees as much.
        span = self.width * length * (1 - ROUNDING)
        starts = []
        for end in ends:
            since_newest = times[:end] - times[end - 1]
            starts.append(np.searchsorted(since_newest, -span))
        return Snapshots(np.array(starts), ends, span)

    def _bounds(self, cuts: np.ndarray, times: np.ndarray, tick: float | None) -> np.ndarray:
        bounds = np.unique(np.concatenate([[0], cuts, [len(times)]]))
        if len(bounds) - 1 > MAX_SNAPSHOTS:
            raise InputError(
                f"`period={self.period!r}` makes {len(bounds) - 1:,} snapshots, over the limit of "
                f"{MAX_SNAPSHOTS}. Choose a longer one."
            )
        if len(bounds) < 3:
            raise InputError(
                f"The edges, from {format_time(times[0], tick)} to {format_time(times[-1], tick)}, "
                "fall into one snapshot, which leaves nothing to predict. Check `edge_time`"
                + (", or choose a shorter `period`." if self.period else ".")
            )
        return bounds


def _length(period: str | float | timedelta, first_time: float, tick: float | None) -> float:
    """`period` in the unit of the times."""
    length, seconds = _parse_period(period)
    if tick is None and seconds:
        raise InputError(
            f"`period={period!r}` needs dates or Unix times, but the times start at "
            f"{first_time:.15g}. Give the period as a plain number, in their unit."
        )
    if tick is not None and not seconds:
        raise InputError(
            f"The times are dates, so `period={period!r}` needs a unit, as in {period}d."
        )
    return length * seconds / tick if seconds and tick else length


def _parse_period(period: str | float | timedelta) -> tuple[float, int | None]:
    """The length, and the seconds in its unit if it has one."""
    if isinstance(period, timedelta):
        period = f"{period.total_seconds()}s"
    found = re.fullmatch(r"(\d*\.?\d+(?:e[+-]?\d+)?) *([a-z]*)", str(period).strip().lower())
    if found and 0 < float(found[1]) < np.inf:
        unit = _SHORT.get(found[2], found[2].removesuffix("s"))
        if not unit or unit in _SECONDS:
            return float(found[1]), _SECONDS.get(unit)
    raise InputError(
        f"`period` is a length such as 30d, 2w, 12h or 15min, or a number in the unit of the "
        f"times, not {period!r}."
    )


class Events(NamedTuple):
    """Edges in order of time, with no self-loop and no weight of 0."""

    pairs: np.ndarray
    times: np.ndarray
    weights: np.ndarray


class Capacity(NamedTuple):
    """The shapes that a stage is padded to. Stages with the same capacity share a compilation."""

    nodes: int = 0
    edges: int = 0  # directed

    def holding(self, adjacency: sp.csr_array) -> "Capacity":
        # From the past alone: shapes decide random draws, so sizing them for the largest snapshot
        # would let the future change earlier results.
        nodes = adjacency.shape[0]
        edges = adjacency.nnz
        if nodes <= self.nodes and edges <= self.edges:
            return self
        return Capacity(
            nodes=max(self.nodes, HEADROOM * nodes),
            edges=max(self.edges, HEADROOM * edges),
        )


@dataclass(frozen=True, eq=False)
class Stage:
    """People are numbered in order of appearance, so the training edges' people come first."""

    snapshot: int  # the last that it sees, from 1
    first_time: float
    last_time: float
    people: np.ndarray  # their numbers among everybody
    adjacency: sp.csr_array  # of all that it sees
    task: LinkPrediction  # without "test" if the next snapshot has no pair to score
    unseen_pairs: int  # of the next snapshot: those with somebody whom the stage does not see
    capacity: Capacity
    activity: np.ndarray  # by `recent_activity`, in all that it sees
    training_activity: np.ndarray  # and in the training edges alone


def make_stages(
    events: Events, starts: np.ndarray, ends: np.ndarray, seed: int, measure: str
) -> Iterator[Stage]:
    """A stage per snapshot, which sees the edges from its start to its end.

    There is none where that leaves too few edges to validate on.
    """
    capacity = Capacity()
    for snapshot, (start, end) in enumerate(zip(starts, ends, strict=True), 1):
        rng = np.random.default_rng([seed, snapshot])
        seen = events.pairs[start:end]
        times = events.times[start:end]
        weights = events.weights[start:end]
        people = pd.Index(pd.unique(seen.ravel()))
        pairs = _renumbered(seen, people)

        kept = len(pairs) - int(VALIDATION_SHARE * len(pairs))
        trained_people = int(pairs[:kept].max()) + 1
        training = undirected(pairs[:kept], trained_people, weights[:kept])
        linked, unlinked = _pairs_to_score(pairs[kept:], trained_people, rng)
        if len(linked) < LEAST_VALIDATION_PAIRS:
            continue
        edges = {"validation": linked}
        non_edges = {"validation": unlinked}

        next_end = ends[min(snapshot, len(ends) - 1)]
        later = events.pairs[end:next_end]
        later_pairs = _renumbered(later, people)
        is_seen = (later_pairs >= 0).all(axis=1)
        linked, unlinked = _pairs_to_score(later_pairs[is_seen], len(people), rng)
        if len(linked):
            edges["test"] = linked
            non_edges["test"] = unlinked
        unseen = np.sort(later[~is_seen], axis=1)

        adjacency = undirected(pairs, len(people), weights)
        capacity = capacity.holding(adjacency)
        yield Stage(
            snapshot=snapshot,
            first_time=float(times[0]),
            last_time=float(times[-1]),
            people=people.to_numpy(),
            adjacency=adjacency,
            task=LinkPrediction(training, edges, non_edges, measure),
            unseen_pairs=len(np.unique(unseen, axis=0)),
            capacity=capacity,
            activity=recent_activity(pairs, times, len(people)),
            training_activity=recent_activity(pairs[:kept], times[:kept], trained_people),
        )


def _renumbered(pairs: np.ndarray, people: pd.Index) -> np.ndarray:
    """With each end as its place among `people`, or -1."""
    places = people.get_indexer(pairs.ravel())
    return places.reshape(pairs.shape)


def _pairs_to_score(
    pairs: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct `pairs` among the first `size` people, and as many other pairs of them."""
    is_among = (pairs < size).all(axis=1)
    keys = np.unique(pair_keys(pairs[is_among], size))
    linked = np.column_stack(np.divmod(keys, size))
    all_pairs = size * (size - 1) // 2
    count = min(len(linked), all_pairs - len(linked))
    if not count:
        return linked[:0], linked[:0]
    chosen = rng.permutation(linked)[:count]
    return chosen, sample_non_edges(linked, size, count, rng)


def no_test_error(edges: EdgeList, count: int) -> InputError:
    return InputError(
        f"None of the {count} snapshots can be trained on and then tested. That takes "
        f"{LEAST_VALIDATION_PAIRS} recent links between people who were seen before, and one "
        "in the next snapshot. Choose fewer `snapshots`, or a longer `period` or `window`. If "
        "people are each active only once, leave out `edge_time`."
        + "".join(f" {note}" for note in edges.notes)
    )


def note_snapshots(edges: EdgeList, timing: Timing, count: int, trained: int, last: int) -> None:
    """Tell how the edges were cut. `last` is the last snapshot that was trained on."""
    assert edges.times is not None
    times = edges.times[is_link(edges)]
    notices.note(
        f"Cut {len(times):,} edges, from {format_time(times.min(), edges.tick)} to "
        f"{format_time(times.max(), edges.tick)}, into {count} snapshots. At each, the model sees "
        f"up to the last {timing.width}, and predicts the links of the next."
    )
    if trained < count:
        notices.note(
            f"Skipped {counted(count - trained, 'snapshot')} with too few recent links, or whose "
            f"people the oracle cannot tell apart. The model kept is that of snapshot {last}."
        )


def sorted_events(edges: EdgeList) -> Events:
    """The edges that link somebody, in order of time."""
    edges = in_order_of_time(edges)
    assert edges.times is not None
    weights = np.ones(len(edges.pairs)) if edges.weights is None else edges.weights
    return Events(edges.pairs, edges.times, weights)
