"""Running a search so that it can resume, in one process or several."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import jax

from redress_jax.data import model_folder
from redress_jax.data.cache import fingerprint
from redress_jax.data.checkpoints import Checkpoint
from redress_jax.learning import devices
from redress_jax.learning.budget import Search
from redress_jax.workflows.train_result import TrainResult

OnCheck = Callable[[Search], None]


def run_resumably(
    search: Search,
    make_key: Callable[[], str],
    carry_on: Callable[[Search, OnCheck], TrainResult],
    folder: Path | None,
    say: Callable[[str], None],
) -> TrainResult:
    """Carry on from the checkpoint in `folder`, or else from `search`, and save the model there.

    `make_key` hashes the data and settings. Of several processes, only the first writes.
    """
    if folder is not None and devices.is_leader():
        model_folder.claim(folder)
    # Only a checkpoint and other processes need the key, which takes a pass over all the data.
    key = make_key() if folder is not None or jax.process_count() > 1 else ""
    checkpoint = None if folder is None else Checkpoint(folder, key)
    if checkpoint:
        search = checkpoint.load(search)
        if search.history:
            say(
                f"Resuming after snapshot {search.history[-1]['snapshot']}, from {checkpoint.path}."
            )
        elif epochs := int(search.state.epoch):
            say(f"Resuming after epoch {epochs}, from {checkpoint.path}.")
    devices.check_agreement(fingerprint(key, int(search.state.epoch), len(search.history)))
    if jax.device_count() > 1:
        say(f"Sharing the work between {jax.device_count()} devices.")

    checkpoint = checkpoint if devices.is_leader() else None
    keeping = checkpoint.keeping() if checkpoint else nullcontext(lambda _: None)
    with devices.naming_lost_processes(), keeping as on_check:
        result = carry_on(search, on_check)
    if checkpoint and folder:
        result.save(folder)
        checkpoint.discard()
    return result
