"""Either kind of model, to a model folder and back."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from redress_jax.errors import InputError
from redress_jax.files import model_folder
from redress_jax.models.stored import StoredModel
from redress_jax.models.table_model import BOOSTING, TableModel

AnyModel = StoredModel | TableModel


def save_model(
    model: AnyModel, training: dict[str, Any], folder: Path, write_reports: Callable[[Path], None]
) -> None:
    named = flatten_dict(model.arrays(), sep="/")
    weights = {name: np.array(values, order="C") for name, values in named.items()}
    model_folder.write(folder, {**model.to_json(), "training": training}, weights, write_reports)


def load_model(folder: Path, levels: Mapping[str, str], backbone: Any = None) -> AnyModel:
    """`backbone` is the user's own module, if training had one. The folder never supplies code.

    `levels` says, by task, which backbones serve it.
    """
    manifest, weights = model_folder.read(folder)
    try:
        arrays, level = unflatten_dict(weights, sep="/"), levels[manifest["task"]]
        if "layer" not in manifest:
            return StoredModel.from_stored(manifest, arrays, level, backbone)
        if backbone not in (None, BOOSTING):
            raise InputError("The model has no network: leave out `backbone`.")
        return TableModel.from_stored(manifest, arrays)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot build the model in {folder}, which redress-jax {manifest.get('version')} "
            f"wrote: {error}"
        ) from error
