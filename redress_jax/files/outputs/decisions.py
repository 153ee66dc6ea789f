"""A model's own decisions, from a column beside its scores. They are audited as they are."""

from dataclasses import replace

import numpy as np

from redress_jax.common import notices
from redress_jax.common.spelling import spelled_as
from redress_jax.common.words import fold, listed
from redress_jax.errors import InputError
from redress_jax.files.outputs.names import names_decisions
from redress_jax.files.outputs.table import OutputTable
from redress_jax.files.people.labels import categorise, merge_spellings
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import DecisionRule, Predictions, class_code, end_by_words
from redress_jax.metrics.utility import auc

# Decisions follow a score if it tells them apart with this AUC. That allows for overrides.
FOLLOWING_AUC = 0.7
# A column that the node table has too is more likely a feature, unless it follows this closely.
TELLING_AUC = 0.9
MOST_DECISIONS = 3  # such as approve, refer and decline
MOST_SPELLINGS = 12  # of those. A column with more different texts is not looked at.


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
    decisions = merge_spellings(categorise(outputs.table, column))
    return decisions.among(np.argsort(outputs.people))


def _coded(side: Predictions, column: Categories, outputs: OutputTable) -> np.ndarray:
    """The decisions as `Predictions` codes them: 1 for the high one, or a class's column."""
    is_one_of_several = side.score is not None and len(outputs.columns) > 2
    if is_one_of_several:
        names = spelled_as(column.names, side.classes or ())
        is_scored_class = np.array(names) == side.score_class
        return is_scored_class[column.codes].astype(np.intp)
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
        is_high = _is_high_by_name(side, column.names[0], where)
        return np.full(len(side.score), int(is_high))
    is_second = column.codes == 1
    separation = auc(side.score, is_second).value
    if max(separation, 1 - separation) < FOLLOWING_AUC:
        raise InputError(
            f"{where} hardly follow its scores, so it is not clear which one a high score leads "
            "to. To audit the decisions or the scores alone, remove the other."
        )
    high = int(separation > 0.5)
    _refuse_contradiction(side, column, column.names[high], where)
    return (column.codes == high).astype(np.intp)


def _is_high_by_name(side: Predictions, decision: str, where: str) -> bool:
    """If everybody got one decision, the scores cannot tell which it is, and its name has to."""
    (name,) = spelled_as([decision], side.classes or ())
    if name in (side.classes or ()):
        return name == side.score_class
    good_end = end_by_words(name, ())
    if good_end and side.favourable:
        return good_end == side.favourable
    if class_code(name) in (0, 1):
        return class_code(name) == 1
    raise InputError(
        f"{where} are all {decision!r}, so it is not clear whether a high score leads to that. "
        "Write them as 1 for the decision that high scores get, and as 0 for the other."
    )


def _refuse_contradiction(side: Predictions, column: Categories, high: str, where: str) -> None:
    """`high` is the decision of those who score higher. Its words must fit what else is known."""
    good_end = end_by_words(high, column.names)
    if good_end and side.favourable and good_end != side.favourable:
        raise InputError(
            f"{where} are {high!r} for those who score higher, but a {side.favourable} score "
            f"counts as favourable. Pass `favourable={good_end!r}`."
        )
    # A predicted class must follow its own probability. A decision, such as to approve, need not.
    is_predicted_class = names_decisions(column.column) and fold(column.column) != "decision"
    classes = spelled_as(column.names, side.classes or ())
    scored = side.score_class
    if is_predicted_class and scored in classes and classes[column.names.index(high)] != scored:
        raise InputError(
            f"{where} are {high!r} where the probability of {scored!r} is higher. Check which "
            "class each column is for, and any `positive`."
        )


def _may_be_confidence(side: Predictions, column: Categories) -> bool:
    """Whether one score may be the probability of whichever class was chosen, and not of one."""
    if side.kind != "score" or not side.is_probability or len(column.names) != 2:
        return False
    score = side.values[:, 0]
    is_second = column.codes == 1
    if _is_cut(score, is_second):
        return False
    # Turned back into the probability of one class, a confidence gives the decisions exactly.
    of_second = np.where(is_second, score, 1 - score)
    return bool(score.min() >= 0.5) or _is_cut(of_second, is_second)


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
    """The scores alone are audited only if no other column may hold the decisions."""
    if side.score is None:
        return
    # A column under the label's name may hold the predicted labels.
    as_label = None if labels is None else outputs.table.find(labels.column)
    for name in filter(None, (*outputs.unused, as_label)):
        if len(outputs.table.cells[name].unique()) > MOST_SPELLINGS:
            continue
        column = _decision_column(outputs, name)
        if not 2 <= len(column.names) <= MOST_DECISIONS:
            continue
        if labels is not None and _divide_alike(column.codes, labels.codes):
            continue
        if _may_be_confidence(side, column):
            raise _confidence_error(outputs, column)
        if rule.moves_cut:
            continue
        if side.decisions is not None and _divide_alike(column.codes, side.decisions):
            continue
        nodes = outputs.ids.table
        may_be_feature = name != as_label and nodes is not None and nodes.find(name) is not None
        least_auc = TELLING_AUC if may_be_feature else FOLLOWING_AUC
        if _separation(side.score, column) >= least_auc:
            example = ", such as 0.5" if side.is_probability else ""
            raise InputError(
                f"Does the column {name!r} of {outputs.table.name} hold the model's decisions? "
                f"If so, pass `decision={name!r}`. If not, pass the score at which they turn as "
                f"`threshold`{example}."
            )


def _separation(score: np.ndarray, column: Categories) -> float:
    """The highest AUC with which the score tells one value of a column from the others."""
    values = [auc(score, column.codes == code).value for code in range(len(column.names))]
    return max(max(values), 1 - min(values))


def _divide_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two columns divide people in the same way. A code of -1 is unknown."""
    is_known = (first >= 0) & (second >= 0)
    pairs = np.unique(np.column_stack([first, second])[is_known], axis=0)
    return len(pairs) == len(set(pairs[:, 0])) == len(set(pairs[:, 1]))
