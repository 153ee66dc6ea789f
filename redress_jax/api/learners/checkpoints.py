"""Resuming a fit, in one process or several.

An unfinished fit is one safetensors file, with its figures as JSON metadata.
"""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import safetensors
import safetensors.numpy
import scipy.sparse as sp

from redress_jax.common import notices
from redress_jax.common.atomic import replacing
from redress_jax.common.cache import fingerprint
from redress_jax.core.steering import steer
from redress_jax.errors import InputError, TrainingError
from redress_jax.metrics.trace import Check
from redress_jax.training import devices
from redress_jax.training.loop import Fit, Vanilla
from redress_jax.training.step import State

NAME = "checkpoint.safetensors"
FORMAT_VERSION = 2
SECONDS_BETWEEN_SAVES = 10.0  # A kill loses little, and writing takes little of the time.


class Saved(NamedTuple):
    fit: Fit
    records: tuple[dict[str, Any], ...] = ()  # whatever the caller keeps of earlier fits, as JSON


class Checkpoint:
    """The checkpoint in `folder` of the run whose data and settings hash to `key`."""

    def __init__(self, folder: Path, key: str) -> None:
        self.path = folder / NAME
        self._key = key

    def load(self, like: State) -> Saved | None:
        """What was stored, if anything. Its state has the structure of `like`."""
        if not self.path.exists():
            return None
        way_out = "delete that file to start afresh"
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                stored = file.metadata()
                arrays = [file.get_tensor(str(place)) for place in range(len(file.keys()))]
            key = stored["key"]
            text = stored["figures"]
            checksum = stored["checksum"]
            is_readable = stored["format_version"] == str(FORMAT_VERSION)
        except (OSError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise InputError(f"{self.path} is damaged: {way_out}.") from error
        if key != self._key or not is_readable:
            raise InputError(
                f"{self.path} is from an unfinished run with other data, settings or version. "
                f"Finish that run, choose another `out`, or {way_out}."
            )
        if checksum != fingerprint(text, *arrays):
            raise InputError(f"{self.path} is damaged: {way_out}.")
        (attempt, epoch), vanilla_figures, is_steered, checks, records = json.loads(text)
        steering = steer().init(like.params, utility=0, fairness=0) if is_steered else None
        structure = jax.tree.structure((like, like.params, steering))
        state, vanilla_params, steering = jax.tree.unflatten(structure, jax.device_put(arrays))
        vanilla = Vanilla(vanilla_params, *vanilla_figures)
        checks = tuple(Check(*each) for each in checks)
        fit = Fit(state, attempt, epoch, vanilla, steering, checks)
        return Saved(fit, tuple(records))

    def save(self, saved: Saved) -> None:
        fit, records = saved
        assert fit.vanilla is not None
        trees = fit.state, fit.vanilla.params, fit.steering
        arrays = [np.array(leaf, order="C") for leaf in jax.tree.leaves(trees)]
        progress = fit.attempt, fit.epoch
        vanilla_figures = fit.vanilla.utility, fit.vanilla.epoch
        is_steered = fit.steering is not None
        text = json.dumps([progress, vanilla_figures, is_steered, fit.checks, records])
        metadata = {"format_version": str(FORMAT_VERSION), "key": self._key, "figures": text}
        metadata["checksum"] = fingerprint(text, *arrays)
        named = {str(place): array for place, array in enumerate(arrays)}
        with replacing(self.path, is_private=True) as scratch:
            scratch.write_bytes(safetensors.numpy.save(named, metadata))

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    @contextmanager
    def keeping(self) -> Iterator[Callable[[Saved], None]]:
        """Yield a function that saves now and then. What it got last is saved on the way out."""
        unsaved: Saved | None = None
        saved_at = time.monotonic()

        def keep(saved: Saved) -> None:
            nonlocal unsaved, saved_at
            unsaved = saved
            if time.monotonic() - saved_at >= SECONDS_BETWEEN_SAVES:
                self.save(saved)
                unsaved = None
                saved_at = time.monotonic()

        try:
            yield keep
        except TrainingError:
            # It would fail again, and stand in the way of a run with other settings.
            unsaved = None
            self.discard()
            raise
        finally:
            if unsaved is not None:
                self.save(unsaved)


def run_key(identity: str, read: Any) -> str:
    """A hash of a run's settings and of a pytree of dense and SciPy arrays.

    Pass only what the host read or built. What a device computed from that, such as peers, differs
    in its last bits between devices, and on a GPU between runs.
    """
    arrays: list[Any] = []
    for leaf in jax.tree.leaves(read):
        if sp.issparse(leaf):
            rows = sp.csr_array(leaf)
            arrays += [rows.shape, rows.indptr, rows.indices, rows.data]
        else:
            arrays.append(leaf)
    return fingerprint(identity, *map(np.asarray, arrays))


@contextmanager
def resumable(
    folder: Path | None, make_key: Callable[[], str], like: State
) -> Iterator[tuple[Saved | None, Callable[[Saved], None]]]:
    """Yield what an earlier run left in `folder`, and a function that keeps this run's progress.

    `make_key` hashes the data and settings. Of several processes, only the first writes. The
    checkpoint stays until the finished model is stored.
    """
    # Only a checkpoint and other processes need the key, which takes a pass over all the data.
    key = make_key() if folder is not None or jax.process_count() > 1 else ""
    checkpoint = None if folder is None else Checkpoint(folder, key)
    saved = checkpoint.load(like) if checkpoint else None
    place = "the start"
    if checkpoint and saved:
        if saved.records:
            place = f"snapshot {saved.records[-1]['snapshot']}"
        else:
            place = f"epoch {int(saved.fit.state.epoch)}"
        notices.tell(f"Resuming after {place}, from {checkpoint.path}.")
    devices.check_agreement(fingerprint(key, place))
    if jax.device_count() > 1:
        notices.tell(f"Sharing the work between {jax.device_count()} devices.")

    checkpoint = checkpoint if devices.is_leader() else None
    keeping = checkpoint.keeping() if checkpoint else nullcontext(lambda _: None)
    with devices.naming_lost_processes(), keeping as keep:
        yield saved, keep
