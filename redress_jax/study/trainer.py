"""Training on one split, in which methods share whatever epochs they have in common."""

import time
from collections.abc import Hashable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from redress_jax.learning.backbones import GAE
from redress_jax.learning.budget import Search
from redress_jax.learning.train import (
    EPOCHS_PER_CHECK,
    Loss,
    Problem,
    Progress,
    State,
    advance,
    init,
    predict,
    sample,
)
from redress_jax.study.protocol import Trial


class Trained(NamedTuple):
    outputs: np.ndarray
    seconds: float  # of training and tuning, with shared epochs counted in full
    chosen: dict[str, Any]  # what the method chose on validation data
    sampled: np.ndarray | None = None  # one draw of a variational model's outputs
    reference: "Trained | None" = None  # the model that a utility budget was held against
    search: Search | None = None  # and the search within that budget
    notes: tuple[str, ...] = ()  # for the user


class Snapshot(NamedTuple):
    state: State
    seconds: float


class History:
    """One run of training, which can be asked for any epoch and never trains one twice."""

    def __init__(
        self, problem: Problem, start: Snapshot, term: Loss | None = None, gamma: float = 1.0
    ) -> None:
        self.problem, self._term, self._gamma = problem, term, gamma
        self._snapshots = {0: start}

    def after(self, epochs: int, progress: Progress | None = None) -> Snapshot:
        done = max(epoch for epoch in self._snapshots if epoch <= epochs)
        while done < epochs:
            state, seconds = self._snapshots[done]
            count, started = min(EPOCHS_PER_CHECK, epochs - done), time.perf_counter()
            state = advance(self.problem, state, count, self._term, self._gamma, progress)
            done += count
            self._snapshots[done] = Snapshot(state, seconds + time.perf_counter() - started)
        return self._snapshots[epochs]


class Trainer:
    """One backbone on one trial."""

    def __init__(self, trial: Trial, backbone: str, progress: Progress | None = None) -> None:
        self.trial, self.backbone, self.progress = trial, backbone, progress
        self.shared: dict[Hashable, Any] = {}  # work that a method keeps for its later runs

    @cached_property
    def vanilla(self) -> History:
        return self.from_scratch()

    def from_scratch(self, features: Any = None) -> History:
        problem, started = self.trial.problem(self.backbone, features), time.perf_counter()
        state = init(problem, self.trial.seed)
        return History(problem, Snapshot(state, time.perf_counter() - started))

    def after_warmup(self, epochs: int, term: Loss, gamma: float) -> History:
        return History(self.vanilla.problem, self.vanilla.after(epochs, self.progress), term, gamma)

    def finish(self, history: History, epochs: int) -> Trained:
        state, seconds = history.after(epochs, self.progress)
        return self.outcome(history.problem, state.params, seconds)

    def outcome(self, problem: Problem, params: Any, seconds: float) -> Trained:
        trained = Trained(np.asarray(predict(problem, params)), seconds, {})
        if isinstance(problem.model, GAE):
            return trained._replace(sampled=np.asarray(sample(problem, params, self.trial.seed)))
        return trained
