"""The one check of all that a call will write: against its inputs, itself, and what is there."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from redress_jax.common.atomic import is_same_file
from redress_jax.common.folders import is_foreign
from redress_jax.errors import InputError
from redress_jax.files.storage import audit_folder, model_folder, records_folder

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
    filled = _paths(audit, audit_folder.FILES)
    filled += _paths(model, _IN_MODEL)
    filled += _paths(records, records_folder.FILES)
    written = [*filled, Path(file)] if file else filled
    for path in written:
        if any(is_same_file(path, each) for each in inputs):
            raise InputError(f"The results would overwrite the input {path}. Choose another `out`.")
    if file:
        _check_file(Path(file), filled)
    if audit:
        audit_folder.check_replaceable(Path(audit))
    if model:
        model_folder.check_replaceable(Path(model), is_layer)
    if records:
        _check_apart(Path(records), model)
        records_folder.check_replaceable(Path(records))


def _paths(folder: Any, names: Iterable[str]) -> list[Path]:
    return [Path(folder, name) for name in names] if folder else []


def _check_file(file: Path, filled: list[Path]) -> None:
    """It must be no part of an earlier result, nor of the one that will fill those paths."""
    taken = [*filled, *(path.parent for path in filled)]
    is_taken = any(is_same_file(file, path) for path in taken)
    if is_taken or _is_part_of_result(Path(os.path.realpath(file))):
        raise InputError(f"{file} belongs to a model or to its report. Choose another `out`.")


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
