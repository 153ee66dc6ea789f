"""A model's own decisions, from a column beside its scores. They are audited as they are."""

from dataclasses import replace

import numpy as np

from redress_jax import notices
from redress_jax.errors import InputError
from redress_jax.files.outputs.table import OutputTable
from redress_jax.files.people.labels import categorise
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import DecisionRule, Predictions, class_code
from redress_jax.metrics.utility import auc
from redress_jax.spelling import spelled_as
from redress_jax.words import listed

# Decisions follow a score if it tells them apart with this AUC. That leaves room for overrides.
FOLLOWING_AUC = 0.7
# A column that the score tells apart this well is more likely a decision than an outcome.
TELLING_AUC = 0.9


def with_own_decisions(
    side: Predictions, outputs: OutputTable, rule: DecisionRule, labels: Categories | None
) -> Predictions:
    """`side` with the decisions of its table, unless the rule has a threshold of its own."""
    if side.kind == "embedding":
        return side
    if outputs.decision_column is None:
        _refuse_unnamed_decisions(side, outputs, rule, labels)
        return side
    column = _decision_column(outputs, outputs.decision_column)
    outputs.table.refuse(column.column, column.codes[outputs.people] < 0, "is no decision.")
    if _may_be_confidence(side, column):
        raise _confidence_error(outputs, column)
    own = _coded(side, column, outputs)
    if side.decisions is not None and np.array_equal(own, side.decisions):
        return side
    if not rule.moves_cut:
        return replace(side, own_decisions=own, decision_column=column.column)
    differing = np.count_nonzero(own != side.decisions)
    notices.warn(
        f"The decisions here are those of your threshold. For {differing:,} people they are not "
        f"the model's own, in the column {column.column!r} of {outputs.table.name}."
    )
    return side


def turning_scores(score: np.ndarray, is_high: np.ndarray) -> tuple[float, float] | None:
    """The scores between which the decisions turn; None if no threshold gives them."""
    last_low = float(score[~is_high].max(initial=-np.inf))
    first_high = float(score[is_high].min(initial=np.inf))
    return (last_low, first_high) if last_low < first_high else None


def _decision_column(outputs: OutputTable, column: str) -> Categories:
    """A column of the outputs, in the people's order."""
    return categorise(outputs.table, column).among(np.argsort(outputs.people))


def _coded(side: Predictions, column: Categories, outputs: OutputTable) -> np.ndarray:
    """The decisions as `Predictions` codes them: 1 for the high one, or a class's column."""
    is_one_of_several = side.score is not None and len(outputs.columns) > 2
    if is_one_of_several:
        names = spelled_as(column.names, side.classes or ())
        return (np.array(names) == side.score_class)[column.codes].astype(np.intp)
    if side.score is not None:
        return _high_decisions(side, column, outputs)
    classes = side.classes or tuple(map(str, range(len(outputs.columns))))
    names = spelled_as(column.names, classes)
    if not set(names) <= set(classes):
        raise InputError(
            f"The decisions {listed(column.names)} in the column {column.column!r} of "
            f"{outputs.table.name} are not the classes {listed(classes)}. Spell them alike."
        )
    return np.array([classes.index(name) for name in names])[column.codes]


def _high_decisions(side: Predictions, column: Categories, outputs: OutputTable) -> np.ndarray:
    """Of two decisions, the high one is that of the people with the higher scores."""
    assert side.score is not None
    where = f"The decisions in the column {column.column!r} of {outputs.table.name}"
    if len(column.names) > 2:
        raise InputError(
            f"{where} are {listed(column.names)}, but one score makes two decisions. Make them "
            "two, or give each class's probability."
        )
    if len(column.names) == 1:
        (name,) = spelled_as(column.names, side.classes or ())
        is_high = name == side.score_class or class_code(name) == 1
        return np.full(len(side.score), int(is_high))
    is_second = column.codes == 1
    separation = auc(side.score, is_second).value
    if max(separation, 1 - separation) < FOLLOWING_AUC:
        raise InputError(
            f"{where} hardly follow its scores, so it is not clear which one a high score leads "
            "to. To audit the decisions or the scores alone, remove the other."
        )
    return (is_second == (separation > 0.5)).astype(np.intp)


def _may_be_confidence(side: Predictions, column: Categories) -> bool:
    """Whether one score may be the probability of whichever class was chosen, and not of one."""
    if side.kind != "score" or not side.is_probability or len(column.names) != 2:
        return False
    score, is_second = side.values[:, 0], column.codes == 1
    if _is_cut(score, is_second):
        return False
    # Turned back into the probability of one class, a confidence gives the decisions exactly.
    return bool(score.min() >= 0.5) or _is_cut(np.where(is_second, score, 1 - score), is_second)


def _is_cut(score: np.ndarray, is_second: np.ndarray) -> bool:
    return any(turning_scores(score, side) for side in (is_second, ~is_second))


def _confidence_error(outputs: OutputTable, column: Categories) -> InputError:
    return InputError(
        f"The column {outputs.columns[0]!r} of {outputs.table.name} looks like the confidence in "
        f"each decision of {column.column!r}, and not like the probability of one class. Give that "
        "probability: the confidence for one decision, and 1 minus it for the other."
    )


def _refuse_unnamed_decisions(
    side: Predictions, outputs: OutputTable, rule: DecisionRule, labels: Categories | None
) -> None:
    """A threshold of 0.5 is taken only if no unused column may hold other decisions."""
    if side.score is None or side.decisions is None:
        return
    for name in outputs.unused:
        if len(outputs.table.cells[name].unique()) != 2:
            continue
        column = _decision_column(outputs, name)
        if labels is not None and _divide_alike(column.codes, labels.codes):
            continue
        if _may_be_confidence(side, column):
            raise _confidence_error(outputs, column)
        if rule.moves_cut or _divide_alike(column.codes, side.decisions):
            continue
        separation = auc(side.score, column.codes == column.codes[0]).value
        if max(separation, 1 - separation) >= TELLING_AUC:
            raise InputError(
                f"Does the column {name!r} of {outputs.table.name} hold the model's decisions? "
                f"If so, pass `decision={name!r}`. If they turn at a score of 0.5, pass "
                "`threshold=0.5`."
            )


def _divide_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two columns of two values put people on the same sides. A code of -1 is unknown."""
    agree = (first == second)[(first >= 0) & (second >= 0)]
    return bool(agree.all() or not agree.any())
