"""A fitted estimator or a function in place of its scores, so that the audit can probe it."""

from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax import notices
from redress_jax.api.probes import class_chances, places_of, with_donors
from redress_jax.auditing.findings import GroupUse
from redress_jax.errors import InputError
from redress_jax.files.outputs.table import PREDICTION, probability_columns
from redress_jax.files.people.dataset import Columns, split_names
from redress_jax.files.tables.frames import is_frame
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import DecisionRule, Predictions, interpret
from redress_jax.peers.search import Peers
from redress_jax.words import fold, listed

PROBED_PEOPLE, PROBED_GROUPS = 50_000, 12  # Of each column, the largest groups are tried.


def is_model(given: Any) -> bool:
    return not is_frame(given) and (callable(given) or hasattr(given, "predict"))


@dataclass(frozen=True, eq=False)
class GivenModel:
    model: Any
    inputs: Any  # the columns of the people that it takes
    names: list[str]  # of those columns, if they had any

    @staticmethod
    def of(model: Any, nodes: Any, roles: Columns) -> "GivenModel":
        if not (is_frame(nodes) or sp.issparse(nodes) or isinstance(nodes, np.ndarray)):
            raise InputError(
                "To audit a model, pass the people as the data frame or array that it takes. A "
                "file might be read into other types than it was fitted on."
            )
        if not is_frame(nodes):
            return GivenModel(model, nodes, [])
        frame = nw.from_native(nodes, eager_only=True)
        names = _taken_columns(model, frame.columns, roles)
        inputs = frame[:, [frame.columns.index(name) for name in names]]
        is_plain = hasattr(model, "n_features_in_") and not hasattr(model, "feature_names_in_")
        return GivenModel(model, inputs.to_numpy() if is_plain else inputs.to_native(), names)

    @property
    def is_regressor(self) -> bool:
        return hasattr(self.model, "__sklearn_tags__") and not hasattr(self.model, "classes_")

    def outputs(self) -> Any:
        """As a table or an array, in the order of the people."""
        values = self._ask(self.inputs)
        if (classes := getattr(self.model, "classes_", None)) is not None:
            return pd.DataFrame(probability_columns(list(map(str, classes)), values))
        return pd.DataFrame({PREDICTION: values[:, 0]}) if values.shape[1] == 1 else values

    def group_uses(
        self, groups: tuple[Categories, ...], given: Predictions, read: Predictions, peers: Peers
    ) -> list[GroupUse]:
        """`given` are its outputs, and `read` the same as the audit reads them."""
        from redress_jax.scorecard.probing import ROUNDING  # Slow, and only needed here.

        rows = peers.first(peers.among, PROBED_PEOPLE)
        own, rule = given.values[rows], DecisionRule(read.cut, positive=read.score_class)
        rounding = ROUNDING * np.ptp(given.values, axis=0).max()
        if np.abs(self._ask(with_donors(self.inputs, rows, 0, rows)) - own).max() > rounding:
            notices.warn(
                "The model's outputs change by chance, or with who else is in the batch. So "
                "whether it uses a group could not be tested."
            )
            return []
        found = []
        for group in groups:
            named = [
                i for i, name in enumerate(self.names) if fold(str(name)) == fold(group.column)
            ]
            places, changed = {*named, *places_of(self.inputs, group)}, np.zeros(len(rows), bool)
            if not places and not self.names:
                continue  # Among unnamed columns, several together might tell the group.
            moved, counts = changed.copy(), np.bincount(group.codes[group.codes >= 0])
            for code in np.argsort(-counts, kind="stable")[: PROBED_GROUPS if places else 0]:
                values = self._ask(self._as_member(rows, places, np.argmax(group.codes == code)))
                moved |= np.abs(values - own).max(axis=1) > rounding
                if read.decisions is not None:
                    other = interpret(replace(given, values=values), None, rule, None).after
                    changed |= other.decisions != read.decisions[rows]
            count = None if read.decisions is None else int((changed & moved).sum())
            found.append(GroupUse(group.column, len(rows), int(moved.sum()), count))
        return found

    def _as_member(self, rows: np.ndarray, places: set[int], member: Any) -> Any:
        """The inputs of `rows`, with the values that one `member` has in these columns."""
        both = np.r_[rows, member]
        inputs = with_donors(self.inputs, both, 0, both)
        for place in places:
            inputs = with_donors(inputs, np.arange(len(both)), place, np.full(len(both), len(rows)))
        return with_donors(inputs, np.arange(len(rows)), 0, np.arange(len(rows)))

    def _ask(self, inputs: Any) -> np.ndarray:
        if hasattr(self.model, "classes_") and not {
            "predict_proba",
            "decision_function",
        }.isdisjoint(dir(self.model)):
            return class_chances(self.model, inputs)
        found = getattr(self.model, "predict_proba", getattr(self.model, "predict", self.model))(
            inputs
        )
        try:
            return np.asarray(found, np.float64).reshape(inputs.shape[0], -1)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The model must give a number, or a row of them, for each of the "
                f"{inputs.shape[0]:,} people, but gives {found!r:.100}."
            ) from error


def _taken_columns(model: Any, columns: list[Any], roles: Columns) -> list[Any]:
    """Those that it was fitted on. A function gets all but the label and the split."""
    if (fitted := getattr(model, "feature_names_in_", None)) is not None:
        if missing := [name for name in fitted if name not in columns]:
            raise InputError(f"The model was fitted on {listed(missing)}, which the people lack.")
        return list(fitted)

    def without(*left_out: Any) -> list[Any]:
        names = [
            each for role in left_out if isinstance(role, str | list) for each in split_names(role)
        ]
        return [name for name in columns if str(name) not in names]

    single = [role if isinstance(role, str) else None for role in (roles.label, roles.split)]
    if (width := getattr(model, "n_features_in_", None)) is None:
        return without(*single)
    for names in (without(*single, roles.id), without(*single, roles.id, roles.group)):
        if len(names) == width:
            return names
    raise InputError(
        f"The model was fitted on {width:,} unnamed columns, and it is not clear which of the "
        "people's they are. Pass a function that picks them and calls the model."
    )
