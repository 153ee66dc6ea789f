"""The time and peak memory of calls and whole commands."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from redress_jax.errors import InputError

_STAYS = ContextVar("stays", default=False)

# Linux starts a child's peak memory at its parent's size, so a small process launches each run.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
# Only the process that used a device can ask for its peak.
COMMAND = """
import pathlib, sys
sys.path.append(sys.argv[1])
from benchmarks.timing import peak_gib
from redress_jax.cli.main import main
try:
    main(sys.argv[3:])
finally:
    pathlib.Path(sys.argv[2]).write_text(str(peak_gib()))
"""


def cold_run(*arguments: object, cache: Path | None = None) -> tuple[float, float]:
    """Seconds and peak GiB of a new Python process, with no compilation cache but this one."""
    if _STAYS.get():
        raise InputError("This case times whole commands. Run it from experiments/benchmark.py.")
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    setting = {"REDRESS_CACHE": str(cache)} if cache else {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    environment = os.environ | setting
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak / (2**30 if sys.platform == "darwin" else 2**20)


def cold_command(*arguments: object) -> tuple[float, float]:
    """The same for a `redress-jax` command, with the peak memory of its device."""
    with tempfile.TemporaryDirectory() as scratch:
        peak = Path(scratch) / "peak"
        elapsed, _ = cold_run("-c", COMMAND, Path(__file__).parents[1], peak, *arguments)
        return elapsed, float(peak.read_text())


def seconds(call: Callable[[], Any]) -> float:
    import jax

    started = time.perf_counter()
    jax.block_until_ready(call())
    return time.perf_counter() - started


def side_by_side(
    calls: Mapping[str, Callable[[], Any]], repeats: int
) -> dict[str, dict[str, float]]:
    """Each call's first time, which includes compilation, and its median after that.

    The calls take turns, so that a change in the machine's load falls on all of them.
    """
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(repeats + 1):
        for name, call in calls.items():
            time.sleep(0.1)  # Lets the previous library's threads stop spinning.
            times[name].append(seconds(call))
    return {
        name: {"first_seconds": first, "seconds": statistics.median(rest)}
        for name, (first, *rest) in times.items()
    }


def peak_gib() -> float:
    """The fullest accelerator's peak memory, or on a CPU the process's."""
    import jax

    stats = [device.memory_stats() for device in jax.local_devices()]
    if all(stats):
        # A TPU counts the scratch memory of running programs apart from its arrays, as reserved.
        peaks = [each["peak_bytes_in_use"] + each.get("peak_bytes_reserved", 0) for each in stats]
        return max(peaks) / 2**30
    if sys.platform != "linux":
        import resource  # Only here, because Windows lacks it.

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**30
    # On Linux, `getrusage` would include the parent's size.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 2**20


@contextmanager
def this_process_only(is_wanted: bool) -> Iterator[None]:
    """Within this, no case starts a process, so peak memory includes all that ran before."""
    token = _STAYS.set(is_wanted)
    try:
        yield
    finally:
        _STAYS.reset(token)


def in_new_process(case: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """So that the peak memory is the case's own. A TPU serves it only if this process used none."""
    if _STAYS.get():
        return case(*arguments)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(case, *arguments).result()
