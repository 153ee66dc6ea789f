"""Run any part of the studies behind docs/results.md, and write that page. See --help."""

from pathlib import Path
from typing import Annotated

from typer import Option

from redress_jax.cli import parsing
from redress_jax.cli.main import script
from redress_jax.cli.reporter import reporting
from redress_jax.common import notices
from redress_jax.errors import InputError

Subset = Annotated[str | None, Option(help="A comma-separated subset.", show_default="all")]


def reproduce(
    study: Annotated[
        str | None,
        Option(
            help="Any of tuned, tables, gamma, k, plus, ablation, peer, rivals.", show_default="all"
        ),
    ] = None,
    dataset: Subset = None,
    backbone: Subset = None,
    oracle: Subset = None,
    metric: Subset = None,
    method: Subset = None,
    seed: Annotated[str, Option(help="Comma-separated seeds.")] = "0,1,2",
    out: Annotated[Path, Option(help="Folder of result records.")] = Path("runs/reproduce"),
    page: Annotated[
        Path | None, Option(help="The results page to write.", show_default="OUT/results.md")
    ] = None,
    data_dir: Annotated[Path | None, Option(help="Folder of dataset files.")] = None,
) -> None:
    """Run the studies behind docs/results.md. Results already in --out are not run again."""
    from redress_jax.common.atomic import ensure_folder
    from study import plan, records
    from study.results_page import write_page
    from study.runner import Job, Runner

    names = parsing.choices("study", study, plan.STUDIES) if study else list(plan.STUDIES)
    jobs = [
        (name, Job(settings, run_method, number))
        for name in plan.STUDIES
        for settings, run_method in plan.STUDIES[name]()
        for number in parsing.seeds(seed)
    ]
    facts = [{**job.settings.to_json(), "method": job.method} for _, job in jobs]
    filters = {
        "dataset": dataset,
        "backbone": backbone,
        "oracle": oracle,
        "metric": metric,
        "method": method,
    }
    wanted = {
        field: parsing.choices(f"{field}", text, sorted({fact[field] for fact in facts}))
        for field, text in filters.items()
        if text
    }
    jobs = [
        (name, job)
        for (name, job), fact in zip(jobs, facts, strict=True)
        if name in names and all(fact[field] in values for field, values in wanted.items())
    ]
    if not jobs:
        raise InputError("No study has a run that matches all of these flags.")
    if data_dir is not None and not data_dir.is_dir():
        raise InputError(f"The data folder {data_dir} does not exist.")
    ensure_folder(out)
    pending = [(name, job) for name, job in jobs if not records.is_recorded(out, name, job)]
    # This order lets neighbouring jobs share their data, split and warm-up.
    pending.sort(
        key=lambda item: (item[1].settings.cell.dataset, item[1].seed, item[1].settings.cell)
    )

    unavailable = set()
    with reporting():
        notices.tell(f"{len(jobs) - len(pending)} of {len(jobs)} runs are already in {out}.")
        runner = Runner(data_dir)
        for number, (name, job) in enumerate(pending, 1):
            if job.settings.cell.dataset in unavailable:
                continue
            notices.begin_job(f"{name}: {job}", number, len(pending))
            try:
                runner.trainer(job)
            except InputError as error:
                unavailable.add(job.settings.cell.dataset)
                notices.tell(f"Not run: {job.settings.cell.dataset}. {error}")
                continue
            records.add_record(out, name, job, runner.run(job))
    page = page or out / "results.md"
    write_page(out, page)
    print(f"The results are in {page}.")
    if unavailable == {job.settings.cell.dataset for _, job in jobs}:
        raise InputError("None of the datasets asked for could be loaded.")


if __name__ == "__main__":
    script(reproduce)
