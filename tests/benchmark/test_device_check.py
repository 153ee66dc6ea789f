"""The command that checks a device, which also covers XLA's default settings."""

import ast
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import hardware, timing, values
from redress_jax.core.arrays import full_dot, map_rows

SCRIPT = Path(__file__).parents[2] / "experiments" / "benchmark.py"


@pytest.mark.slow
def test_values_match_float64_when_compiled_as_for_users(tmp_path, monkeypatch):
    monkeypatch.delenv("XLA_FLAGS")
    monkeypatch.delenv("JAX_DISABLE_MOST_OPTIMIZATIONS")
    command = [sys.executable, SCRIPT, "--case", "values", "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    errors = json.loads((tmp_path / "values.json").read_text())["figures"]
    assert errors.pop("wrong") == []
    assert 0 < max(errors.values()) <= values.TOLERANCE


def test_values_in_half_precision_or_nan_are_named(monkeypatch):
    truth = np.linspace(0, 1, 100)
    found = {"single": np.float32(truth), "half": np.float16(truth), "nan": truth * np.nan}
    monkeypatch.setattr(values, "_losses", lambda _: [(*item, truth) for item in found.items()])
    monkeypatch.setattr(values, "_peers", lambda _: [])
    monkeypatch.setattr(values, "_model", list)
    monkeypatch.setattr(values, "_nan", list)
    assert values.against_reference(1)["wrong"] == ["half", "nan"]


def test_a_tpu_s_peak_memory_includes_what_its_programs_reserve(monkeypatch):
    stats = {"peak_bytes_in_use": 2**30, "peak_bytes_reserved": 2**31}
    monkeypatch.setattr("jax.local_devices", lambda: [SimpleNamespace(memory_stats=lambda: stats)])
    assert timing.peak_gib() == 3


def test_the_operations_of_every_block_are_counted_and_tabled():
    points = np.ones((4096, 64), np.float32)

    def row_maxima(points):
        return map_rows(lambda rows: full_dot(rows, points).max(axis=1), len(points), points)

    found = hardware.measure(hardware.Program(row_maxima, (points,)), repeats=1)
    assert found["flops"] == pytest.approx(2 * 4096 * 4096 * 64, rel=0.02)
    figures = {"programs": {hardware.PRODUCT: found}, "generated": ["cs"]}
    machine = {"device": {"kind": "TPU v5", "platform": "tpu"}, "versions": {"jax": "1"}}
    table = hardware.table(figures, machine)
    assert "| 100% |" in table and "TPU v5" in table and "stood for: cs" in table


def test_no_module_needs_unix_or_a_private_part_of_jax_to_be_imported():
    root = Path(__file__).parents[2]
    sources = [*(root / "redress_jax").rglob("*.py"), *(root / "experiments").rglob("*.py")]
    imported = set()
    for path in sources:
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    assert "jax" in imported
    assert not {name for name in imported if name.startswith(("resource", "fcntl", "jax._src"))}
