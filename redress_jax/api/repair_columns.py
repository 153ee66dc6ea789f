"""Columns beside the outputs that state their decisions, which a repair may outdate."""

import numpy as np

from redress_jax.auditing.predictions import Predictions
from redress_jax.data.outputs import PREDICTION, OutputTable


def follow_decisions(
    given: OutputTable, before: Predictions, after: Predictions
) -> tuple[np.ndarray | None, list[str]]:
    """New texts for the column `prediction`, and warnings of columns that are left out of date."""
    if np.array_equal(before.values, after.values):
        return None, []
    old, new, table = before.decisions, after.decisions, given.table
    predictions, warnings = None, []
    for column in table.columns:
        if column in (*given.columns, given.id_column):
            continue
        if column != table.find(PREDICTION):
            names = None if old is None else _names(given, column, old)
            if names and len(names) > 1 and not np.array_equal(old, new):  # type: ignore[arg-type]
                warnings.append(
                    f"The column {column!r} agrees with the old decisions, and was copied as it "
                    "is. If it states them, update it."
                )
            continue
        names = stated_names(given, before)
        if names and new is not None and set(new.tolist()) <= names.keys():
            predictions = np.array([names[code] for code in new.tolist()], dtype=object)
        else:
            warnings.append(
                f"The column {column!r} was copied as it is, because it does not state the "
                "decisions that the outputs give. If it was cut at another score, pass `threshold`."
            )
    return predictions, warnings


def stated_names(given: OutputTable, before: Predictions) -> dict[int, str] | None:
    """Each decision's text in the column `prediction`, if that states the decisions."""
    column, old = given.table.find(PREDICTION), before.decisions
    names = None if column in (None, *given.columns) or old is None else _names(given, column, old)  # type: ignore[arg-type]
    if names and given.kind == "probabilities":
        # With two classes, the decision 1 is for the one that the score stands for.
        classes = (given.classes or ())[:: -1 if before.score_column == 0 else 1]
        names = dict(enumerate(classes)) | names
    return names


def _names(given: OutputTable, column: str, decisions: np.ndarray) -> dict[int, str] | None:
    """Each decision's text, if `column` has one text per decision and no more."""
    codes, texts = given.table.distinct(column)
    pairs = np.unique(np.column_stack([decisions[given.people], codes]), axis=0)
    is_one_to_one = len(pairs) == len(texts) == len(np.unique(decisions))
    return {int(decision): texts[code] for decision, code in pairs} if is_one_to_one else None
