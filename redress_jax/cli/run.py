"""`redress-jax run`: train and compare methods on a named dataset."""

from pathlib import Path
from typing import Annotated

from typer import Option

from redress_jax.cli import parsing


def run(
    dataset: Annotated[
        str,
        Option(help="generated, cs, phy, acm, cora, citeseer, blogcatalog, flickr or facebook."),
    ] = "generated",
    backbone: Annotated[
        str | None,
        Option(help="sgc (nodes), gae (links), gcn or sage.", show_default="sgc; gcn for links"),
    ] = None,
    oracle: Annotated[str, Option(help="Who is similar: cosine or jaccard.")] = "cosine",
    method: Annotated[
        str, Option(help="Comma-separated, from vanilla, redress, plus, inform and pfr.")
    ] = "vanilla,redress",
    task: Annotated[str | None, Option(help="node or link.", show_default="the dataset's")] = None,
    metric: Annotated[str, Option(help="What the fairness loss optimises: ndcg or err.")] = "ndcg",
    k: Annotated[int, Option(help="List length in training. Results are measured at 10.")] = 10,
    gamma: Annotated[float, Option(help="Weight of redress's fairness loss.")] = 1.0,
    alpha: Annotated[
        float | None,
        Option(help="Steepness of redress's sigmoid.", show_default="the paper's, or 10"),
    ] = None,
    max_utility_drop: Annotated[
        float, Option(metavar="POINTS", help="Utility that plus, inform and pfr may give up.")
    ] = 1.0,
    utility: Annotated[
        str | None, Option(help="accuracy or auc.", show_default="auc for links and two classes")
    ] = None,
    seed: Annotated[str, Option(help="Comma-separated seeds, for split and weights.")] = "0",
    out: Annotated[Path | None, Option(help="Folder for results.json, outputs and plots.")] = None,
    data_dir: Annotated[
        Path | None, Option(help="Folder of dataset files.", show_default="REDRESS_DATA")
    ] = None,
) -> None:
    """Train methods on a named dataset, and compare their utility and fairness."""
    from redress_jax.cli.progress import job_progress
    from redress_jax.data.datasets import DATASETS
    from redress_jax.learning.backbones import BACKBONES
    from redress_jax.study.methods import METHODS
    from redress_jax.study.paper import Cell
    from redress_jax.study.protocol import ORACLES
    from redress_jax.study.run_folder import RunFolder
    from redress_jax.study.run_table import print_run
    from redress_jax.study.runner import Job, Runner, notices
    from redress_jax.study.settings import Settings

    dataset = parsing.choice("--dataset", dataset, DATASETS)
    task = parsing.choice("--task", task or DATASETS[dataset].task, BACKBONES)
    backbone = parsing.choice(
        f"For the {task} task, --backbone", backbone or next(iter(BACKBONES[task])), BACKBONES[task]
    )
    settings = Settings(
        Cell(task, dataset, backbone, parsing.choice("--oracle", oracle, ORACLES)),
        parsing.choice("--metric", metric, ("ndcg", "err")),
        k,
        gamma,
        alpha,
        utility and parsing.choice("--utility", utility, ("accuracy", "auc")),
        max_utility_drop,
    )
    methods = parsing.choices("--method", method, METHODS)
    jobs = [Job(settings, name, number) for number in parsing.seeds(seed) for name in methods]
    folder = RunFolder(out, settings) if out else None

    results = []
    with job_progress(len(jobs)) as progress:
        runner = Runner(data_dir, progress.count_epochs)
        trial = runner.trainer(jobs[0]).trial
        for line in notices(trial, settings):
            progress.say(line)
        for job in jobs:
            progress.start(str(job))
            result, trained = runner.run(job)
            results.append(result)
            for line in trained.notes:
                progress.say(line)
            if folder:
                folder.add(result, trained, runner.trainer(job).trial)
    print_run(settings, trial.task.measure, results)
    if out:
        print(f"Results are in {out}.")
