"""The commands keep compiled programs. The library changes none of JAX's settings."""

import subprocess
import sys
from pathlib import Path

STORED = Path(__file__).parents[1] / "models" / "stored_v1"
LIBRARY = """
import sys, jax
before = dict(jax.config.values)
import redress_jax as rj
from redress_jax.cli.main import main
rj.predict, rj.fairness_loss
assert before.items() <= jax.config.values.items()
"""


def test_only_a_command_turns_the_cache_on(tmp_path, monkeypatch):
    monkeypatch.setenv("REDRESS_CACHE", str(tmp_path))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    files = ["--model", STORED / "model", "--nodes", STORED / "people.csv"]
    predict = ["-m", "redress_jax", "predict", *files, "--out", tmp_path / "out.csv"]
    for arguments in (["-c", LIBRARY], predict):
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert list((tmp_path / "compiled").glob("jit__outputs-*"))
