"""Stored results of studies: one JSON file per study and cell, rewritten after every job."""

import json
from pathlib import Path

from graphs.plan import Job
from redress_jax.benchmark.datasets import DATASETS
from redress_jax.benchmark.record import environment
from redress_jax.common.atomic import write_text
from redress_jax.common.cache import fingerprint
from redress_jax.errors import InputError
from studies.records import Record, rounded

FORMAT_VERSION = 1


def read_records(path: Path) -> list[Record]:
    if not path.exists():
        return []
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        found, records = stored["format_version"], stored["records"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a file of result records. Move it away.") from error
    if found != FORMAT_VERSION:
        raise InputError(f"{path} has format version {found}. Upgrade redress-jax to read it.")
    return records


def read_study(folder: Path, study: str) -> list[Record]:
    return [r for path in sorted((folder / study).glob("[!.]*.json")) for r in read_records(path)]


def is_recorded(folder: Path, job: Job) -> bool:
    """Whether the job has a result from the same data, settings and version."""
    return any(record["key"] == _key(job) for record in read_records(_path(folder, job)))


def add_record(folder: Path, job: Job, result: Record) -> None:
    path = _path(folder, job)
    settings = job.settings.to_json()
    records = [
        record
        for record in read_records(path)
        if (record["settings"], record["method"], record["seed"])
        != (settings, job.method, job.seed)
    ]
    records.append({"key": _key(job), "settings": settings, **result, **environment()})
    # A line per record keeps changes readable in a diff.
    lines = ",\n".join(json.dumps(rounded(record), allow_nan=False) for record in records)
    write_text(path, f'{{"format_version": {FORMAT_VERSION}, "records": [\n{lines}\n]}}\n')


def _path(folder: Path, job: Job) -> Path:
    return folder / job.study / f"{job.settings.cell}.json"


def _key(job: Job) -> str:
    checksums = [remote.checksum for remote in DATASETS[job.settings.cell.dataset].remotes()]
    return fingerprint(checksums, job.settings.to_json(), job.method, job.seed)[:16]
