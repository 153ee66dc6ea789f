"""Flags that the analyst's commands share. A parameter's type is all that a command declares."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _flag(name: str, metavar: str, panel: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel)


_FILES = "Files"
_COLUMNS = "Columns of the node table"
_ORACLE = "Who is similar"
_OUTPUTS = "What the outputs mean"
_SIZE = "Large audits"
_READING = "Ambiguous files"

Nodes = Annotated[
    Path | None,
    _flag("--nodes", "FILE", _FILES, "A table with one row per person, if there is one."),
]
Outputs = Annotated[
    Path, _flag("--outputs", "FILE", _FILES, "A model's scores, probabilities or embeddings.")
]
Before = Annotated[
    Path | None, _flag("--before", "FILE", _FILES, "Earlier outputs to compare with.")
]
Edges = Annotated[Path | None, _flag("--edges", "FILE", _FILES, "A graph, as pairs of ids.")]
OutFolder = Annotated[Path, _flag("--out", "FOLDER", _FILES, "Where to write the results.")]

Id = Annotated[str | None, _flag("--id", "COL", _COLUMNS, "The ids. Default: row numbers from 0.")]
Label = Annotated[str | None, _flag("--label", "COL", _COLUMNS, "The true outcomes.")]
Unlabelled = Annotated[
    str | None, _flag("--unlabelled", "VALUE", _COLUMNS, "The value that means no label.")
]
Group = Annotated[str | None, _flag("--group", "COL", _COLUMNS, "The groups to report on.")]
Drop = Annotated[
    list[str] | None, _flag("--drop", "COLS", _COLUMNS, "Columns to leave out, such as a,b.")
]
Categorical = Annotated[
    list[str] | None,
    _flag("--categorical", "COLS", _COLUMNS, "Numbers that are really categories."),
]
Fill = Annotated[
    str | None, _flag("--fill", "HOW", _COLUMNS, "Fill missing values: mean, median or zero.")
]

Oracle = Annotated[
    str | None,
    _flag("--oracle", "NAME", _ORACLE, "cosine on the features (default), or jaccard on --edges."),
]
OracleColumns = Annotated[
    str | None,
    _flag("--oracle-columns", "COLS", _ORACLE, "The cosine's columns and weights: age=2,income."),
]
Judgements = Annotated[
    Path | None, _flag("--judgements", "FILE", _ORACLE, "Your own rows of id, id, similarity.")
]
K = Annotated[int, _flag("--k", "N", _ORACLE, "How many peers each person has.")]

OutputColumns = Annotated[
    list[str] | None, _flag("--output-columns", "COLS", _OUTPUTS, "The columns that hold them.")
]
Threshold = Annotated[
    float | None,
    _flag("--threshold", "SCORE", _OUTPUTS, "Where the decision turns; 0.5 for probabilities."),
]
Favourable = Annotated[
    str | None,
    _flag("--favourable", "END", _OUTPUTS, "The scores that help a person: high (default) or low."),
]

Sample = Annotated[
    int | None,
    _flag("--sample", "N", _SIZE, "Audit N random people. Default: 5,000 if over 50,000."),
]
Seed = Annotated[int, _flag("--seed", "N", _SIZE, "Fixes every random choice.")]

Decimal = Annotated[
    str | None, _flag("--decimal", "MARK", _READING, "The decimal mark: point or comma.")
]
Encoding = Annotated[
    str | None, _flag("--encoding", "NAME", _READING, "For files not in UTF-8, such as cp1252.")
]
Sheet = Annotated[str | None, _flag("--sheet", "NAME", _READING, "The sheet of a workbook.")]

_TRAINING = "Training"

EdgeWeight = Annotated[
    str | None, _flag("--edge-weight", "COL", _FILES, "The edges' weights, by name or position.")
]
Split = Annotated[
    str | None,
    _flag("--split", "COL", _COLUMNS, "train, validation or test. Default: 60/20/20 by class."),
]
Method = Annotated[str, _flag("--method", "NAME", _TRAINING, "plus, redress or vanilla.")]
Backbone = Annotated[
    str, _flag("--backbone", "NAME", _TRAINING, "sage, gcn, sgc (classes) or gae (links).")
]
MaxUtilityDrop = Annotated[
    float, _flag("--max-utility-drop", "POINTS", _TRAINING, "The utility that fairness may cost.")
]
Utility = Annotated[
    str | None,
    _flag(
        "--utility", "NAME", _TRAINING, "accuracy or auc. Default: auc for two classes or links."
    ),
]
TrainingSeed = Annotated[int, _flag("--seed", "N", _TRAINING, "Fixes the split and the weights.")]

_TIME = "Links over time"

EdgeTime = Annotated[
    str | None,
    _flag("--edge-time", "COL", _TIME, "The edges' dates or times, by name or position."),
]
Snapshots = Annotated[
    int | None, _flag("--snapshots", "N", _TIME, "Cut into N with as many edges each. Default: 10.")
]
Period = Annotated[
    str | None, _flag("--period", "LENGTH", _TIME, "Or cut by time, such as 30d, 2w or 12h.")
]
Window = Annotated[
    int | None, _flag("--window", "N", _TIME, "How many snapshots the model sees. Default: 3.")
]

_HOSTS = "Several hosts"

Coordinator = Annotated[
    str | None, _flag("--coordinator", "HOST:PORT", _HOSTS, "Where process 0 listens.")
]
Processes = Annotated[int, _flag("--processes", "N", _HOSTS, "How many take part.")]
ProcessId = Annotated[int, _flag("--process-id", "N", _HOSTS, "This one's number, from 0.")]

Model = Annotated[Path, _flag("--model", "FOLDER", _FILES, "The folder that train wrote.")]
OutFile = Annotated[Path, _flag("--out", "FILE", _FILES, "A .csv, .tsv or .parquet to write.")]
Pairs = Annotated[
    Path | None, _flag("--pairs", "FILE", _FILES, "Pairs of ids for a link model to score.")
]
IdAsInTraining = Annotated[
    str | None, _flag("--id", "COL", _COLUMNS, "The ids. Default: as in training.")
]
EdgeWeightAsInTraining = Annotated[
    str | None,
    _flag("--edge-weight", "COL", _FILES, "The edges' weights. Default: as in training."),
]
EdgeTimeAsInTraining = Annotated[
    str | None, _flag("--edge-time", "COL", _FILES, "The edges' times. Default: as in training.")
]

_REPAIR = "Repair"

MaxChange = Annotated[
    str,
    _flag(
        "--max-change",
        "SHARE",
        _REPAIR,
        "The share of their spread that outputs may move: 0.1 or 10%.",
    ),
]
RepairMethod = Annotated[str, _flag("--method", "NAME", _REPAIR, "plus, or the baseline inform.")]
RepairSeed = Annotated[int, _flag("--seed", "N", _REPAIR, "Fixes every random choice.")]
RepairedFile = Annotated[
    Path, _flag("--out", "FILE", _FILES, "A .csv, .tsv, .parquet or .npy to write.")
]
