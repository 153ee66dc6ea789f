"""Reading the X, y and sensitive features of a scikit-learn estimator as people.

Rows and columns go by position here, as everywhere in scikit-learn.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_array, validate_data

from redress_jax.api.probes import places_of
from redress_jax.errors import InputError
from redress_jax.files.people.column_keywords import feature_position
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.groups import read_groups
from redress_jax.files.people.oracles import OracleOptions
from redress_jax.files.people.reading import read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.people.schema import Encoder
from redress_jax.files.tables.frames import is_frame
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import ReadOptions, Table
from redress_jax.metrics.categories import Categories

# Fewer people, or fewer in the second largest class, cannot hold a budget.
MIN_PEOPLE = 100
MIN_IN_CLASS = 10
TOO_FEW = (
    f"A budget needs {MIN_PEOPLE} people, with {MIN_IN_CLASS} in each of two classes or halves of "
    "the amounts."
)


def can_hold_budget(strata: np.ndarray) -> bool:
    counts = np.sort(np.bincount(strata, minlength=2))
    second_largest = counts[-2]
    return counts.sum() >= MIN_PEOPLE and second_largest >= MIN_IN_CLASS


def checked_people(estimator: Any, X: Any, *, reset: bool) -> Any:
    """A frame stays as it is, because an inner estimator may go by its names and types."""
    is_table = nw.dependencies.is_into_dataframe(X)
    is_sequence = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    if is_sequence and isinstance(next(iter(X), None), str | dict):
        raise InputError(
            "A scorecard gives points to columns, but each row of X is one text or dict. Pass "
            "a data frame, or make this estimator the last step of the pipeline."
        )
    return validate_data(
        estimator,
        X,
        reset=reset,
        skip_check_array=is_table,
        accept_sparse="csr",
        ensure_all_finite="allow-nan",
        dtype=None,
    )


def one_column(y: Any, dtype: Any) -> np.ndarray:
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    checked = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
    return column_or_1d(checked, warn=True)


def titles_of(X: Any) -> list[str]:
    titles = nw.from_native(X).columns if is_frame(X) else range(X.shape[1])
    return [str(title) for title in titles]


def read_people(estimator: Any, X: Any, truth: np.ndarray, sensitive_features: Any) -> Dataset:
    """As the `estimator`'s keywords describe them."""
    is_described = estimator.categorical is not None or estimator.missing is not None
    is_table = is_frame(X) or X.dtype.kind in "OUS" or is_described
    source = _as_table(X, titles_of(X), known={}) if is_table else _as_numbers(X)
    columns = Columns(categorical=estimator.categorical)
    reading = ReadOptions(missing=estimator.missing)
    people = read_dataset(source, columns, reading)
    _refuse_infinities(X)
    groups = _groups(sensitive_features, len(people))
    people = replace(people, group_columns=groups)
    if estimator.max_group_widening is not None and not groups:
        raise InputError("`max_group_widening` needs `sensitive_features`.")
    # A column that cannot be read, such as free text, is left out, unless the user names it.
    chosen = estimator.oracle_columns
    people = people.with_features(allow_missing=True, chosen=chosen, only_chosen=True)
    return people.with_copies_found([truth])


def _groups(sensitive_features: Any, people: int) -> tuple[Categories, ...]:
    if sensitive_features is None:
        return ()
    table = read_table(sensitive_features, name="`sensitive_features`")
    if len(table) != people:
        raise InputError(f"`sensitive_features` has {len(table):,} rows, but X has {people:,}.")
    names = [name for name in table.columns if not table.about(name).is_index]
    groups = [read_groups(table, name, is_categorical=True) for name in names]
    if len(groups) == 1 and groups[0].column.isdecimal():
        return (replace(groups[0], column="sensitive_features"),)
    return tuple(groups)


def _refuse_infinities(X: Any) -> None:
    """Such a column could not be read, and an estimator that takes it surely uses it."""
    if not is_frame(X):  # scikit-learn has checked an array.
        return
    for column in nw.from_native(X, eager_only=True).iter_columns():
        if column.dtype.is_float() and (column.abs() == np.inf).any():
            raise InputError(
                f"The column {column.name!r} of X holds infinities, which a scorecard has no "
                "points for. Replace them by a number, or by NaN if they mean 'not known'."
            )


def newcomers(X: Any, titles: Sequence[str], encoder: Encoder | None) -> Any:
    """What a scorecard reads. Its columns get the `titles` of those in fitting."""
    return _as_numbers(X) if encoder is None else _as_table(X, titles, encoder.known)


def oracle_choice(estimator: Any, people: Dataset, X: Any, judgements: Any) -> OracleOptions:
    from redress_jax.core.builders import custom_oracle

    oracle = estimator.oracle
    if callable(oracle):
        rows = _as_numbers(X)
        if sp.issparse(rows):
            rows = rows.toarray()
        medians = np.nanmedian(rows, axis=0)
        filled = np.where(np.isnan(rows), medians, rows)
        oracle = custom_oracle(oracle, filled)
    choice = OracleOptions(
        oracle=oracle,
        oracle_columns=estimator.oracle_columns,
        judgements=judgements,
        min_similarity=estimator.min_similarity,
    )
    return choice.suiting(people)


def column_places(X: Any, people: Dataset) -> dict[str, int]:
    """Where each feature column stands in X. The parts of a column of lists stand nowhere."""
    if people.table is None:
        return {name: feature_position(name) for name in people.feature_names}
    places = {title.strip(): place for place, title in enumerate(titles_of(X))}
    return {name: places[name] for name in people.feature_names if name in places}


def sensitive_columns(X: Any, people: Dataset) -> set[str]:
    """The feature columns that divide people just as one of their groups does."""
    restating: set[int] = set()
    for group in people.group_columns:
        restating.update(places_of(X, group))
    places = column_places(X, people)
    return {name for name, place in places.items() if place in restating}


def indexed_like(X: Any, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame


def _as_table(X: Any, titles: Sequence[str], known: Mapping[str, Any]) -> Table:
    if not is_frame(X):
        X = pd.DataFrame(X).infer_objects()
    if isinstance(X, pd.DataFrame):
        X = X.reset_index(drop=True)
        X = X.set_axis(list(titles), axis=1)
    else:
        renaming = dict(zip(titles_of(X), titles, strict=True))
        X = nw.from_native(X).rename(renaming).to_native()
    reading = ReadOptions(known=known or None)
    return read_table(X, reading, name="X")


def _as_numbers(X: Any) -> Any:
    return check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan")
