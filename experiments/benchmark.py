"""Time the loss and the training step beside their peers, on whatever device JAX finds."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from redress_jax.cli import parsing
from redress_jax.cli.main import script

FORMAT_VERSION = 1


def benchmark(
    case: Annotated[
        str, Option(help="Comma-separated, from loss, link-step, cs-command.")
    ] = "loss,link-step",
    repeats: Annotated[int, Option(min=1, help="Timed runs behind each median.")] = 10,
    out: Annotated[Path, Option(help="Folder for a JSON record per case.")] = Path(
        "runs/benchmark"
    ),
) -> None:
    """Run benchmark cases. Install the `benchmark` extra to include FAISS and PyTorch."""
    from benchmarks import cases
    from redress_jax.data.atomic import ensure_folder, write_json
    from redress_jax.study.records import rounded
    from redress_jax.study.runner import environment

    known: dict[str, Callable[[int], dict[str, Any]]] = {
        "loss": cases.loss,
        "link-step": cases.link_step,
        "cs-command": cases.cs_command,
    }
    names = parsing.choices("--case", case, known)
    ensure_folder(out)
    for name in names:
        figures = rounded(known[name](repeats))
        header = {"format_version": FORMAT_VERSION, "case": name, "repeats": repeats}
        write_json(out / f"{name}.json", {**header, **environment(), "figures": figures})
        print(f"{name}:")
        for key, value in figures.items():
            print(f"  {key}: {value}")


if __name__ == "__main__":
    script(benchmark)
