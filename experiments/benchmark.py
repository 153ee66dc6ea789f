"""Time the loss and the training step beside their peers, on whatever device JAX finds."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from redress_jax.cli.main import script
from redress_jax.errors import InputError


def benchmark(
    case: Annotated[
        str,
        Option(
            help="Any of values, hardware, loss, devices, searches, link-step, first-command, "
            "serving, growth, large, large-tables, recommend, and on real datasets approximate, "
            "cs-command, layer and audit."
        ),
    ] = "values,hardware,loss",
    nodes: Annotated[
        str, Option(help="Sizes for devices, growth and the large cases.")
    ] = "10000,30000,100000",
    repeats: Annotated[int, Option(min=1, help="Timed runs behind each median.")] = 10,
    out: Annotated[Path, Option(help="Folder for a JSON record per case.")] = Path(
        "runs/benchmark"
    ),
    device: Annotated[
        str | None, Option(help="Fail unless JAX finds this: cpu, gpu, tpu or accelerator.")
    ] = None,
) -> None:
    """Run benchmark cases. Install the `benchmark` extra to include PyTorch."""
    # A TPU serves one process at a time, so this one starts no backend: each case runs in a child.
    # There, PyTorch needs some of a GPU's memory too.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    from benchmarks.suite import run

    if not all(size.strip().isdecimal() and int(size) >= 2000 for size in nodes.split(",")):
        raise InputError(f"--nodes takes whole numbers of at least 2000, not {nodes!r}.")
    sizes = [int(size) for size in nodes.split(",")]
    run(case.split(","), nodes=sizes, repeats=repeats, out=out, device=device)


if __name__ == "__main__":
    script(benchmark)
