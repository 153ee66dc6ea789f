"""Running jobs one after another, each reusing the data, split and warm-up of the one before."""

from pathlib import Path
from typing import Any, NamedTuple

from redress_jax.benchmark.datasets import load_dataset
from redress_jax.benchmark.jobs import run_job
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.benchmark.trainer import Trainer


class Job(NamedTuple):
    settings: RunOptions
    method: str
    seed: int

    def __str__(self) -> str:
        return f"{self.settings.cell} {self.method}, seed {self.seed}"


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
        return run_job(self.trainer(job), job.method, job.settings).figures

    def _reuse(self, level: int, key: Any, build: Any) -> Any:
        if len(self._levels) <= level or self._levels[level][0] != key:
            del self._levels[level:]
            self._levels.append((key, build()))
        return self._levels[level][1]
