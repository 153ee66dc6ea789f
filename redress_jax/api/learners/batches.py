"""Training on batches of a large graph, so that a step's cost does not depend on its size.

A batch is a small task of its own, to which any method applies as it does to a whole graph. Its
rows are anchors, their true peers, random others and training people. One fixed batch, which
has validation people too, judges the checkpoints.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
import pandas as pd

from redress_jax.api.learners.network_gaps import NetworkGaps
from redress_jax.core.oracles import Oracle, top_peers
from redress_jax.core.search.lists import Eligibility, Neighbors
from redress_jax.core.sharding import on_host
from redress_jax.core.sources import DenseMatrix
from redress_jax.files.people.splits import sample_of
from redress_jax.peers.search import NoPeersError
from redress_jax.training import devices
from redress_jax.training.loop import EPOCHS_PER_CHECK, Fit, OnCheck, Optimisation
from redress_jax.training.methods import Method, fit_fairness, limits_for
from redress_jax.training.networks.network import Network
from redress_jax.training.networks.sampled import HostGraph, SampledSAGE
from redress_jax.training.procedures import train_vanilla
from redress_jax.training.scope import Scope
from redress_jax.training.settings import Setup
from redress_jax.training.step import Objective, Problem
from redress_jax.training.task import Calibration, output_width
from redress_jax.training.tasks.nodes import NodeTask

# The training people and the anchors in a batch.
TRAINED = 6144
ANCHORS = 512
# Anchors, their peers and random others: so many for each anchor, as far as k allows.
LEAST_RANKED = 11
MOST_RANKED = 33
# Every batch draws its anchors from these people, whose peers are searched once.
SEARCHED = 8192
# The fixed sample on which checkpoints are chosen has this many validation people.
VALIDATED = 20_000
# Vanilla's rate starts this much higher than on a whole graph, and falls to average out the noise.
RATE_FACTOR = 4
# Vanilla repeats its usual steps until each training person is drawn so often, on average.
DRAWS_EACH = 2
MOST_REPEATS = 4
SEARCH_BLOCK = 256  # Peers are searched for blocks of one length, which is compiled once.
# Each use of random numbers has a stream of its own, so that a resumed run draws the same.
_SAMPLE_STREAM = 0
_SEARCH_STREAM = 1
_EPOCH_STREAM = 2
_SETUP_STREAM = 3


class Anchors(NamedTuple):
    """Some people, with their true peers among everybody."""

    people: np.ndarray
    peers: np.ndarray
    similarities: np.ndarray

    def take(self, rows: np.ndarray) -> "Anchors":
        return Anchors(self.people[rows], self.peers[rows], self.similarities[rows])


class Batch(NamedTuple):
    rows: np.ndarray  # who each one is; a person may have a row for each role
    task: NodeTask
    scope: Scope


def vanilla_steps(usual: int, people: int) -> int:
    drawn = TRAINED * usual / EPOCHS_PER_CHECK
    return usual * min(math.ceil(DRAWS_EACH * people / drawn), MOST_REPEATS)


@dataclass(frozen=True, eq=False)
class Batches:
    graph: HostGraph
    node_tables: Sequence[np.ndarray]
    task: NodeTask
    scope: Scope  # of everybody, in the host's memory
    seed: int
    gaps: NetworkGaps
    max_utility_drop: float
    rate: float  # that vanilla would have on a whole graph

    @cached_property
    def setup(self) -> Setup:
        """That of the fixed sample, on which checkpoints are judged."""
        return self._setup(self._sample, np.random.default_rng([self.seed, _SETUP_STREAM]))

    def fit(self, method: Method, fit: Fit, on_check: OnCheck) -> Fit:
        """As `fit_method`, but every step trains on a fresh batch."""
        setup = self.setup
        limits = limits_for(setup.task)
        steps = vanilla_steps(limits.vanilla, len(self.task.parts["train"]))
        if fit.attempt == 0:
            falling = optax.cosine_decay_schedule(RATE_FACTOR * self.rate, steps)
            optimisation = Optimisation(
                setup.problem, setup.objective(), falling, self._vanilla_batch
            )
            # Much of the gain comes as the rate falls, so there is no early stop.
            fit = train_vanilla(optimisation, fit, setup.validate, steps, steps, on_check)

        # The longer vanilla has settled, the more of the budget the batches' noise alone would cost
        # at the usual rate. Steering would then lower gamma, to no effect.
        slower = replace(setup, rate=self.rate * limits.vanilla / steps)
        assert fit.vanilla is not None
        with devices.everywhere():
            calibration = setup.task.calibration(setup.problem.outputs(fit.vanilla.params))
        draw_setup = partial(self._fair_batch, calibration)
        return fit_fairness(slower, method, fit, limits, on_check, draw_setup)

    def _vanilla_batch(self, epoch: int) -> tuple[Problem, Objective]:
        rng = np.random.default_rng([self.seed, _EPOCH_STREAM, epoch])
        train = self._trained(rng)
        task = self.task.among(train, {"train": np.arange(len(train))})
        return self._problem(train, rng), replace(self.setup, task=task).objective()

    def _fair_batch(self, calibration: Calibration, epoch: int) -> Setup:
        rng = np.random.default_rng([self.seed, _EPOCH_STREAM, epoch])
        train = self._trained(rng)
        batch = self._batch(self._searched, train, validation=train[:0], rng=rng)
        # It has no validation people to calibrate on.
        task = replace(batch.task, fixed=calibration)
        return self._setup(batch._replace(task=task), rng)

    def _setup(self, batch: Batch, rng: np.random.Generator) -> Setup:
        return Setup(
            self._problem(batch.rows, rng),
            batch.task,
            batch.scope,
            self.max_utility_drop,
            rate=self.rate,
            further_bounds=self.gaps.among(batch.rows, batch.task).bounds,
        )

    @cached_property
    def _sample(self) -> Batch:
        rng = np.random.default_rng([self.seed, _SAMPLE_STREAM])
        everybody = self.task.parts["validation"]
        validation = sample_of(everybody, self.task.labels, VALIDATED, self.seed)
        # If few of them have a peer, more are searched. If none has, anybody will do.
        for count in (ANCHORS, SEARCHED):
            lists = self._lists(rng.permutation(validation)[:count])
            if len(lists.people) > ANCHORS / 2:
                break
        lists = lists if len(lists.people) else self._searched
        return self._batch(lists, self._trained(rng)[:ANCHORS], validation, rng)

    @cached_property
    def _searched(self) -> Anchors:
        rng = np.random.default_rng([self.seed, _SEARCH_STREAM])
        size = self.scope.size
        return self._lists(rng.choice(size, min(SEARCHED, size), replace=False))

    def _lists(self, people: np.ndarray) -> Anchors:
        """For those of `people` who have a peer."""
        peers, similarities = devices.split_between_hosts(self._search, people)
        has_peer = similarities[:, 0] > 0
        return Anchors(people, peers, similarities).take(has_peer)

    def _search(self, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = math.ceil(len(people) / SEARCH_BLOCK)
        blocks: Any = np.resize(np.int32(people), (count, SEARCH_BLOCK))
        peers = []
        similarities = []
        with on_host():
            for block in blocks:
                found = top_peers(self.scope.oracle, block, self.scope.length, Eligibility())
                # Results that stay on the device keep the process's memory growing block by block.
                found = jax.device_get(found)
                peers.append(found.indices)
                similarities.append(found.scores)
        real = slice(len(people))
        return np.vstack(peers)[real], np.vstack(similarities)[real]

    @cached_property
    def _degree(self) -> float:
        """The mean degree to allow for. Labelled people may have more edges than others."""
        degrees = np.diff(self.graph.adjacency.indptr)
        parts = self.task.parts
        of_training = degrees[parts["train"]].mean()
        of_validation = degrees[parts["validation"]].mean()
        return max(degrees.mean(), of_training, of_validation)

    def _trained(self, rng: np.random.Generator) -> np.ndarray:
        people = self.task.parts["train"]
        return people[rng.choice(len(people), min(TRAINED, len(people)), replace=False)]

    def _batch(
        self, lists: Anchors, train: np.ndarray, validation: np.ndarray, rng: np.random.Generator
    ) -> Batch:
        if not len(lists.people):
            raise NoPeersError
        anchors, ranked = self._draw_ranked(lists, rng)
        rows = np.concatenate([ranked, train, validation])
        first_trained = len(ranked)
        first_validated = first_trained + len(train)
        parts = {
            "train": np.arange(first_trained, first_validated),
            "validation": np.arange(first_validated, len(rows)),
        }
        task = self.task.among(rows, parts)
        return Batch(rows, task, self._scope_among(anchors, ranked))

    def _draw_ranked(self, lists: Anchors, rng: np.random.Generator) -> tuple[Anchors, np.ndarray]:
        """Some anchors, and whom they rank: themselves first, their peers, and random others."""
        size = self.scope.size
        list_length = self.scope.length + 1
        per_anchor = min(max(list_length, LEAST_RANKED), MOST_RANKED)
        capacity = ANCHORS * per_anchor
        count = min(ANCHORS, capacity // list_length, len(lists.people))
        chosen = rng.choice(len(lists.people), count, replace=False)
        anchors = lists.take(chosen)
        others = rng.choice(size, min(capacity, size), replace=False)
        candidates = np.concatenate([anchors.people, anchors.peers.ravel(), others])
        ranked = pd.unique(candidates)[: len(others)]
        return anchors, ranked

    def _scope_among(self, anchors: Anchors, ranked: np.ndarray) -> Scope:
        """With the people numbered by their place in `ranked`."""
        places: Any = pd.Index(ranked).get_indexer(anchors.peers.ravel())
        places = places.astype(np.int32).reshape(anchors.peers.shape)
        with on_host():
            matrix: Any = np.asarray(self.scope.oracle.similarity(anchors.people, ranked))
        is_filled = np.ones(places.shape, bool)
        ideal = Neighbors(places, anchors.similarities, is_filled)  # type: ignore[arg-type]
        oracle = Oracle(DenseMatrix(matrix), ideal=ideal)
        nodes: Any = np.arange(len(ranked), dtype=np.int32)
        scope = Scope(oracle, nodes, self.scope.length, anchors=len(anchors.people))
        return jax.device_put(scope)

    def _problem(self, people: np.ndarray, rng: np.random.Generator) -> Problem:
        around = self.graph.around(people, self._degree, rng)
        nodes = [devices.split_rows(table, around.nodes) for table in self.node_tables]
        structure = jax.device_put(around._replace(nodes=None))
        module = SampledSAGE(output_width(self.task))
        return Problem(Network("sage", module), structure._replace(nodes=nodes))
