"""A fitted estimator or a function in place of its scores, so that the audit can probe it."""

import re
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
from redress_jax.files.outputs.names import PREDICTION, probability_columns
from redress_jax.files.people.dataset import Columns
from redress_jax.files.tables.frames import is_frame
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import Predictions
from redress_jax.spelling import spelled_as
from redress_jax.words import fold, listed

# These bound the calls of the model. Of each column, the largest groups are tried.
PROBED_PEOPLE, PROBED_GROUPS = 50_000, 12
ROUNDING = 1e-6  # Outputs that move by less of their range differ only as float32's sums do.
# Where scikit-learn, CatBoost, LightGBM and XGBoost keep the names of their columns.
_NAME_ATTRIBUTES = ("feature_names_in_", "feature_names_", "feature_name", "feature_names")
_MADE_UP_NAME = re.compile(r"(Column_)?\d+")  # what LightGBM and CatBoost call an array's columns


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
        if hasattr(model, "predict"):
            names = _own_columns(model, frame.columns)
        else:
            hidden = [role for role in (roles.label, roles.split) if isinstance(role, str)]
            names = [name for name in frame.columns if fold(str(name)) not in map(fold, hidden)]
        inputs = frame[:, [frame.columns.index(name) for name in names]]
        return GivenModel(model, inputs.to_native(), [str(name) for name in names])

    @property
    def is_regressor(self) -> bool:
        return hasattr(self.model, "__sklearn_tags__") and self._classes is None

    @property
    def fitted_columns(self) -> list[str]:
        """Those that it surely takes. A function gets all, and may use any."""
        return self.names if hasattr(self.model, "predict") else []

    def outputs(self) -> Any:
        """As a table or an array, in the order of the people."""
        values = self._ask(self.inputs)
        if self._classes is None:
            return pd.DataFrame({PREDICTION: values[:, 0]}) if values.shape[1] == 1 else values
        # A classifier may have a threshold of its own, so its decisions are asked for too.
        columns = probability_columns(self._classes, values)
        return pd.DataFrame(columns | {PREDICTION: self._own_decisions(self.inputs)})

    def group_uses(
        self, groups: tuple[Categories, ...], given: Predictions, people: np.ndarray
    ) -> list[GroupUse]:
        """Try `people` as members of the other groups. `given` are its outputs, as read."""
        rows = people[:PROBED_PEOPLE]
        everybody = self._ask(self.inputs)
        rounding = ROUNDING * np.ptp(everybody, axis=0).max()
        unchanged = with_donors(self.inputs, rows, 0, rows)
        own = self._ask(unchanged)
        if np.abs(own - everybody[rows]).max() > rounding:
            notices.warn(
                "The model's outputs change by chance, or with who else is in the batch. So "
                "whether it uses a group could not be tested."
            )
            return []
        decisions = self._decisions(unchanged, own, given)
        found = []
        for group in groups:
            places = self._places_of(group)
            if not places and not self.names:
                continue  # Among unnamed columns, several together might tell the group.
            is_moved = np.zeros(len(rows), bool)
            is_changed = np.zeros(len(rows), bool)
            for member in _one_of_each(group) if places else ():
                inputs = self._as_member(rows, places, member)
                values = self._ask(inputs)
                is_moved |= np.abs(values - own).max(axis=1) > rounding
                is_changed |= self._decisions(inputs, values, given) != decisions
            changed = None if decisions is None else int((is_changed & is_moved).sum())
            found.append(GroupUse(group.column, len(rows), int(is_moved.sum()), changed))
        return found

    @property
    def _classes(self) -> list[str] | None:
        classes = getattr(self.model, "classes_", None)
        # CatBoost's regressors have an empty list of them.
        return [str(name) for name in classes] if classes is not None and len(classes) else None

    def _places_of(self, group: Categories) -> set[int]:
        """The columns that have the group's name, or that only restate it."""
        named = [i for i, name in enumerate(self.names) if fold(name) == fold(group.column)]
        return {*named, *places_of(self.inputs, group)}

    def _as_member(self, rows: np.ndarray, places: set[int], member: int) -> Any:
        """The inputs of `rows`, with the values that one `member` has in these columns."""
        both = np.r_[rows, member]
        inputs = with_donors(self.inputs, both, 0, both)
        for place in places:
            inputs = with_donors(inputs, np.arange(len(both)), place, np.full(len(both), len(rows)))
        return with_donors(inputs, np.arange(len(rows)), 0, np.arange(len(rows)))

    def _decisions(self, inputs: Any, values: np.ndarray, given: Predictions) -> np.ndarray | None:
        """For these inputs and their outputs, decided as the `given` ones were."""
        if given.own_decisions is not None:
            return self._own_decisions(inputs)
        if values.shape[1] > given.values.shape[1]:  # One of several classes is the score.
            classes = self._classes or []
            column = spelled_as(classes, given.classes or ()).index(str(given.score_class))
            values = values[:, [column]]
        return replace(given, values=values, threshold=given.cut, top_share=None).decisions

    def _own_decisions(self, inputs: Any) -> np.ndarray:
        return np.ravel(self.model.predict(inputs)).astype(str)

    def _ask(self, inputs: Any) -> np.ndarray:
        if self._classes is not None:
            return class_chances(self.model, inputs)
        method = getattr(self.model, "predict_proba", getattr(self.model, "predict", self.model))
        found = method(inputs)
        try:
            return np.asarray(found, np.float64).reshape(inputs.shape[0], -1)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The model must give a number, or a row of them, for each of the "
                f"{inputs.shape[0]:,} people, but gives {found!r:.100}."
            ) from error


def _own_columns(model: Any, columns: list[Any]) -> list[Any]:
    """The people's columns that a model was fitted on, in its order."""
    fitted = _fitted_names(model)
    spellings = {str(name): name for name in columns}
    # LightGBM stores a name with underscores for its spaces.
    spellings = {text.replace(" ", "_"): name for text, name in spellings.items()} | spellings
    if not fitted or all(map(_MADE_UP_NAME.fullmatch, fitted)):
        raise InputError(
            "The model does not name its columns, so it is not clear which of the people's it "
            "takes, and in what order. Pass a function that picks them and calls the model, or "
            "pass the people as the array that it takes."
        )
    missing = [name for name in fitted if name not in spellings]
    if missing:
        raise InputError(f"The model was fitted on {listed(missing)}, which the people lack.")
    return [spellings[name] for name in fitted]


def _fitted_names(model: Any) -> list[str]:
    for attribute in _NAME_ATTRIBUTES:
        names = getattr(model, attribute, None)
        if names is not None:
            return [str(name) for name in (names() if callable(names) else names)]
    return []


def _one_of_each(group: Categories) -> list[int]:
    """The first member of each of the largest groups."""
    counts = np.bincount(group.codes[group.codes >= 0])
    largest = np.argsort(-counts, kind="stable")[:PROBED_GROUPS]
    return [int(np.argmax(group.codes == code)) for code in largest]
