"""What the studies share: a record for each case and seed, their data files, and tables."""

import json
import statistics
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from redress_jax.common.atomic import write_json
from redress_jax.errors import InputError
from redress_jax.version import __version__

NAMES = (
    *("baseline", "decisions", "people", "layer", "scorecard"),
    *("offers", "over-time", "repair", "audit", "audit-jumps"),
)
Record = dict[str, Any]
Records = dict[str, list[Record]]  # by case, and one for each seed


def study_named(name: str) -> ModuleType:
    return import_module(f"studies.{name.replace('-', '_')}")


def is_recorded(folder: Path, study: str, case: str, seed: int) -> bool:
    """Whether this version has measured it."""
    path = folder / study / f"{case}-{seed}.json"
    return path.exists() and json.loads(path.read_text("utf-8"))["version"] == __version__


def add_record(folder: Path, study: str, case: str, seed: int, figures: Record) -> None:
    record = {"version": __version__, "seed": seed, **rounded(figures)}
    write_json(folder / study / f"{case}-{seed}.json", record)


def read_records(folder: Path, study: str) -> Records:
    """Of the cases that have any."""
    found = {}
    for case in study_named(study).CASES:
        paths = sorted((folder / study).glob(f"{case}-[0-9]*.json"))
        if paths:
            found[case] = [json.loads(path.read_text("utf-8")) for path in paths]
    return found


def rounded(value: Any) -> Any:
    """To five digits, so that a record changes only if a result does."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [rounded(item) for item in value]
    return float(f"{value:.5g}") if isinstance(value, float) else value


def data_file(data: Path, name: str) -> Path:
    """The file of that name in the folder `data` or one just below it. It may be compressed."""
    found = [*data.glob(f"{name}*"), *data.glob(f"*/{name}*")]
    if not found:
        raise InputError(f"{name} is not in {data}. Name its folder in --data-dir or REDRESS_DATA.")
    return min(found)


def mean_of(records: Iterable[Record], *keys: str) -> float:
    """The mean over `records` of `record[first key][second key]`, and so on."""
    values: list[Any] = list(records)
    for key in keys:
        values = [each[key] for each in values]
    return statistics.mean(values)


def percent(records: list[Record], *keys: str) -> str:
    return f"{100 * mean_of(records, *keys):.1f}"


def change(records: list[Record], *keys: str) -> str:
    """A figure of the vanilla model and of the fair one, in percent."""
    return f"{percent(records, 'vanilla', *keys)} → {percent(records, 'fair', *keys)}"


def markdown(headings: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    body = list(rows)
    if not body:
        return "Not run."
    lines = [headings, ["---"] * len(headings), *body]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
