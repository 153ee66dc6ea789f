"""Running jobs one after another, each reusing the data, split and warm-up of the one before."""

from itertools import product
from pathlib import Path
from typing import Any

from graphs import records
from graphs.plan import STUDIES, Job
from redress_jax.benchmark.datasets import load_dataset
from redress_jax.benchmark.jobs import run_job
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.benchmark.trainer import Trainer
from redress_jax.common import notices
from redress_jax.errors import InputError
from redress_jax.training.alternatives import treatment_figures
from redress_jax.training.smoothing import STRENGTHS, smoothed


def choose_jobs(studies: list[str], seeds: list[int], subsets: dict[str, str | None]) -> list[Job]:
    """Of those `studies` that are of `run`. `subsets` has comma-separated values by setting."""
    jobs = []
    for study, make_plan in STUDIES.items():
        if study in studies:
            for (settings, method), seed in product(make_plan(), seeds):
                jobs.append(Job(study, settings, method, seed))
    for setting, values in subsets.items():
        if values:
            wanted = {value.strip().lower() for value in values.split(",")}
            jobs = [job for job in jobs if job.describe()[setting] in wanted]
    return jobs


def run_jobs(jobs: list[Job], out: Path, data_dir: Path | None) -> int:
    """Run those that have no record in `out`, and say how many then have one."""
    pending = [job for job in jobs if not records.is_recorded(out, job)]
    # This order lets neighbouring jobs share their data, split and warm-up.
    pending.sort(key=lambda job: (job.settings.cell.dataset, job.seed, job.settings.cell))
    runner = Runner(data_dir)
    unavailable = set()
    for number, job in enumerate(pending, 1):
        dataset = job.settings.cell.dataset
        if dataset in unavailable:
            continue
        notices.begin_job(str(job), number, len(pending))
        try:
            runner.trainer(job)
        except InputError as error:
            unavailable.add(dataset)
            notices.tell(f"Not run: {dataset}. {error}")
            continue
        records.add_record(out, job, runner.run(job))
    return sum(records.is_recorded(out, job) for job in jobs)


def smoothing_curve(trainer: Trainer, options: RunOptions) -> list[tuple[float, float]]:
    """The test accuracy and disagreement of vanilla at each strength of smoothing, from none up."""
    setup = trainer.setup(options, "all")
    vanilla = trainer.vanilla(setup).outputs
    tested = trainer.trial.scope(trainer.oracle, "test")
    curve = []
    for strength in sorted((0.0, *STRENGTHS, 1.0)):
        outputs = smoothed(vanilla, setup.scope, strength)
        disagreement = treatment_figures(trainer.task, outputs, tested)["disagreement"]
        curve.append((trainer.task.utility(outputs, "test").value, disagreement))
    return curve


class Runner:
    def __init__(self, data_dir: Path | None = None) -> None:
        self._data_dir = data_dir
        self._levels: list[tuple[Any, Any]] = []  # the dataset, trial and trainer, with their keys

    def trainer(self, job: Job) -> Trainer:
        cell = job.settings.cell
        utility = job.settings.utility
        recipe = job.settings.recipe

        def prepare() -> PreparedDataset:
            return PreparedDataset(load_dataset(cell.dataset, data_dir=self._data_dir), cell.task)

        data = self._reuse(0, (cell.dataset, cell.task), prepare)
        trial = self._reuse(1, (job.seed, utility), lambda: Trial(data, job.seed, utility))
        return self._reuse(
            2, (cell, recipe), lambda: Trainer(trial, cell.backbone, cell.oracle, recipe)
        )

    def run(self, job: Job) -> dict[str, Any]:
        trainer = self.trainer(job)
        figures = run_job(trainer, job.method, job.settings).figures
        if job.method == "smooth" and job.settings.cell.task == "node":
            figures["curve"] = smoothing_curve(trainer, job.settings)
        return figures

    def _reuse(self, level: int, key: Any, build: Any) -> Any:
        if len(self._levels) <= level or self._levels[level][0] != key:
            del self._levels[level:]
            self._levels.append((key, build()))
        return self._levels[level][1]
