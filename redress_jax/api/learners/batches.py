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
from redress_jax.core.search.lists import Neighbors, Pool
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


class Anchors(NamedTuple):
    """Some people, with their true peers among everybody."""

    people: np.ndarray
    peers: np.ndarray
    similarities: np.ndarray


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
        return self._setup(self._sample, np.random.default_rng([self.seed, 3]))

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
        rng = np.random.default_rng([self.seed, 2, epoch])
        train = self._trained(rng)
        task = self.task.among(train, {"train": np.arange(len(train))})
        return self._problem(train, rng), replace(self.setup, task=task).objective()

    def _fair_batch(self, calibration: Calibration, epoch: int) -> Setup:
        rng = np.random.default_rng([self.seed, 2, epoch])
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
        rng = np.random.default_rng([self.seed, 0])
        everybody = self.task.parts["validation"]
        validation = sample_of(everybody, self.task.labels, VALIDATED, self.seed)
        for count in (ANCHORS, SEARCHED):
            lists = self._lists(rng.permutation(validation)[:count])
            if len(lists.people) > ANCHORS / 2:
                break
        lists = lists if len(lists.people) else self._searched
        return self._batch(lists, self._trained(rng)[:ANCHORS], validation, rng)

    @cached_property
    def _searched(self) -> Anchors:
        rng = np.random.default_rng([self.seed, 1])
        size = self.scope.size
        return self._lists(rng.choice(size, min(SEARCHED, size), replace=False))

    def _lists(self, people: np.ndarray) -> Anchors:
        """For those of `people` who have a peer."""

        def search(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            # In parts of one length, which is compiled once.
            parts: Any = np.resize(np.int32(some), (-(-len(some) // 256), 256))
            with on_host():
                found = [
                    top_peers(self.scope.oracle, rows, self.scope.length, Pool()) for rows in parts
                ]
            indices, scores, _ = (np.vstack(each)[: len(some)] for each in zip(*found, strict=True))
            return indices, scores

        indices, scores = devices.split_between_hosts(search, people)
        return Anchors(*(part[scores[:, 0] > 0] for part in (people, indices, scores)))

    @cached_property
    def _degree(self) -> float:
        """The mean degree to leave room for. Labelled people may have more edges than others."""
        degrees = np.diff(self.graph.adjacency.indptr)
        parts = self.task.parts
        return max(degrees[rows].mean() for rows in (..., parts["train"], parts["validation"]))

    def _trained(self, rng: np.random.Generator) -> np.ndarray:
        people = self.task.parts["train"]
        return people[rng.choice(len(people), min(TRAINED, len(people)), replace=False)]

    def _batch(
        self, lists: Anchors, train: np.ndarray, validation: np.ndarray, rng: np.random.Generator
    ) -> Batch:
        if not len(lists.people):
            raise NoPeersError
        size = self.scope.size
        k = self.scope.length
        room = ANCHORS * min(max(k + 1, LEAST_RANKED), MOST_RANKED)
        count = min(ANCHORS, room // (k + 1), len(lists.people))
        chosen = rng.choice(len(lists.people), count, replace=False)
        anchors, theirs, similarities = (part[chosen] for part in lists)
        others = rng.choice(size, min(room, size), replace=False)
        ranked = pd.unique(np.concatenate([anchors, theirs.ravel(), others]))[: len(others)]
        places = np.int32(pd.Index(ranked).get_indexer(theirs.ravel())).reshape(theirs.shape)
        with on_host():
            matrix = np.asarray(self.scope.oracle.similarity(anchors, ranked))
        ideal = Neighbors(places, similarities, np.ones(places.shape, bool))  # type: ignore[arg-type]
        oracle = Oracle(DenseMatrix(matrix), ideal=ideal)  # type: ignore[arg-type]
        rows = np.concatenate([ranked, train, validation])
        nodes, *parts = np.split(np.arange(len(rows)), np.cumsum([len(ranked), len(train)]))
        task = self.task.among(rows, dict(zip(("train", "validation"), parts, strict=True)))
        return Batch(rows, task, jax.device_put(Scope(oracle, np.int32(nodes), k, anchors=count)))  # type: ignore[arg-type]

    def _problem(self, people: np.ndarray, rng: np.random.Generator) -> Problem:
        around = self.graph.around(people, self._degree, rng)
        nodes = [devices.split_rows(table, around.nodes) for table in self.node_tables]
        inputs = jax.device_put(around._replace(nodes=None))._replace(nodes=nodes)
        return Problem(Network("sage", SampledSAGE(output_width(self.task))), inputs)
