"""Choosing and running the cases of the studies."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

from redress_jax.common import notices
from redress_jax.errors import InputError
from studies import records


class Case(NamedTuple):
    study: str
    name: str  # It begins with its dataset.
    seed: int


def choose_cases(studies: list[str], seeds: list[int], datasets: str | None) -> list[Case]:
    """Of those `studies` that are of this package. `datasets` is a comma-separated subset."""
    beginnings = tuple((datasets or "").split(","))
    cases = []
    for seed, study in product(seeds, studies):
        if study in records.NAMES:
            names = records.study_named(study).CASES
            cases += [Case(study, name, seed) for name in names if name.startswith(beginnings)]
    return cases


def run_cases(cases: list[Case], out: Path, data: Path) -> int:
    """Measure those that have no record in `out`, and say how many then have one."""
    pending = [case for case in cases if not records.is_recorded(out, *case)]
    failed = 0
    for number, case in enumerate(pending, 1):
        notices.begin_job(f"{case.study}: {case.name}, seed {case.seed}", number, len(pending))
        try:
            figures = records.study_named(case.study).measure(data, case.name, case.seed)
        except InputError as error:
            failed += 1
            notices.tell(f"Not run: {case.name}. {error}")
            continue
        records.add_record(out, *case, figures)
    return len(cases) - failed
