"""The one stored model: a predictor, a fair layer on its outputs, and the decision on those.

Trees, scorecards and layers run without JAX. It is imported only when another model is loaded.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import pandas as pd
from scipy.special import softmax

from redress_jax.api.models.boosting import BOOSTING, Trees
from redress_jax.api.models.card_model import SCORECARD, CardModel
from redress_jax.api.models.fair_layer import FairLayer
from redress_jax.api.models.inputs import Preprocessing
from redress_jax.api.models.migrate import migrate
from redress_jax.errors import InputError
from redress_jax.files.outputs.names import PREDICTION, probability_columns
from redress_jax.files.people.ids import Ids
from redress_jax.files.storage import model_folder
from redress_jax.files.tables.writing import write_table
from redress_jax.metrics.predictions import Kind, Predictions

if TYPE_CHECKING:
    from redress_jax.api.models.peer_layer import PeerLayer
    from redress_jax.api.models.recommender import Recommender
    from redress_jax.api.models.trained import TrainedNetwork

RANKER = "ranker"  # the recommender's name as a backbone


class Decision(NamedTuple):
    """How outputs become the column of decisions."""

    heading: str
    names: Sequence[str]  # below the threshold and from it up; without one, of each column
    threshold: float | None = None
    column: int = -1  # of the score

    @staticmethod
    def of(outcomes: Predictions, classes: Sequence[str]) -> "Decision | None":
        """The one that these people got. A top share becomes their threshold, for everybody."""
        if outcomes.score is None:
            names = outcomes.classes or classes
            return Decision(PREDICTION, names) if len(names) == outcomes.values.shape[1] else None
        if outcomes.cut is None:
            return None
        if len(classes) != 2:
            return Decision("decision", ("0", "1"), outcomes.cut, outcomes.score_column)
        names = classes[::-1] if outcomes.score_class == classes[0] else classes
        return Decision(PREDICTION, names, outcomes.cut, outcomes.score_column)

    def columns(self, values: np.ndarray) -> dict[str, np.ndarray]:
        if self.threshold is None:
            codes = values.argmax(axis=1)
        else:
            codes = (values[:, self.column] >= self.threshold).astype(int)
        return {self.heading: np.array(self.names, dtype=object)[codes]}


@dataclass(frozen=True, eq=False)
class Model:
    task: str
    kind: Kind  # of its predictions
    classes: tuple[str, ...]
    inputs: Preprocessing
    predictor: "TrainedNetwork | Trees | CardModel | Recommender | None"  # None for given outputs
    layer: "FairLayer | PeerLayer | None" = None
    decision: Decision | None = None  # None for the likeliest class
    # Without a predictor: the columns of the user's outputs, and whether they were probabilities.
    given: tuple[str, ...] = ()
    takes_probabilities: bool = False

    @property
    def recommender(self) -> "Recommender | None":
        return cast("Recommender", self.predictor) if self.kind == "lists" else None

    @property
    def network(self) -> "TrainedNetwork | None":
        if self.recommender is not None or isinstance(self.predictor, Trees | CardModel):
            return None
        return cast("TrainedNetwork | None", self.predictor)

    @property
    def needs_jax(self) -> bool:
        if self.recommender is not None:
            return self.recommender.oracle.kind == "distance"
        return self.network is not None or not isinstance(self.layer, FairLayer | None)

    @property
    def params(self) -> dict[str, Any]:
        """A network's Flax parameters, or else the trees and the scorecard as arrays."""
        if self.network is not None:
            return self.network.params
        if self.recommender is not None:
            return self.recommender.to_stored()
        found = {}
        if isinstance(self.predictor, Trees):
            found["trees"] = self.predictor._asdict()
        if isinstance(self.predictor, CardModel):
            found["card"] = self.predictor.to_stored()
        if isinstance(self.layer, FairLayer):
            found["layer"] = self.layer.to_stored()
        return found

    def columns(self, values: np.ndarray) -> dict[str, Any]:
        """Predictions by their headings."""
        if self.given:
            return dict(zip(self.given, values.T, strict=True))
        if self.kind == "probabilities":
            return probability_columns(self.classes, values)
        if self.kind == "score":
            return {PREDICTION: values[:, 0]}
        return {f"embedding_{place}": column for place, column in enumerate(values.T)}

    def frame(self, ids: Ids, values: np.ndarray) -> pd.DataFrame:
        """A row per person, as `audit` reads it."""
        decided = self.decision.columns(values) if self.decision else {}
        return pd.DataFrame({ids.heading: ids.values, **self.columns(values), **decided})

    def save(
        self, folder: Path, training: dict[str, Any], write_reports: Callable[[Path], None]
    ) -> None:
        content: dict[str, Any] = {"backbone": None, "calibration": None}
        weights: dict[str, Any] = {}
        card = self.predictor if isinstance(self.predictor, CardModel) else None
        if isinstance(self.predictor, Trees):
            content["backbone"] = {"name": BOOSTING}
            weights = {"trees": self.predictor._asdict()}
        elif card is not None:
            content["backbone"] = {"name": SCORECARD}
        elif self.recommender is not None:
            content["backbone"] = {"name": RANKER, "fields": self.recommender.to_stored()}
        elif self.network is not None:
            content, weights = self.network.to_stored()
        layer = self.layer if isinstance(self.layer, FairLayer) else None
        content |= {
            "task": self.task,
            "kind": self.kind,
            "classes": self.classes,
            "inputs": self.inputs.to_json(),
            "decision": self.decision and self.decision._asdict(),
            "given": self.given,
            "takes_probabilities": self.takes_probabilities,
            "training": training,
            "card": card and _as_json(card.to_stored()),
            "fair_layer": layer and _as_json(layer.to_stored()),
            "peer_layer": None,
        }

        def write_files(staged: Path) -> None:
            write_reports(staged)
            with_points = card or layer
            if with_points is not None:
                table = with_points.to_frame(self.given or self.classes)
                write_table(staged / model_folder.SCORECARD, table)

        model_folder.write(folder, content, weights, write_files)

    @staticmethod
    def load(folder: Path, backbone: Any = None) -> "Model":
        """From a folder of any format. `backbone` is the user's own module, if training had one."""
        manifest, weights = model_folder.read(folder)
        try:
            return _from_stored(migrate(manifest), weights, backbone)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"Cannot build the model in {folder}, which redress-jax {manifest.get('version')} "
                f"wrote: {error}"
            ) from error


def to_predictions(kind: Kind, outputs: np.ndarray) -> np.ndarray:
    """From a predictor's calibrated outputs. In float32, confident people would tie at 1."""
    return softmax(outputs.astype(np.float64), axis=1) if kind == "probabilities" else outputs


def at_stored_cut(outcomes: Predictions, decision: Decision | None) -> Predictions:
    """So that a report on a top share describes the decisions that the model really makes."""
    if decision is None or decision.threshold is None:
        return outcomes
    return replace(outcomes, threshold=decision.threshold)


def _as_json(tree: dict[str, Any]) -> dict[str, Any]:
    """With lists in place of arrays."""
    return json.loads(json.dumps(tree, default=lambda array: array.tolist()))


def _from_stored(manifest: dict[str, Any], weights: dict[str, Any], backbone: Any) -> Model:
    inputs = Preprocessing.from_json(manifest["inputs"])
    decision = manifest["decision"]
    return Model(
        task=manifest["task"],
        kind=manifest["kind"],
        classes=tuple(manifest["classes"]),
        inputs=inputs,
        predictor=_stored_predictor(manifest, weights, inputs, backbone),
        layer=_stored_layer(manifest, weights),
        decision=Decision(**decision) if decision else None,
        given=tuple(manifest["given"]),
        takes_probabilities=manifest["takes_probabilities"],
    )


def _stored_predictor(
    manifest: dict[str, Any], weights: dict[str, Any], inputs: Preprocessing, backbone: Any
) -> "TrainedNetwork | Trees | CardModel | Recommender | None":
    is_network = manifest["calibration"] is not None
    if is_network:
        from redress_jax.api.models.trained import TrainedNetwork

        return TrainedNetwork.from_stored(manifest, weights, inputs, backbone)
    if backbone not in (None, BOOSTING, SCORECARD, RANKER):
        raise InputError("The model has no network: leave out `backbone`.")
    if manifest["kind"] == "lists":
        from redress_jax.api.models.recommender import Recommender

        return Recommender.from_stored(manifest["backbone"]["fields"])
    if manifest["card"]:
        return CardModel.from_stored(manifest["card"])
    if manifest["backbone"]:
        return Trees(**weights["trees"])
    return None


def _stored_layer(
    manifest: dict[str, Any], weights: dict[str, Any]
) -> "FairLayer | PeerLayer | None":
    if manifest["fair_layer"]:
        return FairLayer.from_stored(manifest["fair_layer"])
    if manifest["peer_layer"]:
        from redress_jax.api.models.peer_layer import PeerLayer

        return PeerLayer(manifest["peer_layer"], weights["layer"])
    return None
