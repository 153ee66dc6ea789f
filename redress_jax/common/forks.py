"""JAX's threads do not survive a fork, and a child that waits for them hangs."""

import os
import sys

from redress_jax.errors import InputError

_lost_threads = False


def refuse_if_forked() -> None:
    if _lost_threads:
        raise InputError(
            "This process was forked after JAX had started, so this call would hang in it. Fork "
            "the workers before the first `predict` or `train`, or start them with 'spawn'."
        )


def _after_fork() -> None:
    global _lost_threads
    # JAX has no public way to ask whether it has started, short of starting it.
    bridge = sys.modules.get("jax._src.xla_bridge")
    started_backends = getattr(bridge, "_backends", None)
    _lost_threads = bool(started_backends)


if hasattr(os, "register_at_fork"):  # Windows cannot fork.
    os.register_at_fork(after_in_child=_after_fork)
