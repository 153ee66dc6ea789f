"""How near the hardware our programs come, beside a plain matrix product on the same device.

Operations and bytes are those of XLA's cost analysis. It counts a loop's body once, so each program
is compiled a second time without its loops over blocks, and that one is analysed but never run.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch

import jax
import numpy as np
import scipy.sparse as sp

import redress_jax as rj
from benchmarks.cases import K, Record, facebook_or_its_like
from benchmarks.timing import seconds, side_by_side
from redress_jax.benchmark import datasets
from redress_jax.benchmark.generated import generate
from redress_jax.benchmark.graph_files import BenchmarkGraph
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.benchmark.trainer import Trainer
from redress_jax.core import arrays
from redress_jax.training.devices import replicate
from redress_jax.training.step import Objective, initial_state, step
from redress_jax.training.terms import RedressTerm
from studies.records import markdown

PRODUCT = "A product of two matrices of 4,096 x 4,096"
UNBLOCKED = 2**40  # numbers in a block
NEVER_RUN = (
    "The authors have run these programs on a CPU only. For a GPU they were compiled, and for a "
    "TPU lowered, but never run."
)


class Program(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


def near_the_hardware(repeats: int) -> Record:
    programs = {
        PRODUCT: _product,
        "The loss and its gradient, 18,333 x 16": _loss,
        "A fair step of CS-SGC": lambda: _fair_step(_cs_or_its_like(), "node", "sgc"),
        "A fair step of Facebook-GCN": lambda: _fair_step(facebook_or_its_like(), "link", "gcn"),
    }
    generated = [name for name in ("cs", "facebook") if not datasets.is_local(name)]
    measured = {name: measure(make(), repeats) for name, make in programs.items()}
    return {"programs": measured, "generated": generated}


def measure(program: Program, repeats: int) -> Record:
    compiled = []
    compiling = seconds(lambda: compiled.append(_compiled(program)))
    times = side_by_side({"call": partial(compiled[0], *program.arguments)}, repeats)
    with patch.multiple(arrays, CPU_BLOCK=UNBLOCKED, ACCELERATOR_BLOCK=UNBLOCKED):
        costs = _compiled(program).cost_analysis() or {}
    jax.clear_caches()
    return {
        "compile_seconds": compiling,
        "seconds": times["call"]["seconds"],
        "flops": costs.get("flops", 0.0),
        "bytes": costs.get("bytes accessed", 0.0),
    }


def _compiled(program: Program) -> Any:
    jax.clear_caches()
    return jax.jit(program.function).lower(*program.arguments).compile()


def table(figures: Record, machine: Record) -> str:
    """In Markdown, with all that a reader needs to know of the device."""
    programs = figures["programs"]
    peak_rate = programs[PRODUCT]["flops"] / programs[PRODUCT]["seconds"]
    rows = []
    for name, each in programs.items():
        rate = each["flops"] / each["seconds"]
        times = [f"{each['compile_seconds']:.1f}", f"{1e3 * each['seconds']:.3g}"]
        work = [f"{rate / 1e9:,.0f}", f"{rate / peak_rate:.0%}" if peak_rate else ""]
        traffic = [f"{each['bytes'] / 1e9:.2f}", f"{each['bytes'] / each['seconds'] / 1e9:,.0f}"]
        rows.append([name, *times, *work, *traffic])
    headings = [
        "Program",
        "Compiling, s",
        "A call, ms",
        "GFLOP/s",
        "Of the product's",
        "GB",
        "GB/s",
    ]

    device = machine["device"]
    name = f"{device['kind']} ({device['platform']})"
    versions = ", ".join(f"{library} {number}" for library, number in machine["versions"].items())
    notes = [f"Measured on one device, {name}, in float32, with {versions}."]
    if figures["generated"]:
        notes.append(
            f"Generated graphs of their size stood for: {', '.join(figures['generated'])}."
        )
    return f"{markdown(headings, rows)}\n\n{' '.join([*notes, NEVER_RUN])}"


def _product() -> Program:
    matrix = jax.device_put(np.random.default_rng(0).random((4096, 4096), np.float32))
    return Program(arrays.full_dot, (matrix, matrix))


def _loss(nodes: int = 18_333) -> Program:
    rng = np.random.default_rng(0)
    outputs = jax.device_put(rng.standard_normal((nodes, 16), np.float32))
    oracle = rj.cosine_oracle(rng.standard_normal((nodes, 64), np.float32)).prepare(K)
    return Program(jax.value_and_grad(rj.fairness_loss), (outputs, oracle))


def _fair_step(data: BenchmarkGraph, task: str, backbone: str) -> Program:
    """With the paper's loss, on the nodes that it has in the paper."""
    trainer = Trainer(Trial(PreparedDataset(data, task), 0), backbone, "cosine")
    term = RedressTerm(trainer.trial.scope("cosine", "train", K))
    objective = Objective(trainer.task.loss(), term)
    state = initial_state(trainer.problem, objective.optimiser, 0)
    return Program(step, replicate((trainer.problem, objective, state, 0.01, 1.0)))


def _cs_or_its_like() -> BenchmarkGraph:
    if datasets.is_local("cs"):
        return rj.load_dataset("cs")
    graph = generate(nodes=18_333, edges=81_894, classes=15)
    rng = np.random.default_rng(0)
    words = sp.random_array((18_333, 6805), density=0.009, format="csr", dtype="f", rng=rng)
    return replace(graph, features=words, name="cs")
