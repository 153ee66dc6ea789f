"""What a comparison writes."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.table import Model, comparison_table, means
from redress_jax.benchmark.trade_offs import trade_offs
from redress_jax.files.storage.atomic import (
    ensure_folder,
    locked,
    refuse_foreign_files,
    replacing,
    replacing_together,
    write_json,
    write_text,
)
from redress_jax.report import plots
from redress_jax.report.training import TradeOff
from redress_jax.training.task import Task
from redress_jax.training.tasks.links import LinkPrediction
from redress_jax.version import __version__

FORMAT_VERSION = 1


class RunFolder:
    """Written after every job, so that an interrupted run keeps what it finished."""

    def __init__(self, folder: Path, options: RunOptions, budgets: list[float]) -> None:
        ensure_folder(folder)
        _check_replaceable(folder)
        self._folder, self._options, self._budgets = folder, options, budgets

    def add(
        self,
        results: list[dict[str, Any]],
        outputs: np.ndarray,
        task: Task,
        trade_off: TradeOff | None,
    ) -> None:
        """`outputs` and `trade_off` belong to the last of `results`."""
        with locked(self._folder):
            _check_replaceable(self._folder)
            with replacing_together(self._folder) as staged:
                self._write(staged, results, outputs, task, trade_off)

    def _write(
        self,
        folder: Path,
        results: list[dict[str, Any]],
        outputs: np.ndarray,
        task: Task,
        trade_off: TradeOff | None,
    ) -> None:
        last, has_several = results[-1], len(self._budgets) > 1
        model = Model(last["method"], last["max_utility_drop"] if has_several else None)
        name = re.sub(r"[^\w.-]", "-", f"{model}-{last['seed']}")
        arrays = _split_arrays(task) | (
            {"outputs": outputs} if isinstance(outputs, np.ndarray) else {}
        )
        with replacing(folder / f"outputs-{name}.npz") as scratch:
            np.savez(scratch, format_version=FORMAT_VERSION, **arrays)  # type: ignore[arg-type]
        if trade_off is not None:
            plots.save(trade_off.plot(), folder / f"trade-off-{name}.png")
        table = comparison_table(self._options, task.measure, results)
        write_text(folder / "table.md", table.markdown())
        write_text(folder / "table.tex", table.latex())
        settings = self._options.to_json() | {"utility": task.measure}
        if has_several:
            settings["max_utility_drop"] = self._budgets
            plots.save(trade_offs(means(results), task.measure), folder / "trade-offs.png")
        header = {"format_version": FORMAT_VERSION, "settings": settings, **environment()}
        write_json(folder / "results.json", {**header, "results": results, "means": means(results)})


def _check_replaceable(folder: Path) -> None:
    """The tables count as an earlier run's only beside its results.json."""
    refuse_foreign_files(
        folder, "run", {"results.json": lambda content: b'"redress_jax"' in content}
    )
    if not (folder / "results.json").exists():
        refuse_foreign_files(
            folder, "run", dict.fromkeys(("table.md", "table.tex"), lambda _: False)
        )


def environment() -> dict[str, Any]:
    packages = ("jax", "jaxlib", "flax", "optax", "numpy", "scipy")
    versions = {"redress_jax": __version__, "python": platform.python_version()}
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    device = jax.devices()[0]
    return {
        "versions": versions | {name: version(name) for name in packages},
        "device": {
            "platform": device.platform,
            "kind": device.device_kind,
            "count": jax.device_count(),
            "cpu_cores": cores,
        },
    }


def _split_arrays(task: Task) -> dict[str, np.ndarray]:
    if not isinstance(task, LinkPrediction):
        return {f"{part}_nodes": nodes for part, nodes in task.parts.items()}
    return {
        "train_edges": np.column_stack(sp.triu(task.adjacency).nonzero()),
        **{f"{part}_edges": pairs for part, pairs in task.edges.items()},
        **{f"{part}_non_edges": pairs for part, pairs in task.non_edges.items()},
    }
