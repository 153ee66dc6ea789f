"""What the loss is timed against. A peer that is absent, or needs other hardware, is None."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from threadpoolctl import threadpool_info

from redress_jax.core.arrays import full_dot, map_rows


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)


def floor(outputs: np.ndarray) -> Callable[[], Any]:
    """Less than any exact search must do: every product, and each row's maximum."""

    @jax.jit
    def row_maxima(points: jax.Array) -> jax.Array:
        return map_rows(lambda rows: full_dot(rows, points).max(axis=1), len(points), points)

    points = jax.device_put(unit(outputs))
    return lambda: row_maxima(points)


def faiss_search(outputs: np.ndarray, k: int) -> Callable[[], Any] | None:
    """FAISS's exact search alone, on the CPU. It finds each node itself too."""
    if not find_spec("faiss") or jax.default_backend() != "cpu":
        return None
    import faiss

    points, index = unit(outputs), faiss.IndexFlatIP(outputs.shape[1])
    index.add(points)
    return lambda: index.search(points, k + 1)


def blas_kernels() -> dict[str, str]:
    """FAISS's own OpenBLAS takes a CPU that is newer than itself for a "Prescott", and is slow."""
    libraries = (each for each in threadpool_info() if "architecture" in each)
    return {Path(each["filepath"]).parent.name: each["architecture"] for each in libraries}


def dense_jax(
    outputs: np.ndarray, features: np.ndarray, k: int, alpha: float = 10.0
) -> Callable[[], Any]:
    """The same loss and gradient from n x n matrices, with the oracle's part computed before."""
    discounts = 1 / np.log2(np.arange(k, dtype=np.float32) + 2)

    def others(directions: jax.Array) -> jax.Array:
        return (full_dot(directions, directions) + 1) / 2 - 2 * jnp.eye(len(directions))

    def loss(points: jax.Array, truth: jax.Array, ideal: jax.Array) -> jax.Array:
        listed, places = jax.lax.top_k(others(points / jnp.linalg.norm(points, axis=1)[:, None]), k)
        logits, gains = alpha * listed, 2 ** (10 * jnp.take_along_axis(truth, places, axis=1)) - 1
        swaps = jax.nn.relu(gains[:, :, None] - gains[:, None, :])
        swaps *= np.abs(np.subtract.outer(discounts, discounts))[None]
        pairs = swaps * jax.nn.softplus(logits[:, None, :] - logits[:, :, None])
        return (pairs.sum(axis=(1, 2)) / ideal).mean()

    truth = jax.jit(others)(unit(features))
    ideal = ((2 ** (10 * jax.lax.top_k(truth, k)[0]) - 1) * discounts[None]).sum(axis=1)
    jax.block_until_ready(ideal)  # Otherwise this work would fall into the first timed call.
    return partial(jax.jit(jax.value_and_grad(loss)), jax.device_put(outputs), truth, ideal)


def dense_torch(
    outputs: np.ndarray, features: np.ndarray, k: int, alpha: float = 10.0
) -> Callable[[], Any] | None:
    """The same in PyTorch, if that can use the same kind of device."""
    if not find_spec("torch"):
        return None
    import torch
    from torch.nn.functional import normalize, softplus

    device = {"cpu": "cpu", "gpu": torch.cuda.is_available() and "cuda"}.get(jax.default_backend())
    if not device:
        return None
    directions = torch.tensor(unit(features), device=device)
    truth = (directions @ directions.T).add_(1).div_(2).fill_diagonal_(0)
    discounts = 1 / torch.log2(torch.arange(k, device=device) + 2.0)
    ideal = (2 ** (10 * truth.topk(k).values) - 1) @ discounts
    points = torch.tensor(outputs, device=device, requires_grad=True)

    def loss_and_gradient() -> tuple[float, np.ndarray]:
        directions = normalize(points)
        cosines, listed = (directions @ directions.T).fill_diagonal_(-2).topk(k)
        logits, gains = alpha * (cosines + 1) / 2, 2 ** (10 * truth.gather(1, listed)) - 1
        swaps = (gains[:, :, None] - gains[:, None, :]).relu() * (
            discounts[:, None] - discounts
        ).abs()
        loss = (
            (swaps * softplus(logits[:, None, :] - logits[:, :, None])).sum((1, 2)) / ideal
        ).mean()
        return loss.item(), torch.autograd.grad(loss, points)[0].cpu().numpy()

    return loss_and_gradient
