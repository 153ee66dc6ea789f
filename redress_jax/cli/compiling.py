"""Keeping compiled programs between commands. The library itself leaves JAX's settings alone."""

import os
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

MAX_BYTES = 256 * 2**20  # Beyond it, JAX drops the programs that were used longest ago.


def keeping_programs(command: Callable[..., None]) -> Callable[..., None]:
    """`command` with JAX's persistent cache in our cache folder, unless the user set one."""

    @wraps(command)
    def run(**keywords: Any) -> None:
        from redress_jax.files.cache import cache_folder  # Only now, so that the help is quick.

        # Of several hosts only the first would write, and GPUs that compile wait for each other.
        if not (os.environ.get("JAX_COMPILATION_CACHE_DIR") or keywords.get("coordinator")):
            # JAX reads these when it is imported, which a scorecard's prediction never does.
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache_folder().absolute() / "compiled")
            os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] = str(MAX_BYTES)
            os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
            # A cache that is damaged or cannot be written costs only time.
            warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation")
        command(**keywords)

    return run
