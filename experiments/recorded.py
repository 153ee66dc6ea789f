"""What the scripts that keep a record per run and print a Markdown table share."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from redress_jax.cli import parsing
from redress_jax.common.atomic import write_json

Record = dict[str, Any]


def per_seed(folder: Path, name: str, seeds: str, measure: Callable[[int], Record]) -> list[Record]:
    """The record of each of `seeds`, as in "0,1,2". Only those that `folder` lacks are measured."""
    paths = {seed: folder / f"{name}-{seed}.json" for seed in parsing.seeds(seeds)}
    for seed, path in paths.items():
        if not path.exists():
            write_json(path, measure(seed))
    return [json.loads(path.read_text()) for path in paths.values()]


def print_header(titles: Sequence[str]) -> None:
    print(f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
