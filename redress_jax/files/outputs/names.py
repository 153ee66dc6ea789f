"""What the names of a model's columns say, in the spellings of common tools."""

import re
from collections.abc import Sequence

import numpy as np

from redress_jax.common.spelling import spelled_as
from redress_jax.common.words import fold
from redress_jax.metrics.predictions import BAD_NEWS, GOOD_NEWS, class_code

# The names that we write.
PREDICTION = "prediction"
PROBABILITY = "probability_"

# What stands before the class in the name of its probability.
_BEFORE_CLASS = re.compile(
    r"""
      probability:class=                     # CatBoost
    | (?:pred|class)_(?=-?\d+$)              # by hand, for classes that are numbers
    | prob(?:a|ability)?[_.\ ](?:of[_.\ ])?  # ours, Spark's vector, and R's mlr3 and caret
    | \.pred_(?!class$)                      # R's tidymodels
    | prediction_score_                      # PyCaret
    | i?p_                                   # SAS, which puts the label's name after it
    | [px](?=-?\d+$)                         # H2O and R, for classes that are numbers
    """,
    re.IGNORECASE | re.VERBOSE,
)
_DECISION = re.compile(
    r"""
      decision | prediction | predict | predicted | y_?pred
    | \.?pred(?:icted|iction)?[_.\ ]?(?:class|label)  # tidymodels, PyCaret and Spark
    | _into_ | (?-i:I_).+                             # SAS
    """,
    re.IGNORECASE | re.VERBOSE,
)


def names_decisions(column: str) -> bool:
    return _DECISION.fullmatch(column) is not None


def names_probability(column: str) -> bool:
    return _BEFORE_CLASS.match(column) is not None


def class_in_name(column: str, classes: Sequence[str], label: str = "") -> str | None:
    """Which of the `classes` of the column `label` a column is named after, if any."""
    rest = _after_prefix(column)
    spellings = [column, rest]
    if label and fold(rest).startswith(fold(label)):
        spellings.append(rest[len(label) :].lstrip("_"))
    fitting = [name for name in spelled_as(spellings, classes) if name in classes]
    return fitting[0] if fitting else None


def stated_class(column: str) -> str:
    """The class in a column's name, where there are no labels to compare it with."""
    rest = _after_prefix(column)
    # SAS writes P_repaid1 for the class 1 of the label repaid.
    is_from_sas = re.match(r"P_", column) is not None
    number = re.search(r"-?\d+$", rest)
    return number[0] if is_from_sas and number else spelled_as([rest], ())[0]


def is_class_word(name: str) -> bool:
    """Whether a word can only be a class, as "denied", "yes" and "1" can, and "new" cannot."""
    return class_code(name) is not None or fold(name) in GOOD_NEWS | BAD_NEWS


def probability_columns(classes: Sequence[str], probabilities: np.ndarray) -> dict[str, np.ndarray]:
    """The likeliest class and each class's probability, under our names."""
    likeliest = np.array(classes, dtype=object)[probabilities.argmax(axis=1)]
    per_class = {PROBABILITY + name: probabilities[:, i] for i, name in enumerate(classes)}
    return {PREDICTION: likeliest, **per_class}


def _after_prefix(column: str) -> str:
    prefix = _BEFORE_CLASS.match(column)
    return column[prefix.end() :] if prefix else column
