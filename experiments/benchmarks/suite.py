"""The cases by name, and running them: each in a new process, or all in this one."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import (
    approximate,
    audit,
    cases,
    commands,
    hardware,
    large,
    layer,
    recommend,
    scale,
    searches,
    serving,
    values,
)
from benchmarks.timing import in_new_process, this_process_only
from redress_jax.benchmark.record import environment
from redress_jax.common.atomic import ensure_folder, write_json
from redress_jax.common.checks import check_choice
from redress_jax.errors import InputError
from studies.records import rounded

FORMAT_VERSION = 1


def known_cases(sizes: list[int]) -> dict[str, Callable[[int], dict[str, Any]]]:
    return {
        "values": values.against_reference,
        "loss": cases.loss,
        "devices": partial(cases.on_all_devices, sizes=sizes),
        "hardware": hardware.near_the_hardware,
        "searches": searches.all_searches,
        "approximate": approximate.recall_and_training,
        "link-step": cases.link_step,
        "cs-command": commands.cs_command,
        "first-command": commands.first_command,
        "audit": audit.whole_commands,
        "large": partial(large.train_on_graph, sizes=sizes),
        "large-tables": partial(large.tables, sizes=sizes),
        "recommend": recommend.users_and_items,
        "serving": serving.many_graphs,
        "layer": layer.on_adult,
        "growth": partial(scale.growth, sizes=sizes),
    }


def run(
    names: Sequence[str],
    *,
    nodes: Sequence[int] = (10_000, 30_000, 100_000),
    repeats: int = 10,
    out: str | Path = "runs/benchmark",
    device: str | None = None,
    in_process: bool = False,
) -> dict[str, Any]:
    """Print and save each case's figures, and return them by name.

    `device` is "cpu", "gpu", "tpu" or "accelerator", and must be what JAX finds. `in_process` is
    for a process that holds the device already, as a notebook does: a TPU serves no second one.
    """
    known = known_cases(list(nodes))
    out = Path(out)
    found = {}
    names = [check_choice("case", name.strip(), known) for name in names]
    device = device and check_choice("device", device, ("cpu", "gpu", "tpu", "accelerator"))
    with this_process_only(in_process):
        machine = in_new_process(environment)
        platform = machine["device"]["platform"]
        if device not in (None, platform, "cpu" if platform == "cpu" else "accelerator"):
            raise InputError(f"Asked for the device {device!r}, but JAX finds only {platform!r}.")
        ensure_folder(out)
        print(f"device: {machine['device']}")
        for name in names:
            figures = found[name] = rounded(in_new_process(known[name], repeats))
            header = {"format_version": FORMAT_VERSION, "case": name, "repeats": repeats}
            write_json(out / f"{name}.json", {**header, **machine, "figures": figures})
            if name == "hardware":
                print(hardware.table(figures, machine))
            else:
                lines = [f"  {key}: {value}" for key, value in figures.items()]
                print(f"{name}:", *lines, sep="\n")
            if figures.get("wrong"):
                wrong = "; ".join(figures["wrong"])
                sys.exit(f"Error: this device gives wrong values for: {wrong}.")
    return found
