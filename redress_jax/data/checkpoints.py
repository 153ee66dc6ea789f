"""An unfinished budget search on disk: one safetensors file, with its figures as JSON metadata."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy

from redress_jax.data.atomic import replacing
from redress_jax.data.cache import fingerprint
from redress_jax.errors import InputError, TrainingError
from redress_jax.learning.budget import Check, Search

NAME = "checkpoint.safetensors"
FORMAT_VERSION = 1
SECONDS_BETWEEN_SAVES = 10.0
_ARRAY_FIELDS = ("state", "vanilla", "fairest")


class Checkpoint:
    """The checkpoint in `folder` of the run whose data and settings hash to `key`."""

    def __init__(self, folder: Path, key: str) -> None:
        self.path, self._key = folder / NAME, key

    def load(self, fresh: Search) -> Search:
        """The stored search, which has the structure of `fresh`; or `fresh`, if there is none."""
        if not self.path.exists():
            return fresh
        way_out = "delete that file to start afresh"
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                stored = file.metadata()
                arrays = [file.get_tensor(str(place)) for place in range(len(file.keys()))]
            key, figures, checksum = stored["key"], stored["figures"], stored["checksum"]
            is_readable = stored["format_version"] == str(FORMAT_VERSION)
        except (OSError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise InputError(f"{self.path} is damaged: {way_out}.") from error
        if key != self._key or not is_readable:
            raise InputError(
                f"{self.path} is from an unfinished run with other data, settings or version. "
                f"Finish that run, choose another --out, or {way_out}."
            )
        if checksum != fingerprint(figures, *arrays):
            raise InputError(f"{self.path} is damaged: {way_out}.")
        fields = json.loads(figures)
        fields["checks"] = tuple(Check(*check) for check in fields["checks"])
        fields["history"] = tuple(fields["history"])
        trees = jax.tree.unflatten(jax.tree.structure(_trees(fresh)), jax.device_put(arrays))
        return Search(**fields, **trees)

    def save(self, search: Search) -> None:
        arrays = [np.array(leaf, order="C") for leaf in jax.tree.leaves(_trees(search))]
        figures = json.dumps({k: v for k, v in search._asdict().items() if k not in _ARRAY_FIELDS})
        metadata = {"format_version": str(FORMAT_VERSION), "key": self._key, "figures": figures}
        metadata["checksum"] = fingerprint(figures, *arrays)
        named = {str(place): array for place, array in enumerate(arrays)}
        with replacing(self.path) as scratch:
            scratch.write_bytes(safetensors.numpy.save(named, metadata))

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    @contextmanager
    def keeping(self) -> Iterator[Callable[[Search], None]]:
        """Yield an `on_check` that saves now and then. The last stage is saved on the way out."""
        unsaved: Search | None = None
        saved_at = time.monotonic()

        def on_check(search: Search) -> None:
            nonlocal unsaved, saved_at
            unsaved = search
            if time.monotonic() - saved_at >= SECONDS_BETWEEN_SAVES:
                self.save(search)
                unsaved, saved_at = None, time.monotonic()

        try:
            yield on_check
        except TrainingError:
            # It would fail again, and stand in the way of a run with other settings.
            unsaved = None
            self.discard()
            raise
        finally:
            if unsaved is not None:
                self.save(unsaved)


def _trees(search: Search) -> dict[str, Any]:
    return {name: getattr(search, name) for name in _ARRAY_FIELDS}
