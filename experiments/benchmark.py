"""Time the loss and the training step beside their peers, on whatever device JAX finds."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from redress_jax.cli import parsing
from redress_jax.cli.main import script
from redress_jax.errors import InputError

FORMAT_VERSION = 1


def benchmark(
    case: Annotated[
        str,
        Option(
            help="Any of loss, link-step, growth, repair, large, and on real "
            "datasets cs-command, plus-cost and anchors."
        ),
    ] = "loss,link-step,growth,repair",
    nodes: Annotated[
        str, Option(help="Sizes for growth and repair; large takes the last.")
    ] = "10000,30000,100000",
    repeats: Annotated[int, Option(min=1, help="Timed runs behind each median.")] = 10,
    out: Annotated[Path, Option(help="Folder for a JSON record per case.")] = Path(
        "runs/benchmark"
    ),
) -> None:
    """Run benchmark cases. Install the `benchmark` extra to include FAISS and PyTorch."""
    # Cases in processes of their own need the accelerator's memory too.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    from benchmarks import anchors, cases, repair, scale
    from redress_jax.benchmark.folder import environment
    from redress_jax.files.atomic import ensure_folder, write_json
    from study.records import rounded

    if not all(size.strip().isdecimal() and int(size) >= 2000 for size in nodes.split(",")):
        raise InputError(f"--nodes takes whole numbers of at least 2000, not {nodes!r}.")
    sizes = [int(size) for size in nodes.split(",")]
    known: dict[str, Callable[[int], dict[str, Any]]] = {
        "loss": cases.loss,
        "link-step": cases.link_step,
        "cs-command": cases.cs_command,
        "plus-cost": cases.plus_cost,
        "anchors": anchors.against_full_batch,
        "large": lambda _: scale.train_command(sizes[-1]),
        "repair": lambda repeats: repair.growth(repeats, sizes),
        "growth": lambda repeats: scale.growth(repeats, sizes),
    }
    names = parsing.choices("case", case, known)
    ensure_folder(out)
    for name in names:
        figures = rounded(known[name](repeats))
        header = {"format_version": FORMAT_VERSION, "case": name, "repeats": repeats}
        write_json(out / f"{name}.json", {**header, **environment(), "figures": figures})
        if name == "growth":
            scale.draw(figures, out / "growth.png")
        print(f"{name}:")
        for key, value in figures.items():
            print(f"  {key}: {value}")


if __name__ == "__main__":
    script(benchmark)
