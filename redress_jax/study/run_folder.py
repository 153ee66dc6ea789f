"""What `run --out` writes."""

from pathlib import Path
from typing import Any

import numpy as np

from redress_jax.data.atomic import ensure_folder, replacing, write_json
from redress_jax.learning.node_task import NodeTask
from redress_jax.study.protocol import Trial
from redress_jax.study.runner import describe, environment
from redress_jax.study.settings import Settings
from redress_jax.study.trainer import Trained

FORMAT_VERSION = 1


class RunFolder:
    """Written after every job, so that an interrupted run keeps what it finished."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        ensure_folder(folder)
        self._folder, self._settings = folder, settings
        self._results: list[dict[str, Any]] = []

    def add(self, result: dict[str, Any], trained: Trained, trial: Trial) -> None:
        task, name = trial.task, f"{result['method']}-{result['seed']}"
        if isinstance(task, NodeTask):
            split = {"test_nodes": task.parts["test"]}
        else:
            split = {"test_edges": task.edges["test"], "test_non_edges": task.non_edges["test"]}
        with replacing(self._folder / f"outputs-{name}.npz") as scratch:
            np.savez(scratch, format_version=FORMAT_VERSION, outputs=trained.outputs, **split)  # type: ignore[arg-type]
        if trained.search is not None:
            from redress_jax.report.plots import save, trade_off

            fairness = f"{self._settings.metric.upper()}@{self._settings.k}"
            budget = self._settings.max_utility_drop / 100
            figure = trade_off(trained.search, budget, task.measure, fairness)
            save(figure, self._folder / f"trade-off-{name}.png")
        self._results.append(result)
        settings = describe(self._settings) | {"utility": task.measure}
        header = {"format_version": FORMAT_VERSION, "settings": settings, **environment()}
        write_json(self._folder / "results.json", {**header, "results": self._results})
