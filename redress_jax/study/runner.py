"""Running jobs one after another, each reusing the data, split and warm-up of the one before."""

import os
import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jax

from redress_jax.learning.node_task import NodeTask
from redress_jax.learning.terms import anchors_for
from redress_jax.learning.train import Progress
from redress_jax.study.evaluation import evaluate
from redress_jax.study.methods import METHODS
from redress_jax.study.protocol import Source, Trial
from redress_jax.study.settings import Settings
from redress_jax.study.trainer import Trained, Trainer
from redress_jax.version import __version__


class Job(NamedTuple):
    settings: Settings
    method: str
    seed: int

    def __str__(self) -> str:
        return f"{self.settings.cell} {self.method}, seed {self.seed}"


class Runner:
    def __init__(self, data_dir: Path | None = None, progress: Progress | None = None) -> None:
        self._data_dir, self._progress = data_dir, progress
        self._levels: list[tuple[Any, Any]] = []  # the source, trial and trainer, with their keys

    def trainer(self, job: Job) -> Trainer:
        cell, utility = job.settings.cell, job.settings.utility
        source = self._reuse(
            0, (cell.dataset, cell.task), lambda: Source(cell.dataset, cell.task, self._data_dir)
        )
        trial = self._reuse(1, (job.seed, utility), lambda: Trial(source, job.seed, utility))
        return self._reuse(2, cell.backbone, lambda: Trainer(trial, cell.backbone, self._progress))

    def run(self, job: Job) -> tuple[dict[str, Any], Trained]:
        """The job's result, as `results.json` holds it, and its outputs."""
        trainer = self.trainer(job)
        trained = METHODS[job.method](trainer, job.settings)
        result = {"method": job.method, "seed": job.seed}
        result |= evaluate(trained, trainer.trial, job.settings.cell.oracle)
        return result | ({"chosen": trained.chosen} if trained.chosen else {}), trained

    def _reuse(self, level: int, key: Any, build: Any) -> Any:
        if len(self._levels) <= level or self._levels[level][0] != key:
            del self._levels[level:]
            self._levels.append((key, build()))
        return self._levels[level][1]


def notices(trial: Trial, settings: Settings) -> list[str]:
    """What the user should know about a run before it starts."""
    source, ranked = trial.source, trial.source.size
    lines = [f"{source.name}: {source.size:,} nodes, {source.data.adjacency.nnz // 2:,} edges."]
    if isinstance(trial.task, NodeTask):
        ranked = len(trial.task.parts["train"])
    if settings.k >= ranked:
        lines.append(
            f"k is {settings.k}, but {ranked} nodes are ranked: lists hold the {ranked - 1} others."
        )
    if anchors := anchors_for(ranked):
        lines.append(f"The fairness loss uses {anchors:,} random anchor nodes per step.")
    return lines


def describe(settings: Settings) -> dict[str, Any]:
    """The settings in force, flat and ready for JSON."""
    fields = asdict(settings)
    return {**fields.pop("cell")._asdict(), **fields, **settings.schedule._asdict()}


def environment() -> dict[str, Any]:
    packages = ("jax", "jaxlib", "flax", "optax", "numpy", "scipy")
    versions = {"redress_jax": __version__, "python": platform.python_version()}
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    device = jax.devices()[0]
    return {
        "versions": versions | {name: version(name) for name in packages},
        "device": {"platform": device.platform, "kind": device.device_kind, "cpu_cores": cores},
    }
