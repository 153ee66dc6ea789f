"""What `train` asks of a learner, and what it gets back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from redress_jax.api.learners.snapshots import Timing
from redress_jax.api.learners.tasks import make_task
from redress_jax.api.models.model import Model
from redress_jax.common import notices
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.oracles import OracleOptions, SimilarityMeasure
from redress_jax.metrics.predictions import DecisionRule, Kind, Predictions
from redress_jax.metrics.trace import Trace
from redress_jax.report.sections import Description
from redress_jax.scorecard.options import CardOptions
from redress_jax.training.options import TrainOptions
from redress_jax.training.task import Task
from redress_jax.training.tasks import TASKS


@dataclass(frozen=True)
class Plan:
    """The keywords of `train`, checked and in groups."""

    task: str  # a key of `TASKS`
    options: TrainOptions
    oracle: OracleOptions
    rule: DecisionRule
    timing: Timing
    edge_weight: str | int | None
    folder: Path | None
    card: CardOptions = field(default_factory=CardOptions)  # for a table

    @property
    def kind(self) -> Kind:
        return TASKS[self.task].kind

    @property
    def is_vanilla(self) -> bool:
        return self.options.method_name == "vanilla"

    def make_task(self, people: Dataset) -> Task:
        return make_task(self.task, people, self.options.seed, self.options.utility, self.rule)

    def announce(self, backbone: str) -> None:
        """Tell how the input was read, before the long part begins."""
        notices.tell(*(f"Note: {text}" for text in notices.collected().notes))
        notices.begin_job(f"Training {self.options.method_name} with {backbone}")


class Learned(NamedTuple):
    model: Model
    # What `predict` gives for the training data. None for lists, which are made when asked for.
    predictions: np.ndarray | None
    backbone: str
    measure: str
    vanilla_params: Any
    vanilla_epochs: int
    trace: Trace
    # For the audit: who is audited under which oracle, and both models' predictions for them.
    people: Dataset
    similarity: SimilarityMeasure
    test: np.ndarray | None  # None for everybody
    fair: Predictions
    vanilla: Predictions
    description: Description


Learner = Callable[[Dataset, Plan], Learned]
