"""A model on disk: model.json, the weights that are named after its checksum, and the report.

None of its files lists people. Up to format 3 it also held their records.
"""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from redress_jax.common.atomic import replacing, write_json
from redress_jax.common.folders import (
    is_foreign,
    locked,
    refuse_foreign_files,
    replacing_together,
)
from redress_jax.errors import InputError
from redress_jax.files.storage import records_folder
from redress_jax.files.storage.audit_folder import IS_OURS, REPORT, SUMMARY
from redress_jax.version import __version__

FORMAT = "redress-jax model"
FORMAT_VERSION = 4  # Every earlier one is read too.
LAST_WITH_RECORDS = 3
MANIFEST = "model.json"
SCORECARD = "scorecard.csv"
FILES = (REPORT, SUMMARY, SCORECARD, MANIFEST)  # and the weights
_WEIGHTS = re.compile(r"weights-[0-9a-f]{16}\.safetensors")
_SCRATCH = ".????????.checkpoint.safetensors"  # what a kill leaves of a checkpoint in writing
_SECONDS_UNTIL_ABANDONED = 600  # Younger scratch may belong to another run.


def write(
    folder: Path,
    content: Mapping[str, Any],
    weights: Mapping[str, Any],
    write_reports: Callable[[Path], None],
) -> None:
    """Store a model. `write_reports` puts its reports into the folder that it is given."""
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "version": __version__}
    manifest |= content
    packed = safetensors.numpy.save(dict(_flattened(weights)))
    checksum = _checksum(manifest, packed)
    with locked(folder):
        check_replaceable(folder, is_layer=content["backbone"] is None)
        earlier = [path.name for path in folder.iterdir() if _WEIGHTS.fullmatch(path.name)]
        with replacing_together(folder, [*earlier, SCORECARD, *_old_records(folder)]) as staged:
            write_reports(staged)
            with replacing(_weights(staged, checksum)) as scratch:
                scratch.write_bytes(packed)
            write_json(staged / MANIFEST, {**manifest, "checksum": checksum})
        _remove_scratch(folder)


def holds_model(folder: Path) -> bool:
    """Whether the folder's model.json is ours, of whatever version."""
    path = folder / MANIFEST
    with suppress(OSError):
        return path.is_file() and not is_foreign(path, lambda content: FORMAT.encode() in content)
    return False


def read(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The manifest and the weights, exactly as they were written."""
    manifest = _read_manifest(folder)
    checksum = manifest.pop("checksum")
    path = _weights(folder, checksum)
    try:
        packed = path.read_bytes()
    except OSError as error:
        if _read_manifest(folder)["checksum"] != checksum:
            return read(folder)  # Another model has just taken its place.
        raise InputError(
            f"Cannot read the model's weights, {path}: {error.strerror}. Copy the whole folder."
        ) from error
    if _checksum(manifest, packed) != checksum:
        raise InputError(
            f"The model in {folder} is damaged: {MANIFEST} or {path.name} has changed since it was "
            "written. Restore the folder, or train again."
        )
    try:
        return manifest, _nested(safetensors.numpy.load(packed))
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is not a safetensors file: {error}.") from error


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"{folder} holds no finished model (cannot read {MANIFEST}: {error.strerror}). "
            "Pass the folder that `train` or `repair` wrote."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it is not JSON ({error}).") from error
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(f"{path} does not describe a redress-jax model.")
    version = manifest.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and redress-jax {__version__} reads up to "
            f"{FORMAT_VERSION}. Upgrade redress-jax to open it."
        )
    has_checksum = re.fullmatch("[0-9a-f]{64}", str(manifest.get("checksum")))
    if version not in range(1, FORMAT_VERSION + 1) or not has_checksum:
        raise InputError(f"{path} is damaged: its format version or checksum is not valid.")
    return manifest


def check_replaceable(folder: Path, is_layer: bool) -> None:
    """Refuse a folder in which a model would overwrite anything but an earlier one of its kind."""
    tests: dict[str, Callable[[bytes], bool]] = dict.fromkeys(FILES, lambda _: False)
    if os.path.lexists(folder / MANIFEST):
        try:
            manifest = _read_manifest(folder)
        except InputError as error:
            raise InputError(f"{error} Choose another `out`, or delete that file.") from error
        was_layer = manifest.get("backbone") is None
        if was_layer != is_layer:
            maker = "repair" if was_layer else "train"
            raise InputError(f"{folder} holds a model from `{maker}`. Choose another folder.")
        tests = {name: IS_OURS[name] for name in (REPORT, SUMMARY)}
        tests[SCORECARD] = lambda text: text.startswith(b'"part",')
    refuse_foreign_files(folder, "training run", tests)
    if records_folder.holds_records(folder) and not _old_records(folder):
        raise InputError(
            f"{folder} holds people's records, which must not be shipped with a model. Choose "
            "another `out`."
        )


def _old_records(folder: Path) -> list[str]:
    """The files on people that a model of an earlier format wrote there. They go with it."""
    if not os.path.lexists(folder / MANIFEST):
        return []
    manifest = _read_manifest(folder)
    if manifest["format_version"] > LAST_WITH_RECORDS:
        return []
    # A layer's predictions have the user's own columns, and format 1 quoted no heading.
    has_our_heading = manifest.get("backbone") is not None and manifest["format_version"] > 1
    heading = rb'.*,"(prediction|embedding_0)' if has_our_heading else b""
    tests = IS_OURS | {records_folder.PREDICTIONS: lambda text: bool(re.match(heading, text))}
    present = [name for name in records_folder.FILES if (folder / name).is_file()]
    return [name for name in present if not is_foreign(folder / name, tests[name])]


def _remove_scratch(folder: Path) -> None:
    for path in list(folder.glob(_SCRATCH)):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _SECONDS_UNTIL_ABANDONED:
                path.unlink()


def _flattened(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, part in tree.items():
        if isinstance(part, Mapping):
            yield from _flattened(part, f"{prefix}{name}/")
        else:
            yield prefix + name, np.array(part, order="C")


def _nested(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, array in arrays.items():
        *parents, name = path.split("/")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = array
    return tree


def _checksum(manifest: Mapping[str, Any], weights: bytes) -> str:
    # Of the parsed content, so that other line endings or indentation do no harm.
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode() + weights).hexdigest()


def _weights(folder: Path, checksum: str) -> Path:
    return folder / f"weights-{checksum[:16]}.safetensors"
