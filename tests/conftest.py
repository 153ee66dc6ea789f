import gc
import os
from pathlib import Path

import jax
import jaxlib
import pytest

from redress_jax.api.models import boosting
from redress_jax.training import methods
from redress_jax.training.networks import peer

# Tests compare the bits of two runs, and parallel workers share a GPU.
FLAGS = ["--xla_gpu_deterministic_ops=true"]
if jaxlib.__version__.startswith("0.10."):
    # These compile for a CPU in a third of the time. Later versions abort on the first flag.
    # benchmark/test_device_check.py checks the values without them, as users get them.
    FLAGS += [
        "--xla_cpu_use_fusion_emitters=false",
        "--xla_cpu_parallel_codegen_split_count=1",
        "--xla_backend_optimization_level=1",
    ]
os.environ["XLA_FLAGS"] = " ".join([*FLAGS, os.environ.get("XLA_FLAGS", "")])
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # for child processes
jax.config.update("jax_numpy_rank_promotion", "warn")
# Boosting's threads would spin while they wait for cores that other workers hold.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Some tests change the working directory, after which a relative path would find nothing.
if os.environ.get("REDRESS_DATA"):
    os.environ["REDRESS_DATA"] = str(Path(os.environ["REDRESS_DATA"]).resolve())


def pytest_configure(config):
    # Most of the suite's time is compilation, so reruns and parallel workers share it.
    if hasattr(config, "cache"):
        jax.config.update("jax_compilation_cache_dir", str(config.cache.mkdir("jax")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        # A worker may read an entry while another writes it; JAX then compiles afresh.
        config.addinivalue_line("filterwarnings", "ignore:Error reading persistent compilation")


def pytest_collection_finish():
    # Tracing allocates so much that the collector would keep walking the imported modules.
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_runtest_setup(item):
    # Optimising doubles the time to compile, which pays only over thousands of steps.
    is_long = item.get_closest_marker("optimised") or "full_training" in item.fixturenames
    jax.config.update("jax_disable_most_optimizations", not is_long)


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    """Keeps every test away from the user's own cache."""
    monkeypatch.setenv("REDRESS_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(autouse=True)
def children_on_cpu(monkeypatch):
    """A TPU serves one process. This one's JAX has read its settings already."""
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")


@pytest.fixture
def real_data():
    """The folder of real datasets; tests that need it skip without it."""
    folder = os.environ.get("REDRESS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("REDRESS_DATA does not name a folder")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def brief_training():
    """`train` for a few epochs only, and with few coordinates."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(methods, "LIMITS", methods.EpochLimits(vanilla=200, patience=20, fair=120))
        patch.setattr(peer, "RANK", 32)
        patch.setattr(boosting, "ROUNDS", 25)
        patch.setattr(boosting, "MAX_ROUNDS", 50)
        yield


@pytest.fixture
def full_training(monkeypatch, limits=methods.LIMITS, rank=peer.RANK):
    """The real defaults again, for a test of what training achieves."""
    monkeypatch.setattr(methods, "LIMITS", limits)
    monkeypatch.setattr(peer, "RANK", rank)
