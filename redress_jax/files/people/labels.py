"""The columns that give people their label, their group and their part of the split."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from redress_jax.common.spelling import NUMBER, canonical, spelled_as
from redress_jax.common.words import fold, listed
from redress_jax.errors import InputError
from redress_jax.files.tables.parsing import MISSING, parse_numbers
from redress_jax.files.tables.table import Table
from redress_jax.metrics.categories import Categories, Split

_SPLITS = {
    **dict.fromkeys(("train", "training", "tr", "trn"), 0),
    **dict.fromkeys(("validation", "valid", "val", "validate", "dev", "development"), 1),
    **dict.fromkeys(("test", "testing", "te", "tst", "holdout"), 2),
    "": -1,
}


def categorise(
    table: Table, column: str, missing: str | None = None, known: Sequence[str] = ()
) -> Categories:
    """Empty cells and `missing` get no category. Names are sorted: numbers by value, then words."""
    rows, written = table.distinct(column)
    texts = spelled_as(written, known) if known else list(map(canonical, written))
    # Among codes such as those of diagnoses, 250.1 and 250.10 are two.
    numbers = [text for text in texts if NUMBER.fullmatch(text)]
    if not known and len(set(numbers)) < len(numbers) and any("." in text for text in numbers):
        texts = written
    names = sorted(
        set(texts) - {"", canonical((missing or "").strip())},
        key=lambda name: (float(canonical(name)) if NUMBER.fullmatch(name) else np.inf, name),
    )
    index = {name: code for code, name in enumerate(names)}
    codes = np.array([index.get(text, -1) for text in texts], dtype=np.int32)[rows]
    return Categories(column, codes, tuple(names))


def merge_spellings(column: Categories) -> Categories:
    """With one category for all spellings of a name, and none for marks that mean "not known"."""
    spellings: dict[str, Counter[str]] = {}
    counts = column.counts
    # Numbers keep their order, and words are sorted whatever their letter case.
    for name in sorted(counts, key=lambda name: "" if NUMBER.fullmatch(name) else _plain(name)):
        if not means_unknown(name):
            spellings.setdefault(_plain(name), Counter())[name] = counts[name]
    names = tuple(written.most_common(1)[0][0] for written in spellings.values())
    places = {plain: place for place, plain in enumerate(spellings)}
    codes = np.array([*(places.get(_plain(name), -1) for name in column.names), -1], np.int32)
    return Categories(column.column, codes[column.codes], names)


def means_unknown(name: str) -> bool:
    # "None" is a real answer to a question on religion or disability.
    return re.match(MISSING, name) is not None and fold(name) != "none"


def _plain(name: str) -> str:
    return " ".join(fold(name).split()).rstrip(".")


def _spelling_notices(column: str, names: Iterable[str]) -> list[str]:
    """Point out the first two names that are probably one value typed in two ways."""
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(fold(name).rstrip("."), name)
        if other != name:
            return [f"Column {column!r} holds both {other!r} and {name!r}: they count as two."]
    return []


def read_labels(table: Table, column: str, unlabelled: str | None = None) -> Categories:
    """Labels for classification. Only an empty cell or `unlabelled` is none: -1 is a class."""
    unlabelled = None if unlabelled is None else str(unlabelled)
    labels = categorise(table, table.column(column, "`label`"), unlabelled)
    if not labels.names:
        table.refuse(labels.column, labels.codes < 0, "is no label, and nobody else has one.")
    _refuse_stray_classes(labels)
    notices = _spelling_notices(labels.column, labels.names)
    doubtful = [name for name in labels.names if re.match(MISSING, name)]
    if doubtful:
        notices.append(
            f"The label {listed(doubtful)} counts as a class. If it means no label, "
            "pass it to `unlabelled`."
        )
    if unlabelled and not labels.missing:
        notices.append(f"Nobody has the label {unlabelled!r} that `unlabelled` names.")
    return replace(labels, notices=tuple(notices))


def _refuse_stray_classes(labels: Categories) -> None:
    """One stray spelling would turn two classes into three, and so switch off every check."""
    usual = merge_spellings(labels).names
    strays = [name for name in labels.names if name not in usual]
    if len(usual) == 2 and strays:
        raise InputError(
            f"Beside {listed(usual)}, the label {labels.column!r} has {listed(strays)}. Pass what "
            "means no label to `unlabelled`, and spell each class in one way."
        )


def read_targets(table: Table, column: str, unlabelled: str | None = None) -> Categories:
    """Labels for regression."""
    column = table.column(column, "`label`")
    numbers = parse_numbers(table, column)
    is_known = ~np.isnan(numbers.values) | numbers.words
    if unlabelled is not None:
        is_known &= categorise(table, column, str(unlabelled)).codes >= 0
    is_unusable = numbers.words | (np.abs(numbers.values) > 1e100)  # Sums of squares must fit.
    table.refuse(column, is_known & is_unusable, "is no amount, which `task='regression'` needs.")
    codes = np.full(len(table), -1, np.int32)
    distinct, codes[is_known] = np.unique(numbers.values[is_known], return_inverse=True)
    if len(distinct) < 2:
        raise InputError(f"The label {column!r} needs at least two different amounts.")
    return Categories(column, codes, tuple(map(repr, distinct.tolist())), is_continuous=True)


def read_split(table: Table, column: str) -> Split:
    column = table.column(column, "`split`")
    rows, texts = table.distinct(column)
    parts = np.array([_SPLITS.get(fold(text), np.nan) for text in texts])[rows]
    table.refuse(column, np.isnan(parts), "is not train, validation, test or empty.")
    return Split(*(np.flatnonzero(parts == part) for part in range(3)))
