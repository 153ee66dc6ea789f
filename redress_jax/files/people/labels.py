"""The columns that give people their label, their group and their part of the split.

Each is read as `Categories`: a code for each person, with -1 for none, and a name for each code.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from redress_jax.common import notices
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
_LARGEST_TARGET = 1e100  # Sums of squares must fit into a float.


def categorise(
    table: Table, column: str, missing: str | None = None, known: Sequence[str] = ()
) -> Categories:
    """Empty cells and `missing` get no category. Names are sorted: numbers by value, then words."""
    text_of_row, written = table.distinct(column)
    texts = spelled_as(written, known) if known else _in_one_spelling(written)
    no_category = {"", canonical((missing or "").strip())}
    names = sorted(set(texts) - no_category, key=_numbers_first)
    code_of_name = {name: code for code, name in enumerate(names)}
    code_of_text = np.array([code_of_name.get(text, -1) for text in texts], dtype=np.int32)
    return Categories(column, code_of_text[text_of_row], tuple(names))


def _in_one_spelling(written: list[str]) -> list[str]:
    """1 and 1.0 are one value. But among codes such as diagnoses, 250.1 and 250.10 are two."""
    texts = [canonical(text) for text in written]
    numbers = [text for text in texts if NUMBER.fullmatch(text)]
    would_merge = len(set(numbers)) < len(numbers)
    has_fractions = any("." in text for text in numbers)
    return written if would_merge and has_fractions else texts


def _numbers_first(name: str) -> tuple[float, str]:
    if NUMBER.fullmatch(name):
        return float(canonical(name)), name
    return np.inf, name


def merge_spellings(column: Categories) -> Categories:
    """With one category for all spellings of a name, and none for marks that mean "not known"."""

    def sort_key(name: str) -> str:
        """Numbers keep their order, and words are sorted whatever their letter case."""
        return "" if NUMBER.fullmatch(name) else _plain(name)

    counts = column.counts
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for name in sorted(counts, key=sort_key):
        if not means_unknown(name):
            spellings[_plain(name)][name] = counts[name]

    names = []
    code_of_plain = {}
    for code, (plain, written) in enumerate(spellings.items()):
        commonest, _ = written.most_common(1)[0]
        names.append(commonest)
        code_of_plain[plain] = code
    new_codes = [code_of_plain.get(_plain(name), -1) for name in column.names]
    new_codes.append(-1)  # The last entry serves the old code -1.
    codes = np.array(new_codes, np.int32)[column.codes]
    return Categories(column.column, codes, tuple(names))


def means_unknown(name: str) -> bool:
    # "None" is a real answer to a question on religion or disability.
    return re.match(MISSING, name) is not None and fold(name) != "none"


def _plain(name: str) -> str:
    return " ".join(fold(name).split()).rstrip(".")


def _note_two_spellings(column: str, names: Iterable[str]) -> None:
    """Point out the first two names that are probably one value typed in two ways."""
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(fold(name).rstrip("."), name)
        if other != name:
            notices.note(f"Column {column!r} holds both {other!r} and {name!r}: they count as two.")
            return


def read_labels(table: Table, column: str, unlabelled: str | None = None) -> Categories:
    """Labels for classification. Only an empty cell or `unlabelled` is none: -1 is a class."""
    unlabelled = None if unlabelled is None else str(unlabelled)
    labels = categorise(table, table.column(column, "`label`"), unlabelled)
    if not labels.names:
        table.refuse(labels.column, labels.codes < 0, "is no label, and nobody else has one.")
    _refuse_stray_classes(labels)
    _note_two_spellings(labels.column, labels.names)
    doubtful = [name for name in labels.names if re.match(MISSING, name)]
    if doubtful:
        notices.note(
            f"The label {listed(doubtful)} counts as a class. If it means no label, "
            "pass it to `unlabelled`."
        )
    if unlabelled and not labels.missing:
        notices.note(f"Nobody has the label {unlabelled!r} that `unlabelled` names.")
    return labels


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
        written = categorise(table, column, missing=str(unlabelled))
        is_known &= written.codes >= 0
    is_huge = np.abs(numbers.values) > _LARGEST_TARGET
    is_unusable = is_known & (numbers.words | is_huge)
    table.refuse(column, is_unusable, "is no amount, which `task='regression'` needs.")

    amounts, known_codes = np.unique(numbers.values[is_known], return_inverse=True)
    if len(amounts) < 2:
        raise InputError(f"The label {column!r} needs at least two different amounts.")
    codes = np.full(len(table), -1, np.int32)
    codes[is_known] = known_codes
    names = tuple(repr(amount) for amount in amounts.tolist())
    return Categories(column, codes, names, is_continuous=True)


def read_split(table: Table, column: str) -> Split:
    column = table.column(column, "`split`")
    text_of_row, texts = table.distinct(column)
    part_of_text = [_SPLITS.get(fold(text), np.nan) for text in texts]
    parts = np.array(part_of_text)[text_of_row]
    table.refuse(column, np.isnan(parts), "is not train, validation, test or empty.")
    return Split(
        train=np.flatnonzero(parts == 0),
        validation=np.flatnonzero(parts == 1),
        test=np.flatnonzero(parts == 2),
    )
