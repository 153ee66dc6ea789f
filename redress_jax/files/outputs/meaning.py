"""What a user's outputs stand for: the class of each column, and what was decided.

A mistake here names the favoured group as the wronged one. So a class comes from a column's name
or from the user, the labels then have to bear it out, and whatever stays open is refused.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from redress_jax.common.words import listed
from redress_jax.errors import InputError
from redress_jax.files.outputs.decisions import with_own_decisions
from redress_jax.files.outputs.names import (
    class_in_name,
    is_class_word,
    names_probability,
    stated_class,
)
from redress_jax.files.outputs.table import OutputTable
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import (
    DecisionRule,
    Predictions,
    are_coded,
    class_code,
    true_decisions,
)
from redress_jax.metrics.utility import auc

# An AUC is clearly on one side of 50% from so many standard errors, which chance gives to about
# one useless model in a thousand, and from so far away, since no model is reversed by less.
CLEAR_ERRORS = 3.1
CLEAR_MARGIN = 0.02


def read_meaning(
    tables: Sequence[OutputTable], rule: DecisionRule, labels: Categories | None
) -> list[Predictions]:
    """The outputs, and any earlier ones after them, under one `rule`."""
    classes = None if labels is None or labels.is_continuous else labels
    sides = [Predictions(each.values, each.kind, _classes(each, classes, rule)) for each in tables]
    sides = _in_one_order(sides)
    for side in sides:
        _refuse_doubtful_end(side, rule)
    sides = [_with_class_from_labels(side, rule, classes) for side in sides]
    sides = [rule.apply(side, labels) for side in sides]
    _refuse_different_kinds(sides)
    sides = _with_one_score(sides)
    sides = [
        with_own_decisions(side, table, rule, classes)
        for side, table in zip(sides, tables, strict=True)
    ]
    _refuse_unlike_decisions(sides, tables)
    if classes is not None:
        for side, table in zip(sides, tables, strict=True):
            _refuse_worse_than_chance(side, table, classes)
    return sides


def _classes(
    outputs: OutputTable, labels: Categories | None, rule: DecisionRule
) -> tuple[str, ...] | None:
    """The class of each column, where that is known."""
    if outputs.kind == "embedding":
        return None
    if outputs.kind == "score":
        return _class_of_score(outputs, labels)
    if _are_unnamed(outputs):
        # An array follows scikit-learn, whose columns are the classes in sorted order.
        fits_labels = labels is not None and len(labels.names) == len(outputs.columns)
        return labels.names if labels and fits_labels else None
    stated = tuple(stated_class(name) for name in outputs.columns)
    if labels is None:
        is_named = all(map(names_probability, outputs.columns)) or all(map(is_class_word, stated))
        if is_named or len(stated) > 2 or rule.positive is not None:
            return stated
        raise _which_class(outputs, "")
    found = [class_in_name(name, labels.names, labels.column) for name in outputs.columns]
    matched = [name for name in found if name is not None]
    # The model may know a class that nobody here has, or lack a rare one, but not both.
    is_settled = len(set(matched)) == len(matched) >= min(len(found), len(labels.names))
    if not is_settled:
        raise _which_class(outputs, f" The label's classes are {listed(labels.names)}.")
    return tuple(name or other for name, other in zip(found, stated, strict=True))


def _class_of_score(outputs: OutputTable, labels: Categories | None) -> tuple[str] | None:
    (column,) = outputs.columns
    if _are_unnamed(outputs):
        return None
    if labels is not None:
        found = class_in_name(column, labels.names, labels.column)
        return None if found is None else (found,)
    stated = stated_class(column)
    return (stated,) if names_probability(column) and is_class_word(stated) else None


def _are_unnamed(outputs: OutputTable) -> bool:
    """pandas numbers unnamed columns from 0, which says nothing about their classes."""
    numbering = tuple(str(place) for place in range(len(outputs.columns)))
    return not outputs.table.has_header or outputs.columns == numbering


def _which_class(outputs: OutputTable, classes: str) -> InputError:
    return InputError(
        f"Which class is each of the columns {listed(outputs.columns)} of {outputs.table.name} "
        f"for?{classes} Name each column probability_<class>. Or choose one as the score with "
        "`output_columns`, and name its class with `positive`."
    )


def _in_one_order(sides: list[Predictions]) -> list[Predictions]:
    """The earlier outputs with their classes in the order of the later ones."""
    if len(sides) == 1:
        return sides
    after, before = sides
    if after.classes and before.classes and sorted(after.classes) == sorted(before.classes):
        columns = [before.classes.index(name) for name in after.classes]
        before = replace(before, values=before.values[:, columns], classes=after.classes)
    return [after, before]


def _refuse_doubtful_end(side: Predictions, rule: DecisionRule) -> None:
    """Whoever passes the probability of "no" may still be thinking of "yes" in `favourable`."""
    if side.kind != "score" or side.classes is None or rule.positive is not None:
        return
    (scored,) = side.classes
    if rule.stated_end and class_code(scored) == 0:
        raise InputError(
            f"The score is the probability of {scored!r}. Is `favourable={rule.stated_end!r}` "
            f"meant for that? Confirm it with `positive={scored!r}`."
        )


def _with_class_from_labels(
    side: Predictions, rule: DecisionRule, labels: Categories | None
) -> Predictions:
    """An unnamed score stands for the last of two labels. That is stated once they bear it out.

    Only then may a word such as "denied" tell which end is good, or contradict the user's end.
    """
    is_open = side.kind == "score" and side.classes is None and rule.positive is None
    if not is_open or labels is None or len(labels.names) != 2 or are_coded(labels.names):
        return side
    is_labelled = labels.codes >= 0
    side_of_chance, _ = _beside_chance(side.values[is_labelled, 0], labels.codes[is_labelled] == 1)
    if side_of_chance <= 0:
        return side
    scored = labels.names[-1]
    by_words = DecisionRule().favourable_end(scored, labels.names)
    if rule.stated_end and by_words not in (None, rule.stated_end):
        raise InputError(
            f"People labelled {scored!r} score higher, so `favourable={rule.stated_end!r}` seems "
            f"to be the wrong way round. Correct it, or confirm it with `positive={scored!r}`."
        )
    return replace(side, classes=(scored,))


def _refuse_different_kinds(sides: Sequence[Predictions]) -> None:
    if len({side.score is None for side in sides}) > 1:
        widths = " and ".join(str(side.values.shape[1]) for side in sides)
        raise InputError(
            "The outputs and those `before` must be of one kind, but only one of them is a score "
            f"(they have {widths} columns). Choose the columns with `output_columns`."
        )


def _with_one_score(sides: list[Predictions]) -> list[Predictions]:
    """Scores that are compared stand for one class, which either of them may name."""
    named = [side for side in sides if side.score_class]
    scored = [str(side.score_class) for side in named]
    if len(set(scored)) > 1:
        raise InputError(
            f"The outputs are for the class {scored[0]!r}, and those `before` for {scored[1]!r}. "
            "Pass the same class's in both."
        )
    shared = []
    for side in sides:
        if named and side.score is not None and side.classes is None:
            classes = (scored[0],) if side.kind == "score" else None
            side = replace(side, classes=classes, favourable=named[0].favourable)
        shared.append(side)
    return shared


def _refuse_unlike_decisions(sides: Sequence[Predictions], tables: Sequence[OutputTable]) -> None:
    """One model's own decisions cannot be compared with a threshold that the other never had."""
    deciding = [side.decision_column for side in sides if side.decision_column]
    lacking = [table for table in tables if table.decision_column is None]
    if deciding and lacking:
        raise InputError(
            f"Only one set of outputs has the model's own decisions, in {deciding[0]!r}. Add them "
            f"to {lacking[0].table.name}, or decide both by their scores with `threshold`."
        )


def _refuse_worse_than_chance(side: Predictions, outputs: OutputTable, labels: Categories) -> None:
    truth = true_decisions(side, labels.codes, labels.names)
    if truth is None:
        return
    is_labelled = truth >= 0
    if side.score is not None:
        scores = {1: side.score}
        classes = {1: side.score_class or labels.names[-1]}
        fix = "Name the class that a high score stands for with `positive`"
    else:
        scores = dict(enumerate(side.values.T))
        classes = dict(enumerate(side.classes or map(str, scores)))
        fix = "Name each column probability_<class>"
    for code, score in scores.items():
        side_of_chance, value = _beside_chance(score[is_labelled], truth[is_labelled] == code)
        if side_of_chance < 0:
            raise InputError(
                f"As a score for the label {classes[code]!r}, the AUC of {outputs.table.name} is "
                f"{value:.1%}, clearly below chance. Does the score stand for another class? "
                f"{fix}, or leave out `label` if the model really is that wrong."
            )


def _beside_chance(score: np.ndarray, is_positive: np.ndarray) -> tuple[int, float]:
    """1 or -1 if the AUC is clearly above or below 50%, and otherwise 0; and that AUC."""
    positives = np.count_nonzero(is_positive)
    negatives = len(score) - positives
    if not (positives and negatives):
        return 0, 0.5
    value = auc(score, is_positive).value
    # This is the standard error of a useless model's AUC, as in Mann and Whitney's test.
    error = np.sqrt((len(score) + 1) / (12 * positives * negatives))
    is_clear = abs(value - 0.5) > max(CLEAR_ERRORS * error, CLEAR_MARGIN)
    return int(np.sign(value - 0.5)) if is_clear else 0, value
