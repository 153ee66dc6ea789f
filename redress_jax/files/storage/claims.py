"""The one check of all that a call will write: against its inputs, itself, and what is there."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from redress_jax.errors import InputError
from redress_jax.files.storage import audit_folder, model_folder, records_folder
from redress_jax.files.storage.atomic import is_foreign, is_same_file

# A model that replaces one of an earlier format deletes that one's records.
_IN_MODEL = (*model_folder.FILES, *records_folder.FILES)


def paths_among(*sources: object) -> tuple[Path, ...]:
    """Those that are files, in a form that outlasts a change of the working folder."""
    return tuple(Path(each).absolute() for each in sources if isinstance(each, str | os.PathLike))


def check_writes(
    inputs: Iterable[Path],
    *,
    file: Any = None,
    audit: Any = None,
    model: Any = None,
    records: Any = None,
    is_layer: bool = False,
) -> None:
    """`file` takes a table. The others are folders. `is_layer` if the model is `repair`'s."""
    filled = [Path(audit, name) for name in audit_folder.FILES] if audit else []
    filled += [Path(model, name) for name in _IN_MODEL] if model else []
    filled += [Path(records, name) for name in records_folder.FILES] if records else []
    for path in [*filled, *([Path(file)] if file else [])]:
        if any(is_same_file(path, each) for each in inputs):
            raise InputError(f"The results would overwrite the input {path}. Choose another `out`.")
    if file and (
        _is_part_of_result(Path(os.path.realpath(file)))
        or any(
            is_same_file(Path(file), each) for each in [*filled, *(one.parent for one in filled)]
        )
    ):
        raise InputError(f"{file} belongs to a model or to its report. Choose another `out`.")
    if audit:
        audit_folder.check_replaceable(Path(audit))
    if model:
        model_folder.check_replaceable(Path(model), is_layer)
    if records:
        _check_apart(Path(records), model)
        records_folder.check_replaceable(Path(records))


def _check_apart(records: Path, model: Any) -> None:
    """Whoever copies a model's folder would take the records along."""
    place = Path(os.path.realpath(records))
    is_within = model and place.is_relative_to(os.path.realpath(model))
    if is_within or model_folder.holds_model(place):
        raise InputError(f"`records` must lie outside the model's folder, and {records} does not.")


def _is_part_of_result(path: Path) -> bool:
    if model_folder.holds_model(path.parent):
        return path.name in _IN_MODEL or path.suffix == ".safetensors"
    is_ours = audit_folder.IS_OURS.get(path.name)
    return is_ours is not None and path.is_file() and not is_foreign(path, is_ours)
