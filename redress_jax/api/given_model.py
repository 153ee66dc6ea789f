"""A fitted estimator or a function in place of its scores, so that the audit can probe it."""

import re
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax.api.probes import class_chances, places_of, take_rows, with_donors
from redress_jax.auditing.findings import GroupUse
from redress_jax.common import notices
from redress_jax.common.spelling import spelled_as
from redress_jax.common.words import fold, listed
from redress_jax.errors import InputError
from redress_jax.files.outputs.names import PREDICTION, probability_columns, stated_class
from redress_jax.files.outputs.table import InOrder, OutputTable, read_outputs
from redress_jax.files.people.ids import Ids
from redress_jax.files.people.roles import Columns
from redress_jax.files.tables.frames import is_default_index, is_frame
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import Predictions

# These bound the calls of the model. Of each column, the largest groups are tried.
PROBED_PEOPLE = 50_000
PROBED_GROUPS = 12
ROUNDING = 1e-6  # Outputs that move by less of their range differ only as float32's sums do.
# Where scikit-learn, CatBoost, LightGBM and XGBoost keep the names of their columns.
_NAME_ATTRIBUTES = ("feature_names_in_", "feature_names_", "feature_name", "feature_names")
_METHODS = ("predict", "predict_proba", "decision_function")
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
        if getattr(model, "__name__", "") in _METHODS and hasattr(model, "__self__"):
            raise InputError(
                f"Pass the fitted model itself, and not its `{model.__name__}`. Then it gets the "
                "columns that it was fitted on, and names its classes."
            )
        if not is_frame(nodes):
            return GivenModel(model, nodes, [])
        frame = nw.from_native(nodes, eager_only=True)
        if hasattr(model, "predict"):
            names = _own_columns(model, frame.columns)
        else:
            hidden = {fold(role) for role in (roles.label, roles.split) if isinstance(role, str)}
            names = [name for name in frame.columns if fold(str(name)) not in hidden]
        places = [frame.columns.index(name) for name in names]
        inputs = frame[:, places]
        return GivenModel(model, inputs.to_native(), [str(name) for name in names])

    @property
    def is_regressor(self) -> bool:
        return hasattr(self.model, "__sklearn_tags__") and self._classes is None

    @property
    def fitted_columns(self) -> list[str]:
        """Those that it surely takes. A function gets all, and may use any."""
        return self.names if hasattr(self.model, "predict") else []

    def outputs(self) -> InOrder:
        """What it gives for everybody, which is then read as any table of outputs is."""
        return self._ask(self.inputs)

    def group_uses(
        self,
        groups: tuple[Categories, ...],
        table: OutputTable,
        given: Predictions,
        people: np.ndarray,
    ) -> list[GroupUse]:
        """Try `people` as members of the other groups. `table` and `given` are its outputs."""
        rows = people[:PROBED_PEOPLE]
        rounding = ROUNDING * np.ptp(table.values, axis=0).max()
        own, decisions = self._answers(take_rows(self.inputs, rows), table, given)
        if np.abs(own - table.values[rows]).max() > rounding:
            notices.warn(
                "The model's outputs change by chance, or with who else is in the batch. So "
                "whether it uses a group could not be tested."
            )
            return []
        found = []
        for group in groups:
            places = self._places_of(group)
            if not places and not self.names:
                continue  # Among unnamed columns, several together might tell the group.
            is_moved = np.zeros(len(rows), bool)
            is_changed = np.zeros(len(rows), bool)
            for member in _one_of_each(group) if places else ():
                inputs = self._as_member(rows, places, member)
                values, decided = self._answers(inputs, table, given)
                is_moved |= np.abs(values - own).max(axis=1) > rounding
                is_changed |= decided != decisions
            moved = int(is_moved.sum())
            changed = None if decisions is None else int((is_changed & is_moved).sum())
            found.append(GroupUse(group.column, len(rows), moved, changed))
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
        # The member comes along as a last row, and donates one column after another.
        inputs = take_rows(self.inputs, np.append(rows, member))
        everybody = np.arange(len(rows) + 1)
        donors = np.full(len(everybody), len(rows))
        for place in places:
            inputs = with_donors(inputs, everybody, place, donors)
        return take_rows(inputs, everybody[:-1])

    def _answers(
        self, inputs: Any, table: OutputTable, given: Predictions
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The outputs for these inputs, and their decisions, read as the `given` ones were."""
        ids = Ids.row_numbers(inputs.shape[0])
        columns = table.columns
        with notices.collecting():  # The first reading has told all that there is to tell.
            found = read_outputs(
                self._ask(inputs), ids, columns=columns, decision=table.decision_column
            )
        if given.own_decisions is not None:
            decisions = found.table.text(str(table.decision_column))
            return found.values, decisions.to_numpy()
        scores = found.values
        if scores.shape[1] > given.values.shape[1]:  # One of several classes is the score.
            classes = spelled_as([stated_class(name) for name in columns], given.classes or ())
            scores = scores[:, [classes.index(str(given.score_class))]]
        decided = replace(given, values=scores, threshold=given.cut, top_share=None)
        return found.values, decided.decisions

    def _ask(self, inputs: Any) -> InOrder:
        if self._classes is not None:
            columns = probability_columns(self._classes, class_chances(self.model, inputs))
            # A classifier may have a threshold of its own, so its decisions are asked for too.
            columns[PREDICTION] = np.ravel(self.model.predict(inputs)).astype(str)
            return InOrder(pd.DataFrame(columns))
        if type(self.model).__module__.startswith("xgboost.core"):
            raise InputError(
                "An XGBoost Booster takes no data frame. Pass a function that calls it, as in "
                "`lambda people: booster.predict(xgboost.DMatrix(people[columns]))`."
            )
        method = self.model
        if hasattr(self.model, "predict_proba"):
            method = self.model.predict_proba
        elif hasattr(self.model, "predict"):
            method = self.model.predict
        return InOrder(_as_table(method(inputs), inputs))


def _as_table(answer: Any, inputs: Any) -> Any:
    """A function's answer, with the names of its columns, and with a row for each of `inputs`."""
    count = inputs.shape[0]
    if is_frame(answer) and len(answer) == count:
        return _in_order_of(inputs, answer)
    try:
        values = np.asarray(answer, np.float64).reshape(count, -1)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The model must give a number, or a row of them, for each of the {count:,} people, "
            f"but gives {answer!r:.100}."
        ) from error
    return pd.DataFrame({PREDICTION: values[:, 0]}) if values.shape[1] == 1 else values


def _in_order_of(inputs: Any, answer: Any) -> Any:
    """A pandas answer goes by its index. One that was made afresh, from 0 up, goes by order."""
    if not isinstance(answer, pd.DataFrame | pd.Series):
        return answer
    asked = getattr(inputs, "index", pd.RangeIndex(len(answer)))
    if not (answer.index.equals(asked) or is_default_index(answer.index)):
        if not answer.index.is_unique or not asked.isin(answer.index).all():
            raise InputError(
                "The model's answer has another index than the people that it was given. Let it "
                "keep their index, or return an array in their order."
            )
        answer = answer.loc[asked]
    return answer.reset_index(drop=True)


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
