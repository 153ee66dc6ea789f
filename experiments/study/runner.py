"""Running jobs one after another, each reusing the data, split and warm-up of the one before."""

from pathlib import Path
from typing import Any, NamedTuple

from redress_jax.benchmark.datasets import load_dataset
from redress_jax.benchmark.jobs import run_job
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.benchmark.trainer import Trainer
from redress_jax.training.alternatives import treatment_figures
from redress_jax.training.smoothing import STRENGTHS, smoothed


class Job(NamedTuple):
    settings: RunOptions
    method: str
    seed: int

    def __str__(self) -> str:
        return f"{self.settings.cell} {self.method}, seed {self.seed}"


def smoothing_curve(trainer: Trainer, options: RunOptions) -> list[tuple[float, float]]:
    """The test accuracy and disagreement of vanilla at each strength of smoothing, from none up."""
    setup = trainer.setup(options, "all")
    vanilla = trainer.vanilla(setup).outputs
    tested = trainer.trial.scope(trainer.oracle, "test")
    curve = []
    for strength in sorted((0.0, *STRENGTHS, 1.0)):
        outputs = smoothed(vanilla, setup.scope, strength)
        disagreement = treatment_figures(trainer.task, outputs, tested)["disagreement"]
        curve.append((trainer.task.utility(outputs, "test").value, disagreement))
    return curve


class Runner:
    def __init__(self, data_dir: Path | None = None) -> None:
        self._data_dir = data_dir
        self._levels: list[tuple[Any, Any]] = []  # the dataset, trial and trainer, with their keys

    def trainer(self, job: Job) -> Trainer:
        cell = job.settings.cell
        utility = job.settings.utility
        recipe = job.settings.recipe

        def prepare() -> PreparedDataset:
            return PreparedDataset(load_dataset(cell.dataset, data_dir=self._data_dir), cell.task)

        data = self._reuse(0, (cell.dataset, cell.task), prepare)
        trial = self._reuse(1, (job.seed, utility), lambda: Trial(data, job.seed, utility))
        return self._reuse(
            2, (cell, recipe), lambda: Trainer(trial, cell.backbone, cell.oracle, recipe)
        )

    def run(self, job: Job) -> dict[str, Any]:
        trainer = self.trainer(job)
        figures = run_job(trainer, job.method, job.settings).figures
        if job.method == "smooth" and job.settings.cell.task == "node":
            figures["curve"] = smoothing_curve(trainer, job.settings)
        return figures

    def _reuse(self, level: int, key: Any, build: Any) -> Any:
        if len(self._levels) <= level or self._levels[level][0] != key:
            del self._levels[level:]
            self._levels.append((key, build()))
        return self._levels[level][1]
