"""The commands keep compiled programs. The library changes none of JAX's settings."""

import os
import subprocess
import sys
from pathlib import Path

from redress_jax.cli import compiling

STORED = Path(__file__).parents[1] / "api" / "models" / "stored_v1"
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
    (program,) = (tmp_path / "compiled").glob("jit_run-*")

    # What a kill leaves is replaced, without a word.
    program.write_bytes(program.read_bytes()[:100])
    done = subprocess.run([sys.executable, *predict], capture_output=True, text=True)
    assert done.returncode == 0 and "cache" not in done.stderr
    assert len(program.read_bytes()) > 100


def test_the_programs_used_longest_ago_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"REDRESS_CACHE": str(tmp_path)})
    monkeypatch.setattr(compiling, "MAX_BYTES", 25)

    def command():
        (tmp_path / "compiled").mkdir()
        for name, used in (("a", 3), ("b", 1), ("c", 2)):
            (tmp_path / "compiled" / name).write_bytes(bytes(10))
            os.utime(tmp_path / "compiled" / name, (used, 0))

    compiling.keeping_programs(command)()
    assert sorted(path.name for path in (tmp_path / "compiled").iterdir()) == ["a", "c"]


def test_eviction_goes_on_past_a_subfolder(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "MAX_BYTES", 15)
    (tmp_path / "autotune").mkdir()
    for age, name in enumerate(["new", "autotune/middle", "old"], 1):
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (1000 - age, 1000 - age))
    compiling._drop_oldest(tmp_path)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["new"]
