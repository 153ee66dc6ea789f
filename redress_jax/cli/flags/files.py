"""Flags for files, and for how to read them."""

from pathlib import Path

from redress_jax.cli.flags import Flag, Panel

FILES: Panel = (
    "Files",
    {
        "model": Flag("FOLDER", "The folder that train or repair wrote.", Path),
        "nodes": Flag("FILE", "A table with one row per person, if there is one.", Path),
        "outputs": Flag("FILE", "A model's scores, probabilities or embeddings.", Path),
        "before": Flag("FILE", "Earlier outputs to compare with.", Path),
        "edges": Flag("FILE", "A graph: pairs of ids, GraphML, GML or Matrix Market.", Path),
        "edge_weight": Flag("COL", "The edges' weights, by name or position."),
        "top": Flag("N", "For a link model: list each person's N best new partners.", int),
        "pairs": Flag("FILE", "Pairs of ids for a link model to score.", Path),
        "explain": Flag(
            "", "Add a scorecard's reasons and certificates, or why a layer moved a score.", bool
        ),
        "out": Flag("PATH", "Where to write the results.", Path),
        "records": Flag("FOLDER", "For the files on people: predictions, figures and cases.", Path),
    },
)
READING: Panel = (
    "Ambiguous files",
    {
        "missing": Flag(
            "VALUES",
            "What means 'not known': -9,Exempt, or debt=-7,-8 for one column. Repeatable.",
            list[str],
        ),
        "decimal": Flag("MARK", "The decimal mark: point or comma."),
        "dates": Flag("ORDER", "day-first or month-first."),
        "encoding": Flag("NAME", "For files not in UTF-8, such as cp1252."),
        "sheet": Flag("NAME", "The sheet of a workbook."),
        "no_header": Flag("", "The node table starts with a person: columns go by position.", bool),
    },
)
