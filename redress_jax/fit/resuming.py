"""Running a fit so that it can resume, in one process or several."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax import progress
from redress_jax.files import model_folder
from redress_jax.files.cache import fingerprint
from redress_jax.fit import devices
from redress_jax.fit.checkpoints import Checkpoint, Saved
from redress_jax.fit.step import State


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
    checkpoint is removed when the block ends well, so store the model within it.
    """
    if folder is not None and devices.is_leader():
        model_folder.claim(folder)
    # Only a checkpoint and other processes need the key, which takes a pass over all the data.
    key = make_key() if folder is not None or jax.process_count() > 1 else ""
    checkpoint = None if folder is None else Checkpoint(folder, key)
    saved, place = checkpoint.load(like) if checkpoint else None, "the start"
    if checkpoint and saved:
        place = f"epoch {int(saved.fit.state.epoch)}"
        place = f"snapshot {saved.records[-1]['snapshot']}" if saved.records else place
        progress.tell(f"Resuming after {place}, from {checkpoint.path}.")
    devices.check_agreement(fingerprint(key, place))
    if jax.device_count() > 1:
        progress.tell(f"Sharing the work between {jax.device_count()} devices.")

    checkpoint = checkpoint if devices.is_leader() else None
    keeping = checkpoint.keeping() if checkpoint else nullcontext(lambda _: None)
    with devices.naming_lost_processes(), keeping as keep:
        yield saved, keep
    if checkpoint:
        checkpoint.discard()
