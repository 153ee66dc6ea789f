"""A model on disk, which one rename replaces.

The model is model.json and the weights file that is named after its checksum. New weights land
beside the old ones, so replacing model.json switches from one whole model to the other. The new
reports wait in a staging folder until then, and follow. No other file is touched.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from redress_jax.errors import InputError
from redress_jax.files.atomic import ensure_folder, replacing, write_json
from redress_jax.version import __version__

FORMAT = "redress-jax model"
FORMAT_VERSION = 1
MANIFEST = "model.json"
REPORTS = ("report.html", "summary.json", "nodes.csv", "predictions.csv")
# Staging folders, weights, and the scratch files that a kill leaves.
_OURS = re.compile(
    r"\.staged-[0-9a-f]{16}|(\.[0-9a-f]{8}\.)?weights-[0-9a-f]{16}\.safetensors"
    r"|\.[0-9a-f]{8}\.(model\.json|checkpoint\.safetensors)"
)


def claim(folder: Path) -> None:
    """Check that a model may be written into `folder` without costing anybody a file."""
    ensure_folder(folder)
    if (folder / MANIFEST).exists():
        try:
            _read_manifest(folder)
        except InputError as error:
            raise InputError(f"{error} Choose another `out`, or delete that file.") from error
        _settle(folder)
    elif taken := [name for name in REPORTS if (folder / name).exists()]:
        raise InputError(
            f"{folder} holds no model, and its {', '.join(taken)} would be overwritten. "
            "Choose another `out`."
        )


def write(
    folder: Path,
    content: Mapping[str, Any],
    weights: dict[str, np.ndarray],
    write_reports: Callable[[Path], None],
) -> None:
    """Store a model. `write_reports` puts the `REPORTS` into the folder that it is given."""
    claim(folder)
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "version": __version__}
    manifest |= content
    packed = safetensors.numpy.save(weights)
    checksum = _checksum(manifest, packed)
    staged = _staged(folder, checksum)
    # The same model trained again has the same checksum, so its reports count only once whole.
    partial = _staged(folder, _checksum({}, checksum.encode()))
    try:
        write_reports(partial)
        partial.rename(staged)
        with replacing(_weights(folder, checksum)) as scratch:
            scratch.write_bytes(packed)
        write_json(folder / MANIFEST, {**manifest, "checksum": checksum})
    except OSError as error:
        raise InputError(f"Cannot write into {folder}: {error.strerror or error}.") from error
    finally:
        _settle(folder)


def read(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The manifest and the weights, exactly as they were written."""
    manifest = _read_manifest(folder)
    checksum = manifest.pop("checksum")
    path = _weights(folder, checksum)
    try:
        packed = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read the model's weights, {path}: {error.strerror}. Copy the whole folder."
        ) from error
    if _checksum(manifest, packed) != checksum:
        raise InputError(
            f"The model in {folder} is damaged: {MANIFEST} or {path.name} has changed since it was "
            "written. Restore the folder, or train again."
        )
    try:
        return manifest, safetensors.numpy.load(packed)
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is not a safetensors file: {error}.") from error


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"{folder} holds no finished model (cannot read {MANIFEST}: {error.strerror}). "
            "Pass the folder that `train` wrote."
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
    if version != FORMAT_VERSION or not re.fullmatch("[0-9a-f]{64}", str(manifest.get("checksum"))):
        raise InputError(f"{path} is damaged: its format version or checksum is not valid.")
    return manifest


def _settle(folder: Path) -> None:
    """Move the current model's reports into place, and remove what other models left behind."""
    checksum = _read_manifest(folder)["checksum"] if (folder / MANIFEST).exists() else ""
    staged = _staged(folder, checksum)
    try:
        for name in REPORTS:
            if (staged / name).exists():
                (staged / name).replace(folder / name)
        for path in list(folder.iterdir()):
            if _OURS.fullmatch(path.name) and path != _weights(folder, checksum):
                (shutil.rmtree if path.is_dir() else Path.unlink)(path)
    except OSError as error:
        raise InputError(f"Cannot update {folder}: {error}.") from error


def _checksum(manifest: Mapping[str, Any], weights: bytes) -> str:
    # Of the parsed content, so that other line endings or indentation do no harm.
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode() + weights).hexdigest()


def _weights(folder: Path, checksum: str) -> Path:
    return folder / f"weights-{checksum[:16]}.safetensors"


def _staged(folder: Path, checksum: str) -> Path:
    return folder / f".staged-{checksum[:16]}"
