"""Run any part of the studies behind docs/results.md, and write that page. See --help."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from redress_jax.cli import parsing
from redress_jax.cli.main import script
from redress_jax.cli.reporter import reporting
from redress_jax.errors import InputError

Subset = Annotated[str | None, Option(help="A comma-separated subset.", show_default="all")]
STUDIES_HELP = (
    "Any of tuned, tables, gamma and k, which are of `run`; and of baseline, decisions, people, "
    "layer, scorecard, offers, over-time, repair, audit and audit-jumps."
)


def reproduce(
    study: Annotated[str | None, Option(help=STUDIES_HELP, show_default="all")] = None,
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
    # Only now, so that the help is quick.
    from graphs import plan
    from graphs import runner as of_graphs
    from page.results_page import write_page
    from redress_jax.common.atomic import ensure_folder
    from studies import records
    from studies import runner as of_verbs

    known = [*plan.STUDIES, *records.NAMES]
    names = parsing.choices("study", study, known) if study else known
    seeds = parsing.seeds(seed)
    subsets = {"backbone": backbone, "oracle": oracle, "metric": metric, "method": method}
    jobs = of_graphs.choose_jobs(names, seeds, subsets | {"dataset": dataset})
    # Only the studies of `run` have backbones, oracles, metrics and methods to choose from.
    cases = [] if any(subsets.values()) else of_verbs.choose_cases(names, seeds, dataset)
    if not (jobs or cases):
        raise InputError("No study has a run that matches all of these flags.")
    if data_dir is not None and not data_dir.is_dir():
        raise InputError(f"The data folder {data_dir} does not exist.")
    ensure_folder(out)

    data = data_dir or Path(os.environ.get("REDRESS_DATA", ""))
    with reporting():
        recorded = of_graphs.run_jobs(jobs, out, data_dir) + of_verbs.run_cases(cases, out, data)
    page = page or out / "results.md"
    write_page(out, page)
    print(f"The results are in {page}.")
    if not recorded:
        raise InputError("None of the datasets asked for could be loaded.")


if __name__ == "__main__":
    script(reproduce)
