"""Compiles every training step for an NVIDIA T4, with no GPU. That says nothing of speed.

It needs JAX's CUDA plugin on the path, and JAX_PLATFORMS=cpu.
"""

import re
import sys
from typing import Any

import jax
import numpy as np
from jax.experimental import topologies

from redress_jax.training.scope import MAX_FULL_BATCH
from redress_jax.training.step import initial_state, step
from steps import STEPS, Steps

T4 = """
platform_name: "CUDA" device_description_str: "Tesla T4"
gpu_device_info {
  cuda_compute_capability { major: 7 minor: 5 }
  core_count: 40 fpus_per_core: 64 clock_rate_ghz: 1.59
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 1024
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 65536 shared_memory_per_core: 65536
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  device_memory_size: 15828320256 memory_bandwidth: 320000000000 l2_cache_size: 4194304
}"""
MOST_GIB = 0.75 * 15828320256 / 2**30  # JAX takes three quarters of a GPU.

gpu = topologies.get_topology_desc(platform="cuda", target_config=T4, topology="1x1x1").devices[0]


def on_gpu(leaf: Any) -> jax.ShapeDtypeStruct:
    dtype = jax.dtypes.canonicalize_dtype(getattr(leaf, "dtype", type(leaf)))
    placed = jax.sharding.SingleDeviceSharding(gpu)
    return jax.ShapeDtypeStruct(np.shape(leaf), dtype, sharding=placed)


steps, faults = Steps(MAX_FULL_BATCH, 2 * MAX_FULL_BATCH, features=4, k=10), []
for name, make in STEPS.items():
    problem, objective = make(steps)
    state = jax.eval_shape(initial_state, problem, objective.optimiser, 0)
    arguments = jax.tree.map(on_gpu, (problem, objective, state, 0.01, 1.0))
    compiled = (lowered := step.lower(*arguments)).compile()
    memory = compiled.memory_analysis()
    gib = (memory.temp_size_in_bytes + memory.argument_size_in_bytes) / 2**30
    lists = len(re.findall(r"chlo\.top_k", lowered.as_text()))
    kernels = compiled.as_text().count('"__gpu$TopK"')
    sorted_lists = re.findall(r" sort\(.*op_name=\"[^\"]*top_k", compiled.as_text())
    print(f"{name}: {gib:.2f} GiB, {kernels} top-k kernel(s)", flush=True)
    if gib > MOST_GIB or sorted_lists or (lists and not kernels):
        faults.append(name)
sys.exit(f"Too large for a T4, or sorting whole rows: {', '.join(faults)}" if faults else 0)
