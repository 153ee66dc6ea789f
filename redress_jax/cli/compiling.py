"""Keeping compiled programs between commands. The library itself leaves JAX's settings alone."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

MAX_BYTES = 256 * 2**20  # Beyond it, JAX drops the programs that were used longest ago.


def keeping_programs(command: Callable[..., None]) -> Callable[..., None]:
    """`command` with JAX's persistent cache in our cache folder, unless the user set one."""

    @wraps(command)
    def run(**keywords: Any) -> None:
        import jax  # Only now, so that the help does not wait for it.

        from redress_jax.files.cache import cache_folder

        # Of several hosts only the first would write, and GPUs that compile wait for each other.
        if not (jax.config.values["jax_compilation_cache_dir"] or keywords.get("coordinator")):
            jax.config.update(
                "jax_compilation_cache_dir", str(cache_folder().absolute() / "compiled")
            )
            jax.config.update("jax_compilation_cache_max_size", MAX_BYTES)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
            # A cache that is damaged or cannot be written costs only time.
            warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation")
        command(**keywords)

    return run
