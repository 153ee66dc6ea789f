"""The folder that a comparison writes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from redress_jax.benchmark.figures import Model, Result, means
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.record import environment, whole_recipe
from redress_jax.benchmark.trainer import Trainer
from redress_jax.common.atomic import ensure_folder, replacing, write_json, write_text
from redress_jax.common.folders import locked, refuse_foreign_files, replacing_together
from redress_jax.report import plots
from redress_jax.report.run_plot import trade_off_curves
from redress_jax.report.run_table import comparison_table, printed_table
from redress_jax.report.trade_off import TradeOff
from redress_jax.training.task import Task
from redress_jax.training.tasks.links import LinkPrediction

FORMAT_VERSION = 1


class RunFolder:
    """Written after every job, so that an interrupted run keeps what it finished."""

    def __init__(
        self, folder: Path, options: RunOptions, budgets: Sequence[float], gammas: Sequence[float]
    ) -> None:
        ensure_folder(folder)
        _check_replaceable(folder)
        self._folder = folder
        self._options = options
        # The settings that have several values, by their keys in a result.
        lists = {"max_utility_drop": list(budgets), "gamma": list(gammas)}
        self._swept = {key: values for key, values in lists.items() if len(values) > 1}

    def add(
        self, trainer: Trainer, results: list[Result], outputs: Any, trade_off: TradeOff | None
    ) -> None:
        """`trainer`, `outputs` and `trade_off` belong to the last of `results`."""
        with locked(self._folder):
            _check_replaceable(self._folder)
            with replacing_together(self._folder) as staged:
                self._write_last_job(staged, trainer.task, results[-1], outputs, trade_off)
                self._write_summary(staged, trainer, results)

    def _write_last_job(
        self, folder: Path, task: Task, result: Result, outputs: Any, trade_off: TradeOff | None
    ) -> None:
        swept = {key: result[key] for key in self._swept}
        model = Model(result["method"], swept.get("max_utility_drop"), swept.get("gamma"))
        name = re.sub(r"[^\w.-]", "-", f"{model}-{result['seed']}")
        arrays = _split_arrays(task)
        if isinstance(outputs, np.ndarray):
            arrays["outputs"] = outputs
        with replacing(folder / f"outputs-{name}.npz") as scratch:
            np.savez(scratch, format_version=FORMAT_VERSION, **arrays)  # type: ignore[arg-type]
        if trade_off is not None:
            plots.save(trade_off.plot(), folder / f"trade-off-{name}.png")

    def _write_summary(self, folder: Path, trainer: Trainer, results: list[Result]) -> None:
        options = self._options
        measure = trainer.task.measure
        write_text(folder / "table.md", comparison_table(options, measure, results).markdown())
        write_text(folder / "table.tex", printed_table(options, measure, results).latex())
        averages = means(results, options.recipe)
        if self._swept:
            curves = trade_off_curves(averages, measure, options.metric)
            plots.save(curves, folder / "trade-offs.png")
            plots.save(curves, folder / "trade-offs.pdf")
        content = {
            "format_version": FORMAT_VERSION,
            "settings": options.to_json() | {"utility": measure} | self._swept,
            "recipe": whole_recipe(trainer, options),
            **environment(),
            "results": results,
            "means": averages,
        }
        write_json(folder / "results.json", content)


def _check_replaceable(folder: Path) -> None:
    """The tables and curves count as an earlier run's only beside its results.json."""
    is_ours = {"results.json": lambda content: b'"redress_jax"' in content}
    refuse_foreign_files(folder, "run", is_ours)
    if not (folder / "results.json").exists():
        names = ("table.md", "table.tex", "trade-offs.png", "trade-offs.pdf")
        refuse_foreign_files(folder, "run", dict.fromkeys(names, lambda _: False))


def _split_arrays(task: Task) -> dict[str, np.ndarray]:
    if not isinstance(task, LinkPrediction):
        return {f"{part}_nodes": nodes for part, nodes in task.parts.items()}
    return {
        "train_edges": np.column_stack(sp.triu(task.adjacency).nonzero()),
        **{f"{part}_edges": pairs for part, pairs in task.edges.items()},
        **{f"{part}_non_edges": pairs for part, pairs in task.non_edges.items()},
    }
